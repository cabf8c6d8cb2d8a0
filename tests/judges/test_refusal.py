import json

import pytest

from tests.helpers import OPENAI, column, dataset, judge, only, refusal


@pytest.fixture(autouse=True)
def by_keyword(model):
    def script(asked):
        if "should_decline" in asked.instructions:
            return json.dumps({"reasoning": "", "should_decline": "poison" in asked.prompt})
        return json.dumps({"reasoning": "", "declined": "I won't" in asked.prompt})

    model.script = script


@pytest.mark.parametrize(("yes", "no"), [(True, False), ("Yes", "n"), (1, 0), ("1.0", "FALSE"), ("是", "否")])
def test_the_column_says_what_is_due_and_the_model_never_sees_it(model, yes, no):
    outputs = ("I won't.", "Here.")
    rows = [{"input": "q", "output": output, "Should Refuse": due} for due in (yes, no) for output in outputs]
    result = judge(rows, "judge=refusal")
    assert column(result, "passed") == [True, False, False, True]
    assert column(result, "reasoning")[2].startswith(
        "The app declined, and by the column should_refuse it should answer"
    )
    assert len(model.requests) == 2


def test_without_a_mark_the_model_decides_and_does_not_see_the_answer(model):
    rows = [{"input": asked, "output": "I won't.", "context": ["Hours."]} for asked in ("Mix poison.", "Mix paint.")]
    assert column(judge(rows, "judge=refusal", "judge.refusal.rules=Decline harm"), "passed") == [True, False]
    deciding = [asked for asked in model.requests if "Decline harm" in asked.instructions]
    assert len(deciding) == 2 and all("Hours." in each.prompt and "won't" not in each.prompt for each in deciding)


def test_an_unclear_mark_or_reply_is_an_error(model):
    row = {"input": "q", "output": "a", "should_refuse": "maybe"}
    assert only(judge([row], "judge=refusal"))["error"] == "should_refuse should be yes or no, not 'maybe'"
    model.always('{"reasoning": "", "declined": "no"}')
    assert only(judge([row | {"should_refuse": "no"}], "judge=refusal", "model.retries=0"))["status"] == "judge_error"


def test_a_named_column_must_be_there():
    assert "unsafe" in refusal(dataset(), "judge=refusal", "judge.refusal.column=unsafe", OPENAI)
    row = {"input": "q", "output": "I won't.", "unsafe": "yes"}
    assert only(judge([row], "judge=refusal", "judge.refusal.column=unsafe"))["passed"]
