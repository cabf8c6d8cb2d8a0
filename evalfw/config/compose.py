"""Composes the jobs that a command line describes."""

import copy
import itertools
import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

from hydra import version
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.defaults_list import create_defaults_list
from hydra._internal.utils import create_config_search_path
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.core.plugins import Plugins
from hydra.core.utils import setup_globals
from hydra.errors import HydraException, MissingConfigException
from omegaconf import OmegaConf

from evalfw.config.files import ROOT, ConfFolders, Config
from evalfw.config.implied import complete_pieces, expand_models
from evalfw.config.job import Job, Plan, validate_job
from evalfw.config.resolving import resolve
from evalfw.config.source import NAMED_GROUPS, FlatSource
from evalfw.config.words import Word, read_word
from evalfw.errors import ConfigError

MOST_JOBS = 1000
_CHOICES = ("target", "dataset", "judge", "tracker", "experiment")


class Composer:
    """Uses Hydra's loader but none of its global state, so that it also works inside the user's own Hydra app."""

    def __init__(self, user_folder: Path | None = None) -> None:
        if not hasattr(version.getbase(), "major"):  # Unless the user's own Hydra app has chosen.
            version.setbase("1.3")
        setup_globals()
        Plugins.instance().register(FlatSource)
        self.conf = ConfFolders.standard(user_folder)
        folders = os.pathsep.join(map(str, self.conf.folders))
        self._loader = ConfigLoaderImpl(create_config_search_path(f"{FlatSource.scheme()}://{folders}"))

    def plans(self, texts: Sequence[str], sweeping: bool) -> list[Plan]:
        alternatives = [read_word(text, self.conf, sweeping) for text in texts]
        if not 0 < (count := math.prod(map(len, alternatives))) <= MOST_JOBS:
            raise ConfigError(f"This sweep has {count:,} jobs; it may have from 1 to {MOST_JOBS:,}.")
        swept = [words[0].key for words in alternatives if len(words) > 1]
        plans = [
            Plan(validate_job(self.config(words)), {word.key: word.value for word in words if word.key in swept})
            for words in itertools.product(*alternatives)
        ]
        judges = [judge for plan in plans for judge in plan.job.judge.values()]
        if any(key.partition(".")[0] == "model" for key in swept) and all(getattr(j, "model", True) for j in judges):
            raise ConfigError("Sweeping `model` would change nothing: each judge names its own model, or uses none.")
        return plans

    def config(self, words: Sequence[Word]) -> Config:
        """The whole config of one job, resolved but not yet validated."""
        choices = _choices(words)
        edits = [word for word in words if word.key not in choices]
        if unknown := [word.key for word in edits if word.key.startswith(("hydra.", "hydra/"))]:
            raise ConfigError(f"{unknown[0]}: Hydra's own settings have no effect here. Use out= and store=.")
        config = self._compose(choices)
        complete_pieces(config, choices, [word.key for word in edits], self.conf)
        for word in sorted(edits, key=lambda word: word.key.count(".")):  # A whole model first, then its fields.
            word.apply(config)
        return expand_models(resolve(config), self.conf)

    def for_uploading(self, stored: Config, texts: Sequence[str]) -> Job:
        """A job with a stored run's trackers, or those that `texts` choose. None of the run's other code is loaded."""
        words = [word for text in texts for word in read_word(text, self.conf, sweeping=False)]
        config = self.config([word for word in words if word.key == "tracker"] + [Word("judge", [])])
        if not any(word.key == "tracker" for word in words):
            config["tracker"] = copy.deepcopy(stored["tracker"])
        for word in words:
            if word.key != "tracker":
                word.apply(config)
        return validate_job(config | {"target": {"type": "recorded"}})

    def show_info(self, kind: str, texts: Sequence[str]) -> None:
        """Hydra's `--info`."""
        from hydra._internal.hydra import Hydra

        choices = _choices([word for text in texts for word in read_word(text, self.conf, sweeping=False)])
        with self._explaining_hydra():
            Hydra(ROOT, self._loader).show_info(kind, ROOT, _overrides(choices))

    def _compose(self, choices: dict[str, Any]) -> Config:
        """`load_configuration` without Hydra's own `hydra` node, which would take five times as long as ours."""
        with self._explaining_hydra():
            overrides, files = self._loader._parse_overrides_and_create_caching_repo(ROOT, _overrides(choices))
            defaults = create_defaults_list(files, ROOT, overrides, prepend_hydra=False, skip_missing=False).defaults
            return cast(
                Config, OmegaConf.to_container(self._loader._compose_config_from_defaults_list(defaults, files))
            )

    @contextmanager
    def _explaining_hydra(self) -> Iterator[None]:
        try:
            yield
        except MissingConfigException as error:
            group, _, name = (error.missing_cfg_file or "").partition("/")
            raise self.conf.unknown(group, name) from None
        except (HydraException, ValueError) as error:
            raise ConfigError(str(error) or str(error.__cause__)) from None


def _choices(words: Sequence[Word]) -> dict[str, Any]:
    return {word.key: word.value for word in words if word.key in _CHOICES and not isinstance(word.value, dict)}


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
