import json
import random
from statistics import fmean

import pytest

from evalfw.stats.corrected import Change, corrected_difference, corrected_mean
from evalfw.stats.means import mean_interval
from evalfw.stats.paired import Difference
from evalfw.stats.sampling import RandomOrder
from tests.helpers import reference_data
from tests.stats.simulated_searches import World, holds


def draw(rng, truths, count):
    chosen = set(rng.sample(range(len(truths)), count))
    return [truth if row in chosen else None for row, truth in enumerate(truths)]


@pytest.mark.parametrize(
    ("rate", "labels", "good_passed", "bad_passed"),
    [(0.95, 50, 0.97, 0.2), (0.95, 50, 0.8, 0.05), (0.95, 50, 1, 0), (0.7, 100, 0.98, 0.05), (0.5, 30, 0.5, 0.5)],
)
def test_coverage(rate, labels, good_passed, bad_passed):
    rng, found = random.Random(0), []
    for _ in range(600):
        truths = [rng.random() < rate for _ in range(500)]
        judged = [rng.random() < (good_passed if truth else bad_passed) for truth in truths]
        found.append(corrected_mean(judged, draw(rng, truths, labels), range(500)))
    assert fmean(each["low"] <= rate <= each["high"] for each in found) >= 0.93
    assert min(each["high"] - each["low"] for each in found) > 0.03
    assert fmean(each["value"] for each in found) == pytest.approx(rate, abs=0.01)


def test_coverage_of_a_mean_in_groups():
    rng, covered = random.Random(0), 0
    for _ in range(400):
        truths = [
            min(5, max(1, level + rng.choice([-1, 0, 0, 1])))
            for level in rng.choices([1, 3, 5], k=60)
            for _ in range(8)
        ]
        judged = [min(5, truth + rng.choice([0, 0, 1])) for truth in truths]
        judged, truths = ([(score - 1) / 4 for score in scores] for scores in (judged, truths))
        found = corrected_mean(judged, draw(rng, truths, 120), [row // 8 for row in range(480)])
        covered += found["low"] <= 0.5 <= found["high"]
    assert covered / 400 >= 0.93


def test_a_hundred_labels_do_the_work_of_180_on_public_data():
    rows = [json.loads(line) for line in reference_data("nq301/answers.jsonl").read_text().splitlines()]
    judged, truths = zip(
        *((row["gpt4_correct"], row["human_correct"]) for row in rows if row["gpt4_correct"] is not None), strict=True
    )
    rng, truth = random.Random(0), fmean(truths)
    found = [corrected_mean(judged, draw(rng, truths, 100), range(len(truths))) for _ in range(2000)]
    alone = [mean_interval(rng.sample(truths, 180), [1] * 180) for _ in range(2000)]
    assert fmean(each["low"] <= truth <= each["high"] for each in found) >= 0.93
    assert fmean(each["high"] - each["low"] for each in found) <= fmean(each["high"] - each["low"] for each in alone)


def test_a_start_of_the_random_order_estimates_a_total_without_bias():
    rng, sizes, totals = random.Random(0), {n: 1 / n for n in range(1, 41)} | {0: 0}, []
    for _ in range(3000):
        order = RandomOrder(sizes, {key: rng.random() for key in sizes}.__getitem__)
        chances = order.chances(10)
        totals.append(sum(1 / chances[key] for key in order.keys[:10]))
    assert (len(order.keys), fmean(totals)) == (40, pytest.approx(40, abs=0.8))


@pytest.mark.parametrize(("metric", "skew"), [("precision", 0.5), ("sdcg", 0.8)])
def test_coverage_of_searches_with_a_biased_judge_weights_and_groups(metric, skew):
    rng, world = random.Random(0), World(queries=50, skew=skew, errors=0.4)
    drawn, (a, b) = [world.draw(rng) for _ in range(200)], world.truth(metric)
    judged = [each.fully_labelled(metric, by_judge=True) for each in drawn]
    assert fmean(after - before for before, after in judged) > b - a + 0.008
    for truth, found in [
        (b, [each.corrected_run(metric, 60) for each in drawn]),
        (b - a, [each.corrected_difference(metric, 60) for each in drawn]),
    ]:
        assert fmean(holds(each, truth) for each in found) >= 0.93
        assert fmean(each["value"] for each in found) == pytest.approx(truth, abs=0.008)


def test_labels_that_ignore_the_weights_do_not_pass_for_knowing_the_heavy_rows():
    """The judge passes everything, and people fail the five rows that have a third of the weight."""
    rng, weights, truths = random.Random(0), [1 / n for n in range(1, 501)], [n >= 5 for n in range(500)]
    found = [corrected_mean([1] * 500, draw(rng, truths, 50), range(500), weights=weights) for _ in range(300)]
    assert fmean(holds(each, fmean(truths, weights)) for each in found) >= 0.93


def test_a_judge_that_is_seldom_wrong_is_not_taken_to_be_never_wrong():
    """It passes all, so the labels often show no miss. People fail 4% of what only B has."""
    rng, covered = random.Random(0), 0
    for _ in range(300):
        drawn = set(rng.sample(range(1000), 50))
        changes = [
            Change(1 if row % 2 else -1, 1, float(row % 50 != 1) if row in drawn else None, 0.05, row // 2)
            for row in range(1000)
        ]
        covered += holds(corrected_difference(changes, [1] * 500), -20 / 500)
    assert covered / 300 >= 0.93


def test_with_every_label_the_difference_is_that_of_the_labels():
    rng = random.Random(0)
    pairs = [(rng.random() < 0.5, rng.random() < 0.7) for _ in range(80)]
    changes = [
        Change(gain, rng.random(), label, 1, case)
        for case, pair in enumerate(pairs)
        for gain, label in zip((-1, 1), pair, strict=True)
    ]
    plain = Difference([after - before for before, after in pairs], [1] * 80, 1).estimate()
    assert corrected_difference(changes, [1] * 80) == pytest.approx(plain)


def test_labels_of_what_differs_do_the_work_of_twice_as_many_of_all_hits():
    rng = random.Random(0)
    drawn = [World(shuffles=False).draw(rng) for _ in range(10)]
    few = [each.corrected_difference("precision", 60) for each in drawn]
    many = [each.corrected_difference("precision", 120, only_differing=False) for each in drawn]
    assert fmean(each["high"] - each["low"] for each in few) < fmean(each["high"] - each["low"] for each in many)
