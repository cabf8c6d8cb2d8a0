"""Writes the files of a run, a sweep or a comparison."""

from array import array
from collections.abc import Iterator, Sequence
from pathlib import Path

from pydantic_core import from_json, to_json

from evalfw.core.yaml_text import dump
from evalfw.results import folder
from evalfw.results.analysis import RunReader
from evalfw.results.browsing.excerpt import Excerpt
from evalfw.results.browsing.index import IndexWriter, RunListing, indexing
from evalfw.results.browsing.listing import Listings
from evalfw.results.browsing.page import page_json
from evalfw.results.browsing.written import WrittenLines, WrittenListing
from evalfw.results.render.html import to_report
from evalfw.results.render.junit import to_junit
from evalfw.results.render.markdown import to_markdown
from evalfw.results.sections import Json
from evalfw.results.summary import RunSummary, Summary
from evalfw.results.sweep import AnalysedRun, SweepSummary
from evalfw.store.pages import page_file, save_json


def write_results(reader: RunReader, out: Path) -> AnalysedRun:
    """The files that need nothing but this run's records."""
    starts = array("Q", [0])

    def lines(index: IndexWriter) -> Iterator[bytes]:
        for row in reader.rows():
            index.add(row)
            for line in row.lines:
                text = to_json(line.fields, inf_nan_mode="null") + b"\n"
                starts.append(starts[-1] + len(text))
                yield text

    folder.write(out, "config.yaml", [dump(reader.run.config).encode()])
    with indexing(reader.run, reader.store) as index:
        folder.write(out, "results.jsonl", lines(index))
        summary = reader.summary()
        index.finish(summary.selections())
    for analysis in reader.analyses:
        for name, chunks in analysis.files():
            folder.write(out, name, chunks)
        analysis.cache()
    _write_summary(summary, out)
    return AnalysedRun(reader, summary, index.contents, WrittenLines(out, starts, index.plain_rows))


def write_index(reader: RunReader) -> AnalysedRun:
    """Reads a run for `evalfw view`, and writes nothing outside the store."""
    with indexing(reader.run, reader.store) as index:
        for row in reader.rows():
            index.add(row)
        summary = reader.summary()
        index.finish(summary.selections())
    for analysis in reader.analyses:
        analysis.cache()
    return AnalysedRun(reader, summary, index.contents)


def write_pages(summary: RunSummary | SweepSummary, out: Path, runs: Sequence[AnalysedRun]) -> None:
    """Of a run, or of a sweep and each of its jobs."""
    if isinstance(summary, SweepSummary):
        for job in runs:
            write_pages(job.summary, job.out, [job])
    listings = _listings_of(summary, runs)
    write_report(summary, out, listings, keep_page(summary, runs))
    folder.write(out, "junit.xml", [to_junit(summary)])


def write_report(summary: Summary, out: Path, listings: Listings, page: Json) -> None:
    for name, chunks in summary.files():
        folder.check(out, [name])
        folder.write(out, name, chunks)
    _write_summary(summary, out)
    folder.write(out, "summary.md", [to_markdown(summary).encode()])
    folder.write(out, "report.html", to_report(page, Excerpt(listings)))


def keep_page(summary: Summary, runs: Sequence[AnalysedRun]) -> Json:
    """Saves a run's or a sweep's page in the store, so that `evalfw view` need not work it out again."""
    page = page_json(summary, _listings_of(summary, runs))
    if runs:
        kept = {"versions": [job.contents.version for job in runs], "page": page}
        save_json(page_file(runs[0].reader.store.folder, summary.id), kept)
    return page


def _listings_of(summary: Summary, runs: Sequence[AnalysedRun]) -> Listings:
    listings: Listings = {}
    for job in runs:
        run, store = job.reader.run, job.reader.store
        listing = (
            WrittenListing(run, store, job.contents, job.written)
            if job.written
            else RunListing(run, store, job.contents)
        )
        listings[run.job if isinstance(summary, SweepSummary) else None] = listing
    return listings


def read_lines(out: Path) -> Iterator[Json]:
    with (out / "results.jsonl").open("rb") as lines:
        yield from map(from_json, lines)


def _write_summary(summary: Summary, out: Path) -> None:
    folder.write(out, "summary.json", [to_json(summary.json(), indent=2, inf_nan_mode="null"), b"\n"])
