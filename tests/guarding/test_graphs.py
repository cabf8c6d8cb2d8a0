"""`guarded` around a LangGraph graph."""

import asyncio
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, TypedDict

import pytest
from langchain.agents import AgentState, create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.agents.structured_output import ProviderStrategy, StructuredOutputValidationError, ToolStrategy
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableLambda
from langgraph.channels.transcript import TranscriptChannel
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.runtime import Runtime
from langgraph.types import Command, interrupt
from pydantic import BaseModel

import evalfw
from evalfw_langchain import guarded
from tests.guarding.agents import (
    HIDING,
    MODES,
    NO_SECRET,
    SECRET,
    THREAD,
    WAYS,
    asked,
    calling,
    drain,
    replying,
    saved,
    saying,
    texts,
)
from tests.guarding.kit import CARD, kept

LEAK = f"The code is {SECRET}."
PUBLIC = (*NO_SECRET, "guard.private=[]")
FALLBACK = (*PUBLIC, "guard.on_fail=fallback", "guard.fallback=Sorry.")
REDACT = (*NO_SECRET, "guard.on_fail=redact")
OPTIONS = [
    *({"stream_mode": mode} for mode in MODES),
    {"stream_mode": ["messages", "updates"]},
    {"stream_mode": ["values"], "subgraphs": True},
    {"stream_mode": "values", "output_keys": "messages"},
    {"subgraphs": True},
    {"version": "v2"},
    {"stream_mode": ["values", "messages"], "version": "v2"},
]


def graph(model, saver=None):
    builder = StateGraph(MessagesState).add_node("reply", lambda state: {"messages": [model.invoke(state["messages"])]})
    return builder.add_edge(START, "reply").compile(checkpointer=saver)


def without_ids(value):
    text = re.sub(r"[0-9a-f]{8}-[0-9a-f-]{27}|\d{4}-\d\d-\d\dT[\d:.+]+", "ID", repr(value))
    return re.sub(r"id=(None|'ID')", "", text)


@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
@pytest.mark.parametrize(
    ("words", "turn"),
    [
        (PUBLIC, []),
        (FALLBACK, ["Code?", "Sorry."]),
        (REDACT, ["Code?", "The code is [redacted]."]),
        ((*PUBLIC, "guard.on_fail=regenerate"), ["Code?", "Bye."]),
    ],
)
def test_text_that_failed_does_not_come_back(build, way, words, turn):
    before = [] if way in (WAYS["invoke"], WAYS["astream"]) else ["Hi.", "Hello."]
    model, saver, seen = saying(*before[1:], LEAK, "Bye."), InMemorySaver(), []
    app = guarded(inner := graph(model, saver), build(*words))
    if before:
        way(app, asked("Hi."), seen)
    with suppress(evalfw.Blocked):
        way(app, asked("Code?"), seen)
    assert inner.get_state(THREAD).next == ()
    assert texts(app.invoke(asked("And now?"), THREAD)) == [*before, *turn, "And now?", "Bye."]
    assert SECRET not in f"{seen} {saved(saver)} {model.prompts[-1]}"


@pytest.mark.parametrize(
    "wrap",
    [
        lambda app, build: app.with_retry(),
        lambda app, build: app.with_config(tags=["a"]).with_fallbacks([RunnableLambda(str)]),
        lambda app, build: app | RunnableLambda(lambda state: state),
        lambda app, build: guarded(app, build("judge=card", "guard.checks=input")),
        lambda app, build: guarded(app, build("judge=card")),
    ],
)
def test_a_graph_is_found_inside_wrappers(build, wrap):
    saver = InMemorySaver()
    app = guarded(wrap(graph(saying("Hello.", LEAK, "Bye."), saver), build), build(*PUBLIC))
    app.invoke(asked("Hi."), THREAD)
    with pytest.raises(evalfw.Blocked):
        app.invoke(asked("Code?"), THREAD)
    assert texts(app.invoke(asked("And now?"), THREAD)) == ["Hi.", "Hello.", "And now?", "Bye."]
    assert SECRET not in saved(saver)


def test_a_state_with_no_messages_keeps_the_replacement(build):
    class State(BaseModel):
        question: str
        answer: str = ""
        draft: str = ""

    builder = StateGraph(State).add_node("reply", lambda state: {"answer": LEAK, "draft": LEAK})
    inner = builder.add_edge(START, "reply").compile(checkpointer=InMemorySaver())
    app = guarded(inner, build(*FALLBACK))
    assert app.invoke({"question": "q"}, THREAD) == {"answer": "Sorry."}
    assert inner.get_state(THREAD).values == {"question": "q", "answer": "Sorry."}
    assert app.invoke({"question": "q"}, THREAD, version="v2").value == {"answer": "Sorry."}


@pytest.mark.parametrize("words", [PUBLIC, FALLBACK, (*PUBLIC, "guard.on_fail=regenerate")])
def test_an_approved_call_runs_once_even_if_the_answer_then_fails(build, words):
    def refund():
        "Refunds."
        return refunds.append(1) or "Done."

    refunds, model, saver = [], saying(calling(("refund", {})), LEAK, "Bye."), InMemorySaver()
    agent = create_agent(model, [refund], middleware=[HumanInTheLoopMiddleware({"refund": True})], checkpointer=saver)
    app = guarded(agent, build(*words))
    assert "__interrupt__" in app.invoke(asked("Refund me."), THREAD)
    with suppress(evalfw.Blocked):
        app.invoke(Command(resume={"decisions": [{"type": "approve"}]}), THREAD)
    assert agent.get_state(THREAD).next == ()
    assert texts(app.invoke(asked("And now?"), THREAD))[:3] == ["Refund me.", "", "[withheld]"]
    assert refunds == [1] and SECRET not in saved(saver)


def test_a_regenerated_turn_that_pauses_is_not_kept(build):
    def refund():
        "Refunds."

    model, saver = saying(LEAK, calling(("refund", {}))), InMemorySaver()
    agent = create_agent(model, [refund], checkpointer=saver, interrupt_before=["tools"])
    app = guarded(agent, build(*PUBLIC, "guard.on_fail=regenerate", "guard.fallback=Sorry."))
    assert texts(app.invoke(asked("q"), THREAD)) == ["Sorry."] and SECRET not in saved(saver)


def test_a_paused_graph_is_resumed_through_both_guards(build):
    def ask(state):
        return {"messages": [("assistant", f"Got {interrupt(f'Is {CARD} yours?')}")]}

    inner = StateGraph(MessagesState).add_node(ask).add_edge(START, "ask").compile(checkpointer=InMemorySaver())
    words = ("judge=card", "guard.on_fail=redact")
    app = guarded(guarded(inner, build(*words)), build(*words, "guard.checks=input"))
    [update] = app.stream(asked("q"), THREAD, stream_mode="updates")
    assert [each.value for each in update["__interrupt__"]] == ["Is [redacted] yours?"]
    assert texts(app.invoke(Command(resume=CARD), THREAD)) == ["q", "Got [redacted]"]


def test_a_turn_that_crashed_can_be_resumed(build):
    def reply(state):
        if not crashes:
            raise crashes.append(1) or ConnectionError
        return {"messages": [("assistant", "Hello.")]}

    crashes = []
    inner = StateGraph(MessagesState).add_node(reply).add_edge(START, "reply").compile(checkpointer=InMemorySaver())
    app = guarded(inner, build(*PUBLIC))
    with pytest.raises(ConnectionError):
        app.invoke(asked("Hi."), THREAD)
    assert texts(app.invoke(None, THREAD)) == ["Hi.", "Hello."]


def test_a_subgraph_with_its_own_memory_reads_what_the_turn_has_held(build):
    inner = graph(saying("One.", "Two."), True)

    def reply(state):
        return {"messages": [("assistant", " ".join(texts(inner.invoke(asked("q")))))]}

    def app():
        builder = StateGraph(MessagesState).add_node(reply).add_edge(START, "reply")
        builder.add_conditional_edges("reply", lambda state: "reply" if len(state["messages"]) < 3 else "__end__")
        return builder.compile(checkpointer=InMemorySaver())

    assert texts(guarded(app(), build(*PUBLIC)).invoke(asked("Hi."), THREAD))[-1] == "q One. q Two."


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("word", ["guard.checks=output", "guard.checks=input", "guard.shadow=true"])
def test_an_allowed_turn_has_the_shape_that_the_graph_gives(build, options, word):
    def results(wrap):
        apps = [wrap(graph(saying("one two"), InMemorySaver())) for _ in range(4)]
        return [
            list(apps[0].stream(asked("q"), THREAD, **options)),
            drain(apps[1].astream(asked("q"), THREAD, **options), []),
            apps[2].invoke(asked("q"), THREAD, **options),
            asyncio.run(apps[3].ainvoke(asked("q"), THREAD, **options)),
        ]

    guard = build(*NO_SECRET, word)
    for ours, theirs in zip(results(lambda app: guarded(app, guard)), results(lambda app: app), strict=True):
        assert without_ids(ours) == without_ids(theirs)
    assert [each.outcome for each in kept(guard)] == ["passed"] * 4


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_a_stream_that_fails_gives_none_of_its_text(build, options):
    seen = []
    with pytest.raises(evalfw.Blocked):
        drain(guarded(graph(saying(LEAK), InMemorySaver()), build(*PUBLIC)).stream(asked("q"), THREAD, **options), seen)
    assert seen == []
    drain(guarded(graph(saying(LEAK), InMemorySaver()), build(*REDACT)).astream(asked("q"), THREAD, **options), seen)
    assert SECRET not in str(seen)


@pytest.mark.parametrize(("side", "node"), [("output", "reply"), ("input", "guard")])
def test_a_replacement_comes_in_each_modes_shape(build, side, node):
    app = guarded(graph(saying(LEAK)), build(*FALLBACK, f"guard.checks={side}"))
    chunks = dict(app.stream(asked(LEAK), stream_mode=["values", "updates", "messages"]))
    message, about = chunks["messages"]
    assert texts(chunks["values"]) == texts(chunks["updates"][node]) == [message.text] == ["Sorry."]
    assert about["langgraph_node"] == node and texts(app.invoke(asked(LEAK))) == ["Sorry."]


def test_a_private_match_in_a_draft_is_not_streamed(build):
    def reply(state):
        saying("my card is 4111 2222").invoke("Draft it.")
        return {"messages": [("assistant", "Done.")]}

    inner = StateGraph(MessagesState).add_node(reply).add_edge(START, "reply").compile()
    app = guarded(inner, build("judge=regex", "judge.regex.pattern='4111 2222'", "judge.regex.negate=true"))
    assert [message.text for message, _ in app.stream(asked("q"), stream_mode="messages")] == ["Done."]


@pytest.mark.parametrize("word", ["guard.checks=output", "guard.checks=input", "guard.shadow=true"])
def test_other_keyword_arguments_reach_the_app(build, word):
    @dataclass
    class User:
        name: str

    class State(TypedDict):
        question: str
        answer: str

    def greet(state, runtime: Runtime[User]):
        return {"answer": f"Hello, {runtime.context.name}."}

    builder = StateGraph(State, context_schema=User).add_node(greet).add_edge(START, "greet")
    app = guarded(builder.compile(checkpointer=InMemorySaver()), guard := build("judge=card", word))
    options = {"context": User("Ann"), "durability": "sync"}
    assert app.invoke({"question": "q"}, THREAD, **options)["answer"] == "Hello, Ann."
    assert "Hello, Ann." in str(list(app.stream({"question": "q"}, THREAD, **options)))
    assert guarded(RunnableLambda(lambda text, end: text + end), guard).invoke("a", end="b") == "ab"


def look(query: str):
    "Looks something up."
    return f"Found {query}."


class Note(BaseModel):
    answer: str
    remark: str = ""


@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
@pytest.mark.parametrize("reply", HIDING.values(), ids=HIDING)
def test_a_private_match_beside_the_answers_words_is_dropped(build, way, reply):
    saver, seen = InMemorySaver(), []
    app = guarded(create_agent(replying(reply), checkpointer=saver), build(*NO_SECRET))
    way(app, asked("q"), seen)
    assert texts(app.invoke(asked("And now?"), THREAD)) == ["q", "Fine.", "And now?", "Bye."]
    assert "Fine." in str(seen) and SECRET not in f"{seen} {saved(saver)}"


class TranscriptState(AgentState):
    messages: Annotated[list, TranscriptChannel(list)]


@pytest.mark.parametrize("schema", [AgentState, TranscriptState])
def test_an_id_that_a_rule_matches_by_chance_changes_nothing(build, schema):
    thinking = {"type": "reasoning", "id": f"rs_{CARD}", "signature": CARD}
    call = {"name": "look", "args": {"query": "a"}, "id": CARD}
    first = AIMessage([thinking], id=CARD, tool_calls=[call], response_metadata={"system_fingerprint": CARD})
    agent = create_agent(replying(first), [look], state_schema=schema, checkpointer=InMemorySaver())
    result = guarded(agent, build("judge=card")).invoke(asked("q"), THREAD)
    assert texts(result) == texts(agent.get_state(THREAD).values) == ["q", "", "Found a.", "Bye."]


@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
def test_a_call_that_could_not_be_parsed_is_redacted(build, way):
    cut_short = {"name": "look", "args": f'{{"query": "{SECRET}', "id": "1", "error": f"Not JSON: {SECRET}"}
    saver, seen = InMemorySaver(), []
    agent = create_agent(replying(AIMessage("", invalid_tool_calls=[cut_short])), [look], checkpointer=saver)
    way(guarded(agent, build(*REDACT)), asked("q"), seen)
    assert agent.get_state(THREAD).values["messages"][-1].invalid_tool_calls[0]["args"] == '{"query": "[redacted]'
    assert SECRET not in f"{seen} {saved(saver)}"


@pytest.mark.parametrize("durability", ["sync", "exit"])
@pytest.mark.parametrize("step", [calling(("look", {"query": "a"}), text=LEAK), calling(("look", {"query": SECRET}))])
def test_a_private_match_on_the_way_to_an_answer_is_not_saved(build, step, durability):
    saver = InMemorySaver()
    app = guarded(create_agent(saying(step, "Fine.", "Bye."), [look], checkpointer=saver), build(*NO_SECRET))
    assert texts(app.invoke(asked("q"), THREAD, durability=durability)) == ["Fine."]
    assert texts(app.invoke(asked("And now?"), THREAD)) == ["q", "Fine.", "And now?", "Bye."]
    assert SECRET not in saved(saver)


def test_a_private_match_in_a_structured_responses_other_field_is_not_saved(build):
    model, saver = saying(calling(("Note", {"answer": "Fine.", "remark": LEAK}))), InMemorySaver()
    agent = create_agent(model, response_format=ToolStrategy(Note), checkpointer=saver)
    assert guarded(agent, build(*NO_SECRET)).invoke(asked("q"), THREAD) == {"structured_response": {"answer": "Fine."}}
    assert SECRET not in saved(saver)


def test_a_private_match_that_the_user_wrote_costs_the_thread_none_of_its_tools(build):
    model = saying(*[calling(("look", {"query": "a"})), "Fine."] * 2)
    agent = create_agent(model, [look], checkpointer=InMemorySaver())
    for request in (LEAK, "And now?"):
        guarded(agent, build(*NO_SECRET)).invoke(asked(request), THREAD)
    assert texts(agent.get_state(THREAD).values).count("Found a.") == 2


@pytest.mark.parametrize("words", [NO_SECRET, PUBLIC])
def test_a_structured_response_that_does_not_fit_is_kept_out_of_the_error(build, words):
    saver = InMemorySaver()
    agent = create_agent(saying(f'{{"remark": "{LEAK}"}}'), response_format=ProviderStrategy(Note), checkpointer=saver)
    with pytest.raises(StructuredOutputValidationError) as raised:
        guarded(agent, build(*words)).invoke(asked("q"), THREAD)
    error = raised.value
    assert SECRET not in f"{error} {vars(error)} {error.__context__} {saved(saver)}"


def test_a_turn_that_crashed_after_a_private_match_is_not_saved(build):
    def broken():
        "Fails."
        raise ConnectionError("It is down.")

    saver = InMemorySaver()
    agent = create_agent(saying(calling(("broken", {}), text=LEAK)), [broken], checkpointer=saver)
    with pytest.raises(ConnectionError, match="It is down"):
        guarded(agent, build(*NO_SECRET)).invoke(asked("q"), THREAD)
    assert saved(saver) == "[]"


def test_a_pause_is_still_shown_where_the_thinking_is_dropped(build):
    call = {"name": "look", "args": {"query": "a"}, "id": "1"}
    model = replying(AIMessage("", tool_calls=[call], additional_kwargs={"reasoning_content": LEAK}))
    approval = HumanInTheLoopMiddleware({"look": True})
    app = guarded(create_agent(model, [look], middleware=[approval], checkpointer=InMemorySaver()), build(*NO_SECRET))
    result = app.invoke(asked("q"), THREAD)
    assert result["__interrupt__"] and SECRET not in str(result)
    assert texts(app.invoke(Command(resume={"decisions": [{"type": "approve"}]}), THREAD))[-1] == "Bye."
