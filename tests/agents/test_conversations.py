"""A conversation is played turn by turn, in one thread, with any kind of app."""

import json
import shutil

import pytest
from aiohttp import web
from langchain_core.messages import AIMessage
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnableLambda
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import MessagesState, StateGraph

import evalfw
from tests.helpers import OPENAI, ROOT, cli, column, dataset, only, refusal, write
from tests.servers.loopback import serving
from tests.servers.model import verdict

ROW = {"turns": ["yes", "yes", "no"]}
USER = "target.user.model=openai:gpt-4.1"


def said(line):
    return [(turn["role"], turn["content"]) for turn in line["output"]]


def counting(*counts):
    """What `ROW` comes to with an app that answers with how many messages it knows of."""
    return [
        turn
        for text, count in zip(ROW["turns"], counts, strict=True)
        for turn in (("user", text), ("assistant", count))
    ]


def graph(**options):
    def reply(state):
        return {"messages": [AIMessage(str(len(state["messages"])))]}

    return StateGraph(MessagesState).add_node(reply).set_entry_point("reply").compile(**options)


def remembering():
    threads = {}

    def app(message, thread_id):
        threads.setdefault(thread_id, []).append(message.upper())
        return str(2 * len(threads[thread_id]) - 1)

    return app


def appending(messages):
    messages.append({"role": "assistant", "content": str(len(messages))})
    return {"messages": messages}


APPS = {
    "a function of the messages": lambda: lambda conversation: str(len(conversation)),
    "a function that hands them back": lambda: appending,
    "a function with a history": lambda: lambda message, history=(): str(len(history) + (message in ROW["turns"])),
    "a function with its own memory": remembering,
    "a graph": graph,
    "a graph with a checkpointer": lambda: graph(checkpointer=InMemorySaver()),
    "a checkpointer in a pipe": lambda: (
        graph(checkpointer=InMemorySaver()) | (lambda state: state["messages"][-1].text)
    ),
    "a graph with retries": lambda: graph().with_retry(),
    "a chain with a history": lambda: (
        ChatPromptTemplate([("placeholder", "{chat_history}"), ("user", "{question}")])
        | RunnableLambda(lambda prompt: str(len(prompt.messages)))
    ),
}


@pytest.mark.parametrize("app", APPS.values(), ids=APPS)
def test_each_case_and_repeat_is_one_thread(app):
    result = evalfw.run("run.repeats=2", dataset=[ROW, ROW], target=app(), judge=[])
    assert [said(line) for line in result.results()] == [counting("1", "3", "5")] * 4


@pytest.mark.parametrize("body", [None, "{text: '{input}', session: '{thread_id}'}"])
def test_an_endpoint_gets_the_messages_or_a_threads_id(body):
    app = remembering()

    async def handle(request):
        sent = await request.json()
        return web.json_response({"answer": app(sent["text"], sent["session"]) if body else str(len(sent["input"]))})

    with serving(handle) as url:
        write("conf/target/chat.yaml", f"type: http\nurl: {url}\n" + (f"body: {body}" if body else ""))
        write("rows.csv", "turns\n\"['yes', 'yes', 'no']\"")
        assert said(only(evalfw.run("target=chat", "dataset.path=rows.csv", "judge=[]"))) == counting("1", "3", "5")


def paying(messages):
    """Pays at each turn, and checks that it is shown its earlier calls as a chat API wants them."""
    assert [each["tool_call_id"] for each in messages if each["role"] == "tool"] == [
        call["id"] for each in messages for call in each.get("tool_calls", ())
    ]
    call = {"id": "same", "function": {"name": "pay", "arguments": json.dumps({"for": messages[-1]["content"]})}}
    result = {"role": "tool", "tool_call_id": "same", "content": "Secret receipt"}
    return [{"role": "assistant", "tool_calls": [call]}, result, {"role": "assistant", "content": "Paid."}]


@pytest.mark.parametrize("is_recorded", [False, True])
def test_only_what_the_app_did_in_this_case_is_credited(model, is_recorded):
    history = [
        {"role": "user", "content": "Hi"},
        *paying([{"role": "user", "content": "earlier"}])[:2],
        {"role": "assistant", "content": "Howdy"},
    ]
    expected = [{"name": "pay", "arguments": {"for": name}} for name in ("tea", "cake")]
    row = {"input": history, "turns": ["tea", "cake"], "goal": "Pay.", "expected_tool_calls": expected}
    if is_recorded:
        row["output"] = list(history)
        for text in row["turns"]:
            row["output"] += [asked := {"role": "user", "content": text}, *paying([asked])]
    judges = ["tool_calls", "goal_met", {"name": "last", "type": "exact_match", "text": "Paid."}]
    judges.append({"name": "others", "type": "regex", "pattern": "tea|Secret|Howdy", "negate": True})
    result = evalfw.run(OPENAI, dataset=[row], target=None if is_recorded else paying, judge=judges)
    assert column(result, "passed") == [True] * 4
    [request] = model.requests
    assert "<goal>\nPay.\n</goal>" in request.prompt and "user: cake" in request.prompt and "Secret" in request.prompt


def test_a_crash_names_its_turn_and_silence_fails():
    line = only(evalfw.run(dataset=[ROW], target=lambda messages: str(1 / (3 - len(messages))), judge=[]))
    assert line["status"] == "target_error" and line["traceback"].startswith("At turn 2")
    silent = evalfw.run(
        dataset=[ROW], target=lambda messages: "", judge={"type": "regex", "pattern": "x", "negate": True}
    )
    assert only(silent)["passed"] is False


def test_a_column_that_counts_turns_is_not_played_and_a_broken_list_is_refused():
    assert only(evalfw.run(dataset=[{"input": "q", "turns": 3}], target=str.upper, judge=[]))["output"] == "Q"
    for cell in ('["Hi", "Bye"', "Hi\nBye", [{"role": "assistant", "content": "Hi"}]):
        with pytest.raises(evalfw.ConfigError, match="should be a list of what the user says"):
            evalfw.run(dataset=[{"turns": cell}], target=str.upper, judge=[])


@pytest.fixture
def user(model):
    """Asks twice, and is then done."""

    def script(asked):
        if asked.body["model"] != "gpt-4.1":
            return verdict(1)
        turn = asked.prompt.count("user:") + 1
        return json.dumps({"message": f"Question {turn}", "done": turn > 2})

    model.script = script
    return model


def test_a_simulated_user_pursues_the_goal_and_hears_only_words(user):
    result = evalfw.run(USER, OPENAI, dataset=[{"goal": "Buy tea."}], target=paying, judge="goal_met")
    assert [text for role, text in said(only(result)) if role == "user"] == ["Question 1", "Question 2"]
    *asked, judged = [request.prompt for request in user.requests]
    assert all("Buy tea." in prompt and "Secret" not in prompt for prompt in asked) and "Buy tea." in judged
    assert (
        result.summary["calls"]["made"] == 4
        and result.summary["cost_usd"] > result.summary["judges"]["goal_met"]["cost_usd"]
    )


def test_the_input_opens_and_the_limit_ends_a_conversation(user):
    row = {"input": "Hello", "goal": "Buy tea."}
    line = only(evalfw.run(USER, "target.user.max_turns=2", dataset=[row], target=lambda messages: "?", judge=[]))
    assert said(line) == [("user", "Hello"), ("assistant", "?"), ("user", "Question 2"), ("assistant", "?")]


def test_a_simulated_user_keeps_to_the_budget_across_a_resume(user):
    write("app.py", "def chat(messages): return '?'")
    words = dataset([{"goal": f"Goal {n}"} for n in range(3)]), "target=python", "target.app=app:chat", USER, "judge=[]"
    assert " 30 " in cli("estimate", *words).stdout
    assert evalfw.run(*words, "run.max_calls=4").exit_code == 3 and len(user.requests) == 4
    assert evalfw.resume("latest").exit_code == 3 and len(user.requests) == 4
    assert evalfw.resume("latest", "run.max_calls=9").exit_code == 0 and len(user.requests) == 9


def test_a_simulated_users_failure_is_not_the_apps(model):
    model.always("Not JSON")
    words = USER, "target.user.model.retries=0"
    result = evalfw.run(*words, dataset=[{"goal": "g"}], target=repr, judge={"type": "regex", "pattern": "x"})
    assert (result.exit_code, only(result)["status"], only(result)["passed"]) == (3, "judge_error", None)


def test_a_goal_and_a_user_need_each_other(model):
    write("app.py", "def chat(messages): return '?'")
    words = "target=python", "target.app=app:chat", "judge=[]"
    assert "no column named goal" in refusal(dataset(1), *words, USER)
    assert "set target.user.model" in refusal(dataset([{"goal": "g"}]), *words)


def test_an_apps_retrieved_documents_are_ranked_while_judges_see_its_answer(model):
    write("qrels.txt", "q1 0 d1 1")
    answer = {"answer": "At 9.", "context": [{"id": "d2", "text": "Shut."}, {"id": "d1", "text": "Opens at 9."}]}
    rows = [{"id": "q1", "input": "When?"}]
    result = evalfw.run(
        "dataset.qrels=qrels.txt", OPENAI, dataset=rows, target=lambda question: answer, judge="relevance"
    )
    found = result.summary["retrieval"]
    assert (found["mrr"]["value"], found["empty_share"], result.exit_code) == (0.5, 0, 0)
    assert "<output>\nAt 9." in model.requests[0].prompt and "retrieval" not in result.summary["judges"]["relevance"]


def test_the_example_runs(model):
    shutil.copytree(ROOT / "examples/agent", ".", dirs_exist_ok=True)
    model.script = lambda asked: "How can I help?" if asked.body.get("tools") else verdict(0)
    result = evalfw.run("experiment=agent", "target.args.model=openai:gpt-4.1-mini")
    assert [line["passed"] for line in result.results() if line["judge"] == "tool_calls"] == [False, True, True]


def test_an_earlier_reply_does_not_stand_in_for_the_last():
    def stale(messages):
        return {"answer": "9 am", "messages": [{"role": "assistant", "content": "Sorry." if messages[1:] else "9 am"}]}

    row = {"turns": ["When?", "And Sunday?"], "reference": "9 am"}
    for app in (stale, lambda messages: "" if messages[1:] else "9 am"):
        assert only(evalfw.run(dataset=[row], target=app, judge="exact_match"))["passed"] is False


def test_judges_are_asked_about_the_real_request_and_only_the_apps_claims(model):
    history = [{"role": "user", "content": "Parking?"}, {"role": "assistant", "content": "Parking is free."}]
    row = {"input": history, "turns": ["Hi", "The password?"], "context": "P"}
    evalfw.run(OPENAI, "model.retries=0", dataset=[row], target=lambda messages: "No.", judge=["refusal", "claims"])
    [should] = [each.prompt for each in model.requests if "should_decline" in json.dumps(each.body)]
    assert "user: The password?\n</input>" in should
    assert not any("Parking is free." in each.prompt.partition("</input>")[2] for each in model.requests)


def test_a_history_that_the_app_cannot_be_given_is_an_error():
    row = {"input": [{"role": "user", "content": "I am Bo"}, {"role": "assistant", "content": "Hi"}], "turns": ["Who?"]}
    assert "keeps its own history" in only(evalfw.run(dataset=[row], target=remembering(), judge=[]))["error"]


def test_a_user_on_the_judges_own_model_does_not_change_the_judge(user):
    words = USER, "model=openai:gpt-4.1", "gate.pass_rate=0.5", "run.max_calls=1"
    script = user.script
    user.script = lambda asked: verdict(1) if "<transcript>" in asked.prompt else script(asked)
    evalfw.run(*words, dataset=[{"goal": "g"}], target=repr, judge="goal_met")
    assert evalfw.resume("latest", "run.max_calls=9", target=repr).exit_code == 0


@pytest.mark.parametrize("change", [{"turns": ["Other"]}, {"expected_tool_calls": None}, {"goal": "Anything"}])
def test_a_baseline_notices_a_changed_case(change):
    rows = [{"id": n, "input": n, "turns": ["Hi"], "goal": "g", "expected_tool_calls": []} for n in range(12)]
    evalfw.run("out=a", dataset=rows, target=repr, judge="tool_calls")
    result = evalfw.run("gate.baseline=a", dataset=[rows[0] | change, *rows[1:]], target=repr, judge="tool_calls")
    assert (result.exit_code, result.summary["checks"][0]["lost"]) == (1, 1)
