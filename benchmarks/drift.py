"""How often `evalfw drift` raises a false alarm on a steady stream, and how soon it finds a real fall."""

import numpy as np

from evalfw.features.drift.history import latest_fall
from evalfw.features.drift.stream import Stream
from harness import print_table

LEVEL, TRIALS = 0.05, 400
LENGTH, LOOKS_EVERY = 6000, 50


def passes(rng: np.random.Generator, chances: np.ndarray) -> np.ndarray:
    return (rng.random(len(chances)) < chances).astype(float)


def independent(rate: float):
    return lambda rng: (passes(rng, np.full(LENGTH, rate)), np.arange(LENGTH))


def in_sessions(rng: np.random.Generator):
    """A few sessions are very long, and each has a pass rate of its own."""
    sizes = np.minimum(rng.zipf(1.8, LENGTH), 300)
    sessions = np.repeat(np.arange(LENGTH), sizes)[:LENGTH]
    return passes(rng, rng.beta(0.9, 0.1, LENGTH)[sessions]), sessions


def of_regular_users(rng: np.random.Generator):
    """Each of them is active for about a third of the stream."""
    users = np.arange(LENGTH) // 60 + rng.integers(30, size=LENGTH)
    return passes(rng, rng.beta(1.8, 0.2, LENGTH)[users]), users


def fine_scores(rng: np.random.Generator):
    return np.clip(rng.normal(0.9, 0.02, LENGTH), 0, 1) * passes(rng, np.full(LENGTH, 0.99)), np.arange(LENGTH)


STEADY = {
    "Pass rate 90%": independent(0.9),
    "Pass rate 50%": independent(0.5),
    "Pass rate 99%": independent(0.99),
    "Sessions of 1 to 300 rows that mostly pass or fail together": in_sessions,
    "Users with their own pass rates, who come and go": of_regular_users,
    "Scores near 0.9, with 1% of zeros": fine_scores,
}


def lasting_fall(values: np.ndarray, clusters: np.ndarray):
    """With one case a minute."""
    rows = np.arange(len(values))
    episode = latest_fall(Stream(rows, 60.0 * rows, values, clusters), LEVEL)
    if episode is None or episode.recovered or episode.cycle:
        return None
    return episode.fall._replace(start=episode.stream.rows[episode.fall.start])


def first_alarm(values: np.ndarray, clusters: np.ndarray, looks: range):
    falls = (lasting_fall(values[:end], clusters[:end]) for end in looks)
    return next(((end, fall) for end, fall in zip(looks, falls, strict=True) if fall), None)


def false_alarms(rng: np.random.Generator) -> None:
    looks = range(LOOKS_EVERY, LENGTH + 1, LOOKS_EVERY)
    table = [[f"A steady stream, looked at {len(looks)} times", "Ever raises an alarm"]]
    for name, draw in STEADY.items():
        table.append([name, f"{sum(bool(first_alarm(*draw(rng), looks)) for _ in range(TRIALS)) / TRIALS:.1%}"])
    print_table(table)


def real_falls(rng: np.random.Generator) -> None:
    table = [
        ["A fall from 90% to 80%", "Found at 500 more", "Dated to within 300", "Interval holds it", "Median delay"]
    ]
    for start in (500, 2000, 20_000):
        found, delays = [], []
        for _ in range(TRIALS):
            rows = np.arange(start + 1500)
            values = passes(rng, np.where(rows < start, 0.9, 0.8))
            found.append(lasting_fall(values[: start + 500], rows[: start + 500]))
            alarm = first_alarm(values, rows, range(start + LOOKS_EVERY, len(rows) + 1, LOOKS_EVERY))
            delays.append(alarm[0] - start if alarm else len(rows))
        falls = list(filter(None, found))
        dated = sum(abs(fall.start - start) <= 300 for fall in falls) / len(falls)
        covered = sum(fall.change["low"] <= -0.1 <= fall.change["high"] for fall in falls) / len(falls)
        shares = (f"{share:.1%}" for share in (len(falls) / TRIALS, dated, covered))
        table.append([f"After {start:,} cases", *shares, f"{np.median(delays):.0f}"])
    print_table(table)


if __name__ == "__main__":
    for benchmark in (real_falls, false_alarms):
        benchmark(np.random.default_rng(0))
