"""Serves config files to Hydra as people write them: flat, and with no `# @package` line."""

import builtins
import os
from pathlib import Path

from hydra.core.object_type import ObjectType
from hydra.plugins.config_source import ConfigResult, ConfigSource
from omegaconf import OmegaConf

from evalfw.config.files import ConfFolders, Config
from evalfw.config.resolving import explaining_interpolation
from evalfw.core.errors import ConfigError

CHOSEN = "_chosen_"
"""Marks a judge or tracker that was chosen by name, unlike one that an experiment only adjusts."""
NAMED_GROUPS = ("judge", "tracker")
"""The groups of which a run takes several, each under its own name."""


class FlatSource(ConfigSource):
    def __init__(self, provider: str, path: str) -> None:
        super().__init__(provider, path)
        self._conf = ConfFolders([Path(folder) for folder in self.path.split(os.pathsep)])

    @staticmethod
    def scheme() -> str:
        return "evalfw"

    def load_config(self, config_path: str) -> ConfigResult:
        file = next(iter(self._conf.find(config_path)), Path(f"{config_path}.yaml"))
        group, name = config_path.split("/", 1) if "/" in config_path else ("", config_path)
        config = self._conf.load(group or ".", name)
        start = file.read_bytes()[:512] if file.is_absolute() else b""
        header = self._get_header_dict(start.decode("utf-8-sig", errors="ignore"))
        if group == "experiment":
            header["package"] = "_global_"
            config = _choices_as_defaults(config)
        elif group in NAMED_GROUPS and header["package"] is None:
            if not config and config_path != "tracker/none":
                raise ConfigError(f"{file} is empty.")
            header["package"] = group
            defaults = {"defaults": config.pop("defaults")} if "defaults" in config else {}
            by_name = {file.stem: config | {CHOSEN: True}} if config else {}
            config = defaults | by_name
        with explaining_interpolation(f"{file}: "):
            return ConfigResult(self.provider, self.full_path(), OmegaConf.create(config), header)

    def available(self) -> bool:
        return True

    def is_group(self, config_path: str) -> bool:
        return any((folder / config_path).is_dir() for folder in self._conf.folders)

    def is_config(self, config_path: str) -> bool:
        return bool(self._conf.find(config_path)) or self._conf.is_bare_type(config_path)

    def list(self, config_path: str, results_filter: ObjectType | None) -> builtins.list[str]:
        if results_filter == ObjectType.GROUP:
            return [child.name for folder in self._conf.folders for child in (folder / config_path).glob("*/")]
        return builtins.list(self._conf.options(config_path))


def _choices_as_defaults(experiment: Config) -> Config:
    """Lets an experiment say `judge: [a, b]`, or `- judge: a` in its defaults, for Hydra's `- override /judge: ...`."""
    others, choices = [], {}
    for entry in experiment.pop("defaults", None) or []:
        key, value = next(iter(entry.items())) if isinstance(entry, dict) and entry else ("", None)
        group = key.removeprefix("override ").removeprefix("/")
        if group == "model":
            own = experiment.get("model") or {}
            experiment["model"] = {"use": value, **own} if isinstance(own, dict) else own
        elif group in ("target", "dataset", *NAMED_GROUPS):
            choices[group] = value
        else:
            others.append(entry)
    for group in ("target", "dataset", *NAMED_GROUPS):
        if isinstance(experiment.get(group), str | list):
            choices[group] = experiment.pop(group)
        elif isinstance(experiment.get(group), dict) and group not in NAMED_GROUPS and "extends" in experiment[group]:
            choices[group] = experiment[group].pop("extends")
    if choices.get("judge") == []:
        experiment.setdefault("judge", {})
    return experiment | {"defaults": [*others, *({f"override /{group}": name} for group, name in choices.items())]}
