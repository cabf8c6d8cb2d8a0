"""`dataset=` takes rows and data frames."""

import datetime
import sqlite3
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import evalfw
from tests.helpers import cli, column, dataset, only

ROWS = [
    {"id": 1, "question": "a?", "output": "A", "reference": "A", "context": ["x", "y"], "price": 1.5},
    {"id": None, "question": "b?", "output": None, "reference": "B", "context": ["z"], "price": None},
    {"id": 3, "question": "羊毛?", "output": "${C}", "reference": "C", "context": None, "price": 2.0},
]
KINDS = {
    "list": list,
    "generator": lambda rows: (row for row in rows),
    "pandas": pd.DataFrame,
    "pandas with nullable types": lambda rows: pd.DataFrame(rows).convert_dtypes(),
    "pandas from arrow": lambda rows: pa.Table.from_pylist(rows).to_pandas(),
    "records of pandas": lambda rows: pd.DataFrame(rows).to_dict("records"),
    "polars": pl.DataFrame,
    "lazy polars": pl.LazyFrame,
    "arrow": pa.Table.from_pylist,
    "path": lambda rows: Path(dataset(rows, "a, b.jsonl").partition("=")[2]),
}


def seen_rows(given):
    seen = []
    evalfw.run(dataset=given, judge=lambda row: seen.append(row) or True)
    return seen


@pytest.mark.parametrize("kind", KINDS)
def test_rows_give_the_same_cases_as_json_lines(kind):
    from_file = evalfw.run(dataset(ROWS), "judge=exact_match")
    result = evalfw.run(dataset=KINDS[kind](ROWS), judge="exact_match")
    assert result.summary["dataset"]["digest"] == from_file.summary["dataset"]["digest"]
    assert column(result, "id")[::2] == ["1", "3"]


def test_gaps_stay_gaps_at_any_depth():
    gaps = [None, float("nan"), pd.NA, pd.NaT, np.float32("nan"), np.datetime64("NaT", "ns")]
    cells = {f"c{number}": gap for number, gap in enumerate(gaps)}
    [row] = seen_rows([{"input": "q", "output": "a", "inner": {"all": gaps}, **cells}])
    assert row == {"inner": {"all": [None] * 6}, **dict.fromkeys(cells)}


def test_cells_become_json_values():
    cells = {
        "array": np.array([[1, 2]]),
        "count": np.int64(3),
        "day": datetime.date(2026, 1, 2),
        "stamp": pd.Timestamp("2026-01-02 03:04"),
        "instant": np.datetime64("2026-01-02T03:04", "ns"),
    }
    [row] = seen_rows([{"input": "q", "output": "a", **cells}])
    moment = "2026-01-02 03:04:00"
    assert row == {"array": [[1, 2]], "count": 3, "day": "2026-01-02", "stamp": moment, "instant": moment}


def test_ids_stay_whole_after_their_gaps_are_dropped():
    frame = pd.DataFrame(ROWS).dropna(subset="id")
    assert column(evalfw.run(dataset=frame, judge="exact_match"), "id") == ["1", "3"]


def test_a_named_index_is_a_column_and_an_unnamed_one_is_not():
    frame = pd.DataFrame({"input": ["q"], "output": ["a"], "sku": ["s-1"], 7: ["x"]}, index=[40])
    assert seen_rows(frame) == [{"sku": "s-1", "7": "x"}]
    assert seen_rows(frame.set_index("sku", drop=False)) == [{"sku": "s-1", "7": "x"}]
    assert only(evalfw.run("dataset.columns.id=sku", dataset=frame.set_index("sku"), judge=[]))["id"] == "s-1"


def test_a_generator_is_read_once_and_in_the_callers_thread():
    database = sqlite3.connect(":memory:")
    rows = ({"input": q, "output": a} for q, a in database.execute("VALUES ('q', 'a'), ('r', 'b')"))
    result = evalfw.run("-m", "run.limit=1,2", dataset=rows, judge=lambda output: True)
    database.close()
    assert [job.summary["cases"] for job in result.jobs] == [1, 2]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([], "has no rows"),
        (pd.DataFrame({"input": [], "output": []}), "has no rows"),
        ({"input": ["q"]}, "given this dict"),
        (7, "given this int"),
        ([{"input": "q", "output": "a"}, ("q", "a")], "row 2: each row should be a dict"),
        ([{"input": "q", "output": object()}], "column 'output': this object has no text"),
        ([{"input": float("nan"), "output": "a"}], "row 1: the input is empty"),
        (pd.DataFrame([["q", "a"]], columns=["input", "input"]), "unique column names"),
    ],
)
def test_bad_rows_are_refused(given, message):
    with pytest.raises(evalfw.ConfigError, match=message):
        evalfw.run(dataset=given, judge=lambda output: True)


def test_a_launcher_carries_rows():
    result = evalfw.run("hydra/launcher=joblib", "hydra.launcher.n_jobs=2", dataset=ROWS, judge="exact_match")
    assert column(result, "passed") == [True, False, False]


def test_rerun_takes_the_stored_cases():
    first = evalfw.run(dataset=ROWS, judge="exact_match")
    for reference in (first.id, str(first.out / "config.yaml")):
        done = cli("rerun", reference)
        assert done.returncode == 0, done.stderr
        assert "The set-up is the same." in done.stdout
        assert "of 3 cases in both, 0 outputs and 0 scores changed" in done.stdout


@pytest.mark.parametrize("word", ["run.limit=3", "dataset.columns.reference=price"])
def test_rerun_asks_for_the_rows_where_the_stored_cases_will_not_do(word):
    rows = [row | {"price": 1} for row in ROWS]
    first = evalfw.run("run.limit=2", dataset=rows, judge="exact_match")
    with pytest.raises(evalfw.ConfigError, match="were passed from Python, and are needed again"):
        evalfw.rerun(first.id, word)
    assert evalfw.rerun(first.id, word, dataset=rows).exit_code == 0


def test_a_run_of_rows_can_be_calibrated_later():
    rows = [{"input": f"q{n}", "output": "a" * (n % 2), "label": n % 2} for n in range(40)]

    def has_text(output):
        return bool(output)

    first = evalfw.run(dataset=rows, judge=has_text)
    for result in (
        evalfw.calibrate(first.id, "gate.kappa=0.6", judge=has_text),
        evalfw.calibrate("gate.kappa=0.6", dataset=rows, judge=has_text),
    ):
        result.assert_passed()
        assert result.summary["cases"] == 40
    assert evalfw.run(dataset=rows, judge=has_text).summary["judges"]["has_text"]["calibration"]["labels"] == 40


@pytest.mark.parametrize("through_parquet", [False, True])
@pytest.mark.parametrize(
    ("references", "outputs"),
    [
        (pd.to_datetime(["2026-01-02", "2026-01-03"]), ["2026-01-02", "2026-01-03"]),
        (pd.Series([0.1, 0.7], dtype="float32"), ["0.1", "0.7"]),
        (pd.Series([4, 6, None]).dropna(), ["4", "6"]),
    ],
)
def test_a_columns_type_does_not_fail_a_right_answer(references, outputs, through_parquet):
    frame = pd.DataFrame({"id": [0.0, 1.0], "input": ["a", "b"], "reference": references, "output": outputs})
    frame.to_parquet("rows.parquet")
    result = evalfw.run(dataset="rows.parquet" if through_parquet else frame, judge="exact_match")
    assert [(line["id"], line["passed"]) for line in result.results()] == [("0", True), ("1", True)]
