import pytest

from tests.guarding.kit import CARD, RELEVANCE, kept
from tests.langsmith.conftest import langsmith  # noqa: F401
from tests.servers.model import Refuse, verdict
from tests.weave.conftest import server_url, wandb  # noqa: F401
from tests.weave.test_weave import roots

WORDS = (*RELEVANCE, "judge=card,relevance", "guard.on_fail=redact", "guard.name=chat")


@pytest.fixture
def service(request):
    return request.getfixturevalue("langsmith")


@pytest.fixture
def weave(request):
    return request.getfixturevalue("wandb")


def serve(guard, model):
    model.in_turn(verdict(1, "Customer's reasons."), Refuse(400, "Customer's error."))
    with guard:
        return [guard.check(input="Customer's question", output=text) for text in (f"Customer's {CARD}", "Customer's")]


@pytest.mark.parametrize("with_text", [False, True])
def test_langsmith_gets_scores_and_text_only_when_asked(build, model, service, with_text):
    decisions = serve(build(*WORDS, "tracker=langsmith", *(["guard.upload_text=true"] if with_text else [])), model)
    traces = [run["outputs"] for run in service.runs if not run["parent_run_id"]]
    assert [(each["id"], each["action"]) for each in traces] == [(each.id, each.action) for each in decisions]
    assert [each.get("score") for each in service.feedback if each["key"] == "relevance"] == [1, None]
    sent = f"{service.runs} {service.feedback} {service.projects}"
    assert CARD not in sent
    assert all(
        (f"Customer's {text}" in sent.replace("\\", "")) == with_text for text in ("[redacted]", "reasons", "error")
    )
    assert with_text or "Customer" not in sent


@pytest.mark.parametrize("with_text", [False, True])
def test_weave_gets_scores_and_text_only_when_asked(build, model, weave, with_text):
    decisions = serve(build(*WORDS, *weave.words, *(["guard.upload_text=true"] if with_text else [])), model)
    first, second = sorted(roots(weave), key=lambda call: call.started_at)
    assert [(call.display_name, call.output["id"]) for call in (first, second)] == [("chat", d.id) for d in decisions]
    assert {call.display_name: call.output["passed"] for call in first.children()} == {"card": False, "relevance": True}
    sent = str([(call.inputs, call.output, call.exception) for call in weave.client.get_calls()])
    assert CARD not in sent and ("Customer" in sent) == with_text


@pytest.mark.parametrize("is_stored", [False, True])
def test_a_failed_upload_is_sent_again_and_arrives_once(build, service, is_stored):
    service.faults = [(422, is_stored)]
    with build("judge=card", "tracker=langsmith") as guard:
        guard.check(output="a")
    assert [each["key"] for each in service.feedback].count("card") == 1 and guard.dropped == 0


def test_a_broken_tracker_stops_neither_the_guard_nor_the_store(build, service, caplog):
    service.faults = [(422, False)] * 99
    guard = build("judge=card", "tracker=langsmith")
    assert guard.check(output="a").allowed and len(kept(guard)) == 1
    assert guard.dropped == 1 and "did not reach langsmith" in caplog.text


def test_a_tracker_with_no_key_is_left_out(build, caplog):
    assert build("judge=card", "tracker=langsmith").check(output="a").allowed
    assert "LANGSMITH_API_KEY" in caplog.text
