"""Finds and reads the YAML files of the config groups."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import yaml

from evalfw.core import registry
from evalfw.core.errors import ConfigError, suggest
from evalfw.core.settings import FILE_NAME
from evalfw.core.yaml_text import Loader, explain

_PACKAGE = Path(__file__).parents[1]
SHIPPED = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"
ROOT = "evalfw"
"""Not `config`: many projects have a `conf/config.yaml` of their own."""
GROUPS = ("target", "dataset", "judge", "model", "tracker", "experiment")
_ENDINGS = (".yaml", ".yml")
_LONGEST_FILE_NAME = 255
_MAY_NAME_A_FILE = ("rubric", "rules", "schema", "prompt", "system", "learned_from")

Config = dict[str, Any]


class ConfFolders:
    """The folders that hold options. An earlier one overrides a later one."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self.folders = list(dict.fromkeys(folder.resolve() for folder in folders if folder.is_dir()))

    @property
    def not_the_users(self) -> list[Path]:
        return [folder.resolve() for folder in (*registry.conf_folders(), SHIPPED)]

    @classmethod
    def standard(cls, first: Path | None = None, own: Path = Path("conf")) -> ConfFolders:
        """The user's `./conf`, then those of installed plugins, then ours."""
        if first and not first.is_dir():
            raise ConfigError(f"No config folder at {first}.")
        return cls([*filter(None, [first]), own, *registry.conf_folders(), SHIPPED])

    def find(self, option: str) -> list[Path]:
        """Every file for an option such as `judge/relevance`."""
        names = [option] if option.endswith(_ENDINGS) else [option + ending for ending in _ENDINGS]
        return [folder / name for folder in self.folders for name in names if (folder / name).is_file()]

    def is_bare_type(self, option: str) -> bool:
        """A plugin's piece can be chosen by its entry point's name, with no file."""
        group, _, name = option.partition("/")
        return group in ("target", "dataset", "judge", "tracker") and name in registry.types(cast(registry.Kind, group))

    def options(self, group: str) -> dict[str, Path]:
        found = {
            file.relative_to(folder / group).with_suffix("").as_posix(): file
            for folder in reversed(self.folders)
            for file in (folder / group).rglob("*")
            if file.suffix in _ENDINGS
        }
        return dict(sorted(found.items()))

    def load(self, group: str, name: str, extended_by: tuple[Path, ...] = ()) -> Config:
        """An option, laid over what it `extends`. A file that extends its own name builds on the one it hides."""
        files = self.find(f"{group}/{name}")
        if not files and self.is_bare_type(f"{group}/{name}"):
            return {"type": name}
        if not files:
            raise self.unknown(group, name)
        file = next((file for file in files if file not in extended_by), None)
        if file is None:
            raise ConfigError(
                f"{extended_by[-1]}: `extends: {name}` goes round in a circle, so the file would extend itself."
            )
        config = read_yaml(file)
        judges = config.get("judge")
        for fields in [config, config.get("target"), *(judges.values() if isinstance(judges, dict) else ())]:
            _locate_files(fields, file.parent)
        return self.extend(group, config, (*extended_by, file))

    def extend(self, group: str, config: Config, extended_by: tuple[Path, ...] = ()) -> Config:
        if (parent := config.pop("extends", None)) is None:
            return config
        base = self.load(group, str(parent), extended_by)
        # A judge's fields are replaced whole: half of one scale and half of another is no scale.
        return base | config if group == "judge" else merge(base, config)

    def unknown(self, group: str, name: str) -> ConfigError:
        return ConfigError(f"No {group} named {name!r}. {suggest(name, self.options(group))}")


def read_yaml(file: Path) -> Config:
    try:
        config = yaml.load(content := file.read_bytes(), Loader)
    except yaml.YAMLError as error:
        full_width = " After a key, type : and not ：." if "：".encode() in content else ""
        raise ConfigError(explain(error, file) + full_width) from None
    except RecursionError:
        raise ConfigError(f"{file} is nested too deeply.") from None
    except OSError as error:
        raise ConfigError(f"Cannot read {file}: {error.strerror}.") from None
    if not isinstance(config, dict | None):
        raise ConfigError(f"{file} should hold `key: value` lines.")
    return config or {}


def merge(base: Config, changes: Config) -> Config:
    return base | {
        key: merge(base[key], value) if isinstance(value, dict) and isinstance(base.get(key), dict) else value
        for key, value in changes.items()
    }


def _locate_files(fields: Any, folder: Path) -> None:
    """A file that a config file names is looked for beside it first, and then from the working folder."""
    if not isinstance(fields, dict):
        return
    for key in _MAY_NAME_A_FILE:
        name = fields.get(key)
        if (
            isinstance(name, str)
            and len(name) <= _LONGEST_FILE_NAME
            and FILE_NAME.fullmatch(name)
            and (folder / name).is_file()
        ):
            fields[key] = str(folder / name)
    if isinstance(members := fields.get("members"), dict):
        for member in members.values():
            _locate_files(member, folder)
