"""evalfw with its default settings against a model that misbehaves or limits its callers."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import print_table, server, server_stats, time_evalfw, write_rows

FAULTS = "--latency-ms 50 --fault-rate 0.1"
# Each has its rows, the server's flags, and the least time that the limit allows. A rate limit opens with a burst.
SCENARIOS = {
    "10% faults, 300 rows": (300, FAULTS, None),
    "10% faults, 3,000 rows": (3000, FAULTS, None),
    "50 requests a second": (500, "--latency-ms 200 --rps 50", 450 / 50 + 0.2),
    "50 requests a second, limits hidden": (500, "--latency-ms 200 --rps 50 --hide-limits", 450 / 50 + 0.2),
    "50 requests a second, no latency": (500, "--rps 50", 450 / 50),
    "5 requests a second, 2 s latency": (150, "--latency-ms 2000 --jitter 0.3 --rps 5", 145 / 5 + 2),
    "10 open requests": (500, "--latency-ms 200 --max-inflight 10", 500 / 10 * 0.2),
}


def main() -> None:
    table = [["Scenario", "Rows lost", "Invalid scores", "Requests refused", "Seconds", "Of the ideal time"]]
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name, (count, flags, ideal_s) in SCENARIOS.items():
            words = [f"dataset.path={write_rows(count, folder)}", "judge=relevance", "model=openai:gpt-4.1-mini"]
            with server(*flags.split()) as address:
                timing, _ = time_evalfw([*words, "gate.max_errors=0.99"], address, folder)
                stats, outcomes = server_stats(address), server_stats(address, "rows")
            lines = map(json.loads, (folder / "out" / "results.jsonl").read_bytes().splitlines())
            scored = [line["id"] for line in lines if line["status"] == "scored"]
            invalid = sum(not {"ok", "fenced"} & set(outcomes[row]) for row in scored)
            refused = stats["by_status"].get("429", 0) / stats["requests"]
            ratio = f"{timing.seconds / ideal_s:.2f}x" if ideal_s else ""
            table.append(
                [name, str(count - len(scored)), str(invalid), f"{refused:.1%}", f"{timing.seconds:.1f}", ratio]
            )
    print_table(table)


if __name__ == "__main__":
    main()
