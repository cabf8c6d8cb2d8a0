"""The files of a run, a sweep or a comparison."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from evalfw.calibration.file import save_calibration
from evalfw.core.yaml_text import dump
from evalfw.measuring.tally import Tally
from evalfw.reporting import folder, trec
from evalfw.reporting.result import Result
from evalfw.reporting.summary import summarise
from evalfw.reporting.trend import main_figures, trends
from evalfw.reporting.worst import WorstLines
from evalfw.store import Run, Store
from evalfw.views.html import to_report
from evalfw.views.junit import to_junit
from evalfw.views.markdown import to_markdown


@dataclass
class Report:
    result: Result
    tally: Tally
    worst: WorstLines


def write_results(store: Store, run: Run, out: Path) -> Report:
    """The files that need nothing but this run's records."""
    tally, worst = Tally(run, store), WorstLines(run)

    def lines() -> Iterator[bytes]:
        for record in store.records(run):
            for line in tally.add(record):
                yield (text := to_json(line, inf_nan_mode="null") + b"\n")
                worst.add(line, len(text))

    folder.write(out, "config.yaml", [dump(run.config).encode()])
    folder.write(out, "results.jsonl", lines())
    if tally.measurer.is_ranking:
        for name, lines_of in [("run.trec", trec.run_lines), *[("qrels.trec", trec.qrels_lines)] * bool(run.judges)]:
            firsts = (record for record in store.records(run) if not record.case.repeat)
            folder.write(out, name, (line for record in firsts for line in lines_of(run, record)))
    return Report(write_summary(summarise(tally), out), tally, worst)


def keep_findings(report: Report) -> None:
    """For later runs. Not those of an incomplete one, whose missing cases may be the hard ones."""
    run, summary = report.tally.run, report.result.summary
    run.figures = main_figures(summary)
    report.tally.store.save_run(run)
    for name, grading in run.judges.items():
        if grading.calibration_file and not summary["problems"]:
            agreement = summary["judges"][name]["agreement"]
            keys = (entry.key for entry in report.tally.pairs[name].entries)
            is_saved = save_calibration(Path(grading.calibration_file), run, grading, agreement, keys)
            agreement |= {"file": grading.calibration_file} if is_saved else {"is_outweighed": True}


def write_summary(summary: dict[str, Any], out: Path) -> Result:
    folder.write(out, "summary.json", [to_json(summary, indent=2, inf_nan_mode="null"), b"\n"])
    return Result(out, summary)


def write_views(result: Result, reports: Sequence[Report] = ()) -> None:
    """Of a comparison, which has no `reports`; of a run, which has one; or of a sweep and each of its jobs."""
    summary, is_sweep = result.summary, "jobs" in result.summary
    for report in reports if is_sweep else ():
        write_views(report.result, [report])
    cases = (
        line
        for each in reports
        for line in each.worst.read(
            each.result.out / "results.jsonl", 1 / len(reports), each.tally.run.job if is_sweep else None
        )
    )
    earlier = trends(reports[0].tally.run, reports[0].tally.store) if reports and not is_sweep else []
    write_summary(summary, result.out)
    folder.write(result.out, "summary.md", [to_markdown(summary).encode()])
    folder.write(
        result.out, "report.html", to_report(summary, cases, sum(len(each.worst) for each in reports), earlier)
    )
    if "measures" not in summary:
        folder.write(result.out, "junit.xml", [to_junit(summary)])
