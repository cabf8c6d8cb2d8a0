"""Composes the jobs that a command line describes."""

import copy
import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from hydra._internal.defaults_list import create_defaults_list
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException
from omegaconf import OmegaConf

from evalfw.config.files import GROUPS, ROOT, ConfFolders, Config
from evalfw.config.implied import complete_pieces, drop_keys, expand_members, expand_model, expand_models, names_model
from evalfw.config.job import Plan, validate_job
from evalfw.config.loader import our_loader, whole_loader
from evalfw.config.resolving import resolve
from evalfw.config.source import NAMED_GROUPS
from evalfw.config.words import Word, read_word
from evalfw.core.errors import ConfigError

MOST_JOBS = 1000
SWEEP_FLAGS = ("-m", "--multirun")
_ONE_FOR_A_SWEEP = ("store", "out", "run.budget_usd", "run.concurrency", "run.max_calls", "run.shards", "run.workers")


@dataclass(frozen=True)
class Order:
    """All that one command asks for."""

    plans: list[Plan]
    sweeping: bool = False
    launcher: tuple[str, ...] = ()
    """Hydra's own words, the choice of a launcher first."""


class Composer:
    def __init__(self, user_folder: Path | None = None, own: Path = Path("conf")) -> None:
        self.conf = ConfFolders.standard(user_folder, own)
        self._loader = our_loader(self.conf)

    def order(self, texts: Sequence[str], stored: Config | None = None) -> Order:
        """The jobs that the words describe. With a `stored` config, the words say only what is to differ from it."""
        sweeping = any(text in SWEEP_FLAGS for text in texts)
        launcher, texts = split_launcher([text for text in texts if text not in SWEEP_FLAGS])
        alternatives = [read_word(text, self.conf, sweeping) for text in texts]
        alternatives = [*self._experiments_sweep(alternatives), *alternatives]
        if not 0 < (count := math.prod(map(len, alternatives))) <= MOST_JOBS:
            raise ConfigError(f"This sweep has {count:,} jobs; it may have from 1 to {MOST_JOBS:,}.")
        swept = [words[0].key for words in alternatives if len(words) > 1]
        for key in set(swept) & set(_ONE_FOR_A_SWEEP):
            raise ConfigError(f"{key} cannot be swept: it holds for a sweep as a whole.")
        plans = []
        for words in itertools.product(*alternatives):
            config = self._amended(stored, words) if stored else self._config(words)
            is_named, varied = names_model(config.get("model")), {w.key: w.value for w in words if w.key in swept}
            job = validate_job(config if stored else expand_models(config, self.conf))
            plans.append(
                Plan(job, varied, conf=self.conf, experiment=_choices(words).get("experiment"), names_model=is_named)
            )
        judges = [leaf for plan in plans for judge in plan.job.judge.values() for leaf in judge.leaves()]
        if any(key.partition(".")[0] == "model" for key in swept) and all(getattr(j, "model", True) for j in judges):
            raise ConfigError("Sweeping `model` would change nothing: each judge names its own model, or uses none.")
        return Order(plans, sweeping or bool(swept), launcher)

    def show_info(self, kind: str, texts: Sequence[str]) -> None:
        """Hydra's `--info`."""
        from hydra._internal.hydra import Hydra

        choices = _choices([word for text in texts for word in read_word(text, self.conf, sweeping=False)])
        with self._explaining_hydra():
            Hydra(ROOT, whole_loader(self.conf)).show_info(kind, ROOT, _overrides(choices))

    def _experiments_sweep(self, typed: list[list[Word]]) -> list[list[Word]]:
        """What an experiment lists under `sweep`, but for the keys that the command line sets."""
        chosen = {words[0].key: words for words in typed if words}
        sweeps = [
            self.conf.load("experiment", word.value).get("sweep")
            for word in chosen.get("experiment", [])
            if isinstance(word.value, str)
        ]
        if not any(sweeps):
            return []
        if (
            len(sweeps) > 1
            or not isinstance(sweeps[0], dict)
            or not all(isinstance(v, list) for v in sweeps[0].values())
        ):
            raise ConfigError(
                f"In the experiment {chosen['experiment'][0].value}, `sweep` should hold lines such as "
                "`target.alpha: [0, 0.5, 1]`. An experiment with a sweep cannot itself be swept."
            )
        return [[Word(key, value) for value in values] for key, values in sweeps[0].items() if key not in chosen]

    def _config(self, words: Sequence[Word]) -> Config:
        """The whole config of one job, resolved, but with its models as they were written."""
        choices = _choices(words)
        edits = [word for word in words if word.key not in choices]
        config = self._compose(choices)
        config.pop("sweep", None)
        if choices.keys() >= {"dataset", "experiment"}:  # The experiment's path and columns are another dataset's.
            config["dataset"] = self._compose({"dataset": choices["dataset"]}).get("dataset")
        complete_pieces(config, choices, [word.key for word in edits], self.conf)
        _apply(edits, config)
        _expand_members(config, self.conf)
        return resolve(config)

    def _amended(self, stored: Config, words: Sequence[Word]) -> Config:
        """A stored config is resolved already: its rubrics are text, and are not read for `${...}` again."""
        choices, config = _choices(words), copy.deepcopy(stored)
        if "experiment" in choices:
            raise ConfigError("An experiment cannot be laid over a stored run. Run it by itself.")
        fresh = self._config(
            [Word("dataset.path", "unread"), Word("judge", []), *(Word(*pair) for pair in choices.items())]
        )
        fresh = expand_models(fresh, self.conf)
        config |= {group: fresh[group] for group in choices}
        edits = [word for word in words if word.key not in choices]
        if "dataset" in choices and config["dataset"].get("path") == "unread":
            del config["dataset"]["path"]
        for word in edits:
            *parents, last = word.key.split(".")
            if last == "model" and word.value:
                edits[edits.index(word)] = Word(word.key, expand_model(word.value, self.conf))
            elif last == "base_url" and parents[-1:] == ["model"]:
                drop_keys(functools.reduce(lambda node, name: node.get(name) or {}, parents, config))
        _apply(edits, config)
        if any(word.key.endswith(".members") for word in edits):
            _expand_members(config, self.conf)
        return config

    def _compose(self, choices: dict[str, Any]) -> Config:
        """`load_configuration` without Hydra's own `hydra` node, which would take five times as long as ours."""
        with self._explaining_hydra():
            overrides, files = self._loader._parse_overrides_and_create_caching_repo(ROOT, _overrides(choices))
            defaults = create_defaults_list(files, ROOT, overrides, prepend_hydra=False, skip_missing=False).defaults
            composed = self._loader._compose_config_from_defaults_list(defaults, files)
            return cast(Config, OmegaConf.to_container(composed))

    @contextmanager
    def _explaining_hydra(self) -> Iterator[None]:
        try:
            yield
        except MissingConfigException as error:
            group, _, name = (error.missing_cfg_file or "").partition("/")
            raise self.conf.unknown(group, name) from None
        except (HydraException, ValueError) as error:
            raise ConfigError(str(error) or str(error.__cause__)) from None


def split_launcher(texts: Sequence[str]) -> tuple[tuple[str, ...], list[str]]:
    """The words for Hydra's launcher, and the others."""
    hydras = [text for text in texts if text.lstrip("+").startswith(("hydra.", "hydra/"))]
    for text in hydras:
        if not text.lstrip("+").startswith(("hydra/launcher=", "hydra.launcher.", "hydra.job.env_")):
            raise ConfigError(f"{text}: of Hydra's own settings, only the launcher's apply. Use out= and store=.")
    launcher = tuple(sorted(hydras, key=lambda text: not text.startswith("hydra/")))
    if launcher and not launcher[0].startswith("hydra/"):
        raise ConfigError(f"{launcher[0]} needs a launcher, as in hydra/launcher=ray.")
    if "hydra/launcher=basic" in launcher:  # Hydra's own runs jobs one by one; ours runs them together.
        launcher = ()
    if launcher:
        from evalfw.config.launching import check_launcher

        check_launcher(launcher)
    return launcher, [text for text in texts if text not in hydras]


def _apply(edits: Sequence[Word], config: Config) -> None:
    for word in sorted(edits, key=lambda word: word.key.count(".")):  # A whole model first, then its fields.
        word.apply(config)


def _expand_members(config: Config, conf: ConfFolders) -> None:
    """Again, for those that the words gave."""
    for name, judge in config["judge"].items() if isinstance(config.get("judge"), dict) else ():
        expand_members(judge, f"judge.{name}", conf)


def _choices(words: Sequence[Word]) -> dict[str, Any]:
    groups = set(GROUPS) - {"model"}
    return {word.key: word.value for word in words if word.key in groups and not isinstance(word.value, dict)}


def _overrides(choices: dict[str, Any]) -> list[str]:
    """The choices of groups, in Hydra's grammar."""
    overrides = []
    for group, chosen in choices.items():
        names = chosen if isinstance(chosen, list) else [chosen]
        if len(names) > 1 and group not in NAMED_GROUPS:
            raise ConfigError(f"A job has one {group}. To sweep over several, use -m {group}=a,b.")
        quoted = ",".join(QuotedString(str(name), Quote.single).with_quotes() for name in names)
        overrides.append(f"{group}={quoted}" if len(names) == 1 else f"{group}=[{quoted}]")
    return overrides
