import math
import random
from statistics import fmean, stdev

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalfw.stats.means import mean_interval
from evalfw.stats.traffic import BANDS, bands, weighted_sample

WEIGHTS = st.lists(st.integers(0, 5) | st.floats(0.001, 1e9), min_size=2, max_size=40).filter(any)


def zipf_log(rng, size, exponent):
    """Traffic, and whether each query passes, which rare ones do less often."""
    weights = [max(1, round((size / rank) ** exponent)) for rank in range(1, size + 1)]
    return weights, [rng.random() < 0.95 - 0.6 * math.log(rank, size) for rank in range(1, size + 1)]


@pytest.mark.parametrize(("exponent", "size"), [(0.7, 20), (1.0, 50), (1.3, 100)])
def test_a_sample_of_zipf_traffic_is_unbiased_and_its_interval_covers(exponent, size):
    rng = random.Random(0)
    weights, passes = zipf_log(rng, 1000, exponent)
    truth = math.sumprod(weights, passes) / sum(weights)
    found = []
    for _ in range(500):
        drawn = weighted_sample(weights, [rng.random() for _ in weights], size)
        found.append(mean_interval([weight * passes[query] for query, weight in drawn.items()], list(drawn.values())))
    values = [each["value"] for each in found]
    assert abs(fmean(values) - truth) < 3 * stdev(values) / math.sqrt(len(values))
    assert fmean(each["low"] <= truth <= each["high"] for each in found) >= 0.94


def test_a_sample_mostly_stays_as_the_log_grows():
    rng = random.Random(0)
    weights, _ = zipf_log(rng, 5000, 1.0)
    lots = [rng.random() for _ in range(5500)]
    grown = [weight + rng.randint(0, 1 + weight // 5) for weight in weights] + [1] * 500
    assert len(weighted_sample(weights, lots[:5000], 200).keys() & weighted_sample(grown, lots, 200).keys()) >= 180


@given(WEIGHTS, st.integers(1, 40), st.randoms(use_true_random=True))
def test_a_sample_has_its_size_and_all_the_weight(weights, size, rng):
    drawn = weighted_sample(weights, [rng.random() for _ in weights], size)
    assert len(drawn) == min(size, len(weights))
    assert sum(drawn.values()) == pytest.approx(sum(weights))
    assert all(weights[item] or not weight for item, weight in drawn.items())


@given(WEIGHTS.filter(lambda weights: len(set(weights)) > 1))
def test_bands_fall_with_the_weight_and_none_is_empty_that_could_be_filled(weights):
    found = [BANDS.index(bands(weights)[weight]) for weight in sorted(set(weights), reverse=True)]
    assert found == sorted(found)
    assert set(found) == ({0, 1, 2} if len(found) > 2 else {0, 2})
