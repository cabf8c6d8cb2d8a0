"""A fall is found soon, and a steady stream seldom raises an alarm however often it is looked at."""

import numpy as np
import pytest

from evalfw.stats.change import find_fall

LEVEL = 0.05


def fall_in(values, clusters=None):
    places = np.arange(len(values))
    return find_fall(values, places, places if clusters is None else clusters, LEVEL)


@pytest.mark.parametrize("session_size", [1, 20])
def test_a_steady_stream_seldom_ever_raises_an_alarm(session_size):
    rng, sessions, alarms = np.random.default_rng(0), np.arange(1500) // session_size, 0
    for _ in range(100):
        values = rng.random(1500) < rng.beta(0.9, 0.1, 1500)[sessions]
        alarms += any(fall_in(values[:end], sessions[:end]) for end in range(100, 1501, 100))
    assert alarms <= 5


def test_a_fall_of_ten_points_is_found_within_500_cases_and_dated():
    rng = np.random.default_rng(0)
    falls = [fall_in(rng.random(2500) < np.repeat([0.9, 0.8], [2000, 500])) for _ in range(200)]
    found = [fall for fall in falls if fall]
    assert len(found) >= 0.85 * len(falls)
    assert np.mean([abs(fall.start - 2000) <= 300 for fall in found]) >= 0.95
    assert np.mean([fall.change["low"] <= -0.1 <= fall.change["high"] < 0 for fall in found]) >= 0.95


def test_the_order_within_one_time_decides_nothing():
    values = np.tile(np.repeat([1, 0], [900, 100]), 3)
    assert find_fall(values, np.arange(3000) // 1000, np.arange(3000), LEVEL) is None
