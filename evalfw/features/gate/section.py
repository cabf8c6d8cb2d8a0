"""What the gate found."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from evalfw.core.errors import Exit
from evalfw.features.gate.against_baseline import AgainstBaseline
from evalfw.features.gate.checks import Check
from evalfw.features.gate.evidence import Evidence
from evalfw.features.ranking.metrics import grader_name
from evalfw.results.blocks import Blocks, Heading, Line, plural
from evalfw.results.judges import JudgeSummary
from evalfw.results.sections import Answer, Json, Place, Question, Section, Selection, TestCase, View
from evalfw.results.sweep import SweepJobs

_OUTCOMES = {True: "passed", False: "FAILED", None: "unsettled"}


class StoppedEarly(NamedTuple):
    judged: int
    skipped: int


class Decided(Section):
    """What a run's gate and a sweep's have in common."""

    evidence: Sequence[Evidence]
    """For each check."""
    is_complete: bool

    @property
    def checks(self) -> list[Check]:
        return [each.check for each in self.evidence]

    @property
    def result(self) -> str:
        return "passed" if self.is_complete and all(check.passed for check in self.checks) else "failed"

    def json(self) -> Json:
        return {"gate": self.result}

    def outcome(self) -> str:
        return f"Gate {self.result}"

    def exit_code(self) -> Exit:
        return Exit.DONE if self.result == "passed" else Exit.GATE_FAILED

    def answers(self) -> Iterator[Answer]:
        """They are all about one check, which is the first that failed if any did."""
        if failed := [each for each in self.evidence if each.check.passed is False]:
            first = failed[0]
            more = f", and {len(failed) - 1} more" if len(failed) > 1 else ""
            finding = Answer(Question.PASSED, self.outcome(), first.check.describe() + more, "bad", first.cases)
            yield from map(first.naming_job, filter(None, [finding, first.figure, first.trust]))
            return
        detail = self.checks[0].describe() if len(self.checks) == 1 else f"All {len(self.checks)} checks"
        yield Answer(Question.PASSED, self.outcome(), detail, "good" if self.result == "passed" else "bad")
        if measured := [each for each in self.evidence if each.margin is not None]:
            in_each_job = [each for each in measured if each.check.name == measured[0].check.name]
            closest = min(in_each_job, key=lambda each: each.margin or 0)
            yield closest.naming_job(closest.figure)


class Gate(Decided):
    place = Place.OUTCOME
    is_shown_in_sweeps = True

    baseline: AgainstBaseline | None
    early_stop: StoppedEarly | None
    judges: Mapping[str, JudgeSummary]

    def json(self) -> Json:
        found: Json = super().json() | {"checks": [check.json() for check in self.checks]}
        if baseline := self.baseline:
            found["baseline"] = {
                "run": baseline.run,
                "tolerance": baseline.tolerance,
                "not_compared": baseline.not_compared,
            }
            if left_out := baseline.left_out.json():
                found["baseline"]["left_out"] = left_out
        if self.early_stop:
            found["early_stop"] = self.early_stop._asdict()
        return found

    def selections(self) -> list[Selection]:
        return [each.behind for each in self.evidence if each.behind]

    def blocks(self, view: View) -> Blocks:
        yield Heading(self.outcome() if view.job is None else f"{self.outcome()} for job {view.job}")
        for each in self.evidence:
            check, cases = each.check, each._replace(job=view.job).cases
            yield Line(f"{_OUTCOMES[check.passed]}: {check.describe()}", "good" if check.passed else "bad", 1, cases)
        if not self.is_complete:
            yield Line("FAILED: the run is incomplete", "bad", 1)
        if self.baseline:
            for judge in self.baseline.not_compared:
                yield Line(f"The baseline has no scores from {grader_name(judge)} to compare with.", "note", 1)
            for sentence in self.baseline.left_out.sentences():
                yield Line(sentence, "note", 1)
            if self.baseline.is_reweighted:
                yield Line("Weights or groups differ from the baseline's. Both sides take this run's.", "note", 1)
        if stop := self.early_stop:
            counts = f"{plural(stop.judged, 'case')} in random order, so {stop.skipped:,} were skipped"
            yield Line(
                f"The gate was settled after {counts}. The confidence intervals are widened to allow for the stopping.",
                depth=1,
            )

    def tests(self) -> Iterator[TestCase]:
        for check in self.checks:
            worst = self.judges[check.judge].worst if check.judge else ()
            details = [line.text for case in worst for line in case.lines()]
            yield TestCase(check.name, check.passed, check.describe(), "\n".join(details))


def gate_of_sweep(jobs: SweepJobs) -> Iterator[Section]:
    """It passes only if every job has a gate and passes it."""
    if gates := {summary.run.job: gate for summary in jobs.summaries for gate in summary.all(Gate)}:
        is_complete = len(gates) == len(jobs.names.cells) and all(gate.is_complete for gate in gates.values())
        yield Decided([each._replace(job=job) for job, gate in gates.items() for each in gate.evidence], is_complete)
