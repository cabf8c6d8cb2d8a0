"""Each command explains itself, and its examples run as they are printed."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from evalfw.cli.main import VERBS, dispatch
from tests.helpers import OPENAI, cli, write
from tests.servers.langsmith import KEY, LangSmithServer
from tests.servers.loopback import serving
from tests.servers.model import verdict
from tests.test_docs import top_score

SERVING = ("evalfw view", "evalfw label")
ON_THE_LOCAL_MODEL = {"evalfw", "evalfw calibrate"}
RUN_EACH = """
import shlex, sys
from evalfw.cli.main import dispatch
for line in sys.argv[1:]:
    assert dispatch(shlex.split(line)[1:]) == 0, line
"""


def script(asked):
    if "You improve the rubric" in asked.instructions:
        return '{"reasoning": "", "rubric": "Be fair."}'
    return verdict(0) if re.search(r"wrong \d", asked.prompt) else top_score(asked)


def examples_in(help_text):
    examples = help_text.partition("\nexample")[2].partition("\n\n")[0]
    return [line.strip() for line in examples.splitlines() if line.startswith("  evalfw")]


def help_of(verb, capsys):
    with pytest.raises(SystemExit):
        dispatch([verb, "--help"])
    return capsys.readouterr().out


def fill_in(sheet):
    """A sheet's rows end in an empty label and an empty name."""
    sheet.write_text(sheet.read_text(encoding="utf-8").replace(",,\n", ",pass,\n"), encoding="utf-8")


def run_all(examples):
    """In one process, since starting one for each would take most of the time."""
    lines = [
        f"{example} {OPENAI}" if example in ON_THE_LOCAL_MODEL else example
        for example in examples
        if not example.startswith(SERVING) or example.endswith(".csv")
    ]
    done = subprocess.run([sys.executable, "-c", RUN_EACH, *lines], capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr


def test_help_starts_with_what_to_type_and_groups_the_commands_by_task():
    shown = cli("--help").stdout
    assert "evalfw init" in "\n".join(shown.splitlines()[:6])
    assert "\nwatch production:\n  drift " in shown
    assert all(f"\n  {verb} " in shown for verb in VERBS)


def test_help_has_no_colour_codes_as_text(monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    assert "\\x1b" not in cli("--help").stdout


def test_every_command_has_an_example_of_itself(capsys):
    for verb in VERBS:
        assert any(line.startswith(f"evalfw {verb}") for line in examples_in(help_of(verb, capsys))), verb


def test_the_examples_run(model, monkeypatch, capsys):
    """All but those that serve until Ctrl-C. The stand-in takes the place of the local model."""
    model.script = script
    rows = [f"q{n},{'right' if n % 2 else 'wrong'} {n},right,{n % 2},{n % 2},en,{1.8e9 + n:.0f}" for n in range(120)]
    for name in ("labelled.csv", "log.csv"):
        write(name, "\n".join(["input,output,reference,label,score,locale,time", *rows]))
    cli("init")
    starter = Path("conf/experiment/starter.yaml")
    write(starter, starter.read_text().replace("model: local", OPENAI.replace("=", ": ")))
    examples = examples_in(cli("--help").stdout)
    # Each example's `latest` is a run that an earlier example made, and the last one deletes it.
    first = ["init", "label", "baseline"]
    for verb in [*first, *sorted(set(VERBS) - {*first, "runs"}), "runs"]:
        examples += examples_in(help_of(verb, capsys))
    with serving(LangSmithServer().handle) as url:
        monkeypatch.setenv("LANGSMITH_ENDPOINT", url)
        monkeypatch.setenv("LANGSMITH_API_KEY", KEY)
        importing = next(number for number, example in enumerate(examples) if "--import" in example)
        run_all(examples[:importing])
        fill_in(Path("sample.csv"))
        run_all(examples[importing:])
