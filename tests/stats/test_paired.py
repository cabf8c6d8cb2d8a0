import itertools
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from evalfw.stats.paired import Difference, holm


def of(changes):
    return Difference(list(changes), [1] * len(changes), 1)


@pytest.mark.parametrize(("worse", "better"), [(45, 15), (12, 4), (6, 0), (30, 22)])
def test_passes_and_fails_get_mcnemars_test(worse, better):
    exact = stats.binomtest(better, worse + better).pvalue
    assert of([-1] * worse + [1] * better + [0] * 200).p_value() == pytest.approx(exact, rel=0.1, abs=0.011)
    assert of([-1] * worse + [1] * better + [0] * 200).p_of_drop(0) == pytest.approx(exact / 2)


def test_fine_scores_get_nearly_the_t_test():
    changes = np.random.default_rng(0).normal(0.02, 0.15, 200)
    reference, found = stats.ttest_1samp(changes, 0), of(changes)
    assert found.p_value() == pytest.approx(reference.pvalue, rel=0.1)
    assert (found.estimate()["low"], found.estimate()["high"]) == pytest.approx(
        reference.confidence_interval(), abs=5e-4
    )


@given(st.lists(st.sampled_from([-1, -0.25, 0, 0.1, 0.5, 1]), min_size=1, max_size=40))
def test_the_interval_has_width_and_agrees_with_the_test(changes):
    found = of(changes)
    value, low, high = found.estimate().values()
    assert -1 <= low <= value <= high <= 1
    assert low < high
    assert (found.p_value() < 0.05) == (low > 0 or high < 0)


@pytest.mark.parametrize(
    ("count", "worse", "better"), [(30, 0.1, 0.1), (100, 0.03, 0), (300, 0.15, 0.05), (50, 0.6, 0.1)]
)
def test_coverage(count, worse, better):
    rng = random.Random(0)
    found = [of(rng.choices([-1, 1, 0], [worse, better, 1 - worse - better], k=count)).estimate() for _ in range(1000)]
    assert np.mean([each["low"] <= better - worse <= each["high"] for each in found]) >= 0.93


def test_the_smallest_drop_is_caught_about_four_times_in_five():
    rng, drop = random.Random(0), of([-1] * 30 + [1] * 30 + [0] * 240).smallest_drop(0.02)
    tries = [of(rng.choices([-1, 1, 0], [0.1 + drop / 2, 0.1 - drop / 2, 0.8], k=300)) for _ in range(1000)]
    assert 0.75 < np.mean([each.p_of_drop(0) <= 0.02 for each in tries]) < 0.9


def uneven_changes(rng, count):
    sizes = [rng.choice([1, 1, 2, 35, 1000 // rng.randint(1, 200), rng.paretovariate(0.7)]) for _ in range(count)]
    return [size * rng.choice([-1, -1, -rng.random(), 0, 0.25, 1]) for size in sizes], sizes


@pytest.mark.parametrize("tolerance", [0, 0.05])
def test_uneven_changes_get_the_p_value_of_trying_every_flip(tolerance):
    rng = random.Random(0)
    flips = np.array(list(itertools.product([-1, 1], repeat=14)))
    for _ in range(100):
        totals, sizes = uneven_changes(rng, 14)
        gaps = np.array(totals) + tolerance * np.array(sizes)
        expected = np.mean(flips @ gaps <= gaps.sum() + 1e-9) if gaps.sum() < 0 else 1
        assert Difference(totals, sizes, 1).p_of_drop(tolerance) == pytest.approx(expected, rel=0.002)


@pytest.mark.parametrize("count", [12, 40, 300])
@pytest.mark.parametrize("tolerance", [0, 0.05])
def test_a_further_failure_never_weakens_the_evidence_of_a_drop(count, tolerance):
    rng = random.Random(0)
    for _ in range(5):
        totals, sizes = uneven_changes(rng, count)
        before = Difference(totals, sizes, 1).p_of_drop(tolerance)
        for case in rng.sample(range(count), 12):
            totals[case] = -sizes[case]
            after = Difference(totals, sizes, 1).p_of_drop(tolerance)
            assert after <= before * 1.001 + 1e-9
            before = after


def test_uneven_weights_keep_the_rate_of_false_alarms():
    rng, sizes = random.Random(0), [1000 // rank for rank in range(1, 201)]
    tries = ([size * rng.choice([-1, 1, 0, 0, 0, 0]) for size in sizes] for _ in range(1000))
    assert 0.03 < np.mean([Difference(totals, sizes, 1).p_of_drop(0) <= 0.05 for totals in tries]) < 0.065


def test_very_many_passes_and_fails_still_get_mcnemars_test():
    assert of([-1] * 50_300 + [1] * 49_700).p_value() == pytest.approx(stats.binomtest(49_700, 100_000).pvalue, 1e-3)


@pytest.mark.parametrize("sign", [-1, 1])
def test_a_large_group_leaves_the_interval_in_agreement_with_the_test(sign):
    found = Difference([35 * sign] + [sign] * 10 + [0] * 55, [35] + [1] * 65, 1)
    assert found.p_value() == 2 * 0.5**11
    assert found.estimate()["low"] * found.estimate()["high"] > 0


def test_a_large_group_hides_little_more_than_its_own_share():
    assert 0.35 < Difference([0] * 66, [35] + [1] * 65, 1).smallest_drop(0.025) < 0.5


def test_holm():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([0.02, 0.02]) == [0.04, 0.04]
    assert holm([0.02, 1, 1]) == pytest.approx([0.06, 1, 1])
