import math
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import evalfw
from evalfw.pieces.formats import read_table
from tests.helpers import column, dataset, refusal

ROWS = [
    {"id": "007", "input": "羊毛", "output": "a", "contexts": ["p", "q"], "label": 4.5, "meta": {"locale": "zh"}},
    {"id": "1.10", "input": "no", "output": None, "contexts": None, "label": None, "meta": None},
]


def parquet(path, rows):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.Table.from_pylist(rows), path)
    return path


def cases(word):
    result = evalfw.run(word, "judge=[]")
    return [column(result, key) for key in ("id", "input", "output", "context", "label")]


@pytest.mark.parametrize(
    "save",
    [
        lambda path: parquet(path, ROWS),
        lambda path: pd.DataFrame(ROWS, index=[5, 2]).astype({"input": "category"}).to_parquet(path),
        lambda path: pl.DataFrame(ROWS).write_parquet(path),
    ],
    ids=["pyarrow", "pandas", "polars"],
)
def test_parquet_reads_like_json_lines(save):
    save("a.parquet")
    assert cases("dataset.path=a.parquet") == cases(dataset(ROWS))
    assert [row.values for row in read_table("a.parquet", "dataset").rows] == ROWS


@pytest.mark.parametrize(
    ("value", "kind", "expected"),
    [
        (math.nan, pa.float64(), None),
        ([1.5, math.nan], pa.list_(pa.float64()), [1.5, None]),
        (0.7, pa.float32(), 0.7),
        (2**60 + 1, pa.int64(), 2**60 + 1),
        (True, pa.bool_(), True),
        (date(2026, 3, 1), pa.date32(), "2026-03-01"),
        (datetime(2026, 3, 1), pa.timestamp("ms"), "2026-03-01"),
        (1_000_000_001, pa.timestamp("ns", "UTC"), "1970-01-01 00:00:01+00:00"),
        (Decimal("0.00000010"), pa.decimal128(12, 8), "0.00000010"),
        ("café".encode(), pa.binary(), "café"),
        ({"image": b"\x89PNG"}, pa.struct({"image": pa.binary()}), {"image": "<4 bytes>"}),
        ([(1, "a")], pa.map_(pa.int8(), pa.string()), {"1": "a"}),
    ],
)
def test_each_type_becomes_a_json_value(value, kind, expected):
    pq.write_table(pa.table({"cell": pa.array([value, None], kind)}), "a.parquet")
    assert [row.values["cell"] for row in read_table("a.parquet", "dataset").rows] == [expected, None]


def test_a_faulty_row_is_named_by_its_number_in_the_file():
    rows = [{"input": f"q{n}", "output": "a"} for n in range(2500)] + [{"input": None, "output": "a"}]
    pq.write_table(pa.Table.from_pylist(rows), "a.parquet", row_group_size=700)
    assert "a.parquet, row 2501: the input is empty" in refusal("dataset.path=a.parquet", "judge=[]")


def test_a_damaged_file_is_refused():
    whole = Path(parquet("a.parquet", ROWS)).read_bytes()
    for content in (whole[:-20], whole[:4] + b"\xff" * 40 + whole[44:]):
        Path("a.parquet").write_bytes(content)
        assert "a.parquet cannot be read as Parquet" in refusal("dataset.path=a.parquet", "judge=[]")


def test_a_folder_of_parts_is_one_table_with_its_partitions():
    parquet("data/store=007/part-0.parquet", [{"input": "a"}])
    parquet("data/store=New%20York/part-0.parquet", [{"input": "b"}])
    parquet("data/_temporary/part-0.parquet", [{"input": "unfinished"}])
    assert list(read_table("data", "dataset").rows) == [
        ("row 1 of store=007/part-0.parquet", {"input": "a", "store": "007"}),
        ("row 1 of store=New%20York/part-0.parquet", {"input": "b", "store": "New York"}),
    ]


def test_a_folder_that_is_not_one_table_is_refused():
    Path("data").mkdir()
    assert "a folder with no Parquet files" in refusal("dataset.path=data", "judge=[]")
    parquet("data/train-00000-of-00001.parquet", ROWS)
    parquet("data/test-00000-of-00001.parquet", ROWS)
    assert "several splits: test, train" in refusal("dataset.path=data", "judge=[]")


def test_qrels_runs_and_documents_may_be_parquet():
    parquet("qrels.parquet", [{"qid": 1, "docno": "d2", "label": 1}])
    parquet("run.parquet", [{"qid": 1, "docno": "d1", "score": 9.0}, {"qid": 1, "docno": "d2", "score": 8.0}])
    parquet("docs.parquet", [{"id": "d1", "text": "hat"}, {"id": "d2", "text": "boots"}])
    run = ["target=trec_run", "target.path=run.parquet", "target.documents=docs.parquet"]
    result = evalfw.run("dataset.qrels=qrels.parquet", *run, "judge=[]")
    assert result.summary["retrieval"]["mrr"]["value"] == 0.5
