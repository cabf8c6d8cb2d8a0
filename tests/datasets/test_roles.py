"""A role can be left without a column, even though a column has its usual name."""

import pytest

import evalfw
from tests.helpers import OPENAI, dataset, recorded, refusal

ROW = {"id": "a", "input": "q", "output": "x", "output_b": "y", "reference": "r", "context": "c", "group": "g"}
ROWS = [ROW | {"label": "sports"}]


def roles(*words, rows=ROWS):
    return evalfw.run(dataset(rows), "judge=[]", *words).summary["dataset"]["columns"]


@pytest.mark.parametrize("role", ["id", "output_b", "reference", "context", "label", "group", "weight", "repeat"])
def test_none_leaves_a_role_without_a_column(role):
    assert roles(f"dataset.columns.{role}=none").keys() == ROWS[0].keys() - {role}
    assert evalfw.rerun("latest").summary["dataset"]["columns"].keys() == ROWS[0].keys() - {role}


@pytest.mark.parametrize("column", ["label", "human_score", "label_1"])
@pytest.mark.parametrize("value", ["none", "[]"])
def test_no_column_of_labels_is_found_once_they_are_declined(column, value):
    assert "label" not in roles(f"dataset.columns.label={value}", rows=[ROW | {column: 1}])


def test_a_label_column_of_topics_can_slice_the_results():
    result = recorded([1, 0], "dataset.columns.label=none", "dataset.slices=label", label=["sports", "news"])
    shown = (result.out / "summary.md").read_text()
    assert "sports" in shown and "news" in shown and "(none)" not in shown


def test_null_unsets_a_choice_so_that_the_usual_name_counts_again():
    assert roles("dataset.columns.label=group", "dataset.columns.label=null")["label"] == "label"


def test_a_column_named_none_can_be_chosen_in_another_letter_case():
    assert roles("dataset.columns.group=None", rows=[ROW | {"none": "g"}])["group"] == "none"


def test_a_role_that_is_needed_cannot_be_declined(model):
    message = refusal(dataset(ROWS), "judge=correctness", OPENAI, "dataset.columns.reference=none")
    assert "dataset.columns.reference is none" in message and not model.requests


@pytest.mark.parametrize(
    ("columns", "people"),
    [
        (["label", "label_2", "label_3"], 3),
        (["Label", "Label 2"], 2),
        (["label", "label.1", "label.2"], 3),
        (["human_score", "human_score2"], 2),
        (["exact_match_label", "exact_match_label_2"], 2),
        (["label", "label_1", "label_2"], 1),
        (["label", "rater_1", "rater_2"], 1),
    ],
)
def test_a_label_column_with_no_number_is_the_first_person_or_the_verdict_of_all(columns, people):
    found = roles("judge=exact_match", rows=[ROW | dict.fromkeys(columns, "pass")])
    assert [column for role, column in found.items() if role.startswith("label")] == columns[:people]


@pytest.mark.parametrize("is_declined", [True, False])
@pytest.mark.parametrize("role", ["group", "context", "id", "reference"])
def test_a_column_with_the_name_of_a_role_can_slice_the_results(role, is_declined):
    rows = [{"input": f"q{score}", "output": "a", "score": score, role: name} for score, name in enumerate("AB")]
    declined = [f"dataset.columns.{role}=none"] if is_declined else []
    result = evalfw.run(dataset(rows), "judge=recorded", f"dataset.slices={role}", *declined)
    for run in (result, evalfw.rerun("latest")):
        shown = (run.out / "summary.md").read_text()
        assert "| A " in shown and "| B " in shown and "(none)" not in shown


def test_a_slice_does_not_hide_that_a_judge_needs_the_role(model):
    words = "judge=faithfulness", OPENAI, "dataset.columns.context=none", "dataset.slices=context"
    assert "dataset.columns.context is none" in refusal(dataset(ROWS), *words)
