import csv
import io
import json
from datetime import datetime
from pathlib import Path

import openpyxl
import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st

import evalfw
from evalfw.pieces.formats import read_table
from tests.helpers import reference_data, refusal, write

CLEAN = [
    {"id": "007", "input": "羊毛大衣多少钱", "output": '三百元, "大约"', "label": 4.5},
    {"id": "1.10", "input": "no", "output": "第一行\n第二行", "label": 2.0},
]
CSV = 'id,question,answer,human_score\n007,羊毛大衣多少钱,"三百元, ""大约""",4.5\n1.10,no,"第一行\n第二行",2\n'
MESSY = (
    '问答数据;;;\r\n\r\nID;Question ;ANSWER;Human Score;\r\n007;羊毛大衣多少钱;"三百元, ""大约""";4,5;\r\n;;;;\r\n'
    '1.10;no;"第一行\n第二行";2;\r\n\r\n'
)
YAML = """
- {id: 007, question: 羊毛大衣多少钱, answer: '三百元, "大约"', label: 4.5}
- id: 1.10
  question: no
  answer: "第一行\\n第二行"
  label: 2
"""
LINES = "\n\n".join(map(json.dumps, CLEAN))


def load(path, *words):
    lines = evalfw.run(f"dataset.path={path}", "judge=[]", *words).results()
    return [{key: line[key] for key in ("id", "input", "output", "label") if key in line} for line in lines]


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return book


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("a.csv", CSV, "utf-8"),
        ("a.CSV", "Exported by the shop, 2026\n" + CSV, "utf-8-sig"),
        ("a.csv", MESSY, "utf-8-sig"),
        ("a.csv", MESSY, "gbk"),
        ("a.csv", "sep=;\n" + MESSY, "utf-8"),
        ("a.tsv", MESSY.replace(";", "\t"), "utf-16"),
        ("a.csv", CSV.replace(", ", "\0").replace(",", ", ").replace("\0", ", "), "utf-8"),
        ("a.jsonl", LINES, "utf-8-sig"),
        ("a.jsonl", LINES.replace('"input"', '"Input"', 1), "utf-16"),
        ("a.json", LINES, "utf-8"),
        ("a.json", json.dumps(CLEAN, indent=2), "utf-8"),
        ("a.json", json.dumps({"version": 2, "cases": CLEAN}), "utf-8"),
        ("a.yaml", YAML, "utf-8-sig"),
        ("a.yml", "cases:" + YAML, "utf-8"),
    ],
)
def test_a_file_as_people_save_it_reads_like_the_clean_one(name, text, encoding):
    Path(name).write_bytes(text.encode(encoding))
    assert load(name) == CLEAN


def test_a_workbook_reads_like_the_clean_file():
    rows = [["Title"], [], [None, "ID", "Question ", "Answer", "Label"], *([None, *row.values()] for row in CLEAN)]
    workbook("a.xlsx", Notes=[["Read me", "first"]], Data=rows)
    assert load("a.xlsx") == CLEAN


def test_a_workbooks_numbers_and_dates_read_as_they_look():
    book = workbook("a.xlsx", Data=[["id", "input", "output"], [7, 12.0, datetime(2026, 3, 1)], [8, 0.1 + 0.2, True]])
    book["Data"]["A2"].number_format = "000"
    book.save("a.xlsx")
    assert load("a.xlsx") == [
        {"id": "007", "input": "12", "output": "2026-03-01"},
        {"id": "8", "input": "0.3", "output": "TRUE"},
    ]


def test_a_sheet_is_chosen_where_there_are_several():
    workbook("a.xlsx", **{year: [["id", "input", "output"], [year, "q", "a"]] for year in ("2025", "2026")})
    assert "several sheets: 2025, 2026. Set dataset.sheet" in refusal("dataset.path=a.xlsx", "judge=[]")
    assert load("a.xlsx", "dataset.sheet=2026")[0]["id"] == "2026"
    assert "Did you mean '2026'?" in refusal("dataset.path=a.xlsx", "judge=[]", "dataset.sheet=20266")


def test_a_single_column_keeps_its_commas():
    write("q.csv", 'Queries of March\nquery\nred, long dress\n"a; b"\n')
    assert [row.values["query"] for row in read_table("q.csv", "dataset", expected=["query"]).rows] == [
        "red, long dress",
        "a; b",
    ]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", 'input,output\n"q\nq",a\nq,a,b\n', "a.csv, line 4: 3 cells, but the header has 2"),
        ("a.csv", "id,input,output\n1,q\n", "a.csv, line 2: 2 cells"),
        ("a.csv", 'input,output\nq,a\nq,"open\nq,a\n', "a.csv, line 3: a quoted cell does not end"),
        ("a.csv", "id,input,output\n1,q,a\n\n1,q,b\n", "a.csv, line 4: the id '1' is already used at line 2"),
        ("a.csv", "input,Input,output\n", "a.csv, line 1: the header has 2 columns named 'input'"),
        ("a.csv", "input,output\n,a\n", "a.csv, line 2: the input is empty"),
        ("a.csv", "frage,output\nq,a\n", "a.csv has no input column"),
        ("a.csv", "input\nq\n", "a.csv has no output column"),
        ("a.csv", "input,answer,response\nq,a,b\n", "'answer' or 'response' could be the output"),
        ("a.csv", "input,output\n", "a.csv has no rows"),
        ("a.csv", "", "a.csv has no rows"),
        ("a.jsonl", '{"input": "q", "output": "a"}\n{"input": \n', "a.jsonl, line 2: not one whole JSON object"),
        ("a.jsonl", '[\n{"input": "q"}\n]', "end its name in .json"),
        ("a.jsonl", "[1]", "a.jsonl, line 1: each row should be an object"),
        ("a.json", '[\n{"id": 1, "input": "q", "output": "a"},\n{"id": "1", "input": "q"}]', "a.json, line 3: the id"),
        ("a.json", '[\n{"input": "q",}]', "a.json, line 2: not valid JSON"),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.yaml", "- input: q\n  output: a\n- input: a: b\n", "a.yaml, line 3: not valid YAML"),
        ("a.xlsx", "text", "not an xlsx workbook"),
        ("a.parquet", "text", "a.parquet cannot be read as Parquet"),
        ("a.pdf", "", "cannot read this kind of file"),
        ("a.xlsx.gz", "", "cannot read this kind of file"),
    ],
    ids=lambda value: value[:30],
)
def test_a_faulty_file_is_named_with_its_line(name, text, message):
    write(name, text)
    assert message in refusal(f"dataset.path={name}", "judge=[]")


def test_a_misspelt_path_suggests_the_nearest():
    write("data/questions.csv", CSV)
    assert "Did you mean 'questions.csv'?" in refusal("dataset.path=data/question.csv", "judge=[]")


def test_an_oversized_file_or_row_is_refused():
    with Path("big.yaml").open("wb") as file:
        file.truncate(21 * 10**6)
    assert "the limit for .yaml is 20 MB" in refusal("dataset.path=big.yaml", "judge=[]")
    write("big.jsonl", json.dumps({"input": "q", "output": "a" * 10**7}))
    assert "line 1: a row may have 10 MB" in refusal("dataset.path=big.jsonl", "judge=[]")


CELLS = st.text(st.sampled_from([*"ab ,;|\t\"'\n\r\\{}é羊😀\x1b", "\r\n"]).map(lambda text: text[0]), max_size=8)


@given(
    st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=5),
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
@example([("", "\n\t")], ",", "utf-8")
def test_whatever_a_csv_writer_wrote_is_read_back(rows, separator, encoding):
    # With both a tab and a line break in its cells, a row of a TSV file may be refused as ambiguous.
    assume(separator != "\t" or not any("\t" in a + b and {*"\r\n"} & {*a, *b} for a, b in rows))
    rows = [{"id": str(n), "input": question, "output": answer} for n, (question, answer) in enumerate(rows)]
    writer = csv.DictWriter(text := io.StringIO(), ["id", "input", "output"], delimiter=separator)
    writer.writeheader()
    writer.writerows(rows)
    Path("a.csv").write_bytes(text.getvalue().encode(encoding))
    assert [row.values for row in read_table("a.csv", "dataset", expected=["id", "input"]).rows] == rows


def test_csv_spectrum():
    files = sorted(reference_data("csv_spectrum").glob("*.csv"))
    assert len(files) == 11
    for file in files:
        rows = [row.values for row in read_table(str(file), "dataset").rows]
        assert rows == json.loads(file.with_suffix(".json").read_bytes()), file.name


TABLE = {"question": ["a", "b", "c"], "answer": ["x", "y", "z"]}


@pytest.mark.parametrize("name", ["a.json", "a.yaml"])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (TABLE, "saved by column"),
        ({name: dict(enumerate(cells)) for name, cells in TABLE.items()}, "saved by column"),
        ({"question": {"0": "a", "1": "b"}}, "saved by column"),
        ({f"q{n}": {"question": "a", "answer": "x"} for n in range(3)}, "or by id"),
        ({"prompt": "Be brief.", "output": "x", "cases": [{"question": "a"}]}, "its list 'cases' could hold the rows"),
    ],
)
def test_a_whole_dataset_is_never_taken_for_one_case(name, content, cause):
    Path(name).write_text(json.dumps(content))
    assert cause in refusal(f"dataset.path={name}", "judge=[]")


@pytest.mark.parametrize(
    "lines",
    [
        [TABLE],
        [{name: dict(enumerate(cells)) for name, cells in TABLE.items()}],
        [{name: dict(enumerate(cells)) for name, cells in TABLE.items()}] * 2,
        [{"question": {"0": "a"}, "answer": {"0": "x"}}],
    ],
)
def test_a_whole_dataset_is_never_taken_for_one_of_json_lines(lines):
    Path("a.jsonl").write_text("\n".join(map(json.dumps, lines)))
    assert "saved by column" in refusal("dataset.path=a.jsonl", "judge=[]")


@pytest.mark.parametrize(
    ("content", "cases"),
    [
        ({"tags": ["a"], "data": [{"input": "q", "output": "a"}, {"input": "r", "output": "a"}]}, 2),
        ({"input": "q", "output": "a", "context": ["one", "two"], "sources": [{"url": "u"}]}, 1),
        ([{"input": ["a", "b"], "output": ["c", "d"]}], 1),
    ],
)
def test_other_lists_do_not_hide_the_rows(content, cases):
    Path("a.json").write_text(json.dumps(content))
    assert evalfw.run("dataset.path=a.json", "judge=[]").summary["cases"] == cases


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_the_headers_of_joined_files_are_no_cases(encoding):
    Path("a.csv").write_bytes(b"".join(f"input,output\nq{n},a\n".encode(encoding) for n in range(3)))
    assert [line["input"] for line in evalfw.run("dataset.path=a.csv", "judge=[]").results()] == ["q0", "q1", "q2"]
