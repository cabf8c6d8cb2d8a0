"""A cheap judge first, and a dear one for the cases that it is unsure of."""

from typing import Self

from pydantic import model_validator

from evalfw.core.judging import first_failure, judge_output
from evalfw.core.protocols import Resources
from evalfw.core.records import Case, Failure, JudgeResult, NotApplicable, Output, Status, Verdict
from evalfw.core.traits import JudgeTraits
from evalfw.pieces.judges.panel import MembersSettings, common_bounds, wanted_by


class CascadeSettings(MembersSettings):
    band: tuple[float, float] | None = None
    """The cheap judge's scores that go on to the dear one, both ends included. By default, the scale's middle half."""
    asks_both: bool = False
    """Ask the dear judge even where its verdict is not used, so that `calibrate` can try other bands."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.members) != 2:
            raise ValueError("members: a cascade has two, the cheap one first and then the expensive one")
        if self.band and self.band[0] > self.band[1]:
            raise ValueError("band: the lower end comes first")
        return self


class Cascade:
    Settings = CascadeSettings

    def __init__(self, settings: CascadeSettings, resources: Resources) -> None:
        members = settings.build_members(resources)
        self._cheap_name, self._dear_name = members.keys()
        self._cheap, self._dear = members.values()
        self._asks_both = settings.asks_both
        self.needs, self.reads = wanted_by(members)
        low, high = self.bounds = common_bounds(members, resources.key)
        self.threshold = settings.threshold_or(self._dear.threshold, self.bounds, resources.key)
        self.levels = JudgeTraits.of(self._dear).levels
        self.band = settings.band or (low + (high - low) / 4, high - (high - low) / 4)

    async def judge(self, case: Case, output: Output) -> JudgeResult:
        parts = [await judge_output(self._cheap_name, self._cheap, case, output, self._cheap_name)]
        is_doubtful = is_within(parts[0].score, self.band)
        if parts[0].status is not Status.SKIPPED and (is_doubtful or self._asks_both):
            parts.append(await judge_output(self._dear_name, self._dear, case, output, self._dear_name))
        deciding = parts[-1] if is_doubtful or parts[-1].status is Status.SKIPPED else parts[0]
        if failure := first_failure([deciding]):
            return Failure(failure.error, fatal=failure.fatal, parts=tuple(parts))
        if deciding.status is Status.NOT_APPLICABLE:
            return NotApplicable(str(deciding.reasoning), parts=tuple(parts))
        return Verdict(deciding.score or 0, str(deciding.reasoning), deciding.grade, parts=tuple(parts))


def is_within(cheap_score: float | None, band: tuple[float, float]) -> bool:
    """A case that the cheap judge could not score is doubtful too."""
    return cheap_score is None or band[0] <= cheap_score <= band[1]
