"""How often the corrected intervals of searches hold the truth, and how many labels a difference needs.

The last table needs the folder of public data that EVALFW_REFERENCE_DATA names.
"""

import json
import os
import random
import sys
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import fmean

from harness import HERE, print_table

sys.path.insert(0, str(HERE.parent))
from evalfw.stats.means import Estimate
from tests.stats.simulated_searches import DEPTH, RANK_WEIGHTS, Hit, Searches, World, holds

JUDGE = "Olz-gpt4o"
MOST_LABELS = 5000
SETTINGS = [
    ("Equal weights", World(), 30),
    ("Equal weights", World(), 100),
    ("Weights of 1/√n", World(skew=0.5), 100),
    ("Weights of 1/n", World(skew=1), 100),
    ("A judge that seldom errs", World(errors=0.05), 50),
    ("No hits shared", World(shared=0), 100),
    ("30 queries", World(queries=30), 100),
]


def coverage(draws: int = 1000) -> None:
    """Each share is the lower of two: for the truth over endless queries, and for that on the queries that were run."""
    table = [["Coverage", "Labels", "precision@10", "sdcg@10", "Difference in precision@10", "Difference in sdcg@10"]]
    for name, world, labels in SETTINGS:
        rng, held = random.Random(0), Counter()
        truths = {metric: world.truth(metric) for metric in RANK_WEIGHTS}
        for _ in range(draws):
            searches = world.draw(rng)
            for metric in RANK_WEIGHTS:
                run, difference = searches.corrected_run(metric, labels), searches.corrected_difference(metric, labels)
                for kind, (a, b) in {"endless": truths[metric], "run": searches.fully_labelled(metric)}.items():
                    held["run", metric, kind] += holds(run, b)
                    held["difference", metric, kind] += holds(difference, b - a)
        lowest = (
            min(held[what, metric, "endless"], held[what, metric, "run"])
            for what in ("run", "difference")
            for metric in RANK_WEIGHTS
        )
        table.append([name, str(labels), *(f"{count / draws:.1%}" for count in lowest)])
    print_table(table)


def width(estimate: Estimate) -> float:
    return estimate["high"] - estimate["low"]


def fewest_labels(width_with: Callable[[int], float], wanted: float) -> str:
    too_few, enough = 100, MOST_LABELS
    if width_with(enough) > wanted:
        return f"over {enough:,}"
    while enough > 1.03 * too_few:
        middle = round((too_few * enough) ** 0.5)
        if width_with(middle) <= wanted:
            enough = middle
        else:
            too_few = middle
    return f"{round(enough, -1):,}"


def labels_needed(draws: int = 20, labels: int = 100) -> None:
    table = [["1,000 queries, 80% of hits shared", "Width", "Of what differs", "Of both runs", "Of each run by itself"]]
    for name, shuffles in {"shared hits stay in place": False, "shared hits are shuffled": True}.items():
        rng = random.Random(0)
        drawn = [World(queries=1000, shuffles=shuffles).draw(rng) for _ in range(draws)]
        table += [[f"{metric}@10, {name}", *for_equal_width(drawn, metric, labels)] for metric in RANK_WEIGHTS]
    print_table(table)


def for_equal_width(drawn: list[Searches], metric: str, labels: int) -> list[str]:
    def of_both(count: int) -> float:
        return fmean(width(each.corrected_difference(metric, count, only_differing=False)) for each in drawn)

    def of_each(count: int) -> float:
        """Half of the labels go to each run, and the two intervals are taken as independent."""
        widths = ([width(each.corrected_run(metric, count // 2, side)) for side in (0, 1)] for each in drawn)
        return fmean((a * a + b * b) ** 0.5 for a, b in widths)

    wanted = fmean(width(each.corrected_difference(metric, labels)) for each in drawn)
    return [f"{wanted:.3f}", str(labels), fewest_labels(of_both, wanted), fewest_labels(of_each, wanted)]


def public_hits(data: Path) -> list[Hit]:
    """A ranks each query's passages by another model's grades, and B by the judge's own, which flatters B."""
    by_query = defaultdict(list)
    for row in map(json.loads, (data / "llmjudge/grades.jsonl").read_text().splitlines()):
        by_query[row["query_id"]].append(row)
    hits = []
    for cluster, rows in enumerate(by_query.values()):
        tops = [sorted(rows, key=lambda row, by=by: -row["judges"][by])[:DEPTH] for by in ("RMITIR-GPT4o", JUDGE)]
        for row in rows:
            if (ranks := tuple(top.index(row) if row in top else None for top in tops)) != (None, None):
                hits.append(Hit(row["human"], row["judges"][JUDGE], cluster, 1, ranks))
    return hits


def on_public_data(data: Path, draws: int = 1000, labels: int = 50) -> None:
    rng, hits = random.Random(0), public_hits(data)
    sizes = [1.0] * len({hit.cluster for hit in hits})
    drawn = [Searches(hits, sizes, [rng.random() for _ in hits]) for _ in range(draws)]
    table = [["B less A on LLMJudge", "By the judge", "By people", f"Corrected by {labels} labels, mean", "Coverage"]]
    for metric in RANK_WEIGHTS:
        judged, truth = (b - a for a, b in (drawn[0].fully_labelled(metric, by_judge=by) for by in (True, False)))
        found = [each.corrected_difference(metric, labels) for each in drawn]
        figures = (f"{value:+.3f}" for value in (judged, truth, fmean(each["value"] for each in found)))
        table.append([f"{metric}@10", *figures, f"{fmean(holds(each, truth) for each in found):.1%}"])
    print_table(table)


if __name__ == "__main__":
    coverage()
    labels_needed()
    if public_data := os.environ.get("EVALFW_REFERENCE_DATA"):
        on_public_data(Path(public_data))
