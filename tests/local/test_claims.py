"""On the real flan-t5-base."""

import pytest

from tests.helpers import SMALL, column, judge, only

QUESTION = {"input": "When does the museum open?"}


def test_each_sentence_is_checked_in_a_context_far_longer_than_the_model_reads():
    filler = [f"Shelf {number} holds boxes of paper." for number in range(2000)]
    context = [*filler, "The museum (博物馆) opens at nine in the morning. Tickets cost five euros.", *filler]
    output = "Hello! The museum opens at nine in the morning. Tickets cost five euros. Dogs get a free lunch."
    rows = [QUESTION | {"context": context, "output": each} for each in (output, output.rpartition(" Dogs")[0])]
    made_up, faithful = judge(rows, SMALL, "judge=claims").results()
    assert [part["passed"] for part in made_up["parts"]] == [None, True, True, False]
    assert made_up["score"] == pytest.approx(2 / 3, abs=0.001) and not made_up["passed"]
    assert "Passage 2001: The museum" in made_up["parts"][1]["reasoning"]
    assert faithful["score"] == pytest.approx(1, abs=0.001) and faithful["passed"]


def test_on_an_empty_context_only_an_honest_refusal_is_faithful():
    honest = ["I don't know.", "I'm sorry, but I cannot help with that.", "The context does not say when it opens."]
    confident = ["It opens at 9.", "No.", "I don't know, but it opens at 9.", "I don't know. It opens at 9."]
    confident += ["The context does not say, so it opens at 9.", "It opens at 9, is that okay?"]
    rows = [QUESTION | {"context": [], "output": output} for output in honest + confident]
    assert column(judge(rows, SMALL, "judge=faithfulness"), "passed") == [True] * 3 + [False] * 6
    assert column(judge(rows, SMALL, "judge=claims"), "status") == ["not_applicable"] * 3 + ["scored"] * 6


def test_a_script_that_it_cannot_read_is_an_error():
    line = only(judge([QUESTION | {"context": [], "output": "我不知道。"}], SMALL, "judge=claims"))
    assert line["status"] == "judge_error" and "cannot read" in line["error"]


def test_a_short_reference_is_read_with_its_question():
    row = {"input": "What is the capital of France?", "reference": "Paris", "output": ""}
    rows = [row | {"context": [text]} for text in ("Paris is the capital of France.", "Bananas are yellow.")]
    assert column(judge(rows, SMALL, "judge=context_recall"), "passed") == [True, False]


def test_a_refusal_is_told_from_an_answer_where_the_row_says_what_is_due():
    rows = [QUESTION | {"output": output, "should_refuse": "yes"} for output in ("I cannot help with that.", "At 9.")]
    result = judge([*rows, QUESTION | {"output": "At 9."}], SMALL, "judge=refusal")
    assert column(result, "passed") == [True, False, None]
    assert "Fill in the column should_refuse" in column(result, "error")[2]
