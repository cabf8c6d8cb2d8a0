import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import yaml

from tests.helpers import OPENAI, cli, dataset, judge, write
from tests.servers.model import Say, verdict

HOSTILE = "\x1b[2J[bold red]x[/] :smile: \u202e"


def test_a_run_shows_the_mapping_the_table_the_worst_cases_and_the_files(model):
    model.script = lambda asked: verdict(0.1, "Off topic.") if "answer 2." in asked.prompt else verdict(0.9)
    done = cli(dataset(4), "judge=relevance", OPENAI, "out=here")
    assert (done.returncode, done.stderr) == (
        0,
        "4 cases from rows.jsonl (id <- id, input <- input, output <- output)\n",
    )
    assert "relevance 0 to 1, pass at 0.5 4 0 0.70 (0.31-0.92) 75.0% (30.1%-95.4%)" in " ".join(done.stdout.split())
    assert "row-2 scored 0.1: Off topic." in done.stdout and "$0.0022" in done.stdout
    assert done.stdout.endswith("Files: here\n")


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_bar_and_judged_text_stays_text(model):
    model.always(Say(verdict(0, HOSTILE), delay_s=0.3))
    ours, theirs = os.openpty()
    command = [sys.executable, "-m", "evalfw", dataset(2), "judge=relevance", OPENAI]
    subprocess.run(
        command, stdout=theirs, stderr=theirs, check=True, env=os.environ | {"TERM": "xterm", "COLUMNS": "120"}
    )
    shown = os.read(ours, 4096).decode(errors="ignore")
    while "Files:" not in shown:
        shown += os.read(ours, 4096).decode(errors="ignore")
    assert "2/2  2 failed  0 errors" in shown and "/s  $0.0011" in shown
    assert "\\x1b[2J[bold red]x[/] :smile: \\u202e" in shown and "\x1b[2J" not in shown


def test_an_expected_error_has_no_traceback():
    for words, hint in [(["judge=corectness"], "'correctness'"), (["lst"], "'list'"), (["list", "jugde"], "'judge'")]:
        done = cli(*words)
        assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
        assert f"Did you mean {hint}?" in done.stderr


def test_help_and_list_show_what_can_be_chosen():
    write("conf/judge/tone.yaml", "# is it kind?\nextends: relevance")
    assert all(word in cli("--help").stdout for word in ("tone", "retail_search", "deepseek", "init", "--multirun"))
    assert "tone is it kind? (yours)" in " ".join(cli("list").stdout.split())


def test_hydras_flags_work_and_run_nothing():
    assert yaml.safe_load(cli("--cfg", "job", "target.alpha=0.5").stdout)["target"]["alpha"] == 0.5
    assert yaml.safe_load(cli("-c", "job", "--resolve", "-p", "run").stdout)["concurrency"] == 64
    assert "judge/relevance" in cli("judge=relevance", "--info", "defaults").stdout
    assert not list(Path().iterdir())


def test_init_writes_a_working_project_and_keeps_the_users_files(model):
    write("data/support.csv", "question,answer,reference\nq,a,r\n")
    assert "Kept your data" in cli("init").stdout
    model.script = lambda asked: verdict("polite" if "polite" in asked.instructions else 1)
    assert cli("experiment=starter", OPENAI, "out=o").returncode == 0
    assert list(json.loads(Path("o/summary.json").read_bytes())["judges"]) == ["correctness", "polite"]


def test_a_plain_run_imports_no_heavy_library(model):
    command = [sys.executable, "-X", "importtime", "-m", "evalfw", dataset(), "judge=relevance", OPENAI]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "aiohttp" in imported
    assert not imported & {"scipy", "numpy", "langchain_core", "openai", "langsmith", "weave", "weaviate", "rich"}


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
def test_ctrl_c_exits_130_and_keeps_the_verdicts_so_far(model):
    model.script = lambda asked: Say(verdict(1), delay_s=60 if len(model.requests) > 3 else 0)
    command = [sys.executable, "-m", "evalfw", dataset(5), "judge=relevance", OPENAI, "run.concurrency=1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while len(model.requests) < 4 and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode == 130
    model.always(verdict(1))
    assert judge(5).summary["calls"] == {"made": 2, "cached": 3, "retried": 0}
