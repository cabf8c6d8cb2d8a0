"""Several judges as one. They are unweighted: fitted weights did worse on public data than the plain mean."""

import asyncio
import statistics
from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import Field

from evalfw.core.errors import ConfigError
from evalfw.core.judging import first_failure, judge_output
from evalfw.core.protocols import Judge, Resources
from evalfw.core.records import Case, JudgeResult, NotApplicable, Output, Status, Verdict
from evalfw.core.registry import AnyJudge
from evalfw.core.settings import JudgeSettings
from evalfw.core.traits import JudgeTraits


class MembersSettings(JudgeSettings):
    members: Annotated[dict[str, AnyJudge], Field(min_length=2)]
    threshold: float | None = None

    @property
    def inner(self) -> Mapping[str, JudgeSettings]:
        return self.members

    def build_members(self, resources: Resources) -> dict[str, Judge]:
        return {name: resources.judge(f"members.{name}", member) for name, member in self.members.items()}

    def threshold_or(self, default: float, bounds: tuple[float, float], key: str) -> float:
        if self.threshold is not None and not bounds[0] <= self.threshold <= bounds[1]:
            raise ConfigError(f"{key}.threshold: {self.threshold:g} is outside the scale, {bounds[0]} to {bounds[1]}.")
        return default if self.threshold is None else self.threshold


def wanted_by(members: Mapping[str, Judge]) -> tuple[frozenset[str], list[str]]:
    """The fields that they need, and the columns that they read."""
    needs = frozenset(field for member in members.values() for field in member.needs)
    return needs, [column for member in members.values() for column in JudgeTraits.of(member).reads]


def common_bounds(members: Mapping[str, Judge], key: str) -> tuple[float, float]:
    if len(bounds := {member.bounds for member in members.values()}) > 1:
        scales = ", ".join("{} has {:g} to {:g}".format(name, *member.bounds) for name, member in members.items())
        raise ConfigError(f"{key}: its members need one scale, but {scales}. Only a panel's vote can mix scales.")
    return bounds.pop()


class Panel:
    class Settings(MembersSettings):
        combine: Literal["mean", "median", "vote"] = "mean"

    def __init__(self, settings: Settings, resources: Resources) -> None:
        self._members = members = settings.build_members(resources)
        self._combine = settings.combine
        self.needs, self.reads = wanted_by(members)
        if settings.combine == "vote":  # The score is the share that pass, and it takes more than half.
            self.bounds = (0.0, 1.0)
            usual = (len(members) // 2 + 1) / len(members)
        else:
            self.bounds = common_bounds(members, resources.key)
            self.levels = JudgeTraits.of(next(iter(members.values()))).levels
            usual = statistics.mean(member.threshold for member in members.values())
        self.threshold = settings.threshold_or(usual, self.bounds, resources.key)

    async def judge(self, case: Case, output: Output) -> JudgeResult:
        parts = await asyncio.gather(
            *(judge_output(name, member, case, output, name) for name, member in self._members.items())
        )
        if failure := first_failure(parts):
            return failure
        if not (scored := [part for part in parts if part.status is Status.SCORED]):
            return NotApplicable(str(parts[0].reasoning), parts=tuple(parts))
        scores = [float((part.passed if self._combine == "vote" else part.score) or 0) for part in scored]
        score = statistics.median(scores) if self._combine == "median" else statistics.mean(scores)
        reasons = "\n".join(f"{part.part} ({part.grade or f'{part.score:g}'}): {part.reasoning}" for part in scored)
        return Verdict(score, reasons, parts=tuple(parts))
