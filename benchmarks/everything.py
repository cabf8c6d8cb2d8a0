"""Every verb, adapter, format and tracker, as whole processes, on long answers in Chinese and English."""

import csv
import json
import random
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import openpyxl
import yaml

from harness import print_table, server, timed, trackers

SIZES = (10, 2000, 100_000)
SOME = 2000
"""The most cases for what makes several calls a case or goes through an SDK, and for formats with a lower limit."""
WORDS = "羊毛 大衣 退货 运费 尺码 保暖 order refund within days the of waterproof seams ，".split()  # noqa: SIM905
MODEL = "model=openai:gpt-4.1-mini"
JUDGED = ["dataset.path=rows.jsonl", "judge=relevance", MODEL]
RULE = ["judge=contains"]
API = f"import evalfw; evalfw.run(*{JUDGED}, 'run.cache=false')"
GUARD = f"""
import evalfw, json
with evalfw.guard(*{JUDGED}) as guard:
    for row in map(json.loads, open('rows.jsonl', encoding='utf-8')):
        guard.check(input=row['input'], output=row['output'])
"""
FIRST_RUN = "a run"
# In order: later steps use the runs of earlier ones.
STEPS = {
    "init": (10, ["init"]),
    "list": (10, ["list"]),
    FIRST_RUN: (None, [*JUDGED, "out=a"]),
    "estimate": (None, ["estimate", *JUDGED, "run.cache=false"]),
    "the same run, cached": (None, [*JUDGED, "out=c"]),
    "baseline": (None, ["baseline", "a", "baseline.json"]),
    "cached, with a baseline gate and slices": (
        None,
        [*JUDGED, "gate.baseline=baseline.json", "dataset.slices=kind", "out=b"],
    ),
    "compare": (None, ["compare", "a", "b"]),
    "report": (None, ["report", "a"]),
    "resume, with nothing to do": (None, ["resume", "a"]),
    "report, with every file written again": (None, ["report", "c", "out=d"]),
    "calibrate, cached": (None, ["calibrate", *JUDGED]),
    "report, with a CSV export": (None, ["report", "a", "--csv", "results.csv"]),
    "label": (None, ["label", "a", "--sheet", "sample.xlsx"]),
    "rejudge, by a rule": (None, ["rejudge", "a", *RULE]),
    "runs": (None, ["runs"]),
    "rerun": (SOME, ["rerun", "a"]),
    "probe, every case": (SOME, ["probe", "a"]),
    "four judges": (SOME, [*JUDGED, "judge=relevance,conciseness,correctness,relevance_1to5", "run.cache=false"]),
    "evalfw.run": (SOME, ["-c", API]),
    "guard, one at a time": (SOME, ["-c", GUARD]),
    "LangChain adapter, OpenAI": (SOME, [*JUDGED, "model=langchain:openai:gpt-4.1-mini"]),
    "LangChain adapter, Anthropic": (SOME, [*JUDGED, "model=anthropic:claude-sonnet-4-5"]),
    "sync, LangSmith": (SOME, ["sync", "a", "tracker=langsmith"]),
    "sync, Weave": (SOME, ["sync", "a", "tracker=weave"]),
    "a rule on JSON Lines": (None, ["dataset.path=rows.jsonl", *RULE]),
    "a rule on CSV": (None, ["dataset.path=rows.csv", *RULE]),
    "a rule on JSON": (None, ["dataset.path=rows.json", *RULE]),
    "a rule on xlsx": (None, ["dataset.path=rows.xlsx", *RULE]),
    "a rule on YAML": (SOME, ["dataset.path=rows.yaml", *RULE]),
    "a TREC run of 10 hits, with qrels": (
        None,
        ["target=trec_run", "target.path=a.run", "dataset.qrels=qrels", "judge=[]"],
    ),
}


def make_rows(count: int) -> Iterator[dict[str, str]]:
    rng = random.Random(1)
    for number in range(count):
        question, answer, reference = (" ".join(rng.choices(WORDS, k=size)) for size in (8, rng.randint(40, 400), 2))
        row = {"id": f"q{number}", "input": f"{number} {question}？", "output": answer, "reference": reference}
        yield row | {"label": rng.choice(["pass", "fail"]), "kind": rng.choice(WORDS)}


def write_files(count: int, folder: Path) -> None:
    rows, rng = list(make_rows(count)), random.Random(2)
    texts = {
        "rows.jsonl": "\n".join(json.dumps(row, ensure_ascii=False) for row in rows),
        "rows.json": json.dumps(rows, ensure_ascii=False),
        "rows.yaml": yaml.safe_dump(rows[:SOME], allow_unicode=True),
        "a.run": "".join(f"q{n} Q0 d{d} 0 {rng.random()} t\n" for n in range(count) for d in range(10)),
        "qrels": "".join(f"q{n} 0 d{d} {rng.randint(0, 3)}\n" for n in range(count) for d in range(0, 20, 4)),
    }
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8")
    grid, workbook = [list(rows[0]), *(list(row.values()) for row in rows)], openpyxl.Workbook(write_only=True)
    with (folder / "rows.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(grid)
    sheet = workbook.create_sheet()
    for cells in grid:
        sheet.append(cells)
    workbook.save(folder / "rows.xlsx")


def main() -> None:
    table = {name: [name] for name in STEPS}
    with TemporaryDirectory() as scratch, server() as address, trackers():
        env = {"OPENAI_BASE_URL": f"{address}/v1", "ANTHROPIC_BASE_URL": address}
        env |= {"OPENAI_API_KEY": "unused", "ANTHROPIC_API_KEY": "unused"}
        for size in SIZES:
            (folder := Path(scratch, str(size))).mkdir()
            timed([sys.executable, __file__, str(size)], folder)  # A child's peak memory would start at ours.
            for name, (most, words) in STEPS.items():
                if size > (most or size):
                    table[name] += ["", "", ""] if size == SIZES[-1] else [""]
                    continue
                arguments = words if words[0] == "-c" else ["-m", "evalfw", *words]
                timing = timed([sys.executable, *arguments], folder, **env)
                table[name].append(f"{timing.seconds:.1f}")
                if name == FIRST_RUN:
                    first_run_s = timing.seconds
                if size == SIZES[-1]:
                    share = f"{timing.seconds / first_run_s:.2f}"
                    table[name] += [share, f"{timing.peak_mb:.0f}"]
                print(size, table[name], file=sys.stderr, flush=True)
            shutil.rmtree(folder)
    print_table(
        [["Seconds for", *(f"{size:,} cases" for size in SIZES), "Of the first run", "Peak MB"], *table.values()]
    )


if __name__ == "__main__":
    write_files(int(sys.argv[1]), Path()) if sys.argv[1:] else main()
