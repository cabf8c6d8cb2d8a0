"""Judges outside of any run. Whatever target and dataset the words name are set aside."""

from collections.abc import Sequence
from pathlib import Path

from evalfw.commands.settings import composer
from evalfw.config.files import ConfFolders
from evalfw.core.errors import ConfigError
from evalfw.core.job import JudgingSettings
from evalfw.engine.judge_set import StandaloneJudge
from evalfw.guards.guard import Guard
from evalfw.guards.settings import GuardConfig


def standalone_judge(words: Sequence[str]) -> StandaloneJudge:
    settings, _ = composer().judging(JudgingSettings, words)
    return StandaloneJudge(settings)


def build_guard(words: Sequence[str], conf: str | Path | None) -> Guard:
    if conf is not None and not Path(conf).is_dir():
        raise ConfigError(f"No config folder at {Path(conf).absolute()}. conf= names the one that holds judge/.")
    config, names_model = composer(ConfFolders.standard(own=Path(conf or "conf"))).judging(GuardConfig, words)
    return Guard(config, names_model=names_model)
