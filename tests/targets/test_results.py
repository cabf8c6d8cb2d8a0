"""Whatever an app returns, each way of judging it sees the same answer."""

import asyncio
import json
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import anthropic.types
import openai.types.chat
import pytest
from aiohttp import web
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.documents import Document
from langchain_core.load import dumpd
from langchain_core.messages import AIMessage, AIMessageChunk, HumanMessage, ToolMessage, messages_to_dict
from langchain_core.runnables import RunnableLambda
from pydantic import BaseModel

import evalfw
from evalfw.pieces.reader import Reader, Unreadable
from evalfw.pieces.reader.streams import read_chunks
from evalfw.pieces.targets.replies import chunks_in
from evalfw.plugin import as_text, json_value, register_type
from evalfw_langchain import guarded
from tests.helpers import OPENAI, cli, column, dataset, only, refusal, write
from tests.servers.loopback import serving

USER = {"role": "user", "content": "q"}
SAID = {"role": "assistant", "content": "At 9."}
THINKING = {"type": "thinking", "thinking": "Perhaps 8.", "signature": "s"}
CALL = {"id": "c1", "type": "function", "function": {"name": "hours", "arguments": '{"shop": "A"}'}}
COMPLETION = {"id": "1", "object": "chat.completion", "created": 1, "model": "m"}


class Answered(BaseModel):
    answer: str
    documents: list[Document] = []


@dataclass
class Predicted:
    prediction: str


class Named(NamedTuple):
    answer: str
    confidence: float


RESULTS = {
    "a message": AIMessage("At 9."),
    "a graph's state": {"messages": [HumanMessage("q"), AIMessage("At 9.")]},
    "a blank last turn": {"messages": [USER, SAID, {"role": "assistant", "content": " "}]},
    "blocks": {"role": "assistant", "content": [THINKING, {"type": "output_text", "text": "At 9."}]},
    "a message's content": [THINKING, {"type": "text", "text": "At "}, {"type": "text", "text": "9."}],
    "two usual keys": {"output": "At 8.", "answer": "At 9."},
    "an unfilled key": {"answer": None, "generation": "At 9."},
    "a prediction": {"prediction": "At 9."},
    "another spelling": {"finalAnswer": "At 9.", "steps": 2},
    "an envelope": {"status": "ok", "data": {"reply": "At 9."}},
    "a message under a key": {"output": AIMessage("At 9.")},
    "a pydantic model": Answered(answer="At 9."),
    "a dataclass": Predicted("At 9."),
    "a named tuple": Named("At 9.", 0.5),
    "OpenAI's completion": openai.types.chat.ChatCompletion(
        **COMPLETION, choices=[{"index": 0, "finish_reason": "stop", "message": SAID}]
    ),
    "OpenAI's response": {
        "object": "response",
        "output": [
            {"type": "reasoning"},
            {"type": "message", **SAID, "content": [{"type": "output_text", "text": "At 9."}]},
        ],
    },
    "Anthropic's message": anthropic.types.Message(
        id="1",
        type="message",
        role="assistant",
        model="m",
        content=[THINKING, {"type": "text", "text": "At 9."}],
        usage={"input_tokens": 1, "output_tokens": 1},
    ),
    "Gemini's reply": {"candidates": [{"content": {"parts": [{"text": "8?", "thought": True}, {"text": "At 9."}]}}]},
    "Bedrock's reply": {"output": {"message": {"role": "assistant", "content": [{"text": "At 9."}]}}},
    "Ollama's reply": {"model": "m", "response": "At 9.", "context": [128, 6, 77]},
    "ShareGPT": {"conversations": [{"from": "human", "value": "q"}, {"from": "gpt", "value": "At 9."}]},
    "LangChain's dicts": {"messages": messages_to_dict([HumanMessage("q"), AIMessage("At 9.")])},
    "LangChain's dump": dumpd(AIMessage("At 9.")),
    "thinking in tags": AIMessage("<think>At 8?\nNo.</think>\nAt 9."),
    "a pipeline's chat": [{"generated_text": [USER, SAID]}],
}


def through_http(body, content_type="application/json", *words):
    async def handle(request):
        return web.Response(body=body.encode(), content_type=content_type)

    with serving(handle) as url:
        return evalfw.run(dataset([{"input": "q"}]), "target=http", f"target.url={url}", "judge=[]", *words)


def from_python(result, *words, judge=()):
    return evalfw.run(*words, dataset=[{"input": "q"}], target=lambda question: result, judge=list(judge))


def prompts_at_every_door(model, result, judge):
    words = [f"judge={judge}", OPENAI]
    from_python(result, OPENAI, "run.cache=false", judge=[judge])
    evalfw.run(
        OPENAI, "run.cache=false", dataset=[{"input": "q"}], target=RunnableLambda(lambda _: result), judge=judge
    )
    as_json = json_value(result)
    through_http(json.dumps(as_json), "application/json", *words, "run.cache=false")
    evalfw.run(dataset([{"input": "q", "output": as_json}]), *words, "run.cache=false")
    evalfw.load_judge(*words).score(input="q", output=result)
    with evalfw.guard(*words) as guard:
        assert guard(lambda question: result)("q") is result
        assert guarded(RunnableLambda(lambda _: result), guard).invoke("q") is result
    evalfw.run("dataset=decisions", *words, "run.cache=false")
    return [asked.prompt for asked in model.requests]


@pytest.mark.parametrize("result", RESULTS.values(), ids=RESULTS)
def test_every_door_judges_the_answer(model, result):
    assert prompts_at_every_door(model, result, "relevance") == ["<input>\nq\n</input>\n<output>\nAt 9.\n</output>"] * 9


@pytest.mark.parametrize(
    "result",
    [
        {"answer": "A", "retrieved_contexts": ["P"]},
        {"answer": "A", "context": ["The ideal."], "retrieval_context": ["P"]},
        {"result": "A", "source_documents": [Document("P", metadata={"page": 1})]},
        {"answer": "A", "sources": [{"text": "P"}]},
        {"answer": "A", "context": {"user": 1}, "documents": ["P"]},
        {"answer": "A", "docs": [(Document("P"), 0.3)]},
        {"bot_said": "A", "contexts": [{"id": "d1", "text": "P", "score": 0.3}]},
        Answered(answer="A", documents=[Document("P")]),
        {
            "messages": [
                USER,
                {"role": "assistant", "tool_calls": [CALL]},
                ToolMessage("P", tool_call_id="c1"),
                AIMessage("A"),
            ]
        },
    ],
)
def test_every_door_judges_against_what_was_retrieved(model, result):
    prompts = prompts_at_every_door(model, result, "faithfulness")
    assert len(prompts) == 9 and len(set(prompts)) == 1
    assert "<context>\nP\n</context>" in prompts[0] and "<output>\nA\n</output>" in prompts[0]


@pytest.mark.parametrize(
    "result",
    [
        {"messages": [USER, {"role": "assistant", "tool_calls": [CALL]}, {"role": "tool", "content": "At 9."}]},
        {"messages": [USER, SAID, USER]},
        {"messages": [USER, {**SAID, "tool_calls": [CALL]}, {"role": "tool", "content": "No results."}]},
        {"question": "q", "__interrupt__": [{"value": "Approve?"}]},
    ],
)
def test_what_the_app_did_not_say_is_not_its_answer(result):
    assert only(from_python(result))["output"] is None


def test_only_this_turns_tool_calls_are_the_apps():
    def turn(name):
        asking = {"role": "assistant", "content": [{"type": "tool_use", "id": name, "name": name, "input": {}}]}
        failing = {"type": "tool_result", "tool_use_id": name, "content": "No.", "is_error": True}
        return [asking, {"role": "user", "content": [failing]}]

    history = [USER, *turn("refund")]

    def app(messages):
        messages += [*turn("hours"), SAID]
        return messages

    line = only(evalfw.run(dataset=[{"input": history}], target=app, judge=[]))
    assert line["tool_calls"] == [{"name": "hours", "args": {}, "result": "No.", "is_error": True}]


@pytest.mark.parametrize(
    ("result", "message"),
    [
        ({"summary": "A", "details": "B", "context": ["P"]}, "target.answer=KEY"),
        (("A", ["P"]), "target.answer=0"),
        ({"answer": None, "error": "rate limited"}, "rate limited"),
        ({"status": "error", "message": "Timed out"}, "Timed out"),
        ({"success": False, "message": "Timed out"}, "Timed out"),
        ({"statusCode": 500, "body": "Timed out"}, "Timed out"),
        (TimeoutError("Timed out"), "Timed out"),
    ],
)
def test_what_is_ambiguous_is_an_error_that_names_the_setting(result, message):
    line = only(from_python(result))
    assert line["status"] == "target_error" and message in line["error"]


def test_a_guard_takes_a_path_where_a_result_is_ambiguous():
    result, words = (
        {"summary": "A", "details": "B", "context": ["P"]},
        ["judge=exact_match", "judge.exact_match.text=B"],
    )
    with evalfw.guard(*words) as guard:
        assert "guard.answer=KEY" in guard.check(output=result).verdicts["exact_match"].error
    with evalfw.guard(*words, "guard.answer=details") as guard:
        assert guard.check(output=result).allowed and guarded(RunnableLambda(lambda _: result), guard).invoke("q")


def test_a_private_match_beside_a_functions_answer_is_still_caught():
    with evalfw.guard("judge=contains", "judge.contains.text=SECRET", "judge.contains.negate=true") as guard:
        assert not guard.check(output={"answer": "Fine.", "debug": "SECRET"}).allowed


def test_a_structured_answer_is_judged_whole_and_the_summary_says_so():
    structured = {"text": "At 9.", "sentiment": "good"}
    guessed, told = from_python(structured), from_python(structured, "target.answer=.")
    assert only(guessed)["output"] == only(told)["output"] == structured
    assert "target.answer=KEY" in str(guessed.summary["notes"]) and not told.summary["notes"]
    recorded = dataset([{"input": "q", "output": {"answer": "A", "confidence": 1}}])
    assert only(evalfw.run(recorded, "judge=[]", "target.answer=."))["output"] == {"answer": "A", "confidence": 1}


def test_half_of_a_surrogate_pair_becomes_a_replacement_character():
    assert only(from_python("Hi \ud83d"))["output"] == only(through_http(r'"Hi \ud83d"'))["output"] == "Hi \ufffd"


def test_the_run_says_how_it_read_the_first_result():
    result = {"messages": [USER, SAID], "retrieved_contexts": ["P"]}
    write("app.py", f"def answer(q): return {result}")
    done = cli(dataset(3), "target=python", "target.app=app:answer", "judge=[]")
    assert done.stderr.count("answer <- messages[-1], context <- retrieved_contexts") == 1


def test_a_plugin_can_teach_it_a_class():
    class Reply:
        words = "At 9."

    assert "Reply object" in only(from_python(Reply()))["error"]
    register_type(Reply, lambda reply: {"answer": reply.words})
    assert only(from_python(Reply()))["output"] == "At 9."


def test_saved_messages_in_a_cell_are_read_and_other_json_stays_text():
    cells = [json.dumps({"messages": [USER, SAID]}), repr(SAID), '{"answer": "A", "role": "clerk"}']
    rows = [{"input": "q", "output": cell} for cell in cells]
    assert column(evalfw.run(dataset(rows), "judge=[]"), "output") == ["At 9.", "At 9.", cells[2]]


@pytest.mark.parametrize(
    "conversation",
    [
        [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "Hello"}],
        [
            {"role": "user", "content": [{"type": "text", "text": "Hi"}]},
            {"role": "model", "parts": [{"text": "Hello"}]},
        ],
        json_value([HumanMessage("Hi", id="1"), AIMessage("Hello", id="2")]),
    ],
)
def test_a_judge_sees_any_conversation_as_a_transcript(model, conversation):
    evalfw.run(dataset([{"input": conversation, "output": "a"}]), "judge=relevance", OPENAI)
    assert "<input>\nuser: Hi\n\nassistant: Hello\n</input>" in model.requests[0].prompt


def delta(**members):
    return {**COMPLETION, "object": "chat.completion.chunk", "choices": [{"index": 0, "delta": members}]}


def anthropic_delta(**members):
    return {"type": "content_block_delta", "index": 0, "delta": members}


STREAMS = {
    "OpenAI": [delta(role="assistant"), delta(content="At "), delta(content="9."), {"choices": [], "usage": {}}],
    "Responses": [{"type": "response.created"}, {"type": "response.output_text.delta", "delta": "At 9."}],
    "Anthropic": [{"type": "message_start"}, anthropic_delta(thinking="8?"), anthropic_delta(text="At 9.")],
    "Ollama": [{"message": {**SAID, "content": "At "}}, {"message": {**SAID, "content": "9."}, "done": True}],
    "tokens": [{"type": "status", "text": "Searching"}, {"type": "token", "content": "At "}, {"token": "9."}],
    "all so far": [{"answer": "At"}, {"answer": "At 9"}, {"answer": "At 9."}],
    "repeated at the end": [{"delta": "At "}, {"delta": "9."}, {"type": "done", "answer": "At 9."}],
    "a graph's values": [{"messages": [USER]}, {"messages": [USER, SAID]}],
    "a graph's own state": [
        {"topic": "q"},
        {"topic": "q", "answer": "At 8."},
        *[{"topic": "q", "answer": "At 9."}] * 2,
    ],
    "Anthropic's helper": [anthropic_delta(text="At 9."), {"type": "text", "text": "At 9.", "snapshot": "At 9."}],
    "OpenAI's helper": [
        {"type": "chunk", "chunk": delta(content="At 9.")},
        {"type": "content.delta", "delta": "At 9."},
    ],
    "two choices": [delta(content="At 9."), {"choices": [{"index": 1, "delta": {"content": "At 8."}}]}],
    "a graph's updates": [{"tools": {"messages": [{"role": "tool", "content": "8"}]}}, {"model": {"messages": [SAID]}}],
    "a graph's messages": [
        (AIMessageChunk("Let me look.", id="lc_run-1"), {"langgraph_node": "model"}),
        (ToolMessage("Opens at 9.", tool_call_id="c1"), {"langgraph_node": "tools"}),
        (AIMessageChunk("At ", id="lc_run-2"), {"langgraph_node": "model"}),
        (AIMessageChunk("9.", id="lc_run-2"), {"langgraph_node": "model"}),
    ],
}


@pytest.mark.parametrize("chunks", STREAMS.values(), ids=STREAMS)
def test_a_stream_gives_one_answer_from_python_and_over_http(chunks):
    lines = [json.dumps(chunk) for chunk in json_value(chunks)]
    events = "".join(f"data: {line}\r\n\r\n" for line in [*lines, "[DONE]"])
    results = [
        evalfw.run(dataset=[{"input": "q"}], target=lambda question: iter(chunks), judge=[]),
        through_http(events, "text/event-stream"),
        through_http("\n".join(lines), "application/x-ndjson"),
    ]
    assert [only(result)["output"] for result in results] == ["At 9."] * 3


def test_a_stream_may_reuse_one_dict():
    def app(question):
        chunk = {}
        for chunk["token"] in ("go", "od"):
            yield chunk

    assert only(evalfw.run(dataset=["q"], target=app, judge=[]))["output"] == "good"


def test_no_column_replaces_a_bound_argument_or_gives_the_answer_away():
    def app(question, model="small", answer=None):
        return f"{model} {answer}"

    rows = [{"input": "q", "model": "old", "answer": "gold", "reference": "gold"}]
    assert only(evalfw.run(dataset=rows, target=partial(app, model="new"), judge=[]))["output"] == "new None"


def test_streamed_tool_calls_are_put_together():
    pieces = [{"name": "hours", "arguments": '{"shop"'}, {"arguments": ': "A"}'}]
    chunks = [delta(tool_calls=[{"index": 0, "function": piece}]) for piece in pieces]
    assert only(from_python(iter(chunks)))["tool_calls"] == [{"name": "hours", "args": {"shop": "A"}}]


@pytest.mark.parametrize(
    ("body", "content_type", "output"),
    [
        ("At 9.", "text/plain", "At 9."),
        ("1.50", "text/plain", "1.50"),
        ('{"answer": "At 9."}', "text/plain", "At 9."),
        ("data: At\n\ndata:  9.\n\ndata: [DONE]\n\n", "text/event-stream", "At 9."),
        (": hello\n\nevent: ping\ndata: 1\n\ndata: a\ndata: b\n\ndata: [1]\n\n", "text/event-stream", "a\nb[1]"),
        ('event: token\ndata: "At 9."\n\nevent: end\ndata: bye\n\n', "text/event-stream", "At 9."),
    ],
)
def test_an_endpoint_may_reply_with_text_or_events(body, content_type, output):
    assert only(through_http(body, content_type))["output"] == output


@pytest.mark.parametrize(
    ("body", "content_type", "message"),
    [
        ('{"answer": "At', "application/json", "not JSON"),
        ("<html>Sign in</html>", "text/html", "not JSON"),
        ("data: At\n\nevent: error\ndata: overloaded\n\n", "text/event-stream", "overloaded"),
        ('data: {"token": "At"}\n\ndata: {"tok', "text/event-stream", "not JSON"),
    ],
)
def test_a_broken_reply_is_an_error(body, content_type, message):
    assert message in only(through_http(body, content_type))["error"]


def test_a_sweep_reaches_a_functions_own_parameters():
    write("app.py", "async def answer(question, top_k, style='plain'): return f'{top_k + 1} {style}'")
    words = [dataset([{"input": "q", "top_k": 9}]), "target=python", "target.app=app:answer", "judge=[]"]
    sweep = asyncio.run(evalfw.arun("-m", *words, "target.args.top_k=1,2"))
    assert [only(job)["output"] for job in sweep.jobs] == ["2 plain", "3 plain"]
    assert "Did you mean 'top_k'" in refusal(*words, "target.args.topk=1")


_KEYS = (
    "answer output messages role content type text choices message delta context hits id tool_calls function "
    "name parts data kwargs lc from value page_content metadata _source score error index"
)
_WORDS = "user assistant tool ai gpt text tool_use tool_result function_call AIMessageChunk q"
_JSON = st.recursive(
    st.none() | st.integers(0, 2) | st.just(0.5) | st.sampled_from(_WORDS.split()),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(_KEYS.split()), inner, max_size=4),
    max_leaves=12,
)


@given(_JSON)
@settings(derandomize=True, max_examples=500, deadline=None)
def test_any_json_is_either_read_or_refused_with_a_message(result):
    assert isinstance(as_text(result), str)
    try:
        output = Reader(finds_hits=True).read(result).output
    except Unreadable as problem:
        assert "answer" in str(problem)
    else:
        assert json_value(output.value) == output.value


@given(st.lists(st.text(st.sampled_from('ab 1\n[]"{'), max_size=4), min_size=1, max_size=2))
@settings(derandomize=True, deadline=None)
def test_text_survives_being_sent_as_events(tokens):
    body = "".join("".join(f"data: {line}\n" for line in token.split("\n")) + "\n" for token in ["Yes", *tokens])
    assert read_chunks(chunks_in(body, "text/event-stream"), Reader()).output.value == "".join(["Yes", *tokens])
