"""Writes the files of a run, a sweep or a comparison."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from pydantic_core import from_json, to_json

from evalfw.core.yaml_text import dump
from evalfw.results import folder
from evalfw.results.analysis import RunReader
from evalfw.results.render.html import to_report
from evalfw.results.render.junit import to_junit
from evalfw.results.render.markdown import to_markdown
from evalfw.results.sections import Json
from evalfw.results.summary import RunSummary, Summary
from evalfw.results.sweep import AnalysedRun, SweepSummary
from evalfw.results.worst import WorstLines


class Report(NamedTuple):
    """A summary, and the folder that it was written to."""

    out: Path
    summary: Summary


def write_results(reader: RunReader, out: Path) -> AnalysedRun:
    """The files that need nothing but this run's records."""
    worst = WorstLines(out / "results.jsonl")

    def lines() -> Iterator[bytes]:
        for line in reader.lines():
            text = to_json(line.fields, inf_nan_mode="null") + b"\n"
            worst.add(line.merit, len(text))
            yield text

    folder.write(out, "config.yaml", [dump(reader.run.config).encode()])
    folder.write(out, "results.jsonl", lines())
    for analysis in reader.analyses:
        for name, chunks in analysis.files():
            folder.write(out, name, chunks)
    summary = reader.summary()
    _write_summary(summary, out)
    return AnalysedRun(reader, summary, out, worst)


def write_pages(summary: Summary, out: Path, runs: Sequence[AnalysedRun] = ()) -> Report:
    """Of a comparison, which has no `runs`; of a run; or of a sweep and each of its jobs."""
    is_sweep = isinstance(summary, SweepSummary)
    if is_sweep:
        for job in runs:
            write_pages(job.summary, job.out, [job])
    cases = (line for job in runs for line in job.worst.read(1 / len(runs), job.summary.run.job if is_sweep else None))
    for name, chunks in summary.files():
        folder.check(out, [name])
        folder.write(out, name, chunks)
    _write_summary(summary, out)
    folder.write(out, "summary.md", [to_markdown(summary).encode()])
    folder.write(out, "report.html", to_report(summary, cases, sum(len(job.worst) for job in runs)))
    if isinstance(summary, RunSummary | SweepSummary):
        folder.write(out, "junit.xml", [to_junit(summary)])
    return Report(out, summary)


def read_lines(out: Path) -> Iterator[Json]:
    with (out / "results.jsonl").open("rb") as lines:
        yield from map(from_json, lines)


def _write_summary(summary: Summary, out: Path) -> None:
    folder.write(out, "summary.json", [to_json(summary.json(), indent=2, inf_nan_mode="null"), b"\n"])
