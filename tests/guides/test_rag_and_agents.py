"""The guides to RAG apps and to agents, followed step by step from their pages."""

import json
import re
import shlex
from pathlib import Path

from tests.helpers import ROOT, SMALL, cli, summary_in, write
from tests.servers.model import verdict


def steps(page, app):
    """Gives the words of each command, once the files above it are saved and the functions above it replaced."""
    for language, code in re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL):
        if named := re.match(r"# (\S+\.\w+)\n", code):
            write(named[1], code[named.end() :])
        elif language == "py":
            write(app, f"{Path(app).read_text()}\n\n{code}")
        elif language == "console":
            yield from (shlex.split(line.removeprefix("$ evalfw")) for line in code.splitlines())


def run(words, exit_code=0):
    """Gives each judge's summary, and the reasoning of each judge and case that failed."""
    out = dict(word.split("=", 1) for word in words).get("out", "out")
    done = cli(*words, f"out={out}")
    assert done.returncode == exit_code, done.stdout + done.stderr
    lines = map(json.loads, Path(out, "results.jsonl").read_text().splitlines())
    failed = {(line["judge"], line["id"]): line["reasoning"] for line in lines if line["passed"] is False}
    return summary_in(out)["judges"], failed


def test_the_rag_guide():
    """On flan-t5-base, which gives the same verdicts as the guide's larger model."""
    commands = steps("rag.md", "shop.py")
    judges, failed = run([*next(commands), SMALL])
    assert set(failed) == {
        ("context_recall", "money-back"),
        ("claims", "express"),
        ("refusal", "parking"),
        ("refusal", "repairs"),
    }
    assert "Members get a 20% discount." in failed["claims", "express"]
    assert judges["context_recall"]["not_applicable"] == 2

    judges, failed = run([*next(commands), SMALL])
    assert not failed and judges["claims"]["abstention_rate"]["value"] == 0.25

    compared = cli(*next(commands))
    assert compared.returncode == 0 and "cannot tell" in compared.stdout and "money-back" in compared.stdout

    *gate, allowance = next(commands)
    run([*gate, allowance, SMALL])
    run([*gate, SMALL], exit_code=1)
    assert not list(commands)


def test_the_agent_guide(model):
    commands = steps("agents.md", "desk.py")
    assert set(run(next(commands))[1]) == {("tool_calls", "too-early")}
    assert not run(next(commands))[1]

    judges, failed = run(next(commands), exit_code=1)
    assert {case for _, case in failed} == {"two-turns", "one-turn"}
    assert [judges["tool_calls"][name]["value"] for name in ("pass_rate", "pass^4", "flip_rate")] == [0.875, 0.5, 0.5]

    assert run(next(commands))[0]["tool_calls"]["pass^4"]["value"] == 1
    assert not model.requests

    leaves = '{"message": "", "done": true}'
    model.script = lambda asked: leaves if "done" in str(asked.body["response_format"]) else verdict(1)
    judges, failed = run(next(commands))
    assert not failed and judges["goal_met"]["scored"] == 4 and len(model.requests) == 8
    assert not list(commands)
