"""Ranking measures, and breakdowns by slice."""

from evalfw.core.records import Summary
from evalfw.views.blocks import Blocks, Cell, Figure, Heading, Line, Table, clip, form_of


def rankings_of(summary: Summary) -> list[Summary]:
    """By the qrels, and by each judge."""
    own = summary.get("retrieval", {})
    judges = [judge["retrieval"] for judge in summary.get("judges", {}).values() if "retrieval" in judge]
    return [own, *judges] if own.get("graded_by") == "qrels" else judges


def ranking_table(rows: list[tuple[list[Cell], Summary]], titles: list[str]) -> Blocks:
    if not rows:
        return
    names = list({name: None for _, found in rows for name, value in found.items() if isinstance(value, dict)})
    counts = {
        "Queries": ("queries", ","),
        "Left out": ("left_out", ","),
        "Empty": ("empty_share", ".1%"),
        "Unjudged hits": ("unjudged_share", ".1%"),
    }
    if not any(found["left_out"] for _, found in rows):
        del counts["Left out"]
    cells = [
        [
            *about,
            found["graded_by"],
            *(Figure(found.get(name), ".3f") for name in names),
            *(f"{found[key]:{form}}" for key, form in counts.values()),
        ]
        for about, found in rows
    ]
    yield Heading("Ranking, with 95% intervals over queries")
    header = [*titles, "Graded by", *names, *counts]
    if titles:
        yield Table(header, cells, len(titles) + 1)
    else:  # A lone run has more measures than graders.
        turned = list(zip(header, *cells, strict=True))
        yield Table(turned[0], turned[1:])
    if any(found.get("is_pooled") for _, found in rows):
        yield Line(
            "A judge's nDCG, MAP and recall are against the pooled hits of these jobs, and change with the pool."
        )


def slices(summary: Summary) -> Blocks:
    ranking = next((name for name, value in summary.get("retrieval", {}).items() if isinstance(value, dict)), None)
    figures = [
        (name, key)
        for name, judge in summary["judges"].items()
        for key in (["mean"] if "win_rate" in judge else ["mean", "pass_rate"])
    ]
    for column, values in summary.get("slices", {}).items():
        rows: list[list[Cell]] = [
            [
                clip(value, 40),
                f"{found['cases']:,}",
                *(
                    Figure(
                        found["judges"][name].get(key),
                        form_of(key),
                        summary["judges"][name]["scale"] if key == "mean" else (0, 1),
                    )
                    for name, key in figures
                ),
                *([Figure(found["retrieval"].get(ranking), ".3f")] if ranking else []),
            ]
            for value, found in values.items()
        ]
        yield Heading(f"By {column}")
        yield Table(
            [column, "Cases", *(f"{name} {key.replace('_', ' ')}" for name, key in figures), *filter(None, [ranking])],
            rows,
        )
        if rest := summary["cases"] - sum(found["cases"] for found in values.values()):
            yield Line(f"{rest:,} more cases are in smaller slices.")
