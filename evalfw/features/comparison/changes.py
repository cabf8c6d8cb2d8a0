"""What differs between a run and its rerun."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from evalfw.core.records import Status
from evalfw.core.text import as_text, digest
from evalfw.results.blocks import Blocks, Heading, Line, clip
from evalfw.results.sections import Json, Place, Section, View, as_json

type SettingChanges = dict[str, list[Any]]
"""For each dotted key, the value before and after."""

_NOT_SET_UP = ("config.out", "config.store", "config.run.cache")
_FLIPS_NAMED = 20


class CaseResult(NamedTuple):
    output_digest: str
    score: float | None
    passed: bool | None


@dataclass(frozen=True)
class Snapshot:
    """It is made from what a run's files hold, since those may be all that is left of the earlier run."""

    run: str
    set_up: dict[str, Any]
    figures: dict[str, tuple[float | None, float | None]]
    """Each judge's mean and pass rate."""
    cases: dict[tuple[str, str, int], CaseResult]
    """By judge, id and repeat."""

    @classmethod
    def of(cls, config: Json, summary: Json, cases: dict[tuple[str, str, int], CaseResult]) -> Snapshot:
        judges = summary["judges"]
        set_up = {
            "config": config,
            "dataset": {"content": summary["dataset"]["digest"], "cases": summary["cases"]}
            | summary["dataset"]["details"],
            "answered_by": {name: sorted(judge.get("answered_by", ())) for name, judge in judges.items()},
            **{key: summary[key] for key in ("git", "packages", "files")},
        }
        figures = {
            name: (judge.get("mean", {}).get("value"), judge.get("pass_rate", {}).get("value"))
            for name, judge in judges.items()
        }
        return cls(summary["run"], dict(_flat(set_up, "")), figures, cases)


def case_results(lines: Iterable[Json]) -> dict[tuple[str, str, int], CaseResult]:
    return {
        (line["judge"], line["id"], line["repeat"]): CaseResult(digest(line["output"]), line["score"], line["passed"])
        for line in lines
        if line["status"] != Status.SKIPPED
    }


@dataclass(frozen=True)
class JudgeChanges:
    mean: tuple[float | None, float | None]
    pass_rate: tuple[float | None, float | None]
    compared: int
    outputs_changed: int
    scores_changed: int
    flipped: int
    flipped_ids: list[str]

    @classmethod
    def of(cls, judge: str, before: Snapshot, after: Snapshot) -> JudgeChanges:
        shared = [
            (key[1], before.cases[key], now)
            for key, now in after.cases.items()
            if key[0] == judge and key in before.cases
        ]
        flipped = [name for name, then, now in shared if {then.passed, now.passed} == {True, False}]
        mean, pass_rate = zip(before.figures[judge], after.figures[judge], strict=True)
        return cls(
            mean=mean,
            pass_rate=pass_rate,
            compared=len(shared),
            outputs_changed=sum(then.output_digest != now.output_digest for _, then, now in shared),
            scores_changed=sum(then.score != now.score for _, then, now in shared),
            flipped=len(flipped),
            flipped_ids=flipped[:_FLIPS_NAMED],
        )

    def lines(self, name: str) -> Blocks:
        yield Line(f"{name}: mean {_arrow(self.mean, '.2f')}, pass rate {_arrow(self.pass_rate, '.1%')}", depth=1)
        if self.compared:
            which = f" ({clip(', '.join(self.flipped_ids), 80)})" if self.flipped else ""
            changed = f"{self.outputs_changed:,} outputs and {self.scores_changed:,} scores changed"
            yield Line(
                f"of {self.compared:,} cases in both, {changed}; {self.flipped:,} flipped{which} between pass and fail",
                depth=2,
            )


class Changes(Section):
    place = Place.CONCLUSIONS
    is_shown_in_sweeps = True

    since: str
    set_up: SettingChanges
    judges: dict[str, JudgeChanges]

    @classmethod
    def between(cls, before: Snapshot, after: Snapshot) -> Changes:
        def counts(key: str) -> bool:
            """A package or a module that only one of them imported is no change."""
            is_in_both = key in before.set_up and key in after.set_up
            return not key.startswith(_NOT_SET_UP) and (is_in_both or not key.startswith(("packages.", "files.")))

        set_up = {key: values for key, values in differing(before.set_up, after.set_up).items() if counts(key)}
        judges = {name: JudgeChanges.of(name, before, after) for name in after.figures if name in before.figures}
        return cls(before.run, set_up, judges)

    def json(self) -> Json:
        return {"changes": as_json(self)}

    def blocks(self, view: View) -> Blocks:
        yield Heading(f"Since {self.since}")
        yield from setting_lines(self.set_up)
        for name, judge in self.judges.items():
            yield from judge.lines(name)


def differing(a: Json, b: Json) -> SettingChanges:
    then, now = dict(_flat(a, "")), dict(_flat(b, ""))
    return {key: [then.get(key), now.get(key)] for key in then | now if then.get(key) != now.get(key)}


def setting_lines(changed: SettingChanges) -> Blocks:
    for key, values in changed.items():
        before, after = (clip(as_text(value) or "none", 60) for value in values)
        yield Line(f"{key.removeprefix('config.')}: {before} -> {after}", depth=1)
    if not changed:
        yield Line("The set-up is the same.", depth=1)


def _flat(value: Any, key: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _flat(item, f"{key}.{name}" if key else name)
    else:
        yield key, value


def _arrow(values: Iterable[float | None], form: str) -> str:
    return " -> ".join("-" if value is None else f"{value:{form}}" for value in values)
