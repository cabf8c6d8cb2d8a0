"""`report`, `resume` and `compare` skip the records of a run that has not changed, and notice when it has."""

import gzip
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import evalfw
from tests.helpers import OPENAI, cli, dataset, judge, recorded, summary_in
from tests.servers.model import verdict


def written_at(out="out"):
    return {file: file.stat().st_mtime_ns for file in Path(out).rglob("*.*")}


def spoil_judgments():
    """Any command that read them would now say that the store is damaged."""
    with closing(sqlite3.connect(".evalfw/store.sqlite")) as db, db:
        db.execute("UPDATE judgments SET body = '?'")


@pytest.mark.parametrize("sweep", [[], ["-m", "judge.relevance.threshold=0.1,0.9"]])
def test_resume_and_report_say_the_same_without_reading_the_run(model, sweep):
    model.script = lambda asked: verdict(0.5)
    first = cli(dataset(20), "judge=relevance", OPENAI, "gate.pass_rate=0.9", "out=out", *sweep)
    before = written_at()
    spoil_judgments()
    again = cli("resume", "out")
    assert (again.returncode, again.stdout) == (first.returncode, first.stdout)
    assert cli("report", "out", "--csv", "rows.csv").returncode == 0
    assert len(Path("rows.csv").read_text().splitlines()) == 1 + (40 if sweep else 20)
    assert written_at() == before


def test_python_gets_the_same_result_from_a_resume():
    first = recorded([1, 0, 1], "out=out")
    again = evalfw.resume(first.id)
    assert again.summary == summary_in("out") and again._repr_html_() == first._repr_html_()
    with pytest.raises(AssertionError, match="1 of 3 cases did not pass"):
        again.assert_passed()


@pytest.mark.parametrize("command", ["report", "resume"])
def test_a_deleted_file_is_written_again(command):
    recorded([1, 0], "out=out")
    lines = Path("out/results.jsonl").read_bytes()
    Path("out/results.jsonl").unlink()
    assert cli(command, "out").returncode == 0
    assert Path("out/results.jsonl").read_bytes() == lines


def test_an_edited_file_is_neither_taken_for_ours_nor_overwritten():
    recorded([1, 0], "out=out")
    Path("out/summary.md").write_text("mine")
    assert cli("report", "out").returncode == 2
    assert Path("out/summary.md").read_text() == "mine"


def test_an_error_that_the_gate_allows_is_still_retried(model):
    model.script = lambda asked: "?" if "question 0." in asked.prompt else verdict(1)
    first = judge(10, "gate.max_errors=1", "model.retries=0")
    model.script = lambda asked: verdict(1)
    again = evalfw.resume(first.id)
    assert (first.exit_code, again.summary["parent"], again.summary["judges"]["relevance"]["scored"]) == (
        0,
        first.id,
        10,
    )


def test_a_new_gate_is_applied():
    first = recorded([1, 0], "gate.pass_rate=0.4")
    assert evalfw.resume(first.id, "gate.pass_rate=0.9").exit_code == 1
    again = evalfw.resume(first.id)
    assert again.exit_code == 1 and "A resume changed gate.pass_rate from 0.4 to 0.9." in again.summary["notes"]


def test_a_sweep_is_written_again_after_one_of_its_jobs_was():
    sweep = recorded([1, 0], "-m", "judge.recorded.threshold=0.2,0.8", "out=out")
    Path("out/1/junit.xml").unlink()
    assert cli("report", sweep.id).returncode == 0 and Path("out/1/junit.xml").exists()


def test_a_comparison_is_the_same_from_kept_scores_damaged_ones_and_none():
    words = "run.repeats=2", "dataset.slices=kind"
    kind = ["x", "y", "z"] * 100  # So many cases take more than one line of the file.
    a, b = (recorded(scores * 75, *words, kind=kind) for scores in ([1, 0, 1, 0.3], [1, 1, 0, 0.4]))
    from_kept = evalfw.compare(a.id, b.id).summary
    scores = Path(f".evalfw/pages/{a.id}.scores")
    whole = scores.read_bytes()
    without_last_line = b"".join(gzip.decompress(whole).splitlines(keepends=True)[:-1])
    for damaged in (gzip.compress(without_last_line), whole[:-20], whole[:-99] + bytes(99), b"other"):
        scores.write_bytes(damaged)
        assert evalfw.compare(a.id, b.id).summary == from_kept
    shutil.rmtree(".evalfw/pages")
    assert evalfw.compare(a.id, b.id).summary == from_kept


def test_a_comparison_lists_an_output_that_changed_only_in_letter_case():
    rows = [{"id": name, "input": name, "output": "paris", "reference": "x"} for name in ("same", "other")]
    a = evalfw.run(dataset(rows), "judge=contains")
    b = evalfw.run(dataset([rows[0], rows[1] | {"output": "PARIS"}]), "judge=contains")
    page = (evalfw.compare(a.id, b.id).out / "report.html").read_text()
    assert json.dumps("PARIS") in page and '"id":"same"' not in page


def test_a_resume_leaves_alone_a_folder_that_a_later_run_took():
    earlier, later = recorded([1], "out=out"), recorded([0], "gate.pass_rate=0.9", "out=out")
    assert evalfw.resume(earlier.id).out == Path(".evalfw/runs", earlier.id)
    assert summary_in("out")["run"] == later.id


def test_a_report_goes_to_the_folder_that_was_moved_and_named():
    recorded([1], "out=out")
    Path("out").rename("moved")
    Path("moved/report.html").unlink()
    assert cli("report", "moved").returncode == 0
    assert Path("moved/report.html").exists() and not Path("out").exists()


def test_a_sweep_does_not_pass_by_losing_its_failed_job():
    sweep = recorded([0.5] * 4, "-m", "judge.recorded.threshold=0.9,0.1", "gate.pass_rate=0.5", "out=out")
    assert cli("runs", "delete", "out/0").returncode == 0
    assert "the run was deleted" in cli("report", "out/0").stderr
    assert cli("report", "out").returncode == 0 and summary_in("out")["exit_code"] == 3
    assert [job.exit_code for job in evalfw.resume(sweep.id).jobs] == [1, 0]
