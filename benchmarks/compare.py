"""Times evalfw's command line beside its peers, as whole processes, and prints the ratios."""

import argparse
import json
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import HERE, Timing, print_table, server, time_evalfw, timed, write_rows

ROWS = 2000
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


def measure(tool: str, repeats: int, folder: Path) -> Figures:
    def best(count: int, concurrency: int, latency_ms: int) -> Timing:
        return min(
            (run_once(tool, count, concurrency, latency_ms, folder) for _ in range(repeats)), key=lambda t: t.seconds
        )

    one, many, slow = best(1, 64, 0), best(ROWS, 64, 0), best(ROWS, 256, 200)
    figures = Figures(one.seconds, many.seconds, 1000 * (many.cpu_seconds - one.cpu_seconds) / (ROWS - 1), slow.seconds)
    print(tool, figures, file=sys.stderr, flush=True)
    return figures


def print_ratios(figures: dict[str, Figures]) -> None:
    ours, peers = figures["evalfw"], [tool for tool in figures if tool in PEERS]
    rows = [["Scenario", "Against", "Ratio"]]
    for title, field in {"2,000 rows": "overhead", "CPU per judgment": "cpu_ms", "One row": "one_row"}.items():
        if peers:
            theirs, peer = min((getattr(figures[tool], field), tool) for tool in peers)
            rows.append([title, f"the best peer, {PEERS[peer]}", f"{theirs / getattr(ours, field):.1f}x better"])
    rows.append(
        ["2,000 rows at 200 ms", "bare aiohttp loop", f"{ours.latency / figures['bare_aiohttp'].latency:.2f}x its time"]
    )
    if langsmith := figures.get("langsmith_aevaluate"):
        ratio = langsmith.overhead / figures["evalfw, LangChain adapter"].overhead
        rows.append(["2,000 rows, LangChain adapter", "LangSmith", f"{ratio:.1f}x better"])
    print_table(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    installed = [peer for peer in PEERS if peer != "promptfoo_rubric" or shutil.which("promptfoo")]
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=installed)
    parser.add_argument("--repeats", type=int, default=2, help="runs of each scenario; the fastest counts")
    args = parser.parse_args()
    with TemporaryDirectory() as folder:
        figures = {tool: measure(tool, args.repeats, Path(folder)) for tool in [*OURS, *BASELINES, *args.peers]}
    header = ["Tool", "One row, s", "2,000 rows, s", "CPU per judgment, ms", "2,000 rows at 200 ms, s"]
    rows = {(BASELINES | PEERS).get(tool, tool): vars(row).values() for tool, row in figures.items()}
    print_table([header, *([name, *(f"{value:.2f}" for value in values)] for name, values in rows.items())])
    print_ratios(figures)


if __name__ == "__main__":
    main()
