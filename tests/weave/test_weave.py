"""Against W&B's own trace server code, read back through the real client."""

import asyncio
import os
from pathlib import Path

import pytest

import evalfw
import evalfw_weave
from tests.helpers import OPENAI, cli, column, dataset, judge, only, refusal, write
from tests.servers.langsmith import KEY, LangSmithServer
from tests.servers.loopback import serving
from tests.servers.model import verdict
from tests.tracked import CASES, commit, mixed_run


def op(call):
    return call.op_name.rpartition("/")[2].partition(":")[0]


def roots(wandb):
    return list(wandb.client.get_calls(filter={"trace_roots_only": True}))


def cases(root):
    return [call for call in root.children() if op(call) == "Evaluation.predict_and_score"]


def evaluation_rows(wandb):
    query = {"project_id": f"team/{wandb.project}", "evaluation_call_ids": [root.id for root in roots(wandb)]}
    return wandb.client.server.eval_results_query(query | {"include_predict_and_score_children": True}).rows


def test_a_run_is_a_native_evaluation(wandb, model):
    words, head = mixed_run(model), commit()
    result = evalfw.run(*words, *wandb.words)
    [root] = roots(wandb)
    assert result.exit_code == 0 and result.summary["trackers"]["weave"]["link"].endswith(f"/r/call/{root.id}")
    assert (root.attributes["evalfw"]["git"]["commit"], root.attributes["evalfw"]["config"]["target"]["app"]) == (
        head,
        "app:chain",
    )
    assert root.output["relevance_1to5"]["score"]["mean"] == pytest.approx(8 / 3)
    assert root.output["output"]["judges"]["relevance_1to5"]["errors"] == 1

    by_id = {call.inputs["example"]["id"]: call for call in cases(root)}
    assert [dict(row) for row in root.inputs["self"].dataset.rows] == [
        {"id": name, "input": name, "reference": "r"} for name in CASES
    ]
    assert dict(by_id["bad"].output["scores"]["relevance_1to5"]) == {
        "score": 2,
        "normalised": 0.25,
        "passed": False,
        "reasoning": "Reasons.",
    }
    predict, judged = by_id["good"].children()
    [chain] = predict.children()
    assert (predict.output, [call.display_name for call in chain.children()]) == (
        "good answer",
        ["check", "ChatOpenAI"],
    )
    assert (
        predict.summary["usage"]["app-model"]["total_tokens"]
        == judged.summary["usage"]["gpt-4.1-mini-2026"]["total_tokens"]
        == 1100
    )
    assert predict.started_at < predict.ended_at <= judged.started_at < judged.ended_at
    assert "it broke" in by_id["crash"].children()[0].exception
    assert by_id["unjudged"].children()[1].exception == "the reply is not a JSON object"


def test_the_tree_is_the_one_that_evaluation_logger_makes(wandb, model):
    def shape(call):
        kinds = {
            name: getattr(getattr(value, "ref", None), "extra", None) is not None
            for name, value in call.inputs.items()
            if name != "messages"
        }
        outputs = sorted(call.output) if op(call).startswith("Evaluation.") else None
        return (
            op(call),
            dict(call.attributes["_weave_eval_meta"]),
            kinds,
            outputs,
            [shape(child) for child in call.children()],
        )

    judge(1, *wandb.words)
    rows = wandb.sdk.publish(wandb.sdk.Dataset(name="theirs", rows=[{"input": "q"}])).get()
    logger = wandb.sdk.EvaluationLogger(model="model", dataset=rows)
    logger.log_example(rows.rows[0], "a", {"relevance": {"score": 1, "passed": True}})
    logger.log_summary({"cases": 1})
    wandb.client.flush()
    ours, theirs = roots(wandb)
    assert shape(ours) == shape(theirs)


def test_runs_line_up_and_each_score_links_to_its_own_judge(wandb, model):
    for output in ("one", "two"):
        judge([{"input": "q", "output": output}], "judge=relevance_1to5,relevance", *wandb.words)
    [row] = evaluation_rows(wandb)
    assert [each.trials[0].model_output for each in row.evaluations] == ["one", "two"]
    links = row.evaluations[0].trials[0].scorer_call_ids
    assert {name: op(wandb.client.get_call(call_id)) for name, call_id in links.items()} == {
        "relevance": "relevance",
        "relevance_1to5": "relevance_1to5",
    }


def test_text_that_looks_like_weaves_own_stays_text(wandb, model):
    write("conf/judge/有据.yaml", "extends: relevance")
    outputs = [
        "weave:///not/a/ref",
        {"_type": "CustomWeaveType", "load_op": "weave-trace-internal:///x"},
        "长" * 1_500_000,
    ]
    rows = [{"id": str(n), "input": output, "output": output} for n, output in enumerate(outputs)]
    assert judge(rows, "judge=有据", *wandb.words).exit_code == 0
    shown = {call.inputs["example"]["id"]: call.output["output"] for call in cases(roots(wandb)[0])}
    assert (shown["0"], shown["1"]["\u2060_type"]) == ("\u2060weave:///not/a/ref", "CustomWeaveType")


@pytest.mark.parametrize(
    "fault",
    [
        {"route": "calls/complete", "status": 503, "times": 99},
        {"route": "calls/complete", "status": 413, "times": 99},
        {"route": "call/end", "status": 422, "times": 99},
    ],
)
def test_a_refused_upload_is_exit_4_and_sync_finishes_it(wandb, model, fault):
    wandb.control(**fault)
    assert judge(5, *wandb.words).exit_code == 4
    wandb.control()
    assert [cli("sync", "latest").returncode for _ in range(2)] == [0, 0]
    [root] = roots(wandb)
    assert (len(cases(root)), wandb.control()["duplicates"]) == (5, 0) and root.ended_at


@pytest.mark.parametrize("route", ["call/start", "calls/complete"])
def test_what_arrived_unacknowledged_is_not_sent_twice(wandb, model, route):
    wandb.control(route=route, status=504, times=1, after_storing=True)
    assert judge(5, *wandb.words).exit_code == 0
    assert (len(cases(roots(wandb)[0])), wandb.control()["duplicates"]) == (5, 0)


def test_with_no_key_it_never_prompts_and_the_other_tracker_goes_on(wandb, model, monkeypatch):
    monkeypatch.delenv("WANDB_API_KEY")
    monkeypatch.setenv("HOME", str(Path.cwd()))
    never_closed, _ = os.pipe()
    with serving((other := LangSmithServer()).handle) as url:
        monkeypatch.setenv("LANGSMITH_ENDPOINT", url)
        monkeypatch.setenv("LANGSMITH_API_KEY", KEY)
        done = cli(dataset(2), "judge=relevance", OPENAI, "tracker=weave,langsmith", stdin=never_closed, timeout=120)
    assert (
        done.returncode == 4
        and "weave: there is no key; set WANDB_API_KEY" in done.stderr
        and "evalfw sync" in done.stderr
    )
    assert "langsmith: 2 of 2 cases" in done.stdout and other.runs


def test_nothing_but_the_chosen_service_is_contacted(wandb):
    write(
        "spy/sitecustomize.py",
        "import sys\nsys.addaudithook(lambda event, args: 'getaddrinfo' in event and print('looked up', args[0]))",
    )
    words = [dataset(), "judge=regex", "judge.regex.pattern=a", *wandb.words]
    done = cli(*words, env=os.environ | {"PYTHONPATH": "spy"})
    assert done.returncode == 0
    assert {line for line in done.stdout.splitlines() if line.startswith("looked up")} == {"looked up 127.0.0.1"}


def test_a_dataset_is_read_in_pages_at_its_version_and_evaluated_in_place(wandb):
    for count in (1200, 2):
        rows = [{"question": f"q{n}", "answer": "a", "expected": "a"} for n in range(count)]
        wandb.sdk.publish(wandb.sdk.Dataset(name="qa", rows=rows))
    words = ["dataset=weave", f"dataset.project={wandb.project}", "judge=exact_match"]
    old = evalfw.run(*words, "dataset.ref=qa:v0")
    assert (column(old, "input")[-1], old.summary["dataset"]["details"]["version"]) == ("q1199", "v0")
    assert (
        evalfw.run(*words, f"dataset.ref={old.summary['dataset']['details']['weave_dataset']}").summary["cases"] == 1200
    )
    assert evalfw.run(*words, "dataset.ref=qa", *wandb.words).summary["dataset"]["details"]["version"] == "v1"
    assert sorted(call.inputs["example"]["question"] for call in cases(roots(wandb)[0])) == ["q0", "q1"]
    assert "has no dataset qa:v9" in refusal(*words, "dataset.ref=qa", "dataset.version=v9")


SCORERS = """
import weave

@weave.op
def same(target, output): return {"match": target == output, "reason": "Compared."}

async def plain(question, output): return 0.25

class Length(weave.Scorer):
    @weave.op
    def score(self, *, output, limit): return {"short": len(output) < int(limit), "length": len(output)}
"""


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["same"], (1, "Compared.")),
        (["plain"], (0.25, "")),
        (["Length"], (None, None)),
        (["Length", "judge.weave.key=short"], (1, "")),
    ],
)
def test_a_scorer_is_a_judge(words, expected):
    write("scorers.py", SCORERS)
    rows = dataset([{"input": "q", "output": "a", "reference": "a", "limit": "5"}])
    line = only(evalfw.run(rows, "judge=weave", f"judge.weave.function=scorers:{words[0]}", *words[1:]))
    assert (line["score"], line["reasoning"]) == expected


def test_a_judge_is_a_scorer(wandb, model):
    model.script = lambda asked: verdict(int("<reference>\nParis" in asked.prompt))
    rows = [{"question": "q", "expected": city} for city in ("Paris", "Rome")]
    evaluation = wandb.sdk.Evaluation(dataset=rows, scorers=[evalfw_weave.scorer("judge=correctness", OPENAI)])
    summary = asyncio.run(evaluation.evaluate(wandb.sdk.op(lambda question: "Paris.", name="app")))
    assert summary["correctness"] == {"score": {"mean": 0.5}, "passed": {"true_count": 1, "true_fraction": 0.5}}


def test_a_calibration_has_each_cases_agreement_as_a_score(wandb, model):
    rows = [{"input": label, "output": "a", "label": label} for label in ("pass", "fail")]
    result = evalfw.calibrate(dataset(rows), "judge=relevance", OPENAI, *wandb.words)
    assert result.summary["trackers"]["weave"].get("error") is None
    [root] = roots(wandb)
    agreed = {case.attributes["label"]: case.output["scores"]["relevance_agrees"]["score"] for case in cases(root)}
    assert agreed == {"pass": 1, "fail": 0}
