"""What the jobs of a sweep show together."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from evalfw.core.errors import Exit
from evalfw.core.text import as_text
from evalfw.results.analysis import RunReader
from evalfw.results.blocks import Blocks, Cases, Cell, clip
from evalfw.results.browsing.index import Contents
from evalfw.results.browsing.written import WrittenLines
from evalfw.results.layout import ScoreRow, answers_about, commonest_errors, footer, in_places, score_table
from evalfw.results.sections import Answer, Chart, Json, Place, Question, Section, View, merged
from evalfw.results.spending import Spending
from evalfw.results.summary import FORMAT, RunSummary, Summary, outcome_of
from evalfw.store import Sweep, UnstartedJob


@dataclass
class AnalysedRun:
    """A run that has been read. Its summary is replaced as more is found out."""

    reader: RunReader
    summary: RunSummary
    contents: Contents
    """Of its index."""
    written: WrittenLines | None = None
    """None if it was read only to be viewed."""

    @property
    def out(self) -> Path:
        assert self.written
        return self.written.out


class JobNames(NamedTuple):
    """The columns that tell the jobs apart in a table."""

    titles: list[str]
    cells: dict[int, list[Cell]]
    varied: dict[int, dict[str, Any]]

    @classmethod
    def of(cls, varied: dict[int, dict[str, Any]]) -> JobNames:
        keys = [key for key in varied[min(varied)] if key != "judge"]
        cells: dict[int, list[Cell]] = {
            job: [job, *(clip(as_text(own[key]), 40) for key in keys)] for job, own in varied.items()
        }
        return cls(["Job", *keys], cells, varied)

    def settings_of(self, job: int) -> str:
        return settings_in_words(self.varied[job])


def settings_in_words(varied: dict[str, Any]) -> str:
    """What sets a job apart."""
    return ", ".join(f"{key}={clip(as_text(value), 40)}" for key, value in varied.items())


class SweepJobs(NamedTuple):
    started: Sequence[AnalysedRun]
    names: JobNames
    """Of all the jobs, with those that could not start."""

    @classmethod
    def of(cls, sweep: Sweep, started: Sequence[AnalysedRun]) -> SweepJobs:
        varied = {job.summary.run.job: job.summary.run.varied for job in started}
        return cls(started, JobNames.of(varied | {each.job: each.varied for each in sweep.refused}))

    @property
    def summaries(self) -> list[RunSummary]:
        return [job.summary for job in self.started]

    def question_about_rivals(self) -> Question:
        """The one that the best job answers. Where there is a gate, it is the gate that says how sure we are."""
        answers = (answer for summary in self.summaries for section in summary.sections for answer in section.answers())
        return Question.BETTER if any(answer.question == Question.PASSED for answer in answers) else Question.SURE

    def rival_judges(self) -> list[list[tuple[AnalysedRun, str]]]:
        """Where a job has several judges they measure different things, so only those of one name are rivals."""
        by_name = any(len(job.summary.run.judges) > 1 for job in self.started)
        rivals = defaultdict(list)
        for job in self.started:
            for name in job.summary.run.judges:
                rivals[name if by_name else ""].append((job, name))
        return list(rivals.values())


type SweepAnalysis = Callable[[SweepJobs], Iterable[Section]]
"""Gives sections of the sweep's summary. It may also add to the summaries of the jobs."""

type SweepReview = Callable[[SweepJobs], Iterable[AnalysedRun]]
"""Adds to runs what only the whole sweep shows, before anything is kept of them. Gives those that it has changed."""


@dataclass(frozen=True)
class SweepSummary(Summary):
    sweep: Sweep
    store_folder: Path
    started: Sequence[RunSummary]
    names: JobNames
    sections: tuple[Section, ...]
    kind: str

    @classmethod
    def of(
        cls, sweep: Sweep, store_folder: Path, started: Sequence[AnalysedRun], analyses: Sequence[SweepAnalysis]
    ) -> SweepSummary:
        jobs = SweepJobs.of(sweep, started)
        sections = tuple(section for analysis in analyses for section in analysis(jobs))
        kind_of_jobs = started[0].summary.kind if started else "run"
        kind = "sweep" if kind_of_jobs == "run" else f"{kind_of_jobs} sweep"
        return cls(sweep, store_folder, jobs.summaries, jobs.names, sections, kind)

    @property
    def id(self) -> str:
        return self.sweep.id

    @property
    def runs(self) -> Sequence[RunSummary]:
        return self.started

    @property
    def jobs(self) -> dict[int, RunSummary | UnstartedJob]:
        jobs: dict[int, RunSummary | UnstartedJob] = {summary.run.job: summary for summary in self.started}
        jobs |= {each.job: each for each in self.sweep.refused}
        return dict(sorted(jobs.items()))

    @property
    def exit_code(self) -> Exit:
        return Exit.most_serious(Exit(job.exit_code) for job in self.jobs.values())

    @property
    def warnings(self) -> list[str]:
        return [f"Job {number}: {problem}" for number, job in self.jobs.items() for problem in problems_of(job)]

    def outcome(self) -> str:
        return outcome_of(self.warnings, self.sections)

    def json(self) -> Json:
        head = {"format": FORMAT, "run": self.id, "exit_code": self.exit_code}
        spent = Spending.total(summary.spending for summary in self.started)
        found = merged(section.json() for section in self.sections)
        jobs = [job.json() if isinstance(job, RunSummary) else self._unstarted(job) for job in self.jobs.values()]
        return head | spent.json() | found | {"store": str(self.store_folder), "jobs": jobs}

    def blocks(self, *, is_brief: bool = True) -> Blocks:
        rows = list(self._score_rows())
        if any(summary is None or summary.judges or summary.run.status != "finished" for _, summary, _ in rows):
            yield score_table([*self.names.titles, "Judge"], rows, is_sweep=True)
        views = [(View(is_brief, summary.run.job), summary) for summary in self.started]
        placed = [(section.place, section.blocks(View(is_brief))) for section in self.sections]
        placed += [
            (section.place, section.blocks(view))
            for view, summary in views
            for section in summary.sections
            if section.is_shown_in_sweeps
        ]
        placed.append((Place.ERRORS, commonest_errors(views)))
        yield from in_places([(Place.FOOTER, footer(self.started)), *placed])

    def answers(self) -> list[Answer]:
        return answers_about(self.started, self.warnings, self._cases_behind_problems(), self.sections)

    def charts(self) -> list[Chart]:
        """Where several sections have charts of one kind, only those of the last section are drawn."""
        by_kind: dict[str, list[Chart]] = {}
        for section in self.sections:
            own = list(section.charts())
            by_kind |= {chart.kind: [each for each in own if each.kind == chart.kind] for chart in own}
        return [chart for charts in by_kind.values() for chart in charts]

    def _cases_behind_problems(self) -> Cases | None:
        job = next(filter(problems_of, self.jobs.values()), None)
        if isinstance(job, RunSummary) and (cases := job.cases_behind_problems()):
            return cases._replace(job=job.run.job)
        return None

    def _score_rows(self) -> Iterator[ScoreRow]:
        for number, job in self.jobs.items():
            summary = job if isinstance(job, RunSummary) else None
            varied = job.run.varied if isinstance(job, RunSummary) else job.varied
            for judge in (summary and summary.judges) or [as_text(varied.get("judge", "-"))]:
                yield [*self.names.cells[number], judge], summary, judge

    def _unstarted(self, job: UnstartedJob) -> Json:
        about = {"run": f"{self.id}-{job.job}", "job": job.job, "varied": job.varied, "status": "refused"}
        return about | {"exit_code": job.exit_code, "problems": [job.cause]}


def problems_of(job: RunSummary | UnstartedJob) -> list[str]:
    return job.problems if isinstance(job, RunSummary) else [job.cause]
