"""Files and rows that are larger than what is read at once."""

import json
import random
from pathlib import Path

import pytest

import evalfw
from evalfw.pieces.formats import read_table
from tests.helpers import column, dataset, judge, refusal
from tests.servers.model import verdict

PIECES = ["a", " ", "\n", '"', "\\", "]", "}", ",", ":", "é", "羊", "😀", "1e5"]


def any_value(rng, depth=0):
    kind = rng.randrange(6 if depth < 2 else 4)
    if kind == 4:
        return [any_value(rng, depth + 1) for _ in range(rng.randrange(4))]
    if kind == 5:
        return {f"k{number}": any_value(rng, depth + 1) for number in range(rng.randrange(4))}
    text = "".join(rng.choices(PIECES, k=rng.randrange(200)))
    return [text, rng.uniform(-1e9, 1e9), rng.randrange(10**20), rng.choice([True, False, None])][kind]


def rows_in(path):
    return list(read_table(str(path), "dataset", expected=["input"]).rows)


@pytest.mark.parametrize("seed", range(6))
def test_json_is_read_as_it_was_written_wherever_the_reads_end(seed):
    rng = random.Random(seed)
    rows = [{"input": any_value(rng), "other": any_value(rng)} for _ in range(5000)]
    text = json.dumps(rows, ensure_ascii=bool(seed % 2), indent=seed % 3 or None)
    Path("a.json").write_text(text, encoding="utf-8")
    read = rows_in("a.json")
    assert [row.values for row in read] == rows
    assert read[-1].place == f"line {text[: text.rindex('"input"')].count('\n') or 1}"


def test_an_object_too_large_for_a_row_may_hold_the_rows():
    rows = [{"input": f"{number} " + "x" * 50_000} for number in range(450)]
    Path("a.json").write_text(json.dumps({"version": 2.5, "tags": [], "cases": rows, "by": {"a": [1]}}))
    assert [row.values for row in rows_in("a.json")] == rows
    Path("a.json").write_text(json.dumps({"cases": rows, "more": rows[:1]}))
    assert "a row may have 10 MB" in refusal("dataset.path=a.json", "judge=[]")


@pytest.mark.parametrize(
    ("ending", "problem"), [("", "the file ends before"), (',\n{"input": "q', "Unterminated"), (",\nq]", "Expecting")]
)
def test_broken_json_is_refused_however_late_it_breaks(ending, problem):
    Path("a.json").write_text("[" + ",\n".join(['{"input": "q", "output": "a"}'] * 20_000) + ending)
    line = 20_001 if ending else 20_000
    assert f"line {line}: not valid JSON: {problem}" in refusal("dataset.path=a.json", "judge=[]")


@pytest.mark.parametrize(
    ("encoding", "text"), [("gb18030", "羊毛大衣可以退货吗，运费多少"), ("cp1252", "Où est le café?")]
)
def test_an_encoding_is_found_after_megabytes_of_ascii(encoding, text):
    Path("a.csv").write_text("input,output\n" + f"q,{'a' * 1000}\n" * 3000 + f"{text},b\n", encoding=encoding)
    assert rows_in("a.csv")[-1].values["input"] == text


def test_large_cases_outputs_and_judgments_all_come_back_in_order(model):
    sizes = [10, 3_000_000, 10, 2_000_000, 3_000_000, 10, 3_000_000, 10]
    rows = [{"id": f"r{number}", "input": f"q{number}"} for number in range(len(sizes))]
    result = evalfw.run(
        dataset(rows),
        "run.repeats=2",
        target=lambda question: "x" * sizes[int(question[1:])],
        judge=lambda output: len(output) > 10,
    )
    assert column(result, "passed") == [size > 10 for size in sizes for _ in range(2)]
    assert column(result, "id") == [row["id"] for row in rows for _ in range(2)]


def test_large_cases_are_judged_a_few_at_a_time_and_shortened_in_the_summary(model):
    model.script = lambda asked: verdict(0)
    result = judge([{"input": f"q{number}", "output": "x" * 900_000 + "y" * 110_000} for number in range(20)])
    assert column(result, "score") == [0] * 20
    assert (result.out / "summary.json").stat().st_size < 100_000
