"""How a race ended, and what it saved."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from evalfw.features.racing.savings import calls_saved
from evalfw.results.blocks import Blocks, Cell, Heading, Line, Table, plural
from evalfw.results.sections import Answer, Json, Place, Question, Section, View
from evalfw.results.sweep import JobNames, SweepJobs
from evalfw.store import Placing, Run


class Entrant(NamedTuple):
    job: int
    judged: int
    placing: Placing | None

    @property
    def is_dropped(self) -> bool:
        return self.placing is not None and self.placing.behind is not None


class RaceResult(Section):
    place = Place.CONCLUSIONS

    entrants: Sequence[Entrant]
    names: JobNames
    size: int
    tolerance: float
    is_complete: bool
    calls_saved: int

    @property
    def winner(self) -> Entrant | None:
        """An incomplete sweep has none, as its errors may have decided the race."""
        winners = (each for each in self.entrants if each.placing and each.placing.is_winner)
        return next(winners, None) if self.is_complete else None

    @property
    def cases_skipped(self) -> int:
        return sum(self.size - each.judged for each in self.entrants)

    def json(self) -> Json:
        found: Json = {"winner": None, "tolerance": self.tolerance}
        if (winner := self.winner) and (placing := winner.placing):
            found |= {"winner": winner.job, "graded_by": placing.graded_by, "measure": placing.measure}
            found |= {"cases": placing.cases, "close": self._close()}
        found["dropped"] = [
            {"job": job, "after_cases": placing.cases, "behind": placing.behind}
            for job, _, placing in self.entrants
            if placing and placing.behind is not None
        ]
        return {"race": found | {"cases_skipped": self.cases_skipped, "calls_saved": self.calls_saved}}

    def blocks(self, view: View) -> Blocks:
        if not (winner := self.winner) or not (placing := winner.placing):
            yield Heading("The race has no winner")
            yield Line(self._why_no_winner(), "note")
            return
        yield Heading(f"The race on {placing.measure}, graded by {placing.graded_by}")
        ranked = sorted(self.entrants, key=lambda each: (each is not winner, each.is_dropped, -each.judged))
        rows: list[list[Cell]] = [
            [*self.names.cells[each.job], self._outcome(each), f"{each.judged:,}"] for each in ranked
        ]
        yield Table([*self.names.titles, "Outcome", "Cases judged"], rows, len(self.names.titles) + 1)
        yield Line(f"Job {winner.job} ({self.names.settings_of(winner.job)}) wins. {self._lead(placing)}", "good")
        if self.cases_skipped:
            share = self.cases_skipped / (self.size * len(self.entrants))
            calls = f", which saved about {plural(self.calls_saved, 'model call')}" if self.calls_saved else ""
            yield Line(f"The race skipped {share:.0%} of the jobs' cases{calls}.")
            yield Line(
                "Each job's figures are from the cases that it reached. "
                "Their confidence intervals are widened to allow for the stopping."
            )

    def answers(self) -> Iterator[Answer]:
        if (winner := self.winner) and winner.placing:
            yield Answer(Question.SURE, f"Job {winner.job} wins", self._lead(winner.placing), "good")
        else:
            yield Answer(Question.SURE, "No winner", self._why_no_winner(), "note")

    def _close(self) -> list[int]:
        return [each.job for each in self.entrants if not each.is_dropped and each is not self.winner]

    def _outcome(self, entrant: Entrant) -> str:
        if entrant.placing and entrant.is_dropped:
            return f"dropped after {entrant.placing.cases:,}, behind job {entrant.placing.behind}"
        return "wins" if entrant is self.winner else f"not better by over {self.tolerance:g}"

    def _lead(self, placing: Placing) -> str:
        cases = f"these {plural(self.size, 'case')}"
        if not (close := ", ".join(map(str, self._close()))):
            return f"Every other job is shown to trail on {cases}."
        if placing.cases == self.size:
            return f"It scores best on {cases}, but job {close} is so close that it took them all to decide the race."
        return f"On {cases}, no other job is better by more than {self.tolerance:g} of the scale."

    def _why_no_winner(self) -> str:
        if not self.is_complete:
            return "Some jobs are incomplete. `evalfw resume` finishes them, and decides the race again."
        return "The jobs have no measure in common, or their labels differ or are nearly all the same."


def race_result(jobs: SweepJobs) -> Iterator[Section]:
    runs = [summary.run for summary in jobs.summaries]
    if len(runs) < 2 or not runs[0].settings.run.race:
        return
    entrants = [Entrant(run.job, _judged(run), run.placing) for run in runs]
    is_complete = not any(summary.problems for summary in jobs.summaries)
    saved = calls_saved(runs, [each.judged for each in entrants], jobs.started[0].reader.store)
    tolerance = runs[0].settings.run.race_tolerance
    yield RaceResult(entrants, jobs.names, runs[0].dataset.size, tolerance, is_complete, saved)


def _judged(run: Run) -> int:
    return run.settled.judged if run.settled else run.dataset.size
