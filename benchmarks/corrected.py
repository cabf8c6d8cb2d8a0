"""How often the corrected intervals of searches hold the truth, and how many labels a difference needs."""

import random
import sys
from collections import Counter
from collections.abc import Callable
from statistics import fmean

from harness import HERE, print_table

sys.path.insert(0, str(HERE.parent))
from evalfw.stats.means import Estimate
from tests.stats.simulated_searches import RANK_WEIGHTS, Searches, World, holds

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


def fewest_labels(width_with: Callable[[int], float], wanted: float, most: int) -> int:
    too_few, enough = 100, most
    while enough - too_few > 10:
        middle = (too_few + enough) // 2
        if width_with(middle) <= wanted:
            enough = middle
        else:
            too_few = middle
    return enough


def labels_needed(draws: int = 40, labels: int = 100) -> None:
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
    counts = labels, fewest_labels(of_both, wanted, 2000), fewest_labels(of_each, wanted, 8000)
    return [f"{wanted:.3f}", *(f"{round(count, -1):,}" for count in counts)]


if __name__ == "__main__":
    coverage()
    labels_needed()
