"""A project's live traces as a dataset. What both services share is tested here."""

import uuid
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest
from langchain_core.tracers import LangChainTracer
from langchain_core.tracers.langchain import wait_for_all_tracers
from langsmith import Client, traceable, tracing_context

import evalfw
from tests.helpers import OPENAI, cli, column, only, refusal, scores_in_text, write
from tests.traced import Scripted, check_the_agents_turns, rag_chain, seen_by_a_judge, talk_to_an_agent, weather

TRACES = ("dataset=langsmith_traces", "dataset.project=shop")
RULE = ("judge=regex", "judge.regex.pattern=good")


def add(server, question="Why?", answer="good", *, hours_ago=1.0, metadata=None, **fields):
    started = datetime.now(UTC) - timedelta(hours=hours_ago)
    run_id = str(uuid.uuid5(uuid.NAMESPACE_OID, str(len(server.traced))))
    run = {
        "id": run_id,
        "name": "chat",
        "run_type": "chain",
        "session_name": "shop",
        "dotted_order": f"{started:%Y%m%dT%H%M%S%f}Z{run_id}",
        "start_time": started.isoformat(),
        "end_time": (started + timedelta(seconds=2)).isoformat(),
        "inputs": {"question": question},
        "outputs": {"output": answer},
        "extra": {"metadata": metadata or {}},
    }
    server.add_run(run | fields)
    return run_id


@pytest.fixture
def tracing(langsmith):
    """The app's own calls are traced by the real SDK."""
    client = Client(auto_batch_tracing=False)
    return lambda: tracing_context(enabled=True, client=client, project_name="shop")


def scores(server, key):
    return [(each["run_id"], each["score"]) for each in server.feedback if each["key"] == key]


def test_the_window_is_paged_to_its_end_oldest_first(langsmith):
    wanted = [add(langsmith, f"q{n}", hours_ago=160 - n / 2) for n in range(230)]
    add(langsmith, hours_ago=170), add(langsmith, hours_ago=2)
    langsmith.most_in_a_page, langsmith.query_faults = 40, [None, "empty", 503, None, 429]
    result = evalfw.run(*TRACES, "dataset.since=7d", "dataset.until=1d", *RULE)
    assert column(result, "id") == wanted and result.exit_code == 0


def test_a_row_has_its_time_its_thread_and_slices(langsmith):
    add(langsmith, "a", metadata={"session_id": "s1", "Locale": "de", "label": 0}, tags=["v2", "beta"], hours_ago=2)
    add(langsmith, "b", "bad", metadata={"thread_id": "t1", "Locale": "en"})
    result = evalfw.run(*TRACES, *RULE, "dataset.slices=locale,metadata.locale,tags,name")
    assert column(result, "group") == ["s1", "t1"] and column(result, "label") == [None, None]
    assert {name: sorted(values) for name, values in result.summary["slices"].items()} == {
        "locale": ["de", "en"],
        "metadata.locale": ["de", "en"],
        "tags": ["(none)", "beta, v2"],
        "name": ["chat"],
    }
    times = []
    evalfw.run(*TRACES, judge=lambda row: times.append(row["time"]) or True)
    assert sorted(times) == [run["start_time"] for run in langsmith.traced.values()]
    assert "Did you mean 'locale'" in refusal(*TRACES, *RULE, "dataset.slices=local")


def test_errors_fail_and_unfinished_traces_are_left_out(langsmith):
    add(langsmith, hours_ago=4)
    add(langsmith, hours_ago=3, outputs=None, error="ValueError('no')\n\nTraceback (most recent call last):\n  ...")
    add(langsmith, hours_ago=2, outputs={"status": "error", "message": "Timed out"})
    add(langsmith, end_time=None, outputs=None), add(langsmith, status="INTERRUPTED"), add(langsmith, inputs={})
    add(langsmith, outputs={"__interrupt__": ["May I?"]})
    for words in ([], ["target.answer=output"]):
        result = evalfw.run(*TRACES, *RULE, *words)
        assert column(result, "status") == ["scored", "target_error", "target_error"]
        assert column(result, "error")[1] == "ValueError('no')"
        assert result.summary["judges"]["regex"]["pass_rate"]["value"] == pytest.approx(1 / 3)
    details = result.summary["dataset"]["details"]
    assert (details["left out as unfinished:"], details["left out with no input:"]) == ("3", "1")


def test_evalfws_own_traces_are_not_judged(langsmith):
    own = add(langsmith)
    add(langsmith, metadata={"case": "1", "repeat": 0, "target_seconds": 0.1})  # As version 0.1.0 wrote them.
    with evalfw.guard(*RULE, "tracker=langsmith", "tracker.langsmith.project=shop", "guard.upload_text=true") as guard:
        guard.check(input="Why?", output="good")
    assert langsmith.runs and column(evalfw.run(*TRACES, *RULE), "id") == [own]


def test_an_agents_turns_arrive_whole(langsmith, tracing):
    with tracing():
        talk_to_an_agent()
    wait_for_all_tracers()
    check_the_agents_turns(*seen_by_a_judge(*TRACES))
    assert column(evalfw.run(*TRACES, *RULE), "group") == ["t1", "t1"]


def test_passages_and_tool_calls_come_from_the_steps(langsmith, tracing):
    @traceable(run_type="tool")
    def stock(item):
        raise KeyError(item)

    @traceable
    def answer(question):
        with pytest.raises(KeyError):
            stock("socks")
        weather.invoke({"city": "Oslo"})
        return rag_chain().invoke(question)

    with tracing():
        answer("When?")
    wait_for_all_tracers()
    [seen] = seen_by_a_judge(*TRACES)
    assert (seen["input"], seen["output"]) == ("When?", "At 9.")
    assert seen["context"] == ["We open at 9.", "KeyError('socks')", "Sunny in Oslo"]
    assert seen["tool_calls"] == [
        {"name": "stock", "args": {"item": "socks"}, "result": "KeyError('socks')", "is_error": True},
        {"name": "weather", "args": {"city": "Oslo"}, "result": "Sunny in Oslo"},
    ]
    assert len(seen["transcript"]) == 6


def test_a_chat_model_at_the_root(langsmith):
    tracer = LangChainTracer(project_name="shop", client=Client(auto_batch_tracing=False))
    Scripted(messages=iter(["good"])).invoke("Why?", {"callbacks": [tracer]})
    wait_for_all_tracers()
    line = only(evalfw.run(*TRACES, *RULE))
    assert (line["input"], line["output"]) == ("Why?", "good")


def test_passages_that_are_not_found_are_an_error_and_no_score(langsmith, tracing, model):
    find = traceable(lambda question: ["We open at 9."], name="find")
    with tracing():
        traceable(lambda question: find(question) and "At 9.", name="answer")("When?")
    assert "dataset.retrievers=NAME" in refusal(*TRACES, "judge=faithfulness", OPENAI)
    evalfw.run(*TRACES, "judge=faithfulness", OPENAI, "dataset.retrievers=find")
    assert "We open at 9." in model.requests[0].prompt


def test_steps_are_read_only_for_judges_that_look_at_them(langsmith, model):
    add(langsmith, outputs={"answer": "good", "documents": ["A passage."]})
    evalfw.run(*TRACES, "judge=relevance", OPENAI)
    assert not any(query.get("is_root") is False for query in langsmith.queries)
    done = cli("rejudge", "latest", "judge=faithfulness")
    assert done.returncode == 2 and "evalfw rerun" in done.stderr
    evalfw.run(*TRACES, "judge=relevance", OPENAI, "dataset.read_steps=true")
    assert cli("rejudge", "latest", "judge=faithfulness").returncode == 0


def test_results_that_are_ambiguous_or_hidden_are_refused(langsmith):
    add(langsmith, outputs={})
    assert "No trace of shop has any output" in refusal(*TRACES, *RULE)
    odd = add(langsmith, outputs={"short": "a", "long": "b", "documents": ["c"]}, name="other")
    assert f"trace {odd} (other)" in (message := refusal(*TRACES, *RULE)) and "target.answer=KEY" in message
    assert only(evalfw.run(*TRACES, *RULE, "dataset.name=other", "target.answer=long"))["output"] == "b"


def test_inputs_of_several_arguments(langsmith):
    history = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    add(langsmith, hours_ago=2, inputs={"question": "Why?", "chat_history": history, "text": "t"})
    add(langsmith, inputs={"text": "How?", "user": 7})
    whole = [[*history, {"role": "user", "content": "Why?"}], {"text": "How?", "user": 7}]
    assert column(evalfw.run(*TRACES, *RULE), "input") == whole
    assert column(evalfw.run(*TRACES, *RULE, "dataset.columns.input=inputs.text"), "input") == ["t", "How?"]


def test_a_filter_is_langsmiths_own(langsmith):
    wanted = add(langsmith, tags=["prod"])
    add(langsmith)
    result = evalfw.run(*TRACES, *RULE, 'dataset.filter=and(has(tags, "prod"), eq(name, "chat"))')
    assert column(result, "id") == [wanted]
    assert refusal(*TRACES, *RULE, "dataset.filter=has(tags").startswith("dataset.filter: LangSmith refused")


def test_from_cron_only_new_traces_are_paid_for_and_scored(langsmith, model):
    words = [*TRACES, "dataset.sample=50%", "judge=relevance", OPENAI, "tracker=langsmith"]
    for n in range(60):
        add(langsmith, f"old {n}")
    first = set(column(evalfw.run(*words), "id"))
    assert 20 < len(first) == len(model.requests) < 40
    assert {each for query in langsmith.queries for each in query.get("ids", ())} == first
    for n in range(20):
        add(langsmith, f"new {n}", hours_ago=0.5)
    result = evalfw.run(*words)
    second = set(column(result, "id"))
    assert first < second and len(model.requests) == len(second) and result.exit_code == 0
    evalfw.run(*words, "store=another")
    assert Counter(run_id for run_id, _ in scores(langsmith, "relevance")) == Counter(second)
    assert (len(langsmith.projects), langsmith.datasets, langsmith.runs) == (1, {}, [])
    assert not any(each["extend_trace_retention"] for each in langsmith.feedback)
    assert set(column(evalfw.run(*TRACES, "dataset.sample=0.5", "run.seed=1", *RULE), "id")) != second


def test_a_limit_fetches_only_its_sample(langsmith):
    for n in range(30):
        add(langsmith, f"q{n}")
    result = evalfw.run(*TRACES, *RULE, "run.limit=5")
    assert column(result, "id") == langsmith.queries[-1]["ids"] and len(langsmith.queries[-1]["ids"]) == 5


def test_a_trace_keeps_one_score_the_latest(langsmith, model):
    scores_in_text(model)
    good, unjudged = add(langsmith, answer="score=4"), add(langsmith, answer="score=?")
    crashed = add(langsmith, error="Boom")
    langsmith.feedback_faults = [400]
    words = [*TRACES, "judge=relevance_1to5", OPENAI, "tracker=langsmith", "gate.max_errors=2", "model.retries=0"]
    assert evalfw.run(*words, "run.repeats=2").summary["trackers"]["langsmith"]["complete"]
    assert sorted(scores(langsmith, "relevance_1to5")) == sorted([(good, 4), (crashed, 1)])
    model.script = lambda asked: '{"reasoning": "Again.", "score": 2}'
    evalfw.run(*words, "run.cache=false")
    assert sorted(scores(langsmith, "relevance_1to5")) == sorted([(good, 2), (crashed, 1), (unjudged, 2)])
    assert [passed for _, passed in scores(langsmith, "relevance_1to5_passed")] == [False] * 3


def test_the_jobs_of_a_sweep_have_scores_of_their_own(langsmith):
    run_id = add(langsmith)
    done = cli("-m", *TRACES, "judge=regex", "judge.regex.pattern=good,bad", "tracker=langsmith")
    assert done.returncode == 0, done.stderr
    by_pattern = [scores(langsmith, f"regex judge.regex.pattern={pattern}") for pattern in ("good", "bad")]
    assert by_pattern == [[(run_id, 1)], [(run_id, 0)]]


def test_another_apps_scores_do_not_go_onto_the_traces(langsmith):
    run_id = add(langsmith, error="Boom")
    write("app.py", "def answer(question):\n    return 'good'")
    result = evalfw.run(*TRACES, *RULE, "target=python", "target.app=app:answer", "tracker=langsmith")
    assert column(result, "status") == ["scored"] and langsmith.datasets
    assert run_id not in {each.get("run_id") for each in langsmith.feedback}


def test_a_dataset_made_of_such_runs_is_private_too(langsmith, model):
    add(langsmith, hours_ago=2), add(langsmith, error="Boom")
    run = evalfw.run(*TRACES, *RULE).id
    words = ["dataset=runs", f"dataset.a={run}", f"dataset.b={run}", *RULE]
    assert "customers' text" in refusal(*words, "tracker=weave")
    assert column(evalfw.run(*words), "status") == ["scored", "scored"]


def test_a_rerun_and_a_resume_keep_the_window(langsmith, model):
    old = [add(langsmith, f"q{n}", hours_ago=3 - n) for n in range(2)]
    stopped = evalfw.run(*TRACES, "dataset.since=7d", "dataset.until=30m", "judge=relevance", OPENAI, "run.max_calls=1")
    bounds = [stopped.summary["dataset"]["details"][key] for key in ("since", "until")]
    resumed = evalfw.resume("latest", "run.max_calls=9")
    again = evalfw.rerun("latest")
    assert column(resumed, "id") == column(again, "id") == old
    listings = [query for query in langsmith.queries if query.get("is_root")]
    asked = [
        [datetime.fromisoformat(query[f"{end}_start_time"]).isoformat() for end in ("min", "max")] for query in listings
    ]
    assert asked == [bounds, bounds]
    assert cli("rerun", str(again.out / "config.yaml")).returncode == 0
    assert bounds[1] in (again.out / "config.yaml").read_text()


def test_a_window_with_no_traces_passes_no_gate(langsmith):
    add(langsmith, hours_ago=30), add(langsmith, end_time=None)
    done = cli(*TRACES, *RULE, "gate.pass_rate=0.5")
    assert done.returncode == 3 and "shop has no traces to judge" in done.stderr and "unfinished: 1" in done.stderr


@pytest.mark.parametrize("fault", [401, 404, "garbled"])
def test_a_failure_on_a_later_page_judges_nothing(langsmith, model, fault):
    for n in range(5):
        add(langsmith, f"q{n}")
    langsmith.most_in_a_page, langsmith.query_faults = 2, [None, fault]
    with pytest.raises(evalfw.EvalError, match="Cannot read the traces from LangSmith") as raised:
        evalfw.run(*TRACES, "judge=relevance", OPENAI)
    assert raised.value.exit_code == 3 and not model.requests


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        ("dataset.since=yesterday", "an age such as"),
        ("dataset.since=7", "an age such as"),
        ("dataset.since=99999999999d", "an age such as"),
        ("dataset.until=2d", "must be before"),
        ("dataset.since=2020-01-01", "at most 401 days"),
        ("dataset.sample=100", "dataset.sample"),
        ("dataset.project=other", "has no project 'other'"),
        ("dataset.columns.id=name", "known by its own id"),
        ("tracker=weave", "dataset.upload_text=true"),
    ],
)
def test_bad_settings_are_named(langsmith, word, expected):
    add(langsmith)
    assert expected in refusal(*TRACES, *RULE, word)
