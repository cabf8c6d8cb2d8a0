"""A project's live traces as a dataset. The real SDK writes them, to W&B's own server code."""

import uuid
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import pytest
from langsmith.utils import get_env_var

import evalfw
from evalfw_weave.service import Service
from tests.helpers import OPENAI, cli, column, dataset, refusal
from tests.servers.langsmith import KEY, LangSmithServer
from tests.servers.loopback import serving
from tests.traced import check_the_agents_turns, rag_chain, seen_by_a_judge, talk_to_an_agent

RULE = ("judge=regex", "judge.regex.pattern=good")


def traces(wandb):
    wandb.client.flush()
    return "dataset=weave_traces", f"dataset.project={wandb.project}"


def add(wandb, hours_ago, **fields):
    """A finished call for each of these ages."""
    project, calls = f"team/{wandb.project}", []
    for age in hours_ago:
        started, call_id = datetime.now(UTC) - timedelta(hours=age), str(uuid.uuid4())
        call = {"project_id": project, "id": call_id, "trace_id": call_id, "op_name": "chat", "attributes": {}}
        times = {"started_at": started, "ended_at": started + timedelta(seconds=1)}
        calls.append(call | times | {"inputs": {"question": call_id}, "output": "good", "summary": {}} | fields)
    wandb.client.server.calls_complete({"batch": calls})
    return [call["id"] for call in calls]


def feedback(wandb):
    return [
        (each.weave_ref.rpartition("/")[2], each.payload["output"]["score"])
        for each in wandb.client.get_feedback(limit=1000)
    ]


def test_the_window_is_paged_to_its_end(wandb):
    wanted = add(wandb, [160 - n / 10 for n in range(1050)])
    add(wandb, [170, 2])
    wandb.control(route="calls/stream_query", times=1, status=503)
    assert column(evalfw.run(*traces(wandb), "dataset.since=7d", "dataset.until=1d", *RULE), "id") == wanted


def test_an_apps_calls_arrive_whole(wandb):
    weave = wandb.sdk

    @dataclass
    class Reply:
        answer: str

    class Question(weave.Object):
        words: str

    @weave.op(kind="search")
    def find(question):
        return [{"id": "hours", "text": "We open at 9."}]

    @weave.op(name="stock")
    def stock(item):
        return {"left": len(find(item))}

    @weave.op
    def prepare(question):
        return find(question), stock("socks")

    class App(weave.Model):
        @weave.op
        def predict(self, question):
            if question == "Crash":
                raise ValueError("no")
            prepare(question)
            return Reply("At 9.")

    with weave.thread("t1"), weave.attributes({"locale": "de", "tags": ["beta"]}):
        App().predict("When?")
    App().predict(Question(words="Where?"))
    with pytest.raises(ValueError):
        App().predict("Crash")
    unfinished = {"project_id": f"team/{wandb.project}", "id": "open", "trace_id": "open", "op_name": "chat"}
    unfinished |= {"started_at": datetime.now(UTC).isoformat(), "attributes": {}, "inputs": {"question": "Well?"}}
    Service.connect().post(f"/v2/team/{wandb.project}/call/start", {"start": unfinished})
    words = [*traces(wandb), "dataset.tools=stock"]

    first, second = seen_by_a_judge(*words)
    assert (first["input"], first["output"], first["tags"]) == ("When?", "At 9.", "beta")
    assert first["context"] == ["We open at 9.", '{"left":1}']
    assert first["tool_calls"] == [{"name": "stock", "args": {"item": "socks"}, "result": '{"left":1}'}]
    assert second["input"]["words"] == "Where?"
    result = evalfw.run(*words, *RULE, "dataset.slices=locale")
    assert column(result, "group") == ["t1", None, None] and column(result, "error")[2] == "ValueError: no"
    assert column(result, "status")[2] == "target_error"
    assert sorted(result.summary["slices"]["locale"]) == ["(none)", "de"]
    assert result.summary["dataset"]["details"]["left out as unfinished:"] == "1"


def test_langchains_traces_arrive_whole(wandb):
    from weave.integrations.langchain.langchain import WeaveTracer

    with wandb.sdk.attributes({}):  # The tracer would otherwise leave its own on the calls of later tests.
        talk_to_an_agent(callbacks=[WeaveTracer()])
        rag_chain().invoke("When?", {"callbacks": [WeaveTracer()], "tags": ["beta"], "metadata": {"locale": "de"}})
    first, second, rag = seen_by_a_judge(*traces(wandb), "dataset.slices=locale")
    check_the_agents_turns(first, second)
    assert (rag["input"], rag["output"], rag["context"]) == ("When?", "At 9.", ["We open at 9."])
    assert (rag["name"], rag["tags"], rag["locale"]) == ("rag", "beta", "de")
    assert column(evalfw.run(*traces(wandb), *RULE), "group") == ["t1", "t1", None]


def test_filters(wandb):
    [live] = add(wandb, [3], attributes={"env": "prod", "version": 2})
    [trial] = add(wandb, [2], attributes={"env": "test", "version": 3})
    [other] = add(wandb, [1], op_name="other")
    newer = '{"$gt": [{"$getField": "attributes.version"}, {"$literal": 2}]}'
    for word, expected in [
        ("dataset.filter.attributes.env=prod", [live]),
        ("dataset.filter.attributes.env=[prod,test]", [live, trial]),
        (f"dataset.filter={newer}", [trial]),
        ("dataset.name=other", [other]),
    ]:
        assert column(evalfw.run(*traces(wandb), *RULE, word), "id") == expected
    assert refusal(*traces(wandb), *RULE, "dataset.filter.nothing=1").startswith("dataset.filter: Weave refused")
    assert "dataset.filter" in refusal(*traces(wandb), *RULE, "dataset.filter=prod")


def test_scores_go_onto_the_calls_once(wandb, model):
    words = [*traces(wandb), "judge=relevance_1to5", OPENAI, "tracker=weave"]
    model.script = lambda asked: '{"reasoning": "Fine.", "score": 4}'
    ids = add(wandb, [3, 2])
    wandb.control(route="feedback/batch/create", times=1, after_storing=True)
    assert evalfw.run(*words).exit_code == 0
    ids += add(wandb, [1])
    assert evalfw.run(*words).exit_code == 0 and len(model.requests) == 3
    assert Counter(feedback(wandb)) == Counter((each, 4) for each in ids)
    model.script = lambda asked: '{"reasoning": "Poor.", "score": 2}'
    evalfw.run(*words, "run.cache=false")
    assert Counter(feedback(wandb)) == Counter((each, 2) for each in ids)
    assert len(list(wandb.client.get_calls())) == 3
    assert [call.id for call in wandb.client.get_calls(scored_by="relevance_1to5")] == ids


def test_evalfws_own_traces_are_not_judged(wandb):
    evalfw.run(dataset(), *RULE, *wandb.words)
    with evalfw.guard(*RULE, *wandb.words, "guard.upload_text=true") as guard:
        guard.check(input="Why?", output="good")
    with pytest.raises(evalfw.EvalError, match="evalfw's own: 2") as raised:
        evalfw.run(*traces(wandb), *RULE)
    assert raised.value.exit_code == 3


@pytest.mark.parametrize(("status", "exit_code"), [(401, 3), (403, 2)])
def test_a_refusal_is_explained(wandb, status, exit_code):
    wandb.control(route="calls/stream_query", times=1, status=status)
    with pytest.raises(evalfw.EvalError, match="Weave") as raised:
        evalfw.run(*traces(wandb), *RULE)
    assert raised.value.exit_code == exit_code


def test_customers_text_goes_to_no_other_service_unasked(wandb, monkeypatch):
    add(wandb, [1])
    langsmith = LangSmithServer()
    with serving(langsmith.handle) as url:
        monkeypatch.setenv("LANGSMITH_ENDPOINT", url)
        monkeypatch.setenv("LANGSMITH_API_KEY", KEY)
        get_env_var.cache_clear()
        assert "dataset.upload_text=true" in refusal(*traces(wandb), *RULE, "tracker=weave,langsmith")
        evalfw.run(*traces(wandb), *RULE)
        for verb in ("sync", "rejudge"):
            done = cli(verb, "latest", "tracker=langsmith")
            assert done.returncode == 4 and "dataset.upload_text=true" in done.stdout + done.stderr
        assert not (langsmith.datasets or langsmith.runs)
        assert evalfw.run(*traces(wandb), *RULE, "tracker=langsmith", "dataset.upload_text=true").exit_code == 0
        assert langsmith.runs
    get_env_var.cache_clear()
