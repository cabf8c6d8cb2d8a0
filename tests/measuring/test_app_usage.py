"""The app's own latency, tokens and cost."""

import asyncio
import time

import pytest
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, HumanMessage

import evalfw
from evalfw.core.records import Output, Trial
from evalfw.results.lookup import find_run
from evalfw.store.pages import delete_pages
from tests.helpers import cli, column, dataset, only, refusal, values

JUDGE = ["judge=regex", "judge.regex.pattern=a"]
PRICE = ["target.price.input=2", "target.price.output=10"]
COUNTS = {"input_tokens": 100, "output_tokens": 20}
LANGCHAINS = COUNTS | {"total_tokens": 120}
OPENAIS = {"prompt_tokens": 100, "completion_tokens": 20}
CHOICES = [{"message": {"role": "assistant", "content": "a"}}]


def run(app, *words, size=1):
    rows = [{"id": str(number), "input": str(number)} for number in range(size)]
    return evalfw.run(*JUDGE, *words, dataset=rows, target=app)


def answer(tokens=100, model="own-model"):
    return {"answer": "a", "model": model, "usage": {"input_tokens": tokens, "output_tokens": 0}}


def timed(seconds, *words):
    """A run whose stored calls are given these times, since a test must not depend on the clock."""
    result = run(lambda question: "a", f"run.repeats={len(seconds[0])}", *words, size=len(seconds))
    with find_run(result.id, None) as (store, stored):
        store.write("DELETE FROM trials WHERE outputs = ?", stored.outputs)
        for position, repeats in enumerate(seconds):
            for repeat, each in enumerate(repeats):
                trial = Trial(0, each + 7, Output("a"), waited_s=7)
                store.add_trial(stored.outputs, position, repeat, trial)
        store.flush()
        delete_pages(store.folder, result.id)  # They were made from the real times.
    return result.id


@pytest.mark.parametrize(
    "result",
    [
        {"choices": CHOICES, "usage": OPENAIS},
        {"answer": "a", "usage": COUNTS},
        {"answer": "a", "metadata": {"usage": {"inputTokens": 100, "outputTokens": 20}}},
        {"output_text": "a", "usage": COUNTS | {"input_tokens_details": {"cached_tokens": 60}}},
        {"role": "assistant", "content": "a", "usage": COUNTS | {"input_tokens": 40, "cache_read_input_tokens": 60}},
        {"response": "a", "prompt_eval_count": 100, "eval_count": 20},
        {
            "candidates": [{"content": {"parts": [{"text": "a"}]}}],
            "usageMetadata": {"promptTokenCount": 100, "candidatesTokenCount": 5, "thoughtsTokenCount": 15},
        },
        AIMessage("a", usage_metadata=LANGCHAINS),
        {"answer": AIMessage("a", usage_metadata=LANGCHAINS), "context": [{"text": "b", "usage": COUNTS}]},
        {
            "messages": [
                AIMessage("From an earlier turn.", usage_metadata=LANGCHAINS),
                HumanMessage("0"),
                AIMessage("Wait.", usage_metadata={"input_tokens": 30, "output_tokens": 5, "total_tokens": 35}),
                AIMessage("a", usage_metadata={"input_tokens": 70, "output_tokens": 15, "total_tokens": 85}),
            ]
        },
    ],
)
def test_usage_is_read_from_a_result(result):
    metrics = run(lambda question: result, *PRICE).summary["metrics"]
    assert values(metrics, "tokens_per_case", "usd_per_case") == pytest.approx([120, 0.0004])


@pytest.mark.parametrize(
    "chunks",
    [
        [
            {"id": "c", "choices": [{"delta": {"content": "a"}}], "usage": None},
            {"id": "c", "choices": [], "usage": OPENAIS},
        ],
        [
            {"type": "message_start", "message": {"id": "m", "usage": COUNTS | {"output_tokens": 1}}},
            {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
            {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "a"}},
            {"type": "message_delta", "delta": {}, "usage": {"input_tokens": None, "output_tokens": 20}},
        ],
        [
            AIMessageChunk("a", usage_metadata={"input_tokens": 100, "output_tokens": 5, "total_tokens": 105}),
            AIMessageChunk("b", usage_metadata={"input_tokens": 0, "output_tokens": 15, "total_tokens": 15}),
        ],
    ],
)
def test_usage_is_read_from_a_stream(chunks):
    assert run(lambda question: iter(chunks)).summary["metrics"]["tokens_per_case"]["value"] == 120


def test_a_langchain_targets_calls_count_once():
    app = GenericFakeChatModel(messages=iter([AIMessage("a", usage_metadata=LANGCHAINS)]))
    assert values(run(app, *PRICE).summary["metrics"], "tokens_per_case", "usd_per_case") == [120, 0.0004]


def test_an_http_apps_reply_is_priced(model):
    body = "target.body={model: gpt-4o, messages: [{role: user, content: '{input}'}]}"
    model.script = lambda asked: "a"
    result = evalfw.run(dataset(), *JUDGE, "target=http", f"target.url={model.url}/chat/completions", body, *PRICE)
    tokens = only(result)["target_tokens"]
    expected = (2 * tokens["input_tokens"] + 10 * tokens["output_tokens"]) / 1e6
    assert result.summary["metrics"]["usd_per_case"]["value"] == pytest.approx(expected)


def test_a_call_is_priced_by_its_models_name_or_by_its_bill():
    result = run(lambda question: {"choices": CHOICES, "model": "gpt-4o-2024-08-06", "usage": OPENAIS})
    assert result.summary["metrics"]["usd_per_case"]["value"] == pytest.approx((100 * 2.5 + 20 * 10) / 1e6)
    assert "takes the list price of gpt-4o" in result.summary["notes"][0]
    billed = run(lambda question: {"choices": CHOICES, "usage": OPENAIS | {"cost": 0.5}}, *PRICE)
    assert billed.summary["metrics"]["usd_per_case"]["value"] == 0.5


@pytest.mark.parametrize(
    ("app", "ceiling", "why"),
    [
        (lambda question: "a", "tokens_per_case", "did not report its tokens for any answer"),
        (lambda question: "a", "usd_per_case", "did not report its tokens for any answer"),
        (lambda question: answer("many"), "tokens_per_case", "did not report its tokens for any answer"),
        (lambda question: answer(-5), "tokens_per_case", "did not report its tokens for any answer"),
        (lambda question: answer() if int(question) else "a", "tokens_per_case", "its tokens for 1 of 3 answers"),
        (lambda question: answer(), "usd_per_case", "the price of own-model is not known"),
        (lambda question: answer(model="gpt-4o" if int(question) else "own"), "usd_per_case", "the price of own is"),
        (
            lambda question: [AIMessage("Wait."), AIMessage("a", usage_metadata=LANGCHAINS)],
            "tokens_per_case",
            "did not report its tokens for any answer",
        ),
    ],
)
def test_a_ceiling_on_what_is_unknown_fails(app, ceiling, why):
    result = run(app, f"gate.{ceiling}=1000000", size=3)
    assert (result.exit_code, column(result, "status")) == (1, ["scored"] * 3)
    with pytest.raises(AssertionError, match=why):
        result.assert_passed()


@pytest.mark.parametrize("ceiling", ["p95_seconds", "tokens_per_case", "usd_per_case"])
def test_recorded_outputs_cannot_have_a_ceiling(ceiling):
    assert "needs a live target" in refusal(dataset(), *JUDGE, f"gate.{ceiling}=1")


def test_a_crash_improves_nothing():
    def app(question):
        return answer([100, 400][int(question)])

    result = run(app, "gate.p95_seconds=100", "gate.tokens_per_case=260", size=3)
    assert [(check["value"], check["passed"]) for check in result.summary["checks"]] == [(120, False), (300, False)]
    assert run(app, "gate.p95_seconds=100", "gate.tokens_per_case=260", size=2).exit_code == 0


def test_a_conversation_has_the_tokens_of_all_its_turns_or_none():
    def app(messages):
        return {"counted": answer(), "silent": "a"}[messages[-1]["content"]]

    def metrics(*turns):
        return evalfw.run(*JUDGE, dataset=[{"turns": list(turns)}], target=app).summary["metrics"]

    assert metrics("counted", "counted")["tokens_per_case"]["value"] == 200
    assert "tokens_per_case" not in metrics("counted", "silent")
    assert metrics("crash", "counted")["p95_seconds"]["value"] == 2 * 120


@pytest.mark.parametrize("slots", [1, 8])
def test_waiting_for_a_slot_or_for_the_loop_is_not_the_apps_time(slots):
    """The calls take turns, so their times can add up to no more than the run's unless they include the waits."""

    async def blocking(question):
        time.sleep(0.02)
        return "a"

    result = run(blocking, f"target.concurrency={slots}", size=8)
    assert 8 * 0.02 <= sum(column(result, "target_seconds")) <= result.summary["seconds"] + 0.01


def test_time_that_the_app_awaits_is_its_own():
    async def waiting(question):
        return await asyncio.sleep(0.02, "a")

    assert run(waiting, "gate.p95_seconds=0.01").exit_code == 1


def test_a_comparison_takes_the_percentile_of_every_repeat_and_leaves_the_verdict_to_the_scores():
    a, b = timed([[1, 2]] * 30), timed([[1, 1, 9]] * 30)
    assert cli("baseline", a, "a.json").returncode == 0
    compared = evalfw.compare("a.json", b)
    [found] = [each for each in compared.summary["measures"] if each["measure"] == "p95_seconds"]
    assert [found[key] for key in ("a", "b", "cases", "conclusion")] == [2, 9, 30, "worse"]
    assert "Cannot tell A from B" in (compared.out / "report.html").read_text()


def test_tokens_and_dollars_are_compared_but_not_held_to_a_baseline():
    a = run(lambda question: answer(100), *PRICE, size=20)
    b = run(lambda question: answer(150), *PRICE, f"gate.baseline={a.id}", size=20)
    found = {each["measure"]: each for each in evalfw.compare(a.id, b.id).summary["measures"]}
    assert [found[name]["conclusion"] for name in ("tokens_per_case", "usd_per_case")] == ["worse", "worse"]
    assert found["usd_per_case"]["difference"]["value"] == pytest.approx(0.0001)
    assert (b.exit_code, [check["measure"] for check in b.summary["checks"]]) == (0, ["cases", "mean", "pass_rate"])
