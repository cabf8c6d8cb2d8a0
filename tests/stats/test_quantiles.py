import math
import random
from statistics import NormalDist

import pytest

from evalfw.stats.quantiles import Quantile, QuantileDifference

TRUE_P95 = math.exp(NormalDist().inv_cdf(0.95) / 2)
DRAWS = 200


def paired(rng, size, ratio):
    """Skewed times, in which a slow case tends to be slow on both sides."""

    def seconds(of_case):
        return math.exp((0.8 * of_case + 0.6 * rng.gauss()) / 2)

    pairs = [(seconds(of_case), ratio * seconds(of_case)) for of_case in (rng.gauss() for _ in range(size))]
    return QuantileDifference(pairs, range(size), [1] * size, 0.95)


def test_a_weight_counts_as_so_many_values():
    assert Quantile([1, 2, 3], [0, 1, 2], [90, 6, 4], 0.95).value == 2
    assert Quantile([1, 2, 3], [0, 1, 2], [90, 5, 5], 0.95).value == 3


@pytest.mark.parametrize("copies", [1, 4])
def test_the_interval_covers_even_where_repeats_add_nothing(copies):
    rng, covered = random.Random(0), 0
    for _ in range(DRAWS):
        values = [rng.lognormvariate(0, 0.5) for _ in range(100)] * copies
        found = Quantile(values, list(range(100)) * copies, [1] * len(values), 0.95).estimate()
        covered += found["low"] <= TRUE_P95 <= found["high"]
    assert covered >= 0.92 * DRAWS


@pytest.mark.parametrize("size", [3, 20, 150])
def test_equal_systems_are_seldom_told_apart(size):
    rng = random.Random(0)
    assert sum(paired(rng, size, 1).p_value() <= 0.05 for _ in range(DRAWS)) <= 0.05 * DRAWS


def test_a_real_difference_is_found_and_covered():
    rng = random.Random(0)
    found = [paired(rng, 150, 2).estimate() for _ in range(DRAWS)]
    assert sum(each["low"] > 0 for each in found) >= 0.95 * DRAWS
    assert sum(each["low"] <= TRUE_P95 <= each["high"] for each in found) >= 0.92 * DRAWS
