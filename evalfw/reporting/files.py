"""The files of a run and of a sweep."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from evalfw.errors import Exit
from evalfw.reporting import folder
from evalfw.reporting.lines import lines_of
from evalfw.reporting.result import Result
from evalfw.reporting.summary import FORMAT, Tally
from evalfw.store import Run, Store
from evalfw.yaml_text import dump


def write_run(store: Store, run: Run, out: Path) -> Result:
    tally, judges = Tally(run), list(run.judges)

    def results() -> Iterator[bytes]:
        for record in store.records(run):
            tally.add(record, lines := lines_of(record, judges))
            yield from (to_json(line, inf_nan_mode="null") + b"\n" for line in lines)

    folder.write(out, "config.yaml", [dump(run.config).encode()])
    folder.write(out, "results.jsonl", results())
    return Result(out, _write_summary(tally.summary(store), out))


def write_sweep(sweep_id: str, jobs: list[Result], out: Path) -> Result:
    exit_code = Exit.most_serious(job.exit_code for job in jobs)
    summary = {"format": FORMAT, "run": sweep_id, "exit_code": exit_code, "jobs": [job.summary for job in jobs]}
    return Result(out, _write_summary(summary, out), tuple(jobs))


def _write_summary(summary: dict[str, Any], out: Path) -> dict[str, Any]:
    folder.write(out, "summary.json", [to_json(summary, indent=2, inf_nan_mode="null"), b"\n"])
    return summary
