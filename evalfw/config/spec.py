"""What a command asks for, once its words have become typed settings."""

from dataclasses import dataclass, field
from typing import Any

from evalfw.config.files import ConfFolders
from evalfw.core.job import Job


@dataclass(frozen=True)
class JobSpec:
    """A job, and where it came from."""

    job: Job
    varied: dict[str, Any] = field(default_factory=dict)
    """In a sweep, the settings that set it apart from the other jobs."""
    rejudges: str | None = None
    """The id of the stored run whose outputs stand in for the target's."""
    conf: ConfFolders = field(default_factory=ConfFolders.standard)
    experiment: str | None = None
    names_model: bool = True
    """False where the model is the demo's default."""
    earlier: str | None = None
    """The id of the stored run that it is made from, whose cases stand in for rows that were passed from Python."""


@dataclass(frozen=True)
class LauncherChoice:
    """Hydra's own overrides for a launcher, which only Hydra reads."""

    overrides: tuple[str, ...]

    def __str__(self) -> str:
        return self.overrides[0]


@dataclass(frozen=True)
class SweepSpec:
    """All the jobs of one command. A single run is a sweep of one job."""

    jobs: list[JobSpec]
    is_sweep: bool = False
    launcher: LauncherChoice | None = None
