import json
import pprint

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import evalfw
from evalfw.core.text import well_formed
from evalfw.pieces.datasets.cases import as_items
from tests.helpers import OPENAI, column, dataset, only, write

PASSAGES = ["Opens at 9.", "Shuts at 5."]


def run_csv(cells, *words):
    pd.DataFrame([{"input": "q", "output": "a"} | cells]).to_csv("a.csv", index=False)
    return evalfw.run("dataset.path=a.csv", *(words or ["judge=[]"]))


@pytest.mark.parametrize(
    "cell",
    [
        "['Opens at 9.' 'Shuts at 5.']",
        "['Opens at 9.'\r\n \"Shuts at 5.\"]",
        '["Opens at 9." "Shuts at 5."]',
        " ['Opens at 9.', 'Shuts at 5.'] ",
        "('Opens at 9.', 'Shuts at 5.')",
        "[\xa0'Opens at 9.',\xa0'Shuts at 5.']",
        "[“Opens at 9.”, ‘Shuts at 5.’]",
        "array(['Opens at 9.', 'Shuts at 5.'],\n      dtype='<U11')",
        "[np.str_('Opens at 9.'), np.str_('Shuts at 5.')]",
        "['Opens at 9.' nan 'Shuts at 5.' None]",
        "['Opens '\n 'at 9.', 'Shuts at 5.']",
    ],
)
def test_a_list_is_read_however_it_was_printed(cell):
    assert only(run_csv({"contexts": cell}))["context"] == PASSAGES


@pytest.mark.parametrize("cell", ["[1]", "[See page 2]", "[...]", "['a' ... 'z']", "('a')", "[a] or [b]", "['a']]"])
def test_other_text_in_brackets_is_one_passage(cell):
    assert only(run_csv({"contexts": cell}))["context"] == [cell]


TEXTS = st.lists(st.text([*"ab ,'\"\\\n[](){}.é😀"], max_size=50), min_size=2, max_size=4)


@given(TEXTS)
def test_whatever_a_library_printed_is_read_back(texts):
    array = np.array(texts, dtype=object)
    for cell in (str(array), repr(array), str(texts), json.dumps(texts), pprint.pformat(texts, width=20)):
        assert as_items(cell) == texts
    records = np.array([{"text": text, "all": array} for text in texts])
    assert as_items(str(records)) == [{"text": text, "all": texts} for text in texts]


def test_labels_that_numpy_printed_are_several_peoples():
    assert only(run_csv({"label": np.array([1.0, 2.5])}))["label"] == [1.0, 2.5]


@pytest.mark.parametrize("cell", ["['New York', 'NYC']", '["New York", "NYC"]', "['New York' 'NYC']"])
@pytest.mark.parametrize("name", ["ground_truth", "references", "expected"])
def test_a_list_of_references_holds_alternatives(name, cell):
    result = run_csv({"output": "NYC", name: cell}, "judge=exact_match")
    assert only(result)["reference"] == ["New York", "NYC"]
    assert result.summary["judges"]["exact_match"]["pass_rate"]["value"] == 1


@pytest.mark.parametrize(
    ("output", "reference"), [('["a"]', '["a", "b"]'), ("x", "[1, 2]"), ("x", '[{"a": 1}]'), ("x", "('a', 'b')")]
)
def test_a_list_that_is_the_expected_answer_stays_whole(output, reference):
    assert only(run_csv({"output": output, "expected": reference}))["reference"] == reference


def test_an_app_that_writes_the_whole_list_matches_it():
    write("app.py", """def answer(text): return '["a", "b"]'""")
    write("a.tsv", 'input\texpected\nq\t["a", "b"]\n')
    result = evalfw.run("dataset.path=a.tsv", "target=python", "target.app=app:answer", "judge=exact_match")
    assert result.summary["judges"]["exact_match"]["pass_rate"]["value"] == 1


@pytest.mark.parametrize("cell", [r"['x \ud83d']", r'["x \ud83d", null]'])
def test_half_an_emoji_in_a_cell_is_replaced(cell):
    assert only(run_csv({"contexts": cell}))["context"] == [well_formed("x \ud83d")]


@pytest.mark.parametrize("name", ["a.jsonl", "a.json"])
def test_half_an_emoji_in_json_is_replaced(name):
    result = evalfw.run(dataset([{"input": "😀 \\ud83d \ud83d", "output": "a"}], name), "judge=[]")
    assert only(result)["input"] == well_formed("😀 \\ud83d \ud83d")


@pytest.mark.parametrize("cell", ['[{"name": "lookup", "args": {}}]', "[{'name': 'lookup', 'args': {}}]"])
def test_tool_calls_reach_a_function_as_a_list(cell):
    write(
        "checks.py",
        "def same(tool_calls, row): return tool_calls == row['expected_tool_calls'] == CALLS\n"
        "CALLS = [{'name': 'lookup', 'args': {}}]",
    )
    write("conf/judge/same.yaml", "type: function\nfunction: checks:same\n")
    result = run_csv({"tool_calls": cell, "expected_tool_calls": cell}, "judge=same")
    assert result.summary["judges"]["same"]["pass_rate"]["value"] == 1


@pytest.mark.parametrize(
    "turns",
    [
        [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "Hello"}],
        [{"type": "human", "content": "Hi"}, {"type": "ai", "content": "Hello"}],
    ],
)
def test_turns_in_a_cell_are_the_same_input_as_in_json(turns):
    in_json = only(evalfw.run(dataset([{"conversations": turns, "output": "a"}], "a.json"), "judge=[]"))["input"]
    pd.DataFrame({"conversations": [turns, np.array(turns)], "output": "a"}).to_csv("a.csv", index=False)
    assert len(in_json) == 2
    assert column(evalfw.run("dataset.path=a.csv", "judge=[]"), "input") == [in_json, in_json]


def test_conversations_gives_way_to_another_input_and_may_hold_the_rows():
    row = {"question": "q", "conversations": 3, "output": "a"}
    assert only(evalfw.run(dataset([{"conversations": [row]}], "a.json"), "judge=[]"))["input"] == "q"


@pytest.mark.parametrize("name", ["retrieval_context", "retrieved_contexts"])
def test_a_recorded_output_is_judged_against_what_was_retrieved(name, model):
    run_csv({"context": "Opens at 9.", name: "Parking is free."}, "judge=faithfulness", OPENAI)
    [request] = model.requests
    assert "Parking is free." in request.prompt and "Opens at 9." not in request.prompt
