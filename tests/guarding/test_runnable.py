import asyncio
from typing import TypedDict

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.exceptions import OutputParserException
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, HumanMessage
from langchain_core.output_parsers import JsonOutputParser, StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnableLambda
from langchain_openai import ChatOpenAI
from langgraph.graph import START, StateGraph

import evalfw
from evalfw_langchain import guarded
from tests.guarding.agents import DOCUMENTS, HIDING, NO_SECRET, SECRET, replying
from tests.guarding.kit import CARD, RELEVANCE, fail_bad, kept

REDACT = ("judge=card", "guard.on_fail=redact")


def saying(text):
    """A chat model that streams word by word."""
    return GenericFakeChatModel(messages=iter([text] * 9))


async def collect(stream):
    return [item async for item in stream]


WAYS = {
    "invoke": lambda app, given: [app.invoke(given)],
    "ainvoke": lambda app, given: [asyncio.run(app.ainvoke(given))],
    "batch": lambda app, given: app.batch([given]),
    "stream": lambda app, given: list(app.stream(given)),
    "astream": lambda app, given: asyncio.run(collect(app.astream(given))),
}


@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
def test_an_output_is_held_until_it_is_judged(build, way):
    clean, leaky = saying("all is well") | StrOutputParser(), saying(f"it is {CARD} now") | StrOutputParser()
    assert way(guarded(clean, build("judge=card")), "q") == ["all is well"]
    assert way(guarded(leaky, build(*REDACT)), "q") == ["it is [redacted] now"]
    with pytest.raises(evalfw.Blocked):
        way(guarded(leaky, build("judge=card")), "q")


def test_no_token_escapes_through_events_or_callbacks(build):
    class Listener(BaseCallbackHandler):
        def on_llm_new_token(self, token, **_):
            heard.append(token)

        on_llm_end = on_chain_end = on_llm_new_token

    heard = []
    app = guarded(saying(f"it is {CARD}"), build(*REDACT)) | StrOutputParser()
    events = asyncio.run(collect(app.astream_events("q", {"callbacks": [Listener()]})))
    assert events[-1]["data"]["output"] == "it is [redacted]" and CARD not in f"{events} {heard}"


def test_no_token_escapes_through_a_graphs_stream(build):
    class State(TypedDict):
        text: str

    app = guarded(saying(f"it is {CARD}"), build(*REDACT))
    graph = StateGraph(State).add_node("answer", lambda state: {"text": app.invoke(state["text"]).text})
    streamed = str(
        list(graph.add_edge(START, "answer").compile().stream({"text": "q"}, stream_mode=["messages", "values"]))
    )
    assert "it is [redacted]" in streamed and CARD not in streamed


def test_a_replaced_result_keeps_its_shape_and_nothing_else(build):
    def redacted(result):
        return guarded(RunnableLambda(lambda _: result), build(*REDACT)).invoke("q")

    call = {"name": "pay", "args": {"card": CARD}, "id": "1"}
    message = redacted(AIMessage("", tool_calls=[call], additional_kwargs={"raw": CARD}))
    assert message.tool_calls[0]["args"] == {"card": "[redacted]"} and CARD not in repr(message)
    assert redacted({"answer": CARD, "context": [CARD]}) == {"answer": "[redacted]"}
    assert redacted({"messages": [HumanMessage(CARD), AIMessage(CARD)]}) == {"messages": [AIMessage("[redacted]")]}
    assert redacted({"card": CARD, "total": 5}) == {"card": "[redacted]", "total": 5}


def test_a_rag_chains_question_context_and_answer_are_judged(build, model):
    guard = build(*RELEVANCE, "judge=faithfulness")
    result = {"answer": "a", "context": ["passage"]}
    assert guarded(RunnableLambda(lambda _: result), guard).invoke({"question": "q", "user": "u"}) == result
    [record] = kept(guard)
    assert (record.input, record.output, record.context, record.fields) == ("q", "a", ["passage"], {})


@pytest.mark.parametrize("way", ["invoke", "astream"])
@pytest.mark.parametrize("given", ["q", [("user", "q")], {"topic": "q"}])
def test_regenerating_shows_the_app_the_reasoning(build, model, way, given):
    def script(asked):
        if asked.body["model"] != "app":
            return fail_bad(asked)
        return "good" if "off the point" in asked.prompt else "bad"

    model.script = script
    app = ChatOpenAI(model="app", http_socket_options=())
    app = ChatPromptTemplate([("user", "Tell of {topic}")]) | app if isinstance(given, dict) else app
    [answer] = WAYS[way](guarded(app, build(*RELEVANCE, "guard.on_fail=regenerate")), given)
    assert answer.text == "good"


def test_a_regenerated_answer_is_judged_against_its_own_context(build, model):
    model.script = fail_bad
    results = iter([{"answer": "a", "context": "bad passage"}, {"answer": "b", "context": "good passage"}])
    guard = build(*RELEVANCE, "judge=faithfulness", "guard.on_fail=regenerate")
    assert guarded(RunnableLambda(lambda _: next(results)), guard).invoke("q")["answer"] == "b"


@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
def test_an_input_is_checked_before_the_app_sees_it(build, way):
    seen = []
    app = RunnableLambda(lambda given: seen.append(given) or "done")
    redacting = guarded(app, build(*REDACT, "guard.checks=input"))
    assert way(redacting, {"messages": [HumanMessage(CARD)], "user": "u"}) == ["done"]
    with pytest.raises(evalfw.Blocked):
        way(guarded(app, build("judge=card", "guard.checks=input")), CARD)
    assert seen == [{"messages": [HumanMessage("[redacted]")], "user": "u"}]


@pytest.mark.parametrize("side", ["input", "output"])
def test_a_chat_models_fallback_is_a_message(build, side):
    guard = build("judge=card", f"guard.checks={side}", "guard.on_fail=fallback", "guard.fallback=Sorry.")
    assert guarded(saying(CARD), guard).invoke(CARD) == AIMessage("Sorry.")


@pytest.mark.parametrize("way", ["stream", "astream"])
@pytest.mark.parametrize("word", ["guard.shadow=true", "guard.checks=input"])
def test_a_stream_flows_where_its_output_is_not_enforced(build, word, way):
    guard = build("judge=card", word)
    assert WAYS[way](guarded(saying("one two") | StrOutputParser(), guard), "q") == ["one", " ", "two"]
    assert [each.output for each in kept(guard)] == ["one two" if "shadow" in word else "q"]


@pytest.mark.parametrize("reply", HIDING.values(), ids=HIDING)
def test_a_private_match_beside_a_chat_models_words_is_dropped(build, reply):
    assert guarded(replying(reply), build(*NO_SECRET)).invoke("q") == AIMessage("Fine.")


def test_an_error_with_a_private_match_is_withheld(build):
    with pytest.raises(OutputParserException, match="withheld") as raised:
        guarded(saying(f"it is {CARD}") | JsonOutputParser(), build("judge=card")).invoke("q")
    assert CARD not in f"{raised.value} {vars(raised.value)} {raised.value.__context__}"


@pytest.mark.parametrize("document", DOCUMENTS.values(), ids=DOCUMENTS)
def test_an_attached_document_is_part_of_the_input(build, document):
    guard = build(*NO_SECRET, "guard.on_fail=redact", "guard.checks=input")
    [message] = guarded(RunnableLambda(lambda given: given), guard).invoke([HumanMessage([document])])
    assert "The code is [redacted]." in message.text and SECRET not in repr(message)
