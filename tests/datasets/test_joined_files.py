"""Files that were joined end to end read like one clean file, or are refused by their line."""

from pathlib import Path

import pytest

import evalfw
from evalfw.pieces.formats import read_table
from tests.helpers import refusal
from tests.measuring.searching import figure

FIRST = "id,question,answer,reference\nc0,q0,right,right\n"


def cases_in(name):
    results = evalfw.run(f"dataset.path={name}", "judge=[]").results()
    return [(line["id"], line["input"], line.get("output")) for line in results]


@pytest.mark.parametrize(
    "second",
    [
        "id,question,reference,answer\nc1,q1,right,wrong\n",
        "Id,Question,ANSWER,Reference \nc1,q1,wrong,right\n",
        '\ufeff"Answer","id","question","reference"\nwrong,c1,q1,right\n',
        ",id,question,answer,reference\n0,c1,q1,wrong,right\n",
    ],
)
def test_each_file_is_read_by_its_own_header(second):
    Path("a.csv").write_text(FIRST + second + FIRST.replace("0", "2"), encoding="utf-8")
    assert cases_in("a.csv") == [("c0", "q0", "right"), ("c1", "q1", "wrong"), ("c2", "q2", "right")]


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (FIRST + "id,question,response,reference\nc1,q1,a,b\n", 3),
        (FIRST + "id,question,gold,answer\nc1,q1,a,b\n", 3),
        ("question,answer\nq0,a\ninput,output\nq1,a\n", 3),
        ("id,question,answer,gold\nc1,q1,a,b\n" + FIRST, 1),
    ],
)
def test_a_header_with_other_columns_is_refused(text, line):
    Path("a.csv").write_text(text)
    assert f"line {line}: this looks like the header of another file" in refusal("dataset.path=a.csv", "judge=[]")


def test_a_row_may_hold_the_name_of_a_column():
    Path("a.csv").write_text(FIRST + "c1,question,x,x\nc2,Is it?,question,answer\n")
    assert cases_in("a.csv")[1:] == [("c1", "question", "x"), ("c2", "Is it?", "question")]


def join_with_marks(name, *parts):
    Path(name).write_bytes(b"".join(f"{part}\n".encode("utf-8-sig") for part in parts))


@pytest.mark.parametrize(
    ("name", "row"),
    [
        ("a.tsv", "qN\tred boots"),
        ("a.jsonl", '{"id": "qN", "input": "red boots"}'),
        ("a.json", '[{"id": "qN", "input": "red boots"}]'),
        ("a.yaml", "- {id: qN, input: red boots}"),
    ],
)
def test_byte_order_marks_are_no_part_of_the_cases(name, row):
    join_with_marks(name, row.replace("N", "1"), row.replace("N", "2"))
    assert [case.values for case in read_table(name, "dataset", headerless=("id", "input")).rows] == [
        {"id": "q1", "input": "red boots"},
        {"id": "q2", "input": "red boots"},
    ]


def test_byte_order_marks_make_no_queries_in_trec_files():
    Path("topics.tsv").write_text("id\tquery\nq1\tboots\n")
    join_with_marks("qrels.txt", "q1 0 d1 1", "q1 0 d2 1")
    join_with_marks("a.run", "q1 Q0 d1 1 2.0 bm25", "q1 Q0 d2 2 1.0 bm25")
    words = "dataset.path=topics.tsv", "dataset.qrels=qrels.txt", "target=trec_run", "target.path=a.run", "judge=[]"
    assert figure(evalfw.run(*words), "precision@10") == pytest.approx(0.2)
