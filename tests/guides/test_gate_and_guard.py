"""The guides to gates and guards run as written, and show what they say. A stand-in replaces the local model."""

import csv
import re
import shlex
import subprocess
import sys
from pathlib import Path

from tests.helpers import OPENAI, ROOT, cli, write
from tests.servers.model import verdict


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)


def start(name):
    """Writes the guide's files, and gives its text and its commands."""
    page = (ROOT / "docs" / name).read_text()
    for path, text in re.findall(r"```\w+\n# (\S+)\n(.*?)```", page, re.DOTALL):
        write(path, text.replace("model: local", OPENAI.replace("=", ": ")))
    return page, [line.removeprefix("$ ") for block in blocks(page, "console") for line in block.splitlines()]


def run(command, exit_code=0):
    program, *words = shlex.split(command)
    if program == "python":
        done = subprocess.run([sys.executable, *words], capture_output=True, encoding="utf-8")
    else:
        done = cli(*words)
    assert done.returncode == exit_code, done.stdout + done.stderr
    return done.stdout


def test_a_gate_stops_a_change_that_breaks_the_app(model):
    page, (first, save, unchanged, broken, compare, mended, save_again) = start("pull-requests.md")
    cases = list(csv.DictReader(Path("cases.csv").read_text().splitlines()))

    def is_in_the_output_too(asked):
        [reference] = [case["reference"] for case in cases if case["question"] in asked.prompt]
        return verdict(int(asked.prompt.count(reference) > 1))

    model.script = is_in_the_output_too
    assert "94.1%" in run(first)
    run(save)
    assert cases[0]["question"] not in Path("baseline.json").read_text()
    assert re.search(r"cannot tell.*51\.9%", run(unchanged))
    assert len(model.requests) == len(cases)

    app, (bad_line, good_line) = Path("app.py"), blocks(page, "py")
    app.write_text(app.read_text().replace(good_line, bad_line))
    assert run(broken, exit_code=1).count("FAILED") == 3
    assert {"summary.md", "report.html", "junit.xml"} <= {file.name for file in Path("report").iterdir()}
    assert re.search(r"pass rate +worse +94\.1% +47\.1%", run(compare))

    app.write_text(app.read_text().replace(bad_line, good_line))
    run(mended)
    run(save_again)
    [in_ci] = re.findall(r"- run: (evalfw .*)", page)
    run(in_ci)


def test_a_guard_withholds_bad_answers_and_drift_finds_the_fall(model):
    page, (try_guard, traffic, steady, broken, fallen, failed) = start("production.md")
    shown = blocks(page, "text")

    def is_on_topic(asked):
        is_off = "summer sale" in asked.prompt or ("refund" in asked.prompt and "wool" in asked.prompt)
        return verdict(int(not is_off))

    model.script = is_on_topic
    assert run(try_guard) == shown[0]
    assert run(traffic) == shown[1]
    calls = len(model.requests)
    assert "30 cases" in run(steady)
    assert len(model.requests) == calls

    assert run(broken) == shown[3]
    assert re.search(r"100\.0% to 37\.9%.*cause is the app", run(fallen, exit_code=1), re.DOTALL)
    assert "Our summer sale starts on Friday." in run(failed)
    assert f"bin/{fallen} >" in shown[-1]
