"""Times evalfw's command line beside its peers, as whole processes, and prints the ratios."""

import argparse
import json
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

from harness import HERE, Timing, print_table, server, time_evalfw, timed, write_rows

ROWS = 2000
TURNS = 5
OURS = {"evalfw": "openai:gpt-4.1-mini", "evalfw, LangChain adapter": "langchain:openai:gpt-4.1-mini"}
BASELINES = {"bare_aiohttp": "bare aiohttp loop", "bare_langchain": "bare LangChain"}
PEERS = {
    "ragas_numeric": "Ragas",
    "phoenix_classifier": "Phoenix Evals",
    "weave_evaluation": "Weave",
    "deepeval_geval": "DeepEval",
    "langsmith_aevaluate": "LangSmith",
    "promptfoo_rubric": "promptfoo",
    "pydantic_evals_judge": "Pydantic Evals",
    "inspect_model_graded": "Inspect",
}
TEXT_REPLIES = {
    "inspect_model_graded": "$reasoning GRADE: $grade",
    "ragas_numeric": '{"reason": "$reasoning", "value": $score}',
}


class Scenario(NamedTuple):
    rows: int
    concurrency: int
    latency_ms: int


ONE_ROW, MANY_ROWS, SLOW_MODEL = Scenario(1, 64, 0), Scenario(ROWS, 64, 0), Scenario(ROWS, 256, 200)


@dataclass(frozen=True)
class Figures:
    one_row: float
    overhead: float
    cpu_ms: float
    latency: float


@cache
def interpreter(driver: Path) -> str:
    """Each driver has an environment of its own, with the versions that it names, compiled beforehand."""
    subprocess.run(
        ["uv", "sync", "--quiet", "--compile-bytecode", "--python", sys.executable, "--script", driver], check=True
    )
    return subprocess.check_output(["uv", "python", "find", "--script", driver], text=True).strip()


def run_once(tool: str, count: int, concurrency: int, latency_ms: int, folder: Path) -> Timing:
    rows = write_rows(count, folder)
    reply = ["--text-reply", TEXT_REPLIES[tool]] if tool in TEXT_REPLIES else []
    with server("--latency-ms", str(latency_ms), *reply) as address:
        if tool in OURS:
            words = ["target=recorded", f"dataset.path={rows}", "judge=relevance", f"model={OURS[tool]}"]
            timing, summary = time_evalfw([*words, f"run.concurrency={concurrency}"], address, folder)
            scored = summary["judges"]["relevance"]["scored"]
        else:
            driver = HERE / "peers" / f"{tool}.py"
            flags = ["--rows", rows, "--base-url", f"{address}/v1", "--concurrency", str(concurrency)]
            timing = timed([interpreter(driver), driver, *flags], folder)
            scored = json.loads(timing.stdout)["scored"]
    if scored != count:
        raise RuntimeError(f"{tool} scored {scored} of {count} rows")
    return timing


def measure(tool: str, folder: Path) -> Figures:
    one, many, slow = (run_once(tool, *scenario, folder) for scenario in (ONE_ROW, MANY_ROWS, SLOW_MODEL))
    figures = Figures(one.seconds, many.seconds, 1000 * (many.cpu_seconds - one.cpu_seconds) / (ROWS - 1), slow.seconds)
    print(tool, figures, file=sys.stderr, flush=True)
    return figures


def ratio(first: str, second: str, scenario: Scenario, folder: Path) -> str:
    """The first's time over the second's. They take turns, since a shared machine's speed changes by the minute."""
    ratios = [
        run_once(first, *scenario, folder).seconds / run_once(second, *scenario, folder).seconds for _ in range(TURNS)
    ]
    return f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"


def print_ratios(figures: dict[str, Figures], folder: Path) -> None:
    peers = [tool for tool in figures if tool in PEERS]
    rows = [["Scenario", "Whose time, over whose", "Median ratio (range)"]]
    if peers:
        on_many = min(peers, key=lambda tool: figures[tool].overhead)
        on_one = min(peers, key=lambda tool: figures[tool].one_row)
        for title, peer, scenario in (("2,000 rows", on_many, MANY_ROWS), ("One row", on_one, ONE_ROW)):
            whose = f"{PEERS[peer]}, the fastest peer, over evalfw"
            rows.append([title, whose, ratio(peer, "evalfw", scenario, folder)])
    over_bare = ratio("evalfw", "bare_aiohttp", SLOW_MODEL, folder)
    rows.append(["2,000 rows at 200 ms", "evalfw over the bare aiohttp loop", over_bare])
    print_table(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    installed = [peer for peer in PEERS if peer != "promptfoo_rubric" or shutil.which("promptfoo")]
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=installed)
    args = parser.parse_args()
    with TemporaryDirectory() as scratch:
        figures = {tool: measure(tool, Path(scratch)) for tool in [*OURS, *BASELINES, *args.peers]}
        header = ["Tool", "One row, s", "2,000 rows, s", "CPU per judgment, ms", "2,000 rows at 200 ms, s"]
        rows = {(BASELINES | PEERS).get(tool, tool): vars(row).values() for tool, row in figures.items()}
        print_table([header, *([name, *(f"{value:.2f}" for value in values)] for name, values in rows.items())])
        print_ratios(figures, Path(scratch))


if __name__ == "__main__":
    main()
