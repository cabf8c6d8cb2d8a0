"""Providers' own ways of refusing, and of not refusing."""

import json
import os

import pytest
from aiohttp import web

from tests.helpers import OPENAI, column, judge, only
from tests.servers.loopback import serving
from tests.servers.model import Refuse, verdict

ADAPTERS = [OPENAI, "model=langchain:openai:gpt-4.1-mini"]


@pytest.mark.parametrize(
    "refusal",
    [Refuse(400, "You have reached your specified API usage limits."), Refuse(429, "enforced_spend_limit_reached")],
)
def test_a_spend_limit_stops_the_run_at_once(model, refusal):
    model.always(refusal)
    assert "credit is spent" in judge(30).summary["problems"][0]
    assert len(model.requests) == 1


def test_max_tokens_goes_by_its_new_name_where_the_old_one_is_refused(model):
    refusal = Refuse(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
    model.script = lambda asked: refusal if "max_tokens" in asked.body else verdict(1)
    assert judge(3, "model.params.max_tokens=500").exit_code == 0
    assert [asked.body.get("max_completion_tokens") for asked in model.requests] == [None, 500, 500, 500]


@pytest.mark.parametrize("adapter", ADAPTERS)
@pytest.mark.parametrize(
    ("refusal", "cause"),
    [
        (Refuse(402, "Insufficient credits."), "credit is spent"),
        (Refuse(422, "Over the limit.", more={"type": "budget_exceeded"}), "credit is spent"),
        (Refuse(429, "Budget has been exceeded!", more={"type": "budget_exceeded"}), "credit is spent"),
        (Refuse(429, "Quota", more={"details": [{"quotaId": "RequestsPerDayPerModel"}]}), "credit is spent"),
        (Refuse(400, "max_tokens is too large: 99999."), "model.params.max_tokens"),
    ],
)
def test_a_fault_that_no_row_can_get_past_stops_the_run_at_once(model, adapter, refusal, cause):
    model.always(refusal)
    assert cause in judge(30, adapter).summary["problems"][0]
    assert len(model.requests) == 1


@pytest.mark.parametrize(
    "refusal",
    [
        Refuse(402, "Too much.", {"Retry-After": "1.2"}, {"metadata": {"limit_source": "openrouter_in_flight_budget"}}),
        Refuse(429, "You exceeded your current quota.", more={"details": [{"retryDelay": "1.2s"}]}),
    ],
)
def test_a_passing_limit_is_waited_out(model, refusal):
    model.in_turn(refusal, verdict(1))
    assert judge(1, "model.retries=0").exit_code == 0
    assert model.requests[1].time - model.requests[0].time >= 1.19


def test_a_guardrails_403_fails_only_its_case(model):
    model.in_turn(Refuse(403, "Request blocked: prompt injection", more={"metadata": {"patterns": []}}), verdict(1))
    assert column(judge(3), "status") == ["judge_error", "scored", "scored"]


@pytest.mark.parametrize("adapter", ADAPTERS)
@pytest.mark.parametrize("generation", ["It fits the JSON schema", "insufficient balance"])
def test_a_generation_that_missed_the_schema_is_retried_whatever_it_says(model, adapter, generation):
    more = {"code": "json_validate_failed", "failed_generation": generation}
    model.script = lambda asked: Refuse(400, "Failed.", more=more) if "answer 0." in asked.prompt else verdict(1)
    result = judge(3, adapter, "run.concurrency=1")
    assert column(result, "status") == ["judge_error", "scored", "scored"] and column(result, "raw")[0] == generation
    assert [asked.body["response_format"]["type"] for asked in model.requests] == ["json_schema"] * 7


@pytest.mark.parametrize("adapter", ADAPTERS)
@pytest.mark.parametrize(
    "wording",
    [
        "System role not supported",
        "Developer instruction is not enabled for models/gemma-3-27b-it",
        "Unsupported value: 'messages[0].role' does not support 'system' with this model.",
        "This model doesn't support system messages.",
        "Conversation roles must alternate user/assistant/user/assistant/...",
    ],
)
def test_instructions_go_into_the_users_message_where_there_is_no_system_role(model, adapter, wording):
    model.script = lambda asked: Refuse(400, wording) if asked.body["messages"][1:] else verdict(1)
    assert judge(3, adapter).exit_code == 0
    assert len(model.requests) == 4 and "# Rubric" in model.requests[-1].prompt


def test_thinking_is_left_on_for_a_model_that_cannot_do_without(model):
    refusal = Refuse(400, "The value of the enable_thinking parameter is restricted to True.")
    model.script = lambda asked: refusal if "enable_thinking" in asked.body else verdict(1)
    assert judge(2, "model=dashscope:qwq", f"model.base_url={model.url}").exit_code == 0


@pytest.mark.parametrize(
    ("reply", "score"),
    [
        ('It is on topic.</think>{"reasoning": "Fine.", "score": 1}', 1),
        ('<think>It says </think> here.</think>\n```json\n{"reasoning": "Fine.", "score": 1}```', 1),
        ('{"reasoning": "It says </think>{}", "score": 0}', 0),
        ('{"reasoning": "It says </think>{"reasoning": "", "score": 1}', None),
    ],
)
def test_what_follows_the_end_of_thinking_is_read(model, reply, score):
    model.always(reply)
    assert only(judge())["score"] == score


LONG = [{"input": "q", "output": json.dumps(["word"] * 4500)}]


@pytest.mark.parametrize("provider", ["ollama", "openai"])
def test_ollama_is_told_to_refuse_a_prompt_that_it_would_cut(provider):
    async def handle(request):
        body = await request.json()
        if request.path != "/api/chat":
            cut = {"choices": [{"message": {"content": verdict(1)}}], "usage": {"prompt_tokens": 7000}}
            return web.json_response(cut | {"system_fingerprint": "fp_ollama"})
        assert (body["truncate"], body["shift"], body["format"]["type"]) == (False, False, "object")
        if len(str(body["messages"])) > 4 * body["options"].get("num_ctx", 4096):
            return web.json_response({"error": "the input length exceeds the context length"}, status=400)
        return web.json_response({"model": "m", "message": {"content": verdict(1)}, "prompt_eval_count": 8192})

    with serving(handle) as url:
        words = f"model={provider}:m", f"model.base_url={url}/v1"
        assert "raise model.params.num_ctx" in only(judge(LONG, *words))["error"]
        assert only(judge(LONG, *words, "model.params.num_ctx=16000"))["score"] == 1


@pytest.mark.parametrize(("read", "status"), [(2050, "judge_error"), (8192, "judge_error"), (8700, "scored")])
def test_behind_a_gateway_a_cut_prompt_is_known_by_its_length(model, read, status):
    model.always({"choices": [{"message": {"content": verdict(1)}}], "usage": {"prompt_tokens": read}})
    assert only(judge(LONG, "model=ollama:qwen3", f"model.base_url={model.url}/v1"))["status"] == status


def test_a_live_ollama_scores_a_short_prompt_and_refuses_a_long_one():
    if not (served := os.environ.get("EVALFW_TEST_OLLAMA")):
        pytest.skip("EVALFW_TEST_OLLAMA is not set")
    url, name = served.split(",")
    words = f"model=ollama:{name}", f"model.base_url={url}", "model.params.max_tokens=40", "model.retries=0"
    short, long = judge([{"input": "q", "output": "a"}, {"input": "q", "output": "1 2 " * 1500}], *words).results()
    assert short["raw"].startswith("{") and "raise model.params.num_ctx" in long["error"]
