"""A result in a test, in a data frame and in a notebook."""

import csv
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

import evalfw
from evalfw.commands.result import Result
from evalfw.workflows.report import rebuild
from tests.helpers import HOSTILE, OPENAI, cli, recorded, write

ROWS = [{"id": f"case-{n}", "input": f"question {n}", "output": f"answer {n}", "worth": n / 4} for n in range(5)]


def worth(row):
    return row["worth"], f"It is worth {row['worth']}."


def failure(*words, **keywords):
    result = evalfw.run(*words, **{"dataset": ROWS, "judge": worth} | keywords)
    with pytest.raises(AssertionError) as raised:
        result.assert_passed()
    return str(raised.value)


def test_a_gate_decides_and_its_failure_shows_the_worst_cases():
    assert evalfw.run("gate.pass_rate=0.6", dataset=ROWS, judge=worth).assert_passed() is None
    message = failure("gate.pass_rate=0.9")
    assert message.startswith("Gate failed: ")
    assert "is 60.0%; the minimum is 90.0%" in message.splitlines()[0]
    assert "case-0 scored 0: It is worth 0.0.\n    input:  question 0\n    output: answer 0" in message
    assert message.index("case-0") < message.index("case-1")
    assert "case-4" not in message
    assert Path(message.rpartition("Report: ")[2]).is_file()


def test_a_low_mean_shows_the_lowest_cases_even_if_they_passed():
    assert "case-2 scored 0.5" in failure("gate.mean=0.9", dataset=ROWS[2:])


def test_with_no_gate_every_case_must_pass():
    assert evalfw.run(dataset=ROWS[2:], judge=worth).assert_passed() is None
    assert failure().startswith("2 of 5 cases did not pass worth.")


def test_errors_never_pass():
    assert "target_error: ZeroDivisionError" in failure("gate.pass_rate=0.1", target=lambda question: 1 / 0)
    assert "Incomplete: lambda had errors on 5 of 5" in failure("gate.pass_rate=0.1", judge=lambda output: 1 / 0)
    assert "1 of 5 cases did not pass" in failure("gate.max_errors=1", judge=lambda row: 1 / row["worth"] > 0)


def test_a_run_that_stopped_never_passes(model):
    assert failure(OPENAI, "run.max_calls=2", "gate.pass_rate=0.1", judge="relevance").startswith("Incomplete: ")


def test_what_has_nothing_to_pass_does_not_pass():
    assert "nothing to assert" in failure(judge=[])
    run = evalfw.run(dataset=ROWS, judge=worth)
    calibration = evalfw.calibrate(dataset=[row | {"label": row["worth"]} for row in ROWS], judge=worth)
    for result in (calibration, evalfw.compare(run.id, run.id)):
        with pytest.raises(AssertionError, match="nothing to"):
            result.assert_passed()


def test_a_sweep_passes_only_if_each_job_does():
    message = failure("-m", "gate.pass_rate=0.5,0.9")
    assert message.startswith("Job 1 (gate.pass_rate=0.9): Gate failed")
    assert "Job 0" not in message
    assert "could not start" in failure("-m", "gate.pass_rate=0.1", "dataset.columns.input=input,absent")


def test_a_deleted_job_is_not_said_to_have_been_unable_to_start():
    sweep = recorded([1], "-m", "gate.pass_rate=0.1,0.2", "out=out")
    assert cli("runs", "delete", "out/0").returncode == 0
    [deleted, _] = Result.of(rebuild(sweep.id, None, None)).jobs
    with pytest.raises(AssertionError, match=r"^Job 0 \(gate.pass_rate=0.1\): Its run was deleted"):
        deleted.assert_passed()


def test_pytest_needs_nothing_else():
    write(
        "test_bot.py",
        """
        import evalfw

        def test_bot():
            evalfw.run(dataset=["Hello?"], target=lambda q: "No.", judge=lambda output: len(output) > 5).assert_passed()
        """,
    )
    shown = subprocess.run([sys.executable, "-m", "pytest"], capture_output=True, text=True).stdout
    assert "AssertionError: 1 of 1 case did not pass lambda" in shown
    assert "output: No." in shown
    assert "result.py" not in shown


def test_to_pandas_has_the_rows_of_the_csv_export():
    result = evalfw.run("-m", "run.repeats=1,2", dataset=ROWS, judge=[worth, lambda row: 1 / row["worth"] > 0])
    frame = result.to_pandas()
    cli("report", result.id, "--csv", "all.csv")
    with Path("all.csv").open(encoding="utf-8-sig") as file:
        header, *rows = csv.reader(file)
    assert (list(frame.columns), list(frame["id"])) == (header, [row[1] for row in rows])
    assert len(frame) == 30
    assert set(frame[~frame["passed"]]["id"]) == {"case-0", "case-1"}
    assert frame.groupby("judge")["score"].mean().to_dict() == {"worth": 0.5, "lambda": 1}


def test_libraries_are_imported_on_first_use_and_pandas_is_optional():
    code = """if True:
        import sys, evalfw
        result = evalfw.run(dataset=["q"], target=lambda q: q, judge=lambda output: True)
        print({"narwhals", "pandas", "numpy", "pyarrow", "dotenv", "langchain_core"} & sys.modules.keys())
        sys.modules["pandas"] = None
        result.to_pandas()
    """
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "set()\n"
    assert "ImportError: to_pandas() needs pandas: pip install pandas" in done.stderr


def test_a_notebook_gets_a_table_in_which_text_stays_text():
    result = evalfw.run(dataset=[{"input": "q", "output": HOSTILE}], judge=lambda output: (False, "<b>no</b>"))
    html = result._repr_html_()
    assert "<table>" in html
    assert "Pass rate" in html
    assert "&lt;b&gt;no&lt;/b&gt;" in html
    assert "&lt;img src=x" in html
    assert not any(raw in html for raw in ("<img", "</script", "\x1b"))


def test_a_result_can_be_pickled():
    result = evalfw.run("gate.pass_rate=1", dataset=ROWS, judge=worth)
    assert pickle.loads(pickle.dumps(result))._repr_html_() == result._repr_html_()
