"""Names the cheapest of several judges that is shown to be about as good as the best."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from evalfw.features.calibration.agreement import Agreement
from evalfw.features.calibration.analysis import Calibrating
from evalfw.features.calibration.conclusion import FEWEST_LABELS, TONES
from evalfw.results.blocks import Blocks, Cell, Figure, Heading, Line, Table, dollars
from evalfw.results.charts import grid
from evalfw.results.sections import Answer, Json, Place, Question, Section, View
from evalfw.results.sweep import AnalysedRun, JobNames, SweepJobs
from evalfw.stats.means import Estimate

if TYPE_CHECKING:
    from evalfw.features.calibration.columns import AgreementColumns

MARGIN = 0.05


class Candidate(NamedTuple):
    job: int
    agreement: Agreement
    kappa: float
    """As measured, before any allowance for its being picked."""
    columns: AgreementColumns
    behind_best: Estimate | None = None

    @property
    def usd(self) -> float:
        """An unknown price is taken as the highest."""
        return math.inf if self.agreement.usd_per_1000 is None else self.agreement.usd_per_1000

    def json(self) -> Json:
        return {"job": self.job, "judge": self.agreement.judge}


class Choice(NamedTuple):
    ranked: Sequence[Candidate] = ()
    """Best first. It is empty where the jobs' labels differ."""
    chosen: Candidate | None = None
    undecided: Sequence[int] = ()
    """The cheaper jobs that may be as good."""

    def json(self) -> Json:
        if not self.ranked:
            return {"labels_differ": True}
        best, *others = self.ranked
        ranking = [best.json(), *(each.json() | {"behind_best": each.behind_best} for each in others)]
        found = {"ranking": ranking, "margin": MARGIN, "undecided": self.undecided}
        return found | {"chosen": self.chosen.json()} if self.chosen else found

    def blocks(self, names: JobNames) -> Blocks:
        if not self.ranked:
            yield Heading("These jobs cannot be ranked")
            fix = "Give all the jobs one label column and one dataset.label_threshold."
            yield Line(f"People's passes and fails differ between them. {fix}", "note")
            return
        yield Heading("Agreement with people, best first")
        yield self._table(names)
        if (best := self.ranked[0]).agreement.optimism:
            yield Line(
                f"Job {best.job} measured {best.kappa:.2f}, but was picked on these very labels, which flatters it. "
                "The table has its kappa with that choice cross-validated, which takes the luck out, and credits no "
                "job with more."
            )
        within = f"within {MARGIN} kappa of the best"
        unsure = ", ".join(map(str, self.undecided))
        if chosen := self.chosen:
            model = chosen.columns.info.model
            which = f"job {chosen.job}, {chosen.agreement.judge}" + (f" on {model}" if model else "")
            tone = TONES.get(chosen.agreement.conclusion.conclusion, "note")
            yield Line(f"The cheapest that is shown to be {within}: {which}.", tone)
            if unsure:
                yield Line(f"More labels might show that a cheaper one is as good (job {unsure}).")
        else:
            why = f": a cheaper one (job {unsure}) may or may not be {within}" if unsure else ""
            yield Line(f"There are too few labels to choose{why}.", "note")

    def _table(self, names: JobNames) -> Table:
        rows: list[list[Cell]] = []
        for each in self.ranked:
            found = each.agreement
            behind = "best" if each is self.ranked[0] else Figure(each.behind_best, "+.2f", (-1, 1))
            figures = Figure(found.kappa, ".2f"), behind, Figure(found.accuracy)
            cost = dollars(found.usd_per_1000).removeprefix("cost ")
            rows.append([*names.cells[each.job], found.judge, found.conclusion.conclusion, *figures, cost])
        header = [*names.titles, "Judge", "Conclusion", "Kappa (95% CI)", "Against the best", "Agreement", "Per 1,000"]
        return Table(header, rows, len(names.titles) + 2)


class Choices(Section):
    place = Place.CONCLUSIONS

    found: Sequence[Choice]
    names: JobNames
    question: Question

    def json(self) -> Json:
        return {"choices": [choice.json() for choice in self.found]}

    def blocks(self, view: View) -> Blocks:
        for choice in self.found:
            yield from choice.blocks(self.names)

    def answers(self) -> Iterator[Answer]:
        if chosen := self.found[0].chosen:
            yield Answer(self.question, f"Choose job {chosen.job}", f"The cheapest within {MARGIN} kappa of the best")
        else:
            yield Answer(self.question, "Too few labels", "A cheaper judge may be as good as the best", "note")


def choose_judges(jobs: SweepJobs) -> Iterator[Section]:
    if found := [_choose(ranked) for ranked in _rankings(jobs)]:
        yield Choices(found, jobs.names, jobs.question_about_rivals())
    kappas = [(summary, each.judge, each.kappa) for summary in jobs.summaries for each in summary.all(Agreement)]
    yield from grid("Kappa", ".2f", kappas)


def allow_for_choosing(jobs: SweepJobs) -> Iterator[AnalysedRun]:
    """Notes in the best judge's run how much kappa it owes to the choice. No rival is credited with more than it."""
    from evalfw.features.calibration.columns import optimism_of_best  # It needs SciPy, which is slow to load.

    by_number = {job.summary.run.job: job for job in jobs.started}
    for ranked in _rankings(jobs):
        if _do_labels_differ(ranked) or not (owed := optimism_of_best([each.columns for each in ranked])):
            continue
        most = ranked[0].kappa - owed
        for rival in (each for each in ranked if each.kappa > most):
            job, judge = by_number[rival.job], rival.agreement.judge
            judges = job.summary.run.judges
            judges[judge] = replace(judges[judge], optimism=rival.kappa - most)
            yield job


def _rankings(jobs: SweepJobs) -> Iterator[list[Candidate]]:
    """Each group of rivals, best first."""
    for rivals in jobs.rival_judges():
        candidates = [each for job, judge in rivals for each in _candidate(job, judge)]
        if len(candidates) > 1:
            yield sorted(candidates, key=lambda each: (-each.kappa, each.usd))


def _candidate(job: AnalysedRun, judge: str) -> Iterator[Candidate]:
    """Not of a run that stopped early, nor of an incomplete one, whose missing cases may be the hard ones."""
    analysis = job.reader.analysis(Calibrating)
    if analysis is None or job.summary.problems or job.summary.run.settled:
        return
    for found in job.summary.all(Agreement):
        if found.judge == judge and found.kappa:
            yield Candidate(job.summary.run.job, found, found.kappa["value"] + found.optimism, analysis.columns[judge])


def _do_labels_differ(candidates: list[Candidate]) -> bool:
    """Whether people passed some output in one job and failed it in another."""
    truths = {pair for each in candidates for pair in zip(each.columns.case_ids, each.columns.truths, strict=True)}
    return len(truths) > len({case_id for case_id, _ in truths})


def _choose(ranked: list[Candidate]) -> Choice:
    if _do_labels_differ(ranked):
        return Choice()
    best, *others = ranked
    others = [each._replace(behind_best=each.columns.kappa_less(best.columns)) for each in others]
    close = [each for each in others if each.behind_best and each.behind_best["low"] >= -MARGIN]
    maybe_close = [each for each in others if each.behind_best and each.behind_best["high"] >= -MARGIN]
    cheapest = min([best, *close], key=lambda each: each.usd)
    undecided = [each.job for each in maybe_close if each.usd < cheapest.usd]
    can_choose = best.agreement.labels >= FEWEST_LABELS and not (undecided and cheapest is best)
    return Choice([best, *others], cheapest if can_choose else None, undecided)
