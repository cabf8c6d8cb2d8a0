import json
import os
import re
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

import evalfw

ROOT = Path(__file__).parents[1]
OPENAI = "model=openai:gpt-4.1-mini"
SMALL = "model=local:google/flan-t5-base"


def write(path, text):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(dedent(text).lstrip("\n"), encoding="utf-8")
    return path


def dataset(rows=1, path="rows.jsonl"):
    """The word for a file of these rows, or of this many numbered ones."""
    if isinstance(rows, int):
        rows = [{"id": f"row-{n}", "input": f"question {n}.", "output": f"answer {n}."} for n in range(rows)]
    write(path, "".join(json.dumps(row) + "\n" for row in rows))
    return f"dataset.path={path}"


def judge(rows=1, *words):
    """Runs `relevance` on the stand-in model, unless `words` say otherwise."""
    return evalfw.run(dataset(rows), "judge=relevance", OPENAI, *words)


def only(result):
    [line] = result.results()
    return line


def column(result, key):
    return [line.get(key) for line in result.results()]


def refusal(*words):
    with pytest.raises(evalfw.ConfigError) as raised:
        evalfw.run(*words)
    return str(raised.value)


def cli(*words, **options):
    return subprocess.run([sys.executable, "-m", "evalfw", *words], capture_output=True, encoding="utf-8", **options)


def capped_cli(*words, memory_mb=None, file_kb=None):
    """As under `ulimit`."""
    resource = pytest.importorskip("resource")

    def cap():
        if memory_mb:
            resource.setrlimit(resource.RLIMIT_AS, (memory_mb * 10**6,) * 2)
        if file_kb:
            resource.setrlimit(resource.RLIMIT_FSIZE, (file_kb * 1000,) * 2)

    return cli(*words, preexec_fn=cap, timeout=120)


def summary_in(out):
    return json.loads(Path(out, "summary.json").read_bytes())


def files_holding(text, folder="."):
    return [str(file) for file in Path(folder).rglob("*") if file.is_file() and text.encode() in file.read_bytes()]


def reference_data(name):
    if not (folder := os.environ.get("EVALFW_REFERENCE_DATA")):
        pytest.skip("EVALFW_REFERENCE_DATA is not set")
    return ROOT / folder / name


def values(estimates, *names):
    return [estimates[name]["value"] for name in names]


def scores_in_text(model):
    """Has the stand-in model give the number that follows `score=` in a case, or `MODEL=` for one model alone."""

    def script(asked):
        found = re.search(rf"{asked.body['model']}=(\S+)", asked.prompt) or re.search(r"score=(\S+)", asked.prompt)
        return f'{{"reasoning": "It says {found[1]}", "score": {found[1]}}}'

    model.script = script


def recorded(scores, *words, path="rows.jsonl", **columns):
    """A run of scores from 0 to 1 that are already in the dataset."""
    rows = [{"id": n, "input": f"q{n}", "output": f"a{n}", "score": score} for n, score in enumerate(scores)]
    rows = [row | {name: cells[n] for name, cells in columns.items()} for n, row in enumerate(rows)]
    return evalfw.run(dataset(rows, path), "judge=recorded", *words)


HOSTILE = "=1+1 </script><img src=x onerror=alert(1)><!-- {{data}} \x1b[31m[red]x[/red] | **b** [a](http://b) @you 羊毛"
