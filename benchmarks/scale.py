"""How time and memory grow with the dataset, what a cached run takes, and what a sweep adds."""

import json
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import HERE, print_table, server, time_evalfw, timed, write_rows

JUDGED = ["judge=relevance", "model=openai:gpt-4.1-mini"]


def growth(folder: Path) -> None:
    table = [["Cases", "Seconds", "Peak MB", "Cached, s", "Bare loop, s", "Cached over bare, start-up aside"]]
    start_up = None
    with server() as address:
        for count in (1, 20_000, 200_000):
            rows = write_rows(count, folder)
            fresh, _ = time_evalfw([f"dataset.path={rows}", *JUDGED], address, folder)
            cached, summary = time_evalfw([f"dataset.path={rows}", *JUDGED], address, folder, empty_store=False)
            if summary["calls"]["made"]:
                raise RuntimeError("The cached run made calls.")
            bare = timed(
                [sys.executable, HERE / "peers/bare_aiohttp.py", "--rows", rows, "--base-url", f"{address}/v1"], folder
            )
            if start_up is None:
                start_up = cached.seconds, bare.seconds
                continue
            ratio = (cached.seconds - start_up[0]) / (bare.seconds - start_up[1])
            figures = (fresh.seconds, max(fresh.peak_mb, cached.peak_mb), cached.seconds, bare.seconds)
            table.append([f"{count:,}", *(f"{figure:.1f}" for figure in figures), f"{ratio:.2f}x"])
    print_table(table)


def memory(folder: Path) -> None:
    """The files are written a row at a time, because a child's peak memory starts at ours."""
    with (folder / "rows.json").open("w") as document, write_rows(200_000, folder).open() as lines:
        document.write(f"[{next(lines)}")
        document.writelines(f",{line}" for line in lines)
        document.write("]")
    with (folder / "long.jsonl").open("w") as lines:
        for number in range(40):
            lines.write(json.dumps({"input": f"Question {number}", "output": "A long answer. " * 333_333}) + "\n")
    table = [["Judged by a model", "Seconds", "Peak MB"]]
    with server() as address:
        for title, file in {"200,000 cases from `.json`": "rows.json", "40 rows of 5 MB": "long.jsonl"}.items():
            # The simulated prefix cache of OpenAI's models would take minutes over such long prompts.
            timing, _ = time_evalfw([f"dataset.path={file}", "judge=relevance", "model=openai:other"], address, folder)
            table.append([title, f"{timing.seconds:.1f}", f"{timing.peak_mb:.0f}"])
    print_table(table)


def sweep(folder: Path) -> None:
    (folder / "conf" / "model").mkdir(parents=True)
    with ExitStack() as servers:
        for name in "abc":
            address = servers.enter_context(server("--latency-ms", "200"))
            (folder / "conf" / "model" / f"{name}.yaml").write_text(f"{{name: {name}, base_url: '{address}/v1'}}")
        words = ["-m", f"dataset.path={write_rows(1000, folder)}", "judge=relevance,conciseness"]
        one, three = (time_evalfw([*words, f"model={models}"], address, folder)[0].seconds for models in ("a", "a,b,c"))
    print_table(
        [
            ["Sweep of 1,000 rows at 200 ms", "Seconds", "Ratio"],
            ["Two jobs on one endpoint", f"{one:.1f}", ""],
            ["Six jobs on three", f"{three:.1f}", f"{three / one:.2f}x"],
        ]
    )


if __name__ == "__main__":
    for benchmark in (sweep, memory, growth):
        with TemporaryDirectory() as scratch:
            benchmark(Path(scratch))
