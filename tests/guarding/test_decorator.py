import asyncio
import pickle

import pytest
from langchain_core.messages import AIMessage

import evalfw
from tests.guarding.kit import CARD, RELEVANCE, fail_bad, kept, stored_bytes
from tests.helpers import OPENAI
from tests.servers.model import verdict


def echo(question):
    return question


async def aecho(question):
    return question


@pytest.fixture(params=[echo, aecho])
def through(request):
    """Calls a guarded echo, sync and then async."""

    def through(guard, text):
        result = guard(request.param)(text)
        return asyncio.run(result) if request.param is aecho else result

    return through


def test_blocked_text_is_in_neither_the_result_nor_the_exception(build, model, through):
    model.script = lambda asked: verdict(0, "It says bad words.") if "bad" in asked.prompt else verdict(1)
    guard = build(*RELEVANCE)
    assert through(guard, "good") == "good"
    with pytest.raises(evalfw.Blocked, match="relevance failed it") as raised:
        through(guard, "bad thing")
    assert "bad" not in repr(raised.value) and "bad thing" not in repr(raised.value.decision)
    assert pickle.loads(pickle.dumps(raised.value)).decision == raised.value.decision


def test_the_text_to_use_is_returned(build, through):
    assert through(build("judge=card", "guard.on_fail=redact"), f"a {CARD}") == "a [redacted]"
    assert through(build("judge=card", "guard.on_fail=fallback", "guard.fallback=Sorry."), CARD) == "Sorry."
    assert through(build("judge=card", "guard.shadow=true"), CARD) == CARD


def test_the_input_and_context_are_found_and_other_arguments_are_not_kept(build, model):
    guard = build("judge=faithfulness", OPENAI)

    class Desk:
        @guard
        def answer(self, session, question, *more, context="the passage", **options):
            return f"{session[-7:]} {more} {options}"

    assert Desk().answer("private-session", "the question", 1, tone="dry") == "session (1,) {'tone': 'dry'}"
    [record] = kept(guard)
    assert (record.input, record.context) == ("the question", ["the passage"]) and b"private" not in stored_bytes()


def test_a_blocked_input_never_reaches_the_function(build, model):
    model.script = fail_bad
    words = [*RELEVANCE, "judge.relevance.sees=input", "judge.relevance.short=null"]
    seen = []
    act = build(*words)(lambda order: seen.append(order))
    act("good")
    with pytest.raises(evalfw.Blocked):
        act("bad")
    build("judge=card", "guard.checks=input", "guard.on_fail=redact")(lambda order: seen.append(order))(order=CARD)
    assert seen == ["good", "[redacted]"]


def test_a_function_regenerates_with_its_feedback_argument(build, model):
    model.script = fail_bad
    guard = build(*RELEVANCE, "guard.on_fail=regenerate")

    def answer(question, feedback=None):
        return f"better, given {feedback}" if feedback else "bad"

    async def aanswer(question, feedback=None):
        await asyncio.sleep(0)
        return answer(question, feedback)

    assert guard(answer)("q") == asyncio.run(guard(aanswer)("q")) == "better, given relevance: It is off the point."
    with pytest.raises(evalfw.ConfigError, match="feedback=None"):
        guard(echo)


def test_the_message_is_checked_and_not_the_first_argument(build):
    guard = build("judge=card", "guard.checks=input")
    with pytest.raises(evalfw.Blocked):
        guard(lambda user, message: message)("u1", CARD)


def test_an_output_under_another_name_is_not_let_through_unjudged(build):
    with pytest.raises(TypeError, match="not as answer="):
        build("judge=card").check(input="q", answer=CARD)


def test_a_stream_is_never_handed_out(build):
    def stream(question):
        yield CARD

    guard = build("judge=card")
    with pytest.raises(evalfw.ConfigError, match="judged whole"):
        guard(stream)
    with pytest.raises(evalfw.Blocked):
        guard(lambda question: stream(question))("q")


@pytest.mark.parametrize(
    "function", [lambda session_id, user_message: "ran", lambda messages, message: "ran", lambda user_id, words: "ran"]
)
def test_the_input_is_found_among_other_arguments(build, function):
    with pytest.raises(evalfw.Blocked):
        build("judge=card", "guard.checks=input")(function)("fine", CARD)


def test_a_redacted_message_is_still_a_message(build):
    answer = build("judge=card", "guard.on_fail=redact")(lambda question: AIMessage(f"It is {CARD}."))
    assert answer("q") == AIMessage("It is [redacted].")
