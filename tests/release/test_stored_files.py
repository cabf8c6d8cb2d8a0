"""Today's code opens all that version 0.1.0 stored."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import evalfw
from tests.helpers import cli, column
from tests.release.figures import by_path, differences, read_json
from tests.release.project import misread
from tests.release.scenarios import APP, HERE, LABELLED, RUN, SEARCH, STORE, SUPPORT

RELEASE = HERE / "0.1.0"


@pytest.fixture(autouse=True)
def stored(project):
    shutil.copytree(RELEASE, ".", dirs_exist_ok=True, ignore=shutil.ignore_patterns("out"))


def summary_of(name):
    return read_json(RELEASE / "out" / name / "summary.json")


def succeed(*words):
    done = cli(*words, STORE)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("name", ["run", "search", "sweep", "calibration", "probe", "unfinished"])
def test_a_stored_run_gives_the_same_figures(name, model):
    """A later version may add figures, but must keep those that the release gave."""
    succeed("report", summary_of(name)["run"], "out=again")
    files = list((RELEASE / "out" / name).rglob("*.json*"))
    assert len(files) >= 2
    for file in files:
        then = by_path(read_json(file))
        now = by_path(read_json("again" / file.relative_to(RELEASE / "out" / name)))
        # The release approximated p-values, which are now exact.
        p_values = [path for path in then if path.endswith(".p")]
        assert [now[path] for path in p_values] == pytest.approx([then[path] for path in p_values], rel=0.125)
        assert not differences(then, now, paths=then.keys() - p_values)
    assert not model.requests


def test_every_stored_run_is_listed():
    statuses = [line.split()[3] for line in succeed("runs").splitlines()[1:]]
    assert statuses == ["finished"] * 10 + ["stopped"]


def test_an_unfinished_run_is_finished_with_only_the_missing_calls(model):
    before = summary_of("unfinished")
    assert before["judges"]["helpful"]["scored"] == 4
    succeed("resume", before["run"], "run.max_calls=100")
    after = read_json(Path("out/unfinished/summary.json"))
    assert (after["run"], after["status"], after["judges"]["helpful"]["scored"]) == (before["run"], "finished", 12)
    assert len(model.requests) == 7  # An empty output takes no call.


@pytest.mark.parametrize(
    ("command", "words"),
    [
        (evalfw.run, RUN),
        (evalfw.run, (*SEARCH, "model=first")),
        (evalfw.run, (*APP, "target.app=app:answer", "model=first")),
        (evalfw.calibrate, LABELLED),
    ],
    ids=["recorded", "search", "app", "calibration"],
)
def test_cached_verdicts_are_hit(command, words, model):
    """The release showed a judge the JSON of a message's blocks, so only that prompt has changed."""
    assert command(*words).summary["calls"]["cached"] > 0
    assert all(asked.prompt.startswith("<input>\nuser: When do you close?\n") for asked in model.requests)


def test_labels_attach_to_the_same_outputs_in_a_new_run():
    released = [line.get("people") for line in read_json(RELEASE / "out/run/results.jsonl")]
    assert sum(label is not None for label in released) == 12
    assert column(evalfw.run(*RUN), "people") == released


def test_labels_attach_to_the_same_hits_in_a_new_search():
    agreement = evalfw.run(*SEARCH, "model=first").summary["judges"]["helpful"]["agreement"]
    assert agreement["confusion"] == summary_of("search")["judges"]["helpful"]["agreement"]["confusion"]
    assert agreement["labels"] == 10


def test_every_label_is_exported_as_the_release_exported_it():
    succeed("label", summary_of("run")["run"], "--judge", "helpful", "--export", "today.jsonl")
    then, now = by_path(read_json(RELEASE / "labels.jsonl")), by_path(read_json(Path("today.jsonl")))
    assert then.items() <= now.items()


def test_exported_labels_go_into_a_new_store():
    Path("store/labels.sqlite").unlink()
    succeed("label", summary_of("run")["run"], "--judge", "helpful", "--import", "labels.jsonl")
    assert evalfw.run(*RUN).summary["judges"]["helpful"]["agreement"]["labels"] == 12


def test_a_guards_decisions_are_read_and_keep_their_labels():
    result = evalfw.run("dataset=decisions", "judge=helpful", "model=first", STORE)
    assert column(result, "output") == ["At 8 am.", "It was [redacted].", "I am not sure."]
    assert column(result, "people")[2] == "1"


def test_the_baseline_gates_a_new_run():
    summary = evalfw.run(*RUN, "gate.baseline=baseline.json").summary
    compared = [check for check in summary["checks"] if "difference" in check]
    assert summary["checks"][3]["lost"] == 0 and {check["judge"] for check in compared} == {
        "helpful",
        "brief",
        "contains",
    }
    assert all(check["cases"] == 12 for check in compared)
    # One output is a message, whose JSON the release judged. Its text alone is brief enough.
    assert {check["judge"] for check in compared if check["difference"]["value"]} == {"brief"}


def test_the_calibration_still_belongs_to_its_judge():
    found = evalfw.run(*SUPPORT, "judge=helpful", "model=first").summary["judges"]["helpful"]["calibration"]
    released = summary_of("calibration")
    assert (found["run"], found["kappa"]) == (released["run"], released["judges"]["helpful"]["agreement"]["kappa"])


def test_a_runs_config_is_rerun_to_the_same_results():
    shutil.copytree(RELEASE / "out/run", "committed")
    succeed("rerun", "committed/config.yaml", "out=again")
    changes = read_json(Path("again/summary.json"))["changes"]["judges"]
    assert [(judge["compared"], judge["scores_changed"]) for judge in changes.values()] == [(12, 0), (12, 1), (12, 0)]


@pytest.mark.parametrize("name", ["store", "labels", "decisions"])
def test_a_database_of_a_newer_format_is_refused_and_left_alone(name):
    file = Path("store", f"{name}.sqlite")
    with closing(sqlite3.connect(file)) as db:
        db.execute("PRAGMA user_version = 99")
    before = file.read_bytes()
    with pytest.raises(evalfw.ConfigError, match="from a newer evalfw"):
        evalfw.run("dataset=decisions", "judge=helpful", "model=first", STORE)
    assert file.read_bytes() == before


@pytest.mark.parametrize("name", ["baseline.json", "conf/judge/helpful.calibration.json"])
def test_a_file_of_a_newer_format_is_refused(name):
    Path(name).write_text(json.dumps(read_json(Path(name)) | {"format": 99}))
    with pytest.raises(evalfw.ConfigError, match="from a newer evalfw"):
        evalfw.run(*RUN, "gate.baseline=baseline.json")


@pytest.mark.parametrize(("words", "count"), [(misread.APP, 5), (misread.SEARCH, 3)], ids=["answers", "hits"])
def test_labels_attach_to_results_that_are_now_read_otherwise(words, count):
    Path("misread.json").write_text(json.dumps(misread.ROWS))
    result = evalfw.run(*words, "store=misread")
    assert result.summary["judges"]["helpful"]["agreement"]["labels"] == count
    again = evalfw.run(
        "dataset=labels", "dataset.judge=helpful", f"dataset.run={result.id}", "judge=[]", "store=misread"
    )
    assert len(column(again, "id")) == count
