"""Judges outside of any run. Whatever target and dataset the words name are set aside."""

from collections.abc import Sequence
from pathlib import Path

from evalfw.commands.settings import composer
from evalfw.config.files import ConfFolders
from evalfw.core.errors import ConfigError
from evalfw.engine.judge_set import StandaloneJudge
from evalfw.guards.guard import Guard
from evalfw.guards.reading import reader_for
from evalfw.guards.settings import GuardConfig


def standalone_judge(words: Sequence[str]) -> StandaloneJudge:
    config, _ = composer().judging(GuardConfig, words)
    return StandaloneJudge(config, reader_for(config.guard))


def build_guard(words: Sequence[str], conf: str | Path | None) -> Guard:
    if conf is not None and not Path(conf).is_dir():
        raise ConfigError(f"No config folder at {Path(conf).absolute()}. conf= names the one that holds judge/.")
    config, names_model = composer(ConfFolders.standard(own=Path(conf or "conf"))).judging(GuardConfig, words)
    return Guard(config, names_model=names_model)
