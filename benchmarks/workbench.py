"""A search team's weekly loop: on Cranfield, where EVALFW_REFERENCE_DATA has it, and at 10,000 queries by 20 hits.

The judge is the simulated model, so the figures show calls, time and memory, and say nothing of its grades.
"""

import json
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import print_table, server, server_stats, timed

JUDGE = "relevance_0to3"
MODEL = "model=openai:gpt-4.1-mini"
QUERIES, HITS = 10_000, 20
APP = f'''
import random

def search(query, changed=0):
    """With `changed`, so many of the hits are new, and the order differs."""
    rng = random.Random(query)
    ids = rng.sample(range(1_000_000), {HITS} + changed)[changed:]
    return [{{"id": f"p{{n}}", "title": f"Product {{n}}", "text": f"All about product {{n}}. " * 8}} for n in ids]
'''


def play(title: str, steps: dict[str, list[str]], folder: Path) -> None:
    table = [[title, "Model calls", "Seconds", "Peak MB"]]
    with server() as address:
        for name, words in steps.items():
            before = server_stats(address)["requests"]
            command = [sys.executable, "-m", "evalfw", *words]
            timing = timed(command, folder, OPENAI_BASE_URL=f"{address}/v1", OPENAI_API_KEY="unused")
            calls = server_stats(address)["requests"] - before
            table.append([name, f"{calls:,}", f"{timing.seconds:.1f}", f"{timing.peak_mb:.0f}"])
    print_table(table)


def on_cranfield(data: Path, folder: Path) -> None:
    search = ["target=search", f"target.documents={data / 'documents.jsonl'}", "target.limit=10"]
    search += [f"dataset.path={data / 'queries.jsonl'}", MODEL]
    qrels, fill = f"dataset.qrels={data / 'qrels.txt'}", f"retrieval.fill={JUDGE}"
    listed = ["dataset.qrels=judgments.csv", fill]
    steps = {
        "Keywords, filling the gaps in people's grades": [*search, "target.alpha=0", qrels, fill, "out=a"],
        "`judgments`": ["judgments", "a", "judgments.csv"],
        "Hybrid, with the list": [*search, "target.alpha=0.5", *listed, "out=b"],
        "`judgments` again": ["judgments", "b", "judgments.csv"],
        "`compare`": ["compare", "a", "b", "out=changes"],
        "Keywords again, past the cache": [*search, "target.alpha=0", *listed, "run.cache=false"],
        "`calibrate` against people's grades": ["calibrate", *search, "target.alpha=0", qrels, f"judge={JUDGE}"],
    }
    play("Cranfield, 225 queries by 10 hits", steps, folder)
    for run in "ab":
        found = json.loads((folder / run / "summary.json").read_bytes())["retrieval"]
        print(f"Run {run}: people had graded {found['people_share']:.1%} of the hits.")
    print()


def at_scale(folder: Path) -> None:
    (folder / "app.py").write_text(APP)
    (folder / "queries.jsonl").write_text("".join(f'{{"query": "query {n}"}}\n' for n in range(QUERIES)))
    search = ["target=python", "target.app=app:search", "dataset.path=queries.jsonl", "retrieval.cutoffs=20", MODEL]
    listed = [*search, "dataset.qrels=judgments.csv", f"retrieval.fill={JUDGE}"]
    steps = {
        "Judge every hit": [*search, f"judge={JUDGE}", "out=first"],
        "`judgments`": ["judgments", "first", "judgments.csv"],
        "The same search, with the list": [*listed, "out=a"],
        "A search with a fifth of its hits new": [*listed, "target.args.changed=4", "out=b"],
        "`compare`": ["compare", "a", "b"],
        "`judgments` again": ["judgments", "b", "judgments.csv"],
    }
    play(f"{QUERIES:,} queries by {HITS} hits", steps, folder)


if __name__ == "__main__":
    if reference_data := os.environ.get("EVALFW_REFERENCE_DATA"):
        with TemporaryDirectory() as scratch:
            on_cranfield(Path(reference_data, "cranfield").absolute(), Path(scratch))
    with TemporaryDirectory() as scratch:
        at_scale(Path(scratch))
