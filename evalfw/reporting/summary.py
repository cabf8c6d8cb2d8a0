"""Sums up a run's records, by the rules of measurement."""

import bisect
from array import array
from collections import Counter
from dataclasses import asdict
from typing import Any

from evalfw.errors import Exit
from evalfw.records import Call, Usage
from evalfw.reporting.lines import Line, lines_of
from evalfw.stats import mean_interval
from evalfw.store import Grading, Record, Run, Store

FORMAT = 1
_WORST_KEPT = 5
_CAUSES_KEPT = 3


class Spending:
    def __init__(self) -> None:
        self.calls = {"made": 0, "cached": 0, "retried": 0}
        self.usage = Usage()
        self.cost_usd: float | None = 0.0

    def add(self, call: Call) -> None:
        self.calls["made"] += call.attempts
        self.calls["cached"] += not call.attempts
        self.calls["retried"] += max(0, call.attempts - 1)
        self.usage += call.usage
        self.cost_usd = None if self.cost_usd is None or call.cost_usd is None else self.cost_usd + call.cost_usd

    def summary(self) -> dict[str, Any]:
        cost_usd = None if self.cost_usd is None else round(self.cost_usd, 8)
        return {"cost_usd": cost_usd, "calls": self.calls, "tokens": asdict(self.usage)}


class JudgeTally:
    def __init__(self, grading: Grading) -> None:
        self.grading = grading
        self.statuses: Counter[str] = Counter()
        self.incomplete = 0
        """Cases with a judge error on any part."""
        self.spending = Spending()
        self.last_call: Call | None = None
        self._causes: Counter[tuple[str, str]] = Counter()
        self._worst: list[Line] = []
        # Rows of one group, and repeats of one case, fall into one cluster.
        self._cluster_of_group: dict[str, int] = {}
        self._sizes, self._scores, self._passes = array("d"), array("d"), array("d")

    def add(self, line: Line) -> None:
        status = line["status"]
        self.statuses[status] += 1
        errors = [part for part in line["parts"] or [line] if "error" in part and part["status"] != "skipped"]
        self._causes.update((part["status"], part["error"]) for part in errors)
        self.incomplete += status != "target_error" and bool(errors)
        cluster = self._cluster(line)
        if line["passed"] is None:
            return
        self._sizes[cluster] += 1
        self._scores[cluster] += self.grading.low if status == "target_error" else line["score"]
        self._passes[cluster] += line["passed"]
        if status == "scored" and not line["passed"] and not line["repeat"]:
            bisect.insort(self._worst, line, key=lambda kept: kept["score"])
            del self._worst[_WORST_KEPT:]

    def _cluster(self, line: Line) -> int:
        group = line.get("group")
        if group in self._cluster_of_group:
            return self._cluster_of_group[group]
        if not line["repeat"]:
            for column in (self._sizes, self._scores, self._passes):
                column.append(0)
        if group is not None:
            self._cluster_of_group[group] = len(self._sizes) - 1
        return len(self._sizes) - 1

    def summary(self) -> dict[str, Any]:
        grading = self.grading
        summary: dict[str, Any] = {
            "scored": self.statuses["scored"],
            "errors": self.statuses["judge_error"],
            "target_errors": self.statuses["target_error"],
            "skipped": self.statuses["skipped"],
            "passed": int(sum(self._passes)),
        }
        if lower_hit_errors := self.incomplete - self.statuses["judge_error"]:
            summary["lower_hit_errors"] = lower_hit_errors
        if any(self._sizes):
            summary["mean"] = mean_interval(self._scores, self._sizes, grading.low, grading.high)
            summary["pass_rate"] = mean_interval(self._passes, self._sizes)
        summary |= {"scale": [grading.low, grading.high], "threshold": grading.threshold}
        if grading.model:
            summary |= {"model": grading.model, **self.spending.summary()}
        shown = ("id", "input", "output", "score", "grade", "reasoning")
        summary["worst"] = [{key: line[key] for key in shown if key in line} for line in self._worst]
        summary["causes"] = [
            {"status": status, "error": error, "count": count}
            for (status, error), count in self._causes.most_common(_CAUSES_KEPT)
        ]
        return summary


class Tally:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._judges = {name: JudgeTally(grading) for name, grading in run.judges.items()}
        self._spending = Spending()

    def add(self, record: Record) -> list[Line]:
        lines = lines_of(record, list(self._judges))
        for line, judge in zip(lines, self._judges.values(), strict=False):
            judge.add(line)
        for judgment in record.judgments:
            if judgment.call:
                self._spending.add(judgment.call)
                self._judges[judgment.judge].spending.add(judgment.call)
                self._judges[judgment.judge].last_call = judgment.call
        return lines

    def summary(self, store: Store) -> dict[str, Any]:
        run = self._run
        judges = {name: judge.summary() for name, judge in self._judges.items()}
        for name, judge in self._judges.items():
            if judge.last_call and judge.last_call.instructions:
                judges[name]["instructions"] = store.instructions(judge.last_call.instructions)
        problems = self._problems()
        return {
            "format": FORMAT,
            "run": run.id,
            **({"varied": run.varied} if run.varied else {}),
            "status": run.status,
            "exit_code": Exit.INCOMPLETE if problems else Exit.DONE,
            "problems": problems,
            "cases": run.dataset.size,
            "repeats": run.repeats,
            "seconds": round((run.ended or run.started) - run.started, 3),
            **self._spending.summary(),
            "dataset": {key: value for key, value in asdict(run.dataset).items() if key not in ("id", "size")},
            "judges": judges,
            "notes": run.notes,
            "store": str(store.folder),
            **run.provenance,
        }

    def _problems(self) -> list[str]:
        """Why the run is incomplete."""
        if self._run.status != "finished":
            return [self._run.stopped_by or "The run was interrupted."]
        problems, allowed = [], self._run.config["gate"]["max_errors"]
        for name, judge in self._judges.items():
            total = judge.statuses.total()
            if (judge.incomplete / total if allowed < 1 else judge.incomplete) > allowed:
                problems.append(
                    f"{name} had errors on {judge.incomplete:,} of {total:,} cases; gate.max_errors is {allowed}."
                )
            elif judge.statuses["judge_error"] == total:
                problems.append(f"{name} scored no case.")
        return problems


def summarise(store: Store, run: Run) -> dict[str, Any]:
    tally = Tally(run)
    for record in store.records(run):
        tally.add(record)
    return tally.summary(store)


def with_uploads(summary: dict[str, Any], uploads: dict[str, dict[str, Any]]) -> dict[str, Any]:
    codes = [Exit.DONE if upload["complete"] else Exit.NOT_UPLOADED for upload in uploads.values()]
    return summary | {"trackers": uploads, "exit_code": Exit.most_serious([summary["exit_code"], *codes])}
