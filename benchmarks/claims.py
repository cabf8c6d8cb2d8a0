"""How well `claims` on the local model agrees with people. It needs the data that EVALFW_REFERENCE_DATA names.

`wice/claims.jsonl` is WiCE's development set (Kamoi et al., 2023), and `qags/mturk_cnndm.jsonl` is from QAGS (Wang et
al., 2020). The first rows of each were looked at while the judge was written, so they are left out.
"""

import argparse
import json
import os
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import evalfw
from evalfw.results.blocks import Figure
from harness import print_table

type Row = dict[str, Any]


def wice(data: Path) -> Iterator[Row]:
    for row in map(json.loads, (data / "wice/claims.jsonl").read_bytes().splitlines()[160:]):
        page, is_supported = "\n".join(row["evidence"]), row["support"] == "supported"
        yield {"input": row["title"], "context": [page], "output": row["claim"], "label": is_supported}


def qags(data: Path) -> Iterator[Row]:
    """A summary is good if most of the three annotators found each of its sentences supported."""
    for row in map(json.loads, (data / "qags/mturk_cnndm.jsonl").read_bytes().splitlines()[35:]):
        sentences = row["summary_sentences"]
        votes = [sum(each["response"] == "yes" for each in sentence["responses"]) for sentence in sentences]
        summary = " ".join(sentence["sentence"] for sentence in sentences)
        yield {"input": "Summarise it.", "context": [row["article"]], "output": summary, "label": min(votes) >= 2}


def measure(name: str, rows: list[Row], store: Path) -> list[str]:
    path = store / f"{name}.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    words = [f"dataset.path={path}", "judge=claims", "model=local", "gate.max_errors=0.05"]
    started = time.process_time()
    result = evalfw.calibrate(*words, f"store={store}", f"out={store / name}")
    processor_s = time.process_time() - started

    lines = list(result.results())
    scored = sum(line["status"] == "scored" for line in lines)
    calls = sum(part.get("cached") is False for line in lines for part in line["parts"])
    times = [f"{seconds / calls:.1f}" if calls else "cached" for seconds in (result.summary["seconds"], processor_s)]
    found = result.summary["judges"]["claims"]["agreement"]
    shares = [str(Figure(found[key])) for key in ("good_passed", "bad_caught")]
    return [name, f"{scored} of {len(rows)}", str(Figure(found["auc"], ".2f")), *shares, *times]


def main() -> None:
    sets = {"wice": wice, "qags": qags}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=sets)
    parser.add_argument("--rows", type=int, help="the most rows of each set")
    parser.add_argument("--store", type=Path, help="a folder that keeps the results and the model's replies")
    flags = parser.parse_args()
    if not (data := os.environ.get("EVALFW_REFERENCE_DATA")):
        parser.error("EVALFW_REFERENCE_DATA is not set")
    table = [["Data", "Scored", "AUC", "Good passed", "Bad caught", "Seconds a claim", "Processor seconds a claim"]]
    with TemporaryDirectory() as scratch:
        (store := (flags.store or Path(scratch)).resolve()).mkdir(parents=True, exist_ok=True)
        for name in [flags.only] if flags.only else sets:
            table.append(measure(name, list(islice(sets[name](Path(data)), flags.rows)), store))
    print_table(table)


if __name__ == "__main__":
    main()
