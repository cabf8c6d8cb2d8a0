import itertools

import pytest

import evalfw
from tests.helpers import OPENAI, column, dataset, judge, only, write
from tests.servers.loopback import closed_port
from tests.servers.model import DROP, Refuse, Say, verdict

ADAPTERS = [OPENAI, "model=langchain:openai:gpt-4.1-mini", "model=anthropic:claude-sonnet-4-5"]


def test_a_second_run_is_answered_from_the_cache_at_no_cost(model):
    first, second = judge(3), judge(3, "judge.relevance.threshold=1")
    assert len(model.requests) == 3
    assert (first.summary["cost_usd"], second.summary["cost_usd"]) == (pytest.approx(3 * 0.00056), 0)
    assert second.summary["calls"] == {"made": 0, "cached": 3, "retried": 0}
    assert column(second, "raw") == column(first, "raw")


@pytest.mark.parametrize(
    "change",
    [
        "model=openai:other",
        "model.params.top_p=0.5",
        "model.base_url={url}/other",
        "judge.relevance.rubric=Another rubric.",
        "judge.relevance.scale.max=2.0",
        "run.repeats=2",
        "run.cache=false",
    ],
)
def test_whatever_could_change_a_verdict_misses_the_cache(model, change):
    judge()
    judge(1, change.format(url=model.url))
    assert len(model.requests) == 2


def test_identical_prompts_in_flight_make_one_call(model):
    model.always(Say(verdict(1), delay_s=0.05))
    assert column(judge([{"input": "q", "output": "a"}] * 5), "score") == [1] * 5
    assert len(model.requests) == 1


@pytest.mark.parametrize("adapter", ADAPTERS)
def test_passing_faults_are_retried_by_us_alone(model, adapter):
    model.in_turn(Refuse(500), DROP, Say(verdict(0), delay_s=30), verdict(1))
    result = judge(1, adapter, "model.timeout_s=3")
    assert (only(result)["score"], result.summary["calls"]["made"], len(model.requests)) == (1, 4, 4)


def test_an_error_inside_a_200_is_retried(model):
    model.in_turn({"error": {"code": 502, "message": "upstream"}}, {"choices": []}, verdict(1))
    assert only(judge())["score"] == 1


@pytest.mark.parametrize("adapter", ADAPTERS)
def test_retry_after_is_obeyed_and_uses_up_no_retries(model, adapter):
    busy = Refuse(429, "Rate limit reached.", {"Retry-After": "0.4"})
    model.in_turn(busy, busy, verdict(1))
    assert judge(3, adapter, "model.retries=0").summary["judges"]["relevance"]["scored"] == 3
    assert all(b.time - a.time >= 0.39 for a, b in itertools.pairwise(model.requests[:3]))


@pytest.mark.parametrize("adapter", ADAPTERS)
@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (Refuse(401, "Incorrect API key provided: sk-openai-0123456789"), "access was refused"),
        (Refuse(404, "The model does not exist"), "model was not found"),
        (Refuse(400, "Model Not Exist"), "model was not found"),
        (Refuse(429, "You exceeded your current quota, please check your plan"), "quota or credit is spent"),
        (Refuse(400, "Your credit balance is too low"), "quota or credit is spent"),
    ],
)
def test_a_fault_that_every_row_would_meet_stops_the_run_after_one_call(model, adapter, answer, cause):
    model.always(answer)
    result = judge(200, adapter)
    assert (result.exit_code, len(model.requests)) == (3, 1)
    assert cause in result.summary["problems"][0]
    assert (column(result, "status"), result.summary["calls"]["made"]) == (["skipped"] * 200, 1)
    assert not any(b"sk-openai" in file.read_bytes() for file in result.out.parents[1].rglob("*") if file.is_file())


def test_a_limit_per_minute_worded_as_a_quota_is_waited_out(model):
    wording = "You exceeded your current quota. See https://example.com/error-code#token-limit"
    model.in_turn(Refuse(429, wording, {"retry-after-ms": "50"}), verdict(1))
    assert only(judge())["score"] == 1


def test_a_dead_endpoint_is_an_outage():
    result = judge(500, f"model.base_url=http://127.0.0.1:{closed_port()}/v1", "model.retries=1")
    assert result.exit_code == 3
    assert "Cannot connect" in result.summary["problems"][0]
    assert result.summary["judges"]["relevance"]["skipped"] > 400


def test_a_setting_that_the_model_rejects_is_an_outage(model):
    model.always(Refuse(400, "Unrecognized request argument supplied: top_q"))
    result = judge(200)
    assert "top_q" in result.summary["problems"][0] and len(model.requests) < 10


@pytest.mark.parametrize("adapter", ADAPTERS)
@pytest.mark.parametrize("wording", ["Content Exists Risk", "This model's maximum context length is 8 tokens"])
def test_a_rejected_row_is_its_own_error_and_is_not_retried(model, adapter, wording):
    model.script = lambda asked: verdict(1) if "answer 9." in asked.prompt else Refuse(400, wording)
    assert column(judge(10, adapter), "status") == ["judge_error"] * 9 + ["scored"]
    assert len(model.requests) == 10


def test_rows_that_always_fail_do_not_stop_the_others(model):
    model.script = lambda asked: Refuse(500) if asked.prompt.endswith("7.\n</output>") else verdict(1)
    summary = judge(100, "model.retries=1").summary["judges"]["relevance"]
    assert (summary["scored"], summary["errors"]) == (90, 10)


def test_a_server_that_refuses_json_schema_is_found_out_once(model):
    def script(asked):
        is_schema = asked.body["response_format"]["type"] == "json_schema"
        return Refuse(400, "This response_format type is unavailable now") if is_schema else verdict(0.5)

    model.script = script
    result = judge(20)
    assert [asked.body["response_format"]["type"] for asked in model.requests] == ["json_schema"] + ["json_object"] * 20
    assert result.exit_code == 0 and "does not take json_schema" in result.summary["notes"][0]


@pytest.mark.parametrize("adapter", ADAPTERS)
def test_a_model_that_refuses_temperature_is_found_out_once(model, adapter):
    refused = Refuse(400, "Unsupported value: 'temperature' does not support 0 with this model.")
    model.script = lambda asked: refused if "temperature" in asked.body else verdict(1)
    result = judge(20, adapter)
    assert [asked.body.get("temperature") for asked in model.requests] == [0] + [None] * 20
    assert result.exit_code == 0 and "does not take temperature" in result.summary["notes"][0]


@pytest.mark.parametrize("word", ["run.concurrency=3", "model.limits.concurrency=3"])
def test_concurrency_is_a_ceiling_over_all_judges(model, word):
    model.always(Say(verdict(1), delay_s=0.03))
    judge(12, "judge=relevance,conciseness", word)
    assert model.most_open == 3


def test_a_stated_rate_limit_is_kept(model):
    judge(6, "model.limits.requests_per_minute=600")
    assert model.requests[-1].time - model.requests[1].time > 0.3


def test_a_price_is_listed_given_or_unknown_but_never_assumed(model):
    assert judge(1, "model=openai:no-such-model").summary["cost_usd"] is None
    write("conf/model/own.yaml", f"{{name: m, base_url: '{model.url}', price: {{input: 2, output: 10}}}}")
    assert evalfw.run(dataset(), "judge=relevance", "model=own").summary["cost_usd"] == pytest.approx(0.003)
