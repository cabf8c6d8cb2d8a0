"""LangChain apps whose traces the tests of both services read."""

from langchain.agents import create_agent
from langchain_core.documents import Document
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver

import evalfw


class Scripted(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


class Shelf(BaseRetriever):
    def _get_relevant_documents(self, query, *, run_manager):
        return [Document("We open at 9.", id="hours"), Document("Socks are wool.", id="socks")]


class FirstOnly(BaseRetriever):
    """As a reranker wraps a retriever."""

    def _get_relevant_documents(self, query, *, run_manager):
        return Shelf().invoke(query, {"callbacks": run_manager.get_child()})[:1]


@tool
def weather(city: str) -> str:
    """The weather in a city."""
    return f"Sunny in {city}"


def rag_chain():
    return (FirstOnly() | RunnableLambda(lambda documents: "At 9.")).with_config(run_name="rag")


def talk_to_an_agent(**config):
    """Two turns of one thread, in the second of which the agent calls a tool."""
    asking = AIMessage("Let me look.", tool_calls=[{"name": "weather", "args": {"city": "Oslo"}, "id": "c1"}])
    model = Scripted(messages=iter([AIMessage("Hello."), asking, AIMessage("It is sunny.")]))
    agent = create_agent(model, [weather], checkpointer=InMemorySaver())
    for text in ("Hi", "Weather in Oslo?"):
        agent.invoke({"messages": [{"role": "user", "content": text}]}, config | {"configurable": {"thread_id": "t1"}})


def seen_by_a_judge(*words):
    """The fields of each case as a judge is given them, oldest first."""
    seen = []

    def record(input, output, context, tool_calls, transcript, row):
        fields = {"input": input, "output": output, "context": context, "tool_calls": tool_calls}
        seen.append(row | fields | {"transcript": transcript})
        return True

    evalfw.run(*words, judge=record)
    return sorted(seen, key=lambda fields: fields["time"])


def check_the_agents_turns(first, second):
    assert (first["input"], first["output"], first["tool_calls"]) == ("Hi", "Hello.", [])
    assert [message["content"] for message in second["input"]] == ["Hi", "Hello.", "Weather in Oslo?"]
    assert (second["output"], second["context"]) == ("It is sunny.", ["Sunny in Oslo"])
    assert second["tool_calls"] == [{"name": "weather", "args": {"city": "Oslo"}, "result": "Sunny in Oslo"}]
    said = [message["content"] for message in second["transcript"]]
    assert said == ["Hi", "Hello.", "Weather in Oslo?", "Let me look.", "Sunny in Oslo", "It is sunny."]
