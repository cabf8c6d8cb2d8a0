"""What a long query log costs to read, and how well a sample of one stands for its traffic."""

import math
import random
import sys
from pathlib import Path
from statistics import fmean, stdev
from tempfile import TemporaryDirectory

from evalfw.stats.means import Estimate, mean_interval
from evalfw.stats.traffic import weighted_sample
from harness import print_table, timed

QUERIES = 10_000
SAMPLES = 2000
APP = "def search(query): return [{'id': 'd1', 'text': query}]"
WORDS = ["target=python", "target.app=app:search", "target.hits=.", "judge=regex", "judge.regex.pattern=1"]


def reading_costs() -> list[list[str]]:
    table = [[f"Rows, of {QUERIES:,} queries", "File, MB", "CPU seconds", "Peak memory, MB"]]
    rng, ranks = random.Random(0), range(1, QUERIES + 1)
    for rows in (QUERIES, 100_000, 1_000_000):
        queries = [*ranks, *rng.choices(ranks, [1 / rank for rank in ranks], k=rows - QUERIES)]
        with TemporaryDirectory() as scratch:
            log = Path(scratch, "log.csv")
            with log.open("w") as file:
                file.write("id,time,session,query\n")
                file.writelines(f"{n},{1_800_000_000 + n},s{n // 3},boots {query}\n" for n, query in enumerate(queries))
            Path(scratch, "app.py").write_text(APP)
            timing = timed([sys.executable, "-m", "evalfw", f"dataset.path={log}", "run.limit=200", *WORDS], log.parent)
            megabytes = log.stat().st_size / 10**6
        table.append([f"{rows:,}", f"{megabytes:.0f}", f"{timing.cpu_seconds:.1f}", f"{timing.peak_mb:.0f}"])
    return table


def estimate(drawn: dict[int, float], passes: list[bool]) -> Estimate:
    return mean_interval([weight * passes[query] for query, weight in drawn.items()], list(drawn.values()))


def sampling_errors() -> list[list[str]]:
    """Beside a plain random sample of the queries, in which each keeps its own weight."""
    table = [["Zipf exponent", "run.limit", "Sample", "Bias", "Standard deviation", "Coverage"]]
    rng, ranks = random.Random(0), range(1, QUERIES + 1)
    passes = [rng.random() < 0.95 - 0.6 * math.log(rank, QUERIES) for rank in ranks]  # Rare queries do worse.
    for exponent, size in ((0.7, 50), (1.0, 50), (1.0, 200), (1.3, 200)):
        weights = [round((QUERIES / rank) ** exponent) for rank in ranks]
        truth = math.sumprod(weights, passes) / sum(weights)
        by_traffic = (weighted_sample(weights, [rng.random() for _ in ranks], size) for _ in range(SAMPLES))
        plain = ({query: weights[query] for query in rng.sample(range(QUERIES), size)} for _ in range(SAMPLES))
        for name, samples in (("by traffic", by_traffic), ("plain", plain)):
            found = [estimate(drawn, passes) for drawn in samples]
            errors = [each["value"] - truth for each in found]
            coverage = fmean(each["low"] <= truth <= each["high"] for each in found)
            figures = [f"{fmean(errors):+.3f}", f"{stdev(errors):.3f}", f"{coverage:.1%}"]
            table.append([str(exponent), str(size), name, *figures])
    return table


if __name__ == "__main__":
    print_table(reading_costs())
    print_table(sampling_errors())
