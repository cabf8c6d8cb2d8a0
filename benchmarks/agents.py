"""Reliability and the `tool_calls` judge on tau-bench's airline episodes, which EVALFW_REFERENCE_DATA must have."""

import json
import os
from pathlib import Path
from tempfile import TemporaryDirectory

import evalfw
from harness import print_table

COLUMNS = {"id": "task_id", "repeat": "trial", "input": "instruction", "output": "messages", "label": "reward"}


def main(folder: Path, store: str) -> None:
    expected = json.loads((folder / "expected.json").read_bytes())
    harmless = expected["recomputed"]["tools_that_change_nothing"]
    words = [f"store={store}", *(f"dataset.columns.{role}={column}" for role, column in COLUMNS.items())]
    episodes = folder / "episodes.jsonl"
    calls = evalfw.run(*words, dataset=episodes, judge={"type": "tool_calls", "ignore": harmless, "failed": "^Error"})
    rewards = evalfw.run(*words[:-1], dataset=episodes, judge={"type": "recorded", "column": "reward"})

    table = [["tau-bench airline, GPT-4o", "Published", "From the rewards (95% CI)", "From `tool_calls`"]]
    for name, published in expected["published"].items():
        key = "pass_rate" if name == "pass^1" else name
        ours, judged = (next(iter(result.summary["judges"].values()))[key] for result in (rewards, calls))
        interval = f"{ours['value']:.3f} ({ours['low']:.3f}-{ours['high']:.3f})"
        table.append([name, f"{published:.3f}", interval, f"{judged['value']:.3f}"])
    lines = list(calls.results())
    agreeing = sum(line["score"] == line["label"] for line in lines)
    table.append(["Episodes on which it agrees with the reward", "", "", f"{agreeing} of {len(lines)}"])
    print_table(table)


if __name__ == "__main__":
    if reference_data := os.environ.get("EVALFW_REFERENCE_DATA"):
        with TemporaryDirectory() as scratch:
            main(Path(reference_data, "tau_airline"), scratch)
