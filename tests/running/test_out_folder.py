"""A command that fails before it starts leaves no earlier pass in its `out` folder, and loses nothing."""

import os
import shutil
from pathlib import Path

import pytest

import evalfw
from tests.helpers import cli, dataset, recorded, refusal, summary_in, write

RUN = ("dataset.path=rows.jsonl", "judge=recorded")
RESULTS = {"summary.json", "summary.md", "junit.xml", "report.html", "results.jsonl"}


def published(out="report"):
    return {file.name for file in Path(out).rglob("*")} & RESULTS


@pytest.mark.parametrize(
    "words",
    [
        (*RUN, "gate.pas_rate=0.8"),
        (*RUN, "--no-such-flag"),
        ("dataset.path=absent.csv", "judge=recorded"),
        ("run", *RUN),
        ("calibrate", *RUN),
        ("compare", "absent", "latest"),
    ],
    ids=["setting", "flag", "input", "verb", "calibration", "comparison"],
)
def test_a_refused_command_leaves_no_earlier_results_to_publish(words):
    recorded([1], "out=report")
    before = Path("report/summary.json").read_bytes()
    assert cli(*words, "out=report").returncode == 2
    assert not published() and Path("report/summary.json.old").read_bytes() == before


@pytest.mark.parametrize("call", [evalfw.run, evalfw.calibrate, evalfw.align, evalfw.probe, evalfw.drift])
def test_so_does_a_refused_call_from_python(call):
    recorded([1], "out=report")
    with pytest.raises(evalfw.ConfigError) as raised:
        call(*RUN, "typo=1", "+out='report'")
    assert not published() and "now end in .old" in raised.value.__notes__[0]


@pytest.mark.parametrize(("out", "mistake"), [("report", "typo=1"), ("${oc.env:ABSENT,report}", "dataset.path=no.csv")])
def test_the_folder_may_be_named_in_an_experiment(out, mistake):
    recorded([1], "out=report")
    write("conf/experiment/pr.yaml", f"out: '{out}'")
    refusal("experiment=pr", *RUN, mistake)
    assert not published()


def test_the_earlier_results_can_be_written_again_and_the_next_run_tidies_up():
    sweep = recorded([1], "-m", "judge.recorded.threshold=0.1,0.9", "out=report")
    refusal(*RUN, "typo=1", "out=report")
    assert not published()
    assert cli("report", sweep.id).returncode == 0
    assert summary_in("report")["run"] == sweep.id and published("report/0") == RESULTS
    refusal(*RUN, "typo=1", "out=report")
    recorded([0], "out=report")
    assert {file.name for file in Path("report").rglob("*")} == {*RESULTS, "config.yaml", ".evalfw-files.json"}


def test_a_typo_destroys_nothing_even_if_the_store_is_gone():
    recorded([1], "out=report")
    shutil.rmtree(".evalfw")
    own = {name: write(f"report/{name}", f"my {name}") for name in ("notes.txt", "summary.md", "summary.json.old")}
    before = sorted(file.read_bytes() for file in Path("report").glob("[!.]*"))
    refusal(*RUN, "typo=1", "out=report")
    assert sorted(file.read_bytes() for file in Path("report").glob("[!.]*")) == before
    assert all(file.read_text() == f"my {name}" for name, file in own.items())
    assert published() == {"summary.md"} and Path("report/config.yaml").exists()


def test_a_typo_makes_no_folder_and_leaves_the_users_own_alone():
    write("mine/summary.json", "{}")
    refusal("typo=1", "out=mine")
    refusal("typo=1", "out=new")
    assert [file.name for file in Path("mine").iterdir()] == ["summary.json"] and not Path("new").exists()


@pytest.mark.parametrize("words", [("--cfg", "job", "typo=1"), ("estimate", "typo=1"), ("rerun", "--help")])
def test_a_command_that_would_write_no_results_moves_none(words):
    recorded([1], "out=report")
    cli(*words, "out=report")
    assert published() == RESULTS


@pytest.mark.parametrize(
    "words",
    [
        ("resume", "report"),
        ("resume", "latest"),
        ("report", "report"),
        ("baseline", "report", "new.json"),
        ("compare", "report", "report"),
    ],
)
def test_the_earlier_run_does_not_pass_for_the_refused_one(words):
    earlier = recorded([1], "out=report")
    refusal(*RUN, "typo=1", "out=report")
    ended = cli(*words)
    assert ended.returncode == 2 and earlier.id in ended.stderr and not published()


def test_a_typo_leaves_the_folder_usable_as_a_baseline():
    recorded([1] * 200, "out=report")
    refusal(*RUN, "typo=1", "gate.baseline=report", "out=report")
    assert evalfw.run(*RUN, "gate.baseline=report", "out=report").exit_code == 0
    assert cli("resume", "report").returncode == 0


def test_a_command_may_not_replace_what_it_reads():
    recorded([1, 0], "out=report")
    before = {file: file.read_bytes() for file in Path("report").iterdir()}
    assert "would replace" in refusal("dataset.path=report/results.jsonl", "judge=[]", "out=report")
    assert cli("compare", "report", "latest", "out=report").returncode == 2
    assert {file: file.read_bytes() for file in Path("report").iterdir()} == before


def test_the_users_own_file_in_the_folder_may_be_read():
    recorded([1], "out=report")
    shutil.copy("rows.jsonl", "report/rows.jsonl")
    assert evalfw.run("dataset.path=report/rows.jsonl", "judge=recorded", "out=report").exit_code == 0


def test_resume_writes_to_a_folder_that_was_moved():
    write("app.py", "import os\ndef answer(input):\n    return os.environ['ANSWER']")
    evalfw.run(dataset(1), "target=python", "target.app=app:answer", "judge=[]", "out=first")
    Path("first").rename("second")
    assert cli("resume", "second", env=os.environ | {"ANSWER": "Fine."}).returncode == 0
    assert summary_in("second")["exit_code"] == 0 and not Path("first").exists()
