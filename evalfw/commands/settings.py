"""A whole config: a job, with the section of each feature."""

from typing import Literal

from pydantic import Field

from evalfw.config.compose import ChosenJudges, Composer
from evalfw.config.files import ConfFolders
from evalfw.core.job import Job
from evalfw.features.alignment.settings import AlignSettings
from evalfw.features.drift.settings import DriftSettings
from evalfw.features.gate.settings import GateSettings
from evalfw.features.ranking.settings import RetrievalSettings
from evalfw.guards.settings import GuardSettings


class Config(Job):
    retrieval: RetrievalSettings = Field(default_factory=RetrievalSettings)
    gate: GateSettings = Field(default_factory=GateSettings)
    drift: DriftSettings = Field(default_factory=DriftSettings, exclude_if=lambda drift: drift == DriftSettings())
    align: AlignSettings = Field(default_factory=AlignSettings, exclude_if=lambda align: align == AlignSettings())
    guard: GuardSettings = Field(default_factory=GuardSettings, exclude=True)
    mode: Literal["run", "calibrate", "align", "probe", "drift"] = "run"
    """Set by the command."""

    list_keys = (*Job.list_keys, "retrieval.cutoffs", "retrieval.columns.grade")
    judge_keys = ("retrieval.fill",)

    @property
    def uploads_private_text(self) -> bool:
        return self.guard.upload_text


def composer(conf: ConfFolders | None = None, judges: ChosenJudges | None = None) -> Composer:
    return Composer(Config, conf, judges)
