"""What an agent did in this case, and nothing else, is credited to it."""

import pytest

import evalfw
from tests.helpers import OPENAI, column, dataset, only, write
from tests.servers.model import verdict

AGENTS = """
import random
import time

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import MessagesState, StateGraph
from langgraph.types import interrupt

class Caller(BaseChatModel):
    shops: list[str]
    _llm_type = "caller"

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        shops = self.shops if messages[-1].type == "human" else []
        calls = [{"name": "hours", "args": {"shop": shop}, "id": f"{random.random()}"} for shop in shops]
        return ChatResult(generations=[ChatGeneration(message=AIMessage("" if calls else "At 9.", tool_calls=calls))])

def hours(shop: str):
    "When a shop opens."
    time.sleep(random.random() / 100)
    return f"{shop} opens at 9."

def agent(shops="", direct=False):
    return create_agent(Caller(shops=list(shops)), [tool(hours, return_direct=direct)])

def interrupted():
    return create_agent(Caller(shops=["A"]), [hours], checkpointer=InMemorySaver(), interrupt_before=["tools"])

def supervisor():
    @tool("hours", description="Asks another agent.")
    def delegate(shop: str):
        return agent("B").invoke({"messages": [("user", shop)]})["messages"][-1].text

    return create_agent(Caller(shops=["A"]), [delegate])

def ask(state):
    interrupt("Approve?")

paused = StateGraph(MessagesState).add_node(ask).set_entry_point("ask").compile(InMemorySaver())
"""


@pytest.fixture
def run(model):
    write("agents.py", AGENTS)
    model.always(verdict(1))
    return lambda *words, rows=({"input": "When?"},): evalfw.run(
        dataset(rows), "target=langchain", "target.app=agents:agent", "judge=[]", OPENAI, *words
    )


def test_a_call_in_the_history_is_not_the_agents(run):
    call = {"id": "1", "type": "function", "function": {"name": "refund", "arguments": "{}"}}
    history = [
        {"role": "user", "content": "Refund me."},
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "Done."},
        {"role": "user", "content": "When?"},
    ]
    line = only(run(rows=[{"input": history}]))
    assert line["output"] == "At 9." and not line.get("tool_calls")


def test_calls_that_run_side_by_side_keep_the_models_order(run):
    result = run("target.args.shops=ABCD", rows=[{"input": f"When {n}?"} for n in range(20)])
    assert {"".join(call["args"]["shop"] for call in calls) for calls in column(result, "tool_calls")} == {"ABCD"}
    assert {tuple(context) for context in column(result, "context")} == {tuple(f"{s} opens at 9." for s in "ABCD")}


def test_a_paused_graph_has_no_answer(run):
    assert only(run("target.app=agents:paused"))["output"] is None


def test_a_tool_that_returns_directly_gives_the_answer(run):
    assert only(run("target.args.shops=A", "target.args.direct=true"))["output"] == "A opens at 9."


def test_an_agent_is_not_held_to_passages_that_it_never_saw(run, model):
    run("judge=faithfulness", rows=[{"input": "When?", "context": "The shop opens at 9."}])
    assert not any("The shop opens" in request.prompt for request in model.requests)


def test_an_interrupted_call_does_not_count_and_a_subagents_does(run):
    rows = [{"input": "When?", "expected_tool_calls": [{"name": "hours", "arguments": {"shop": "A"}}]}]
    assert only(run("target.app=agents:interrupted", "judge=tool_calls", rows=rows))["passed"] is False
    assert '{"shop":"B"}' in only(run("target.app=agents:supervisor", "judge=tool_calls", rows=rows))["reasoning"]
