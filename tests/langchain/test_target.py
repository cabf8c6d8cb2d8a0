import pytest

import evalfw
from tests.helpers import SMALL, column, dataset, only, refusal, write

APPS = """
from typing import TypedDict

from langchain.agents import create_agent
from langchain_core.documents import Document
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnableLambda, RunnablePassthrough
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import StateGraph

class Pages(BaseRetriever):
    def _get_relevant_documents(self, query, *, run_manager):
        return [Document(f"about {query}", id="p1", metadata={"page": 1}), Document("more")]

class State(TypedDict):
    question: str
    shop: str
    answer: str

def weather(city: str):
    "The weather in a city."
    return f"rain in {city}"

pages = Pages()
chat = ChatOpenAI(model="gpt-4.1-mini")
chain = ChatPromptTemplate.from_template("Tell me about {topic}") | chat | StrOutputParser()
two = ChatPromptTemplate.from_template("{topic} in {shop}") | chat
prompt = ChatPromptTemplate.from_template("{context} {question}")
rag = {"context": pages, "question": RunnablePassthrough()} | prompt | chat
broken = RunnableLambda(lambda text: 1 / 0 if text == "q" else text)
agent = create_agent(chat, [weather], checkpointer=InMemorySaver())

def graph(suffix):
    def answer(state):
        return {"answer": state["question"] + state["shop"] + suffix}
    return StateGraph(State).add_node(answer).set_entry_point("answer").compile()
"""


@pytest.fixture
def run(model):
    write("apps.py", APPS)
    model.always("An answer.")
    return lambda *words, rows=({"input": "q", "shop": "de"},): evalfw.run(
        dataset(rows), "target=langchain", "judge=[]", *words
    )


@pytest.mark.parametrize(
    ("words", "prompt"),
    [
        (["target.app=apps:chat"], "q"),
        (["target.app=apps:chain"], "Tell me about q"),
        (["target.app=apps:two", "target.input_key=topic"], "q in de"),
        (["target.prompt=In {shop}: {input}", "target.model=openai:gpt-4.1-mini"], "In de: q"),
        (["target.prompt={input}?", "target.system=Be brief.", "target.model=anthropic:claude-sonnet-4-5"], "q?"),
    ],
)
def test_a_model_or_chain_gets_the_input_in_its_own_shape(run, model, words, prompt):
    line = only(run(*words))
    assert (line["output"], model.requests[0].prompt) == ("An answer.", prompt)
    assert line["target_tokens"] == {"input_tokens": 1000, "output_tokens": 100, "cache_read_tokens": 0}


def test_an_input_that_could_go_to_several_keys_is_not_guessed(run):
    assert "target.input_key" in refusal(dataset(), "target=langchain", "target.app=apps:two", "judge=[]")


def test_retrieved_context_is_captured_from_inside_a_chain(run, model):
    assert only(run("target.app=apps:rag"))["context"] == ["about q", "more"]
    declared = run("target.prompt={context}|{input}", "target.model=openai:x", "target.retriever=apps:pages")
    assert (only(declared)["context"], model.requests[1].prompt) == (["about q", "more"], "about q\n\nmore|q")


def test_a_retriever_is_a_search(run):
    first, second = only(run("target.app=apps:pages"))["parts"]
    assert (first["part"], first["output"], second["output"]) == (
        "p1",
        {"text": "about q", "page": 1},
        {"text": "more"},
    )


def test_a_factory_builds_a_graph_with_its_own_state(run):
    assert only(run("target.app=apps:graph", "target.args.suffix=!"))["output"] == "qde!"


def test_an_agents_tool_calls_are_captured_and_its_memory_is_per_case(run, model):
    called = {"id": "1", "type": "function", "function": {"name": "weather", "arguments": '{"city": "Oslo"}'}}
    choice = {"index": 0, "finish_reason": "tool_calls", "message": {"role": "assistant", "tool_calls": [called]}}
    model.script = lambda asked: "Wet." if asked.prompt == "rain in Oslo" else {"model": "m", "choices": [choice]}
    result = run("target.app=apps:agent", "target.concurrency=1", rows=2)
    assert column(result, "output") == ["Wet.", "Wet."]
    assert column(result, "tool_calls")[1] == [{"name": "weather", "args": {"city": "Oslo"}, "result": "rain in Oslo"}]
    assert [len(asked.body["messages"]) for asked in model.requests] == [1, 3, 1, 3]


def test_a_crash_is_that_cases_error(run):
    crashed, fine = run("target.app=apps:broken", rows=[{"input": "q"}, {"input": "r"}]).results()
    assert (crashed["status"], fine["output"]) == ("target_error", "r") and "apps.py" in crashed["traceback"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "give either app"),
        (["target.prompt=Hello", "target.model=openai:x"], "needs {input}"),
        (["target.prompt={input} {tone}", "target.model=openai:x"], "no tone column"),
        (["target.prompt={input} {reference}", "target.model=openai:x"], "may not see"),
        (["target.app=apps:weather"], "use target=python"),
    ],
)
def test_a_faulty_app_is_explained(run, words, message):
    assert message in refusal(dataset(), "target=langchain", "judge=[]", *words)


def test_the_qa_demo_runs_with_no_key():
    result = evalfw.run("target=help_desk", SMALL, f"target.{SMALL}")
    assert {name: judge["scored"] for name, judge in result.summary["judges"].items()} == dict.fromkeys(
        ["correctness", "relevance", "conciseness"], 8
    )
    first = next(result.results())
    assert "30 days" in first["output"] and "within 30 days of delivery" in first["context"][0] and first["passed"]
