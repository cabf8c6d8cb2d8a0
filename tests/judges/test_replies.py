import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalfw.pieces.judges.prompt import read_object
from tests.helpers import column, judge, only, write
from tests.servers.model import Say, verdict

ADAPTERS = ["model=openai:gpt-4.1-mini", "model=langchain:openai:gpt-4.1-mini", "model=anthropic:claude-sonnet-4-5"]


def test_prose_on_three_of_ten_rows_is_three_errors_with_the_raw_text(model):
    model.script = lambda asked: "Looks fine to me." if any(f" {n}." in asked.prompt for n in "147") else verdict(0.8)
    result = judge(10)
    summary = result.summary["judges"]["relevance"]
    assert (summary["scored"], summary["errors"], result.exit_code) == (7, 3, 3)
    assert (summary["mean"]["value"], summary["pass_rate"]["value"]) == (pytest.approx(0.8), 1)
    errors = [line for line in result.results() if line["status"] == "judge_error"]
    assert [(e["id"], e["score"], e["passed"], e["raw"]) for e in errors] == [
        (f"row-{n}", None, None, "Looks fine to me.") for n in "147"
    ]
    assert result.summary["calls"] == {"made": 22, "cached": 0, "retried": 12}


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ('{"reasoning": "wrong product"}', "no score"),
        ('{"score": 4}', "no reasoning"),
        (verdict(0.9), "0.9 is not a whole number from 1 to 5"),
        (verdict(7), "7 is not"),
        (verdict(3.5), "3.5 is not"),
        (verdict("4"), '"4" is not'),
        (verdict(True), "true is not"),
        (verdict(None), "null is not"),
        (verdict([4]), "[4] is not"),
        (verdict(float("nan")), "NaN is not"),
        ('{"reasoning": "x", "score": 1, "score": 5}', "twice"),
        ('{"reasoning": "\\ud83d", "score": 5}', "surrogates"),
        ("Score: 5. The price subscore: 1 point off.", "not a JSON object"),
        (f"Here you go: {verdict(5)}", "not a JSON object"),
        (f"{verdict(1)}\n{verdict(5)}", "not a JSON object"),
        (f"<think>{verdict(5)}", "not a JSON object"),
        ("", "not a JSON object"),
    ],
)
def test_a_reply_that_is_no_verdict_is_never_a_score(model, reply, cause):
    model.always(reply)
    line = only(judge(1, "judge=relevance_1to5"))
    assert (line["status"], line["score"], line["passed"], line["raw"]) == ("judge_error", None, None, reply)
    assert cause in line["error"]


def test_zero_is_a_real_score_and_a_fail(model):
    model.always(verdict(0, "x"))
    result = judge()
    assert (only(result)["status"], only(result)["score"], only(result)["passed"]) == ("scored", 0, False)
    assert result.exit_code == 0


@pytest.mark.parametrize(
    "form", ["```json\n{}\n```", "```{}```", "<think>a 5?</think>\n{}", "<think></think>```JSON\n{}```\n"]
)
def test_a_fence_or_a_thinking_block_is_only_wrapping(model, form):
    model.always(form.format(verdict(0.5, "``` and </think>")))
    line = only(judge())
    assert (line["score"], line["passed"], line["reasoning"]) == (0.5, True, "``` and </think>")


@pytest.mark.parametrize("adapter", ADAPTERS)
@pytest.mark.parametrize("text", ['{"reasoning": "fine", "score": 0.', verdict(1)])
def test_a_cut_off_reply_names_the_setting_and_is_neither_repaired_nor_cached(model, adapter, text):
    model.always(Say(text, stop="cut_off"))
    line = only(judge(1, adapter))
    assert (line["status"], line["raw"]) == ("judge_error", text)
    assert "cut off" in line["error"] and "model.params.max_tokens" in line["error"]
    model.always(verdict(0.25))
    assert only(judge(1, adapter))["score"] == 0.25


@pytest.mark.parametrize("adapter", ADAPTERS)
def test_a_refusal_or_a_score_off_the_scale_is_retried(model, adapter):
    model.in_turn(Say("I can't.", stop="refused"), verdict(99), verdict(0.75))
    result = judge(1, adapter)
    assert (only(result)["score"], result.summary["calls"]["retried"]) == (0.75, 2)
    assert result.summary["tokens"]["input_tokens"] == 3000


def test_a_label_is_read_from_the_score_and_not_from_the_reasoning(model):
    write("conf/judge/hit.yaml", "{rubric: Is it relevant?, scale: {irrelevant: 0, relevant: 1}, threshold: relevant}")
    model.always(verdict("irrelevant", "a relevant hit would be boots"))
    result = judge(1, "judge=hit")
    assert (column(result, "grade"), column(result, "score"), column(result, "passed")) == (
        ["irrelevant"],
        [0],
        [False],
    )


@given(st.dictionaries(st.text(), st.text() | st.integers()), st.sampled_from(["{}", " {}\n", "```json\n{}\n```"]))
def test_any_object_survives_its_wrapping(value, form):
    assert read_object(form.format(json.dumps(value, ensure_ascii=False))) == value


@given(st.text(), st.text("abc:. ", min_size=1).filter(str.strip))
def test_prose_beside_an_object_is_never_searched(reasoning, prose):
    for text in (prose + verdict(5, reasoning), verdict(5, reasoning) + prose):
        with pytest.raises(ValueError, match="not a JSON object"):
            read_object(text)
