import json
import sqlite3
import subprocess
from collections import Counter
from contextlib import closing
from datetime import datetime
from pathlib import Path

import pytest
from langsmith.utils import get_env_var

import evalfw
from tests.helpers import OPENAI, cli, dataset, judge, write
from tests.servers.model import Say, verdict
from tests.tracked import CASES, commit, mixed_run

TRACKED = "tracker=langsmith"


def roots(server):
    return [run for run in server.runs if not run["parent_run_id"]]


def children(server, parent):
    return [run for run in server.runs if run["parent_run_id"] == parent["id"]]


def feedback(server, run):
    return {
        each["key"].removeprefix("relevance_1to5"): each
        for each in server.feedback
        if each.get("run_id") == (run and run["id"])
    }


def test_a_run_is_a_native_experiment(langsmith, model):
    words, head = mixed_run(model), commit()
    result = evalfw.run(*words, TRACKED, "tracker.langsmith.project=shop")
    [project], [stored] = langsmith.projects.values(), langsmith.datasets.values()
    assert result.exit_code == 0
    assert result.summary["trackers"]["langsmith"]["link"].endswith(
        f"/datasets/{stored['id']}/compare?selectedSessions={project['id']}"
    )
    metadata = project["extra"]["metadata"]
    assert project["name"].startswith(f"shop {result.id}") and project["end_time"]
    assert (metadata["git"]["commit"], metadata["config"]["target"]["app"], metadata["summary"]["cases"]) == (
        head,
        "app:chain",
        4,
    )

    good, bad, unjudged, crash = roots(langsmith)
    examples = [langsmith.examples[run["reference_example_id"]] for run in roots(langsmith)]
    assert [(each["inputs"], each["outputs"]) for each in examples] == [
        ({"input": name}, {"reference": "r"}) for name in CASES
    ]
    assert (good["inputs"], good["outputs"]) == ({"input": "good"}, {"output": "good answer"})
    assert {key: each["score"] for key, each in feedback(langsmith, bad).items()} == {
        "": 2,
        "_normalised": 0.25,
        "_passed": False,
    }
    assert feedback(langsmith, bad)[""]["comment"] == "Reasons."
    [error] = feedback(langsmith, unjudged).values()
    assert "score" not in error and error["extra"] == {"error": True}
    assert "it broke" in crash["error"] and feedback(langsmith, crash)[""]["score"] == 1
    assert {key: each["score"] for key, each in feedback(langsmith, None).items()} == {
        "_mean": 2.6667,
        "_pass_rate": 0.3333,
    }

    target, judged = children(langsmith, good)
    [chain] = children(langsmith, target)
    assert [(run["name"], run["run_type"]) for run in children(langsmith, chain)] == [
        ("check", "chain"),
        ("ChatOpenAI", "llm"),
    ]
    for run in (children(langsmith, chain)[1], judged):
        assert run["extra"]["metadata"]["usage_metadata"]["total_tokens"] == 1100
    assert good["start_time"] <= target["end_time"] <= judged["start_time"] < judged["end_time"] == good["end_time"]
    assert "private" not in json.dumps([langsmith.runs, langsmith.examples])


def test_runs_on_the_same_questions_share_a_dataset(langsmith, model):
    judge([{"input": "q", "output": "one"}], "-m", TRACKED, "judge=relevance,conciseness")
    judge([{"input": "q", "output": "two"}], TRACKED)
    assert (len(langsmith.projects), len(langsmith.datasets), len(langsmith.examples)) == (3, 1, 1)
    judge([{"input": "another", "output": "two"}], TRACKED)
    assert len(langsmith.datasets) == 2


def test_uploads_go_while_the_run_goes_on(langsmith, model):
    uploaded_by_then = []

    def script(asked):
        uploaded_by_then.append(len(roots(langsmith)))
        return Say(verdict(1), delay_s=0 if any(uploaded_by_then) else 0.2)

    model.script = script
    judge(100, TRACKED, "run.concurrency=1")
    assert 0 < uploaded_by_then[-1] < len(roots(langsmith)) == 100


def test_with_no_key_the_run_finishes_locally_and_sync_sends_it(langsmith, model, monkeypatch):
    with monkeypatch.context() as keyless:
        keyless.delenv("LANGSMITH_API_KEY")
        done = cli(dataset(3), "judge=relevance", OPENAI, TRACKED, "out=o", "store=my store", stdin=subprocess.DEVNULL)
    assert done.returncode == 4 and "no key; set LANGSMITH_API_KEY" in done.stderr.splitlines()[1]
    summary = json.loads(Path("o/summary.json").read_bytes())
    assert (
        summary["judges"]["relevance"]["scored"] == 3
        and f"evalfw sync {summary['run']} 'store=my store'" in done.stderr
    )
    for reference in (["o"], [summary["run"], "store=my store"]):
        assert "3 of 3 cases" in cli("sync", *reference).stdout
    assert len(roots(langsmith)) == 3 == len(model.requests)


@pytest.mark.parametrize("status", [413, 422, 503])
def test_a_refused_upload_is_exit_4_and_sync_finishes_it(langsmith, model, status):
    langsmith.faults = [(None, True)] + [(status, False)] * 100
    result = judge(250, TRACKED)
    assert result.exit_code == 4 and str(status) in result.summary["trackers"]["langsmith"]["error"]
    langsmith.faults = []
    assert cli("sync", "latest").returncode == 0
    assert Counter(run["name"] for run in roots(langsmith)) == {f"row-{n}": 1 for n in range(250)}


def test_a_sync_days_later_duplicates_nothing_that_arrived_unacknowledged(langsmith, model):
    langsmith.faults = [(400, True)] + [(400, False)] * 100
    assert judge(150, TRACKED).exit_code == 4
    arrived = len(roots(langsmith))
    langsmith.faults, langsmith.received = [], set()
    with closing(sqlite3.connect(".evalfw/store.sqlite")) as store, store:
        for table in ("trials", "judgments"):
            aged = ", ".join(
                f"'$.{key}', json_extract(CAST(body AS TEXT), '$.{key}') - 5 * 86400" for key in ("started", "ended")
            )
            store.execute(f"UPDATE {table} SET body = json_set(CAST(body AS TEXT), {aged}) WHERE position >= {arrived}")
    assert cli("sync", "latest").returncode == 0
    assert Counter(run["name"] for run in roots(langsmith)) == {f"row-{n}": 1 for n in range(150)}
    last = roots(langsmith)[-1]
    assert (
        datetime.fromisoformat(last["start_time"])
        - datetime.fromisoformat(last["extra"]["metadata"]["true_start_time"])
    ).days == 4


def test_a_run_that_had_no_tracker_can_be_sent_to_one(langsmith, model):
    judge(2)
    assert "no tracker" in cli("sync", "latest").stderr
    assert cli("sync", "latest", TRACKED, "tracker.langsmith.project=later").returncode == 0
    assert [project["name"][:6] for project in langsmith.projects.values()] == ["later "]


def test_huge_texts_and_scores_do_not_sink_the_upload(langsmith):
    write("checks.py", "def length(output): return len(output)")
    rows = dataset(
        [{"input": str(n), "output": "x" * (2_000_000 if n else 7)} for n in range(12)]
        + [{"input": str(n) * 50_000, "output": "y" * 400_000} for n in range(30)]
    )
    words = ["judge=function", "judge.function.function=checks:length", "judge.function.scale={min:0,max:1e7}"]
    assert evalfw.run(rows, *words, TRACKED).exit_code == 0
    assert roots(langsmith)[1]["outputs"]["output"].endswith("the store has all of it]")
    assert [each.get("value") for each in langsmith.feedback if each["key"] == "function"][:2] == [None, 2_000_000]


def test_an_error_that_a_resume_retries_is_not_uploaded_as_one(langsmith, model):
    model.in_turn("?", verdict(1))
    judge(10, "model.retries=0", "run.max_calls=5", "run.concurrency=1")
    model.always(Say(verdict(1), delay_s=0.5))
    assert cli("resume", "latest", "run.max_calls=99", TRACKED).returncode == 0
    assert [each.get("score") for each in langsmith.feedback if each["key"] == "relevance"] == [1] * 10


def test_a_calibration_has_each_cases_agreement_as_a_score(langsmith, model):
    rows = [{"input": "q", "output": "a", "label": label} for label in ("pass", "fail")]
    assert evalfw.calibrate(dataset(rows), "judge=relevance", OPENAI, TRACKED).exit_code == 0
    assert [feedback(langsmith, run)["relevance_agrees"]["score"] for run in roots(langsmith)] == [1, 0]


def test_a_run_that_stopped_early_is_uploaded_whole(langsmith, model):
    result = judge(600, TRACKED, "gate.pass_rate=0.5", "gate.early_stop=true")
    assert result.exit_code == 0
    assert len(roots(langsmith)) == result.summary["trackers"]["langsmith"]["uploaded"] == len(model.requests) < 100


@pytest.mark.parametrize(
    ("switch", "text"),
    [("INPUTS", "Which colour"), ("OUTPUTS", "Crimson"), ("OUTPUTS", "Scarlet"), ("METADATA", "target_seconds")],
)
def test_what_langsmith_is_told_to_hide_reaches_it_nowhere(langsmith, model, monkeypatch, switch, text):
    rows = [{"input": "Which colour?", "output": "Crimson", "reference": "Scarlet"}]
    model.always(verdict(0, "Which colour? Crimson is not Scarlet."))
    kept = [langsmith.runs, langsmith.feedback, langsmith.examples, langsmith.projects]
    with monkeypatch.context() as hiding:
        hiding.setenv(f"LANGSMITH_HIDE_{switch}", "true")
        assert judge(rows, TRACKED).exit_code == 0
    assert text not in str(kept)

    get_env_var.cache_clear()
    judge(rows, TRACKED)
    assert text in str(kept)
    assert {"input": "Which colour?"} in [example["inputs"] for example in langsmith.examples.values()]


def test_old_cases_and_new_ones_of_one_run_all_arrive_near_now(langsmith, model):
    """As after a resume, days later: one case is old, one was judged long after its target ran, and one is new."""
    judge(3)
    with closing(sqlite3.connect(".evalfw/store.sqlite")) as store, store:
        for table, aged_cases in (("trials", 2), ("judgments", 1)):
            aged = ", ".join(
                f"'$.{key}', json_extract(CAST(body AS TEXT), '$.{key}') - 5 * 86400" for key in ("started", "ended")
            )
            store.execute(
                f"UPDATE {table} SET body = json_set(CAST(body AS TEXT), {aged}) WHERE position < {aged_cases}"
            )
    assert cli("sync", "latest", TRACKED).returncode == 0
    assert ["true_start_time" in run["extra"]["metadata"] for run in roots(langsmith)] == [True, True, False]


def test_recorded_tries_are_repetitions_of_one_example(langsmith):
    tries = [("a", 1), ("b", 1), ("a", 2), ("a", 3)]
    rows = [
        {"id": name, "trial": trial, "input": name, "output": f"{name}{trial}", "score": 1} for name, trial in tries
    ]
    result = evalfw.run(dataset(rows), "dataset.columns.repeat=trial", "judge=recorded", TRACKED)
    per_example = Counter(run["reference_example_id"] for run in roots(langsmith))
    assert (result.exit_code, sorted(per_example.values())) == (0, [1, 3])
