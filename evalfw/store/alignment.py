"""What a run of `align` keeps of its search. These fields are the store's format."""

from dataclasses import dataclass, field
from typing import Any

from evalfw.core.records import Charge
from evalfw.store.judge_info import JudgeInfo


@dataclass(frozen=True)
class Tried:
    """A candidate, with its kappa on the part to choose on."""

    what: str
    kappa: float


@dataclass(frozen=True)
class Finalist:
    """The best candidate, which alone has met the test part."""

    what: str
    settings: dict[str, Any]
    info: JudgeInfo
    scores: dict[str, float | None]
    """By the key of each output of the test part. None is an error."""
    meetings: int
    """How many different finalists have met that part, with this one."""


@dataclass
class Alignment:
    folder: str
    """Where the new judge's file goes."""
    inherited: dict[str, Any]
    """What that file needs in order to stand for the judge as it was run, such as `extends`."""
    charge: Charge = field(default_factory=Charge)
    tried: list[Tried] = field(default_factory=list)
    """It is empty until the search has ended."""
    finalist: Finalist | None = None
    """None if no candidate did better than the judge itself."""
    doubted: list[str] = field(default_factory=list)
    """The keys of the outputs whose labels every candidate contradicts."""
    file: str | None = None
    """The new judge's, once it is written."""
