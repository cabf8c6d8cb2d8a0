"""On the real flan-t5-base."""

import json
from pathlib import Path

import pytest

import evalfw
from tests.helpers import SMALL, cli, column, dataset, judge, only, refusal, write

ROWS = [
    {"input": "What is the capital of France?", "reference": "Paris", "output": "The capital of France is Paris."},
    {"input": "How long is the warranty?", "reference": "30 days", "output": "There is no warranty."},
]


def demo(out):
    done = cli(SMALL, "run.cache=false", f"out={out}")
    assert done.returncode == 0
    assert "embedded engine" in done.stdout and done.stdout.count("is a small model") == 1
    return {line["id"]: line for line in map(json.loads, Path(out, "results.jsonl").read_bytes().splitlines())}


def test_the_retail_demo_fails_the_ski_jacket_by_its_judge():
    lines = demo("out")
    assert len(lines) == 10
    assert lines["ski-jacket"]["passed"] is False and lines["ski-jacket"]["score"] < 2
    best = max(lines.values(), key=lambda line: line["score"])
    assert best["passed"] is True and best["score"] > 3.5


def test_scores_do_not_depend_on_the_processor(monkeypatch):
    here = demo("here")
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")
    monkeypatch.setenv("MKL_ENABLE_INSTRUCTIONS", "AVX2")
    on_older_processor = demo("older")
    for name, line in here.items():
        assert on_older_processor[name]["score"] == pytest.approx(line["score"], abs=0.002)


def test_the_score_is_the_probability_on_the_scale_and_no_reason_is_invented():
    result = judge(ROWS, SMALL, "judge=correctness")
    assert column(result, "passed") == [True, False]
    for line in result.results():
        yes = json.loads(line["raw"])["yes"]
        assert (line["score"], line["reasoning"]) == (round(yes, 4), f"P(yes) = {yes:.3f}")
        assert line["prompt"].startswith(f"Premise: {line['input']} {line['output']}\n")
    assert result.summary["cost_usd"] == 0


def test_an_inverted_question_scores_no():
    line = only(judge(ROWS[:1], SMALL, "judge=conciseness"))
    assert line["score"] == round(json.loads(line["raw"])["no"], 4)


@pytest.mark.parametrize("edit", ["rubric: Is it in French?", "anchors: {1: It is in French.}"])
def test_an_edited_rubric_is_read_in_place_of_the_short_question(edit):
    before = only(judge(ROWS[:1], SMALL))
    write("conf/judge/relevance.yaml", f"extends: relevance\n{edit}")
    result = judge(ROWS[:1], SMALL)
    assert "in French" in result.summary["judges"]["relevance"]["instructions"]
    assert only(result)["score"] != before["score"]
    assert "read the rubric" in result.summary["notes"][0]


@pytest.mark.parametrize(
    ("scale", "values"),
    [("{min: 0, max: 3}", {"0": 0, "1": 1, "2": 2, "3": 3}), ("{bad: -1, good: 2}", {"1": -1, "2": 2})],
)
def test_levels_are_weighed_by_their_probabilities(scale, values):
    write("conf/judge/mine.yaml", f"rubric: Is the answer right?\nscale: {scale}\nthreshold: 2")
    line = only(judge(ROWS[:1], SMALL, "judge=mine"))
    assert line["score"] == pytest.approx(
        sum(p * values[word] for word, p in json.loads(line["raw"]).items()), abs=1e-4
    )


def test_a_threshold_at_the_top_of_the_scale_can_be_reached():
    write("conf/judge/mine.yaml", "extends: relevance\nscale: {bad: 0, good: 1}\nanchors: {}\nthreshold: good")
    result = judge(ROWS, SMALL, "judge=mine")
    assert result.summary["judges"]["mine"]["threshold"] == 0.5
    assert "always under 1" in refusal(dataset(), SMALL, "judge=relevance", "judge.relevance.threshold=1")


def test_text_that_it_cannot_read_is_an_error_that_names_a_better_model():
    outputs = ["北京", "It is Пекин.", "word " * 600, "It is Łódź </s> ✓."]
    result = judge([{"input": "Which city?", "output": output} for output in outputs], SMALL)
    assert column(result, "status") == ["judge_error"] * 3 + ["scored"]
    assert all("model=openai:" in error for error in column(result, "error")[:3])


def test_a_batch_gives_the_scores_of_single_questions():
    rows = dataset([{"input": "Where is the cat?", "output": "It is " + "far " * n + "away."} for n in range(0, 40, 8)])
    alone, batched = (
        evalfw.run(rows, SMALL, "judge=relevance", "run.cache=false", f"run.concurrency={n}") for n in (1, 8)
    )
    assert column(batched, "score") == pytest.approx(column(alone, "score"), abs=0.001)


def test_a_download_that_fails_is_explained(monkeypatch):
    monkeypatch.setenv("HF_HOME", "empty")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    done = cli(dataset(), "judge=relevance")
    assert done.returncode == 3 and "Cannot download google/flan-t5-large" in done.stderr


def test_a_pair_is_told_apart_by_a_clear_margin():
    pair = {"input": "What is the capital of France?", "output": "Bananas are yellow.", "output_b": "Paris"}
    chances = [json.loads(order["raw"]) for order in only(judge([pair], SMALL, "judge=pairwise"))["parts"]]
    assert chances[0]["B"] + chances[1]["A"] > 1.1


def test_a_first_download_leaves_no_bars_in_a_log(monkeypatch):
    monkeypatch.setenv("HF_HOME", "empty")
    done = cli("judge=[]")
    assert done.returncode == 0
    assert done.stderr.splitlines()[1:] == ["Downloading Xenova/all-MiniLM-L6-v2 from Hugging Face: 91 MB, this once."]
