"""Composes the jobs that a command line describes."""

import copy
import itertools
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, cast

from hydra._internal.defaults_list import create_defaults_list
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, MissingConfigException
from omegaconf import OmegaConf

from evalfw.config.files import GROUPS, ROOT, ConfFolders, Config
from evalfw.config.implied import (
    add_judge,
    choose_judges,
    complete_named_pieces,
    complete_target_and_dataset,
    drop_keys,
    expand_members,
    expand_model,
    expand_models,
    names_model,
)
from evalfw.config.loader import our_loader, whole_loader
from evalfw.config.resolving import resolve
from evalfw.config.source import CHOSEN, NAMED_GROUPS
from evalfw.config.spec import JobSpec, LauncherChoice, SweepSpec
from evalfw.config.validation import validate
from evalfw.config.words import Word, read_word
from evalfw.core.errors import ConfigError
from evalfw.core.job import Job
from evalfw.core.loaded_modules import check_loaded, reload_edited
from evalfw.core.settings import Settings

MOST_JOBS = 1000
SWEEP_FLAGS = ("-m", "--multirun")
_CODE_PATH = re.compile(r"(custom:)?(?P<path>[\w./\\]+:[\w.]+)")
_ONE_FOR_A_SWEEP = ("store", "out", "run.budget_usd", "run.concurrency", "run.max_calls", "run.shards", "run.workers")

type ChosenJudges = dict[str, str | Config]
"""Under each judge's name, the option that it is, or its fields."""


class Composer:
    def __init__(
        self, job_type: type[Job], conf: ConfFolders | None = None, judges: ChosenJudges | None = None
    ) -> None:
        """`job_type` has a section for each feature. `judges` adds to those that the word `judge=` chooses."""
        self._judges = judges or {}
        self.conf = conf or ConfFolders.standard()
        self._job_type = job_type
        self._loader = our_loader(self.conf)

    def sweep(self, texts: Sequence[str], stored: Config | None = None) -> SweepSpec:
        """The jobs that the words describe. With a `stored` config, the words say only what is to differ from it."""
        check_loaded()
        launcher, texts = split_launcher(texts)
        alternatives = self._alternatives(texts)
        swept = [words[0].key for words in alternatives if len(words) > 1]
        if shared := [key for key in swept if key in _ONE_FOR_A_SWEEP]:
            raise ConfigError(f"{shared[0]} cannot be swept: it holds for a sweep as a whole. Give it one value.")
        jobs = [self._job(words, swept, stored) for words in itertools.product(*alternatives)]
        judges = [leaf for spec in jobs for judge in spec.job.judge.values() for leaf in judge.leaves()]
        sweeps_model = any(key.partition(".")[0] == "model" for key in swept)
        if sweeps_model and not any(judge.takes_runs_model for judge in judges):
            raise ConfigError("Sweeping `model` would change nothing: each judge names its own model, or uses none.")
        return SweepSpec(jobs, is_sweep=bool(swept) or any(text in SWEEP_FLAGS for text in texts), launcher=launcher)

    def judging[S: Settings](self, kind: type[S], texts: Sequence[str]) -> tuple[S, bool]:
        """The part of a job that `kind` has, with no target or dataset; and whether the model was named."""
        alternatives = [words for words in self._alternatives(texts) if words[0].group not in ("target", "dataset")]
        if swept := [words[0].key for words in alternatives if len(words) > 1]:
            raise ConfigError(f"Only a run can be a sweep. Give one value for {' and '.join(swept)}.")
        config = self._config([words[0] for words in alternatives], has_cases=False)
        is_named = names_model(config.get("model"))
        return self._part(kind, expand_models(config, self.conf)), is_named

    def part_of_stored[S: Settings](self, kind: type[S], texts: Sequence[str], stored: Config) -> S:
        """The part of a stored job that `kind` has. The code of its other pieces may be gone by now."""
        return self._part(kind, self._amended(stored, [words[0] for words in self._alternatives(texts)]))

    def _part[S: Settings](self, kind: type[S], config: Config) -> S:
        others = self._job_type.model_fields.keys() - kind.model_fields.keys()
        return validate(kind, {key: value for key, value in config.items() if key not in others})

    def _alternatives(self, texts: Sequence[str]) -> list[list[Word]]:
        """For each word, its one value or the several that are swept."""
        is_sweep = any(text in SWEEP_FLAGS for text in texts)
        list_keys = self._job_type.list_keys
        typed = [read_word(text, self.conf, is_sweep, list_keys) for text in texts if text not in SWEEP_FLAGS]
        alternatives = [*self._experiments_sweep(typed), *typed]
        if not 0 < (count := math.prod(map(len, alternatives))) <= MOST_JOBS:
            raise ConfigError(f"This sweep has {count:,} jobs; it may have from 1 to {MOST_JOBS:,}.")
        return alternatives

    def _job(self, words: Sequence[Word], swept: list[str], stored: Config | None) -> JobSpec:
        config = self._amended(stored, words) if stored else self._config(words, has_cases=True)
        reload_edited(_code_named_in(config))
        is_named = names_model(config.get("model"))
        return JobSpec(
            job=validate(self._job_type, config if stored else expand_models(config, self.conf)),
            varied={word.key: word.value for word in words if word.key in swept},
            conf=self.conf,
            experiment=_choices(words).get("experiment"),
            names_model=is_named,
        )

    def show_info(self, kind: str, texts: Sequence[str]) -> None:
        """Hydra's `--info`."""
        from hydra._internal.hydra import Hydra

        choices = _choices([word for text in texts for word in read_word(text, self.conf, is_sweep=False)])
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

    def _config(self, words: Sequence[Word], *, has_cases: bool) -> Config:
        """The whole config of one job, resolved, but with its models as they were written."""
        choices = _choices(words)
        edits = [word for word in words if word.key not in choices]
        edited_keys = [word.key for word in edits]
        config = self._compose(choices)
        config.pop("sweep", None)
        if choices.keys() >= {"dataset", "experiment"}:  # The experiment's path and columns are another dataset's.
            config["dataset"] = self._compose({"dataset": choices["dataset"]}).get("dataset")
        demo_judges = None
        if has_cases:
            demo_judges = complete_target_and_dataset(config, edited_keys, self.conf)
            for key in self._job_type.judge_keys:
                add_judge(config, _value_of(key, edits, config), choices, edited_keys, self.conf)
        else:
            config = {key: value for key, value in config.items() if key not in ("target", "dataset")}
        choose_judges(config, choices, edited_keys, demo_judges, self.conf)
        complete_named_pieces(config, choices, edited_keys, self.conf)
        _apply(edits, config)
        _expand_members(config, self.conf)
        return resolve(config)

    def _chosen(self, choices: dict[str, Any]) -> Config:
        """Only the groups that are chosen, each complete."""
        config = self._compose(choices)
        complete_named_pieces(config, choices, [], self.conf)
        (config.get("target") or {}).pop("demo", None)
        config = expand_models(resolve(config), self.conf)
        return {group: config[group] for group in choices}

    def _amended(self, stored: Config, words: Sequence[Word]) -> Config:
        """A stored config is resolved already: its rubrics are text, and are not read for `${...}` again."""
        choices = _choices(words)
        if "experiment" in choices:
            raise ConfigError("An experiment cannot be laid over a stored run. Run it by itself.")
        config = copy.deepcopy(stored) | self._chosen(choices)
        edits = [word for word in words if word.key not in choices]
        for number, word in enumerate(edits):
            *parents, last = word.key.split(".")
            if last == "model" and word.value:
                edits[number] = Word(word.key, expand_model(word.value, self.conf))
            elif last == "base_url" and parents[-1:] == ["model"]:
                drop_keys(_section_at(parents, config))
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
            config = cast(Config, OmegaConf.to_container(composed))
        if self._judges and "judge" in choices:
            config["judge"] = self._with_own_judges(config.get("judge") or {})
        return config

    def _with_own_judges(self, from_files: Config) -> Config:
        """The caller's judges in the caller's order, and then the others that were chosen."""
        judges = {}
        for name, judge in self._judges.items():
            if isinstance(judge, dict):
                judges[name] = self.conf.extend("judge", copy.deepcopy(judge)) | {CHOSEN: True}
            elif name in from_files:
                judges[name] = from_files[name]
        return judges | {name: fields for name, fields in from_files.items() if name not in judges}

    @contextmanager
    def _explaining_hydra(self) -> Iterator[None]:
        try:
            yield
        except MissingConfigException as error:
            group, _, name = (error.missing_cfg_file or "").partition("/")
            raise self.conf.unknown(group, name) from None
        except (HydraException, ValueError) as error:
            raise ConfigError(str(error) or str(error.__cause__)) from None


def split_launcher(texts: Sequence[str]) -> tuple[LauncherChoice | None, list[str]]:
    """The words for Hydra's launcher, and the others."""
    hydras = [text for text in texts if text.lstrip("+").startswith(("hydra.", "hydra/"))]
    for text in hydras:
        if not text.lstrip("+").startswith(("hydra/launcher=", "hydra.launcher.", "hydra.job.env_")):
            raise ConfigError(f"{text}: of Hydra's own settings, only the launcher's apply. Use out= and store=.")
    launcher = tuple(sorted(hydras, key=lambda text: not text.startswith("hydra/")))
    if launcher and not launcher[0].startswith("hydra/"):
        raise ConfigError(f"{launcher[0]} needs a launcher, as in hydra/launcher=ray.")
    others = [text for text in texts if text not in hydras]
    if not launcher or "hydra/launcher=basic" in launcher:  # Hydra's own runs jobs one by one; ours runs them together.
        return None, others
    from evalfw.config.launching import check_launcher

    check_launcher(launcher)
    return LauncherChoice(launcher), others


def _code_named_in(config: Any) -> Iterator[str]:
    """Each value that looks like `module:name`."""
    if isinstance(config, dict):
        for value in config.values():
            yield from _code_named_in(value)
    elif isinstance(config, str) and (found := _CODE_PATH.fullmatch(config)):
        yield found["path"]


def _value_of(key: str, edits: Sequence[Word], config: Config) -> Any:
    """The value that a key such as `section.name` will have once the edits are applied."""
    section, _, name = key.partition(".")
    typed = [word.value for word in edits if word.key == key]
    return typed[-1] if typed else (config.get(section) or {}).get(name)


def _section_at(path: Sequence[str], config: Config) -> Config:
    """An empty one where the path leads nowhere."""
    section = config
    for name in path:
        section = section.get(name) or {}
    return section


def _apply(edits: Sequence[Word], config: Config) -> None:
    for word in sorted(edits, key=lambda word: word.key.count(".")):  # A whole model first, then its fields.
        word.apply(config)


def _expand_members(config: Config, conf: ConfFolders) -> None:
    """The words may have named members of a panel or a cascade since those of the files were expanded."""
    if isinstance(config.get("judge"), dict):
        for name, judge in config["judge"].items():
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
