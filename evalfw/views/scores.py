"""Judges' scores: the table, the worst cases and the commonest errors."""

from collections.abc import Callable
from functools import partial

from evalfw.core.records import Summary
from evalfw.core.text import as_text
from evalfw.views.blocks import Blocks, Cell, Figure, Heading, Line, Table, clip, dollars

WIDTH = 100
_RARE_COUNTS = {"Lower-hit errors": "lower_hit_errors", "Target errors": "target_errors", "Skipped": "skipped"}
_RATES = {
    "Win rate of A (95% CI)": "win_rate",
    "Same in both orders": "position_consistency",
    "Members disagree": "disagreement",
    "Sent on": "escalated",
    "Flip rate": "flip_rate",
    "Agrees with the others": "agreement_with_others",
}


def score_table(rows: list[tuple[list[Cell], Summary]], titles: list[str], is_sweep: bool = False) -> Table:
    """Columns that would say nothing are left out."""
    judges = [judge for _, judge in rows]
    columns: dict[str, Callable[[Summary], Cell]] = {"Scale": _scale}
    counts = {title: key for title, key in _RARE_COUNTS.items() if any(judge.get(key) for judge in judges)}
    columns |= {
        title: partial(_count, key) for title, key in {"Scored": "scored", "Errors": "errors", **counts}.items()
    }
    if any("win_rate" not in judge for judge in judges):
        columns["Mean (95% CI)"] = lambda judge: Figure(judge.get("mean"), ".2f", judge["scale"])
        columns["Pass rate (95% CI)"] = partial(_rate, "pass_rate")
    columns |= {title: partial(_rate, key) for title, key in _RATES.items() if any(key in judge for judge in judges)}
    if is_sweep:
        if any("calibration" in judge for judge in judges):
            columns["Calibration"] = lambda judge: judge.get("calibration", {}).get("conclusion", "not calibrated")
        columns["Cost"] = lambda judge: dollars(judge.get("cost_usd", 0)).removeprefix("cost ")
        columns["Latency"] = lambda judge: f"{judge['latency_s']['median']:.2f} s" if "latency_s" in judge else "-"
    shows_status = any(judge.get("status", "finished") != "finished" for judge in judges)
    cells = [
        [
            *names,
            *(cell(judge) if "scale" in judge else "-" for cell in columns.values()),
            *[judge.get("status", "")] * shows_status,
        ]
        for names, judge in rows
    ]
    return Table([*titles, *columns, *["Status"] * shows_status], cells, len(titles) + 1)


def worst_cases(name: str, judge: Summary) -> Blocks:
    if judge["worst"]:
        yield Heading(f"Worst cases for {name}")
    for case in judge["worst"]:
        yield from case_lines(case, f"scored {score_of(case)}")


def better_of_pair(name: str, judge: Summary) -> Blocks:
    if rate := judge.get("win_rate"):
        better = "A" if rate["low"] > 0.5 else "B" if rate["high"] < 0.5 else None
        yield Line(f"By {name}, {better} is better." if better else f"By {name}, it cannot be told which is better.")


def score_of(case: Summary) -> str:
    return str(case.get("grade") or ("nothing" if case["score"] is None else f"{round(case['score'], 2):g}"))


def case_lines(case: Summary, finding: str) -> Blocks:
    reason = clip(case["reasoning"] or "", 3 * WIDTH)
    yield Line(f"{clip(case['id'], 40)} {finding}" + f": {reason}" * bool(reason), "bad", 1)
    for field in ("input", "output"):
        if case["input"] is not None or case[field] is not None:
            yield Line(f"{field + ':':7} {clip(as_text(case[field]), WIDTH)}", depth=2)


def causes(judges: dict[str, Summary]) -> Blocks:
    lines = [
        Line(f"{cause['count']:,} x {name}: {clip(cause['error'], 400)}", depth=1)
        for name, judge in judges.items()
        for cause in judge["causes"]
        if cause["status"] == "judge_error"
    ]
    if lines:
        yield Heading("Commonest errors")
        yield from lines


def target_errors(summary: Summary, whose: str = "") -> Blocks:
    if count := summary.get("target_errors"):
        yield Heading(f"Target errors{whose}: {count:,} of {summary['cases'] * summary['repeats']:,} cases")
        for cause in summary["target_error_causes"]:
            yield Line(f"{cause['count']:,} x target: {clip(cause['error'], 400)}", "bad", 1)


def _scale(judge: Summary) -> str:
    return (
        "A, B or tie"
        if "win_rate" in judge
        else "{:g} to {:g}, pass at {:.3g}".format(*judge["scale"], judge["threshold"])
    )


def _count(key: str, judge: Summary) -> str:
    return f"{judge.get(key, 0):,}"


def _rate(key: str, judge: Summary) -> Figure:
    return Figure(judge.get(key))
