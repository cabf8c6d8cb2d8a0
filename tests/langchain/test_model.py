import pytest

from tests.helpers import cli, dataset, judge, only, refusal, write
from tests.servers.model import Refuse, verdict


def test_anthropic_gets_a_schema_that_it_accepts_and_a_token_limit(model):
    result = judge(1, "model=anthropic:claude-sonnet-4-5")
    [asked] = model.requests
    assert not {"minimum", "maximum"} & asked.body["output_config"]["format"]["schema"]["properties"]["score"].keys()
    assert (asked.body["max_tokens"], asked.body["temperature"]) == (4096, 0)
    assert "sk-anthropic-0123456789" in str(asked.headers) and "sk-openai" not in str(asked.headers)
    assert (only(result)["model"], result.summary["cost_usd"]) == ("claude-sonnet-4-5-2026", pytest.approx(0.0045))


@pytest.mark.parametrize(
    "name", ["anthropic:claude-sonnet-5-5", "anthropic:claude-opus-4-7", "langchain:openai:gpt-6-astra"]
)
def test_a_model_known_to_refuse_temperature_is_never_sent_one(model, name):
    result = judge(1, f"model={name}")
    [asked] = model.requests
    assert not {"temperature", "tool_choice"} & asked.body.keys()
    assert "does not take temperature" in result.summary["notes"][0]


def test_openai_gets_a_strict_schema(model):
    judge(1, "model=langchain:openai:gpt-4.1-mini")
    assert model.requests[0].body["response_format"]["json_schema"]["strict"] is True


@pytest.mark.parametrize("name", ["anthropic:claude-sonnet-4-5", "langchain:openai:gpt-4.1-mini"])
def test_a_model_that_refuses_a_schema_is_given_a_tool(model, name):
    model.script = lambda asked: verdict(0.5) if "tools" in asked.body else Refuse(400, "no structured outputs here")
    assert only(judge(1, f"model={name}"))["score"] == 0.5


def test_the_cache_tells_addresses_apart(model, monkeypatch):
    judge(1, "model=anthropic:claude-sonnet-4-5")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", f"{model.url}/other")
    judge(1, "model=anthropic:claude-sonnet-4-5")
    assert len(model.requests) == 2


OWN_MODEL = """
from langchain_core.language_models import SimpleChatModel

class Counter(SimpleChatModel):
    _llm_type = property(lambda self: "counter")

    def _call(self, messages, *args, **kwargs):
        return '{"reasoning": "%d messages", "score": 1}' % len(messages)
"""


def test_the_users_own_chat_model_needs_no_structured_output():
    write("mine.py", OWN_MODEL)
    assert only(judge(1, "model=custom:mine:Counter"))["reasoning"] == "2 messages"


@pytest.mark.parametrize("name", ["langchain:openai:gpt-4.1-mini", "custom:mine:Counter"])
def test_judge_calls_ignore_ambient_tracing(model, monkeypatch, name):
    write("mine.py", OWN_MODEL)
    monkeypatch.setenv("LANGSMITH_TRACING", "true")
    monkeypatch.setenv("LANGSMITH_API_KEY", "key")
    monkeypatch.setenv("LANGSMITH_ENDPOINT", f"{model.url}/langsmith")
    assert cli(dataset(), "judge=relevance", f"model={name}").returncode == 0
    assert set(model.paths) <= {"/v1/chat/completions"}


def test_an_unknown_or_uninstalled_provider_is_explained():
    assert "Unsupported provider" in refusal(dataset(), "judge=relevance", "model=opnai:x")
    assert "langchain-groq" in refusal(dataset(), "judge=relevance", "model=groq:x")
