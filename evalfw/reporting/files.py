"""The files of a run and of a sweep."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from evalfw.errors import Exit
from evalfw.reporting import folder
from evalfw.reporting.result import Result
from evalfw.reporting.summary import FORMAT, Tally
from evalfw.store import Run, Store
from evalfw.yaml_text import dump


def write_results(store: Store, run: Run) -> Result:
    tally, out = Tally(run), Path(run.out)

    def lines() -> Iterator[bytes]:
        for record in store.records(run):
            for line in tally.add(record):
                yield to_json(line, inf_nan_mode="null") + b"\n"

    folder.write(out, "config.yaml", [dump(run.config).encode()])
    folder.write(out, "results.jsonl", lines())
    return write_summary(tally.summary(store), out)


def write_sweep(store: Store, sweep_id: str, jobs: list[Result], out: Path) -> Result:
    exit_code = Exit.most_serious(job.exit_code for job in jobs)
    summary = {"format": FORMAT, "run": sweep_id, "exit_code": exit_code, "store": str(store.folder)}
    summary["jobs"] = [job.summary for job in jobs]
    return Result(out, write_summary(summary, out).summary, tuple(jobs))


def write_summary(summary: dict[str, Any], out: Path) -> Result:
    folder.write(out, "summary.json", [to_json(summary, indent=2, inf_nan_mode="null"), b"\n"])
    return Result(out, summary)
