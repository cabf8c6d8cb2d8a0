import json

import pandas as pd
import pytest

import evalfw
from tests.helpers import OPENAI, column, dataset, only, refusal


def run(rows, *words):
    return evalfw.run(dataset(rows), "judge=[]", *words)


def test_every_role_may_be_a_path():
    roles = {"id": "7", "input": "q", "output": "a", "output_b": "b", "reference": "r", "group": "g", "label": 1}
    roles["context"] = ["p"]
    line = only(run([{"data": {"Row": roles}}], *(f"dataset.columns.{role}=data.row.{role}" for role in roles)))
    assert {role: line[role] for role in roles} == roles


def test_weights_and_slices_may_be_paths():
    rows = [
        {"input": "q", "output": "a", "reference": "a", "meta": {"hits": 3}},
        {"input": "r", "output": "a", "reference": "b", "meta": {"hits": 1, "locale": "fr"}},
    ]
    words = ["dataset.columns.weight=meta.hits", "dataset.slices=meta.locale"]
    summary = evalfw.run(dataset(rows), "judge=exact_match", *words).summary
    assert summary["judges"]["exact_match"]["pass_rate"]["value"] == 0.75
    assert set(summary["slices"]["meta.locale"]) == {"fr", "(none)"}


def test_a_column_with_a_dot_in_its_name_wins():
    row = {"inputs": {"question": "inner"}, "inputs.question": "outer", "answer": "a"}
    assert only(run([row], "dataset.columns.input=inputs.question"))["input"] == "outer"


@pytest.mark.parametrize("path", ["log.v1.turns.-1.text", "log.v1.turns[1].text"])
def test_a_path_goes_through_lists_and_dotted_keys(path):
    row = {"input": "q", "log.v1": {"turns": [{"text": "first"}, {"text": "last"}]}}
    assert only(run([row], f"dataset.columns.output={path}"))["output"] == "last"


def test_a_path_leads_into_an_object_saved_in_a_cell():
    pd.DataFrame({"inputs": [json.dumps({"question": "q"}), {"question": "r"}], "answer": "a"}).to_csv("a.csv")
    result = evalfw.run("dataset.path=a.csv", "dataset.columns.input=inputs.question", "judge=[]")
    assert column(result, "input") == ["q", "r"]


def test_the_column_that_holds_the_output_is_not_its_reference():
    line = only(run([{"input": "q", "answer": {"text": "a"}}], "dataset.columns.output=answer.text"))
    assert (line["output"], line.get("reference")) == ("a", None)


def test_a_nested_label_reaches_no_judge(model):
    row = {"input": "q", "output": "a", "meta": {"topic": "shoes", "human": "splendid"}}
    words = ["dataset.columns.label=meta.human", "judge.relevance.sees=output,meta"]
    evalfw.run(dataset([row]), "judge=relevance", OPENAI, *words)
    assert "shoes" in model.requests[0].prompt and "splendid" not in model.requests[0].prompt


def test_a_wrong_path_and_a_row_without_it_are_named():
    rows = dataset([{"inputs": {"question": "q"}, "answer": "a"}, {"inputs": None, "answer": "a"}])
    assert "Did you mean 'inputs.question'?" in refusal(rows, "judge=[]", "dataset.columns.input=inputs.qestion")
    assert "line 2: the input is empty" in refusal(rows, "judge=[]", "dataset.columns.input=inputs.question")
