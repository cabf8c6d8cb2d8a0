"""The table of judges' scores."""

from collections.abc import Callable
from functools import partial
from typing import Any

from evalfw.cli.terminal import Styled, dollars, table

Summary = dict[str, Any]


def score_table(rows: list[tuple[list[Any], Summary]], titles: list[str], is_sweep: bool = False) -> list[Styled]:
    """Columns that would say nothing are left out."""
    columns: dict[str, Callable[[Summary], str]] = {
        "Scale": lambda judge: "{:g} to {:g}, pass at {:g}".format(*judge["scale"], judge["threshold"]),
        "Scored": lambda judge: f"{judge['scored']:,}",
        "Errors": lambda judge: f"{judge['errors']:,}",
    }
    rare = {"Lower-hit errors": "lower_hit_errors", "Target errors": "target_errors", "Skipped": "skipped"}
    for title, key in rare.items():
        if any(judge.get(key) for _, judge in rows):
            columns[title] = partial(_count, key)
    columns["Mean (95% CI)"] = lambda judge: _estimate(judge.get("mean"), ".2f")
    for title, key in {
        "Pass rate (95% CI)": "pass_rate",
        "Flip rate": "flip_rate",
        "Agrees with the others": "agreement_with_others",
    }.items():
        if key == "pass_rate" or any(key in judge for _, judge in rows):
            columns[title] = partial(_rate, key)
    if is_sweep:
        columns["Cost"] = lambda judge: dollars(judge.get("cost_usd", 0)).removeprefix("cost ")
        columns["Latency"] = lambda judge: f"{judge['latency_s']['median']:.2f} s" if "latency_s" in judge else "-"
    cells = [
        [*names, *(cell(judge) if "scale" in judge else "-" for cell in columns.values())] for names, judge in rows
    ]
    if any(judge.get("status", "finished") != "finished" for _, judge in rows):
        return table(
            [
                [*titles, *columns, "Status"],
                *([*row, judge["status"]] for row, (_, judge) in zip(cells, rows, strict=True)),
            ],
            len(titles) + 1,
        )
    return table([[*titles, *columns], *cells], left_aligned=len(titles) + 1)


def _count(key: str, judge: Summary) -> str:
    return f"{judge.get(key, 0):,}"


def _rate(key: str, judge: Summary) -> str:
    return _estimate(judge.get(key), ".1%")


def _estimate(found: Summary | None, form: str) -> str:
    return f"{found['value']:{form}} ({found['low']:{form}}-{found['high']:{form}})" if found else "-"
