"""Which of a sweep's targets does best, and whether its lead is real."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from evalfw.features.comparison.conclusions import Concluded, conclude
from evalfw.features.comparison.kept_scores import scorecard_of
from evalfw.features.comparison.pairing import Pairing
from evalfw.features.comparison.pooling import add_pooled_metrics
from evalfw.features.comparison.scorecard import Scorecard, Source, sources_of
from evalfw.features.comparison.unscored import Unscored
from evalfw.features.ranking.metrics import grader_name
from evalfw.features.ranking.section import Ranking
from evalfw.results.blocks import Blocks, Cell, Figure, Heading, Line, Table
from evalfw.results.design import SampleDesign
from evalfw.results.metrics import ABSENT, Metric, leading_metric
from evalfw.results.sections import Answer, Json, Place, Question, Section, View
from evalfw.results.sweep import AnalysedRun, JobNames, SweepJobs
from evalfw.stats.means import Estimate, shifted


class Lead(NamedTuple):
    over: int
    score: Estimate
    concluded: Concluded

    @property
    def is_real(self) -> bool:
        return self.concluded.conclusion == "better"


class Winner(NamedTuple):
    metric: Metric
    best: int
    score: Estimate
    """With its being picked on these very cases allowed for."""
    measured: Estimate
    leads: Sequence[Lead]

    @property
    def graded_by(self) -> str:
        return grader_name(self.metric.judge)

    @property
    def is_real(self) -> bool:
        return all(lead.is_real for lead in self.leads)

    def json(self) -> Json:
        return {
            "graded_by": self.graded_by,
            "measure": self.metric.name,
            "best": self.best,
            "score": self.score,
            "measured": self.measured,
            "is_real": self.is_real,
            "leads": [{"over": lead.over, "score": lead.score} | lead.concluded.json() for lead in self.leads],
        }

    def blocks(self, names: JobNames) -> Blocks:
        name, form, best = self.metric.name, self.metric.form, names.cells[self.best]
        rows: list[list[Cell]] = [[*best, "best", f"{self.measured['value']:{form}}", "", ""]]
        for lead in self.leads:
            outcome = "behind" if lead.is_real else lead.concluded.in_words
            figures = f"{lead.score['value']:{form}}", lead.concluded.figure, lead.concluded.p_text
            rows.append([*names.cells[lead.over], outcome, *figures])
        header = [*names.titles, "Conclusion", name, "The best's lead (95% CI)", "p, corrected"]
        yield Heading(f"Which wins on {name}, graded by {self.graded_by}")
        yield Table(header, rows, len(names.titles) + 1)
        setting = names.settings_of(self.best)
        if self.is_real:
            yield Line(
                f"Job {self.best} ({setting}) wins, and its lead over each other job is real (statistically "
                "significant).",
                "good",
            )
        else:
            close = ", ".join(str(lead.over) for lead in self.leads if not lead.is_real)
            doubt = "could be noise (it is not statistically significant)"
            if any(lead.concluded.unscored for lead in self.leads if not lead.is_real):
                doubt = "could be noise, or be due to the cases that judge errors left out"
            yield Line(f"Job {self.best} ({setting}) scores best, but its lead over job {close} {doubt}.", "note")
        if f"{self.score['value']:{form}}" != f"{self.measured['value']:{form}}":
            yield Line(
                "That job was picked on these very cases, which flatters its score, so on new ones expect "
                f"{Figure(self.score, form)}."
            )


class Winners(Section):
    place = Place.CONCLUSIONS

    found: Sequence[Winner]
    names: JobNames
    question: Question

    def json(self) -> Json:
        return {"winners": [winner.json() for winner in self.found]}

    def blocks(self, view: View) -> Blocks:
        for winner in self.found:
            yield from winner.blocks(self.names)

    def answers(self) -> Iterator[Answer]:
        winner = self.found[0]
        lead = "Its lead is real" if winner.is_real else "Its lead could be noise"
        detail = f"Expect {winner.metric.name} {Figure(winner.score, winner.metric.form)} on new cases. {lead}."
        yield Answer(self.question, f"Job {winner.best} leads", detail, "good" if winner.is_real else "note")


def find_winners(jobs: SweepJobs) -> Iterator[Section]:
    """One for each judge that scored several jobs' different outputs. The jobs gain their pooled metrics."""
    cards: dict[int, Scorecard] = {}
    winners = []
    for judge, rivals in _rivals(jobs):
        for number, job in rivals.items():
            if number not in cards:
                cards[number] = scorecard_of(job.reader.run, job.reader.store, job.reader.catalogue)
        if pooled := add_pooled_metrics([cards[number] for number in rivals], judge):
            for number, job in rivals.items():
                _show_pooled(job, cards[number], pooled)
        if winner := _winner({number: cards[number] for number in rivals}, judge):
            winners.append(winner)
    if winners:
        yield Winners(winners, jobs.names, jobs.question_about_rivals())


def _rivals(jobs: SweepJobs) -> Iterator[tuple[str, dict[int, AnalysedRun]]]:
    by_source: defaultdict[tuple[str, Source], dict[str, AnalysedRun]] = defaultdict(dict)
    for job in jobs.started:
        run = job.summary.run
        if run.status == "finished" and not (run.settled or run.placing):
            for source in sources_of(run).items():
                by_source[source].setdefault(run.outputs, job)
    for (judge, _), by_outputs in by_source.items():
        if len(by_outputs) > 1:
            yield judge, {job.summary.run.job: job for job in by_outputs.values()}


def _show_pooled(job: AnalysedRun, card: Scorecard, metrics: Sequence[Metric]) -> None:
    [ranking] = job.summary.all(Ranking)
    pooled = {metric.name: estimate for metric in metrics if (estimate := card.estimate(metric))}
    graded = []
    for each in ranking.graded:
        if each.judge == metrics[0].judge:
            others = {name: estimate for name, estimate in each.estimates.items() if name not in pooled}
            graded.append(each._replace(estimates=pooled | others, is_pooled=True))
        else:
            graded.append(each)
    job.summary = job.summary.replacing(ranking, replace(ranking, graded=graded))


def _winner(cards: dict[int, Scorecard], judge: str) -> Winner | None:
    first, *others = cards.values()
    shared = [metric for metric in first.metrics if all(metric in card.metrics for card in others)]
    if (metric := leading_metric(shared, judge)) is None:
        return None
    scores = {job: estimate for job, card in cards.items() if (estimate := card.estimate(metric))}
    ranked = sorted(scores, key=lambda job: -metric.better.sign * scores[job]["value"])
    leads, gaps = {}, {}
    for job in ranked[1:]:
        pairing = Pairing(cards[job], cards[ranked[0]], pools=False)
        if lead := pairing.compare(metric):
            leads[job], gaps[job] = lead, Unscored.of(pairing, metric).gap_in(lead)
    if not leads:
        return None
    # The best was chosen by looking, so every pair of jobs counts as a test.
    concluded = conclude(list(leads.values()), len(ranked) * (len(ranked) - 1) // 2)
    found = [Lead(job, scores[job], each.allowing_for(gaps[job])) for job, each in zip(leads, concluded, strict=True)]
    measured = scores[ranked[0]]
    owed = _optimism([cards[job] for job in ranked], metric)
    return Winner(metric, ranked[0], shifted(measured, -metric.better.sign * owed, metric.bounds), measured, found)


def _optimism(cards: list[Scorecard], metric: Metric) -> float:
    """On the cases that every job has a value for."""
    import numpy as np

    from evalfw.stats.selection import optimism

    columns = [dict(zip(card.cases.ids, card.values(metric), strict=True)) for card in cards]
    cases, design, values = cards[0].cases, SampleDesign(), []
    for name, group, weight in zip(cases.ids, cases.groups, cases.weights, strict=True):
        row = [column.get(name, ABSENT) for column in columns]
        if not any(map(math.isnan, row)):
            design.add(group, weight)
            values.append(row)
    if not values:
        return 0.0
    weights, merits = np.array(design.weights), metric.better.sign * np.array(values, float)
    return optimism(lambda taken: (taken * weights) @ merits / (taken @ weights), np.array(design.clusters))
