import json

import pytest

import evalfw
from tests.helpers import OPENAI, cli, dataset, judge, recorded, scores_in_text


def compared(a, b, *words, **columns):
    return evalfw.compare(recorded(a, *words, **columns).id, recorded(b, *words, **columns).id).summary


def pass_rate(summary):
    return next(each for each in summary["measures"] if each["measure"] == "pass_rate")


@pytest.mark.parametrize(
    ("worse", "better", "conclusion"), [(30, 5, "worse"), (5, 30, "better"), (12, 8, "cannot tell")]
)
def test_the_conclusion(worse, better, conclusion):
    found = pass_rate(compared([1] * worse + [0] * better + [1] * 100, [0] * worse + [1] * better + [1] * 100))
    assert found["conclusion"] == conclusion
    assert found["difference"]["value"] == pytest.approx((better - worse) / (100 + worse + better))
    if conclusion == "cannot tell":
        times = found["more_cases"] // 120 + 1
        assert (
            pass_rate(compared(([1] * 12 + [0] * 8 + [1] * 100) * times, ([0] * 12 + [1] * 108) * times))["conclusion"]
            == "worse"
        )


def test_flips_in_one_group_are_one_piece_of_evidence():
    assert (
        pass_rate(compared([1] * 100, [0] * 20 + [1] * 80, group=[n // 20 for n in range(100)]))["conclusion"]
        == "cannot tell"
    )


def test_a_slice_can_be_worse_while_the_whole_is_not():
    summary = compared(
        [1] * 20 + [0] * 20, [0] * 20 + [1] * 20, "dataset.slices=locale", locale=["zh"] * 20 + ["en"] * 20
    )
    assert pass_rate(summary)["conclusion"] == "cannot tell"
    assert {each["value"]: each["conclusion"] for each in summary["slices"]} == {"zh": "worse", "en": "better"}


def test_flips_show_both_reasons_and_unpaired_cases_are_counted(model):
    scores_in_text(model)

    def rows(**cases):
        return [
            {"id": name, "input": question, "output": f"score={score} ."} for name, (question, score) in cases.items()
        ]

    judge(rows(flips=("q", 0.9), errs=("q", 1), edited=("old", 1), gone=("q", 1)), "out=a")
    judge(rows(new=("q", 1), edited=("new", 0), errs=("q", 7), flips=("q", 0.2)), "out=b", "run.seed=1")
    done = cli("compare", "a", "b", "out=both")
    with open("both/summary.json") as file:  # noqa: PTH123
        summary = json.load(file)
    assert summary["cases"] == {"paired": 2, "only_a": 1, "only_b": 1, "changed": 1}
    assert (pass_rate(summary)["cases"], summary["config"]) == (1, {"run.seed": [0, 1]})
    assert all(text in done.stdout for text in ("flips now fails", "It says 0.9", "It says 0.2", "run.seed: 0 -> 1"))
    assert done.returncode == 0


@pytest.mark.parametrize(
    "change", ["judge.relevance.rubric=Another.", "model=openai:gpt-4.1", "judge.relevance.threshold=0.9"]
)
def test_scores_from_different_judges_are_not_compared(model, change):
    with pytest.raises(evalfw.ConfigError, match="not of one kind"):
        evalfw.compare(judge(2).id, judge(2, change).id)


def test_the_judges_that_are_the_same_are_still_compared(model):
    summary = evalfw.compare(judge(2).id, judge(2, "judge=relevance,conciseness").id).summary
    assert ({each["judge"] for each in summary["measures"]}, list(summary["not_compared"])) == (
        {"relevance"},
        ["conciseness"],
    )


def test_a_pairwise_judge_compares_two_stored_runs(model):
    a, b = (
        evalfw.run(dataset([{"input": f"q{n}", "output": text} for n in range(3)]), "judge=[]").id
        for text in ("old", "new")
    )
    model.script = lambda asked: json.dumps(
        {"reasoning": "", "winner": "A" if "<output_a>\nnew" in asked.prompt else "B"}
    )
    found = evalfw.compare(a, b, "judge=pairwise", OPENAI).summary["judges"]["pairwise"]
    assert (found["scored"], found["win_rate"]["value"], found["position_consistency"]["value"]) == (3, 0, 1)


def test_cases_lost_to_judge_errors_are_counted_for_each_run():
    a, b = recorded([None] * 2 + [1] * 98), recorded([1] + [None] * 20 + [1] * 79)
    result = evalfw.compare(a.id, b.id)
    assert result.summary["judge_errors"] == {"recorded": {"cases": 21, "in_a": 2, "in_b": 20}}
    text = (result.out / "summary.md").read_text()
    assert "2 in A and 20 in B" in text
    assert "Cannot tell A from B, with some cases lost to judge errors" in text
    assert "no difference" not in text


@pytest.mark.parametrize(("errors", "conclusion"), [(3, "better"), (10, "cannot tell"), (20, "cannot tell")])
@pytest.mark.parametrize("is_swapped", [False, True])
def test_a_difference_that_judge_errors_could_undo_is_not_concluded(errors, conclusion, is_swapped):
    sides = [[0] * 10 + [1] * 90, [1] * (100 - errors) + [None] * errors]
    if is_swapped:
        sides, conclusion = sides[::-1], conclusion.replace("better", "worse")
    summary = compared(*sides, "dataset.slices=locale", locale=["en"] * 100)
    for found in (pass_rate(summary), *summary["slices"]):
        assert (found["conclusion"], found["unscored"]) == (conclusion, errors)


def test_a_sweeps_lead_that_judge_errors_could_undo_is_not_real():
    recorded([0] * 10 + [1] * 90, path="a.jsonl")
    recorded([1] * 80 + [None] * 20, path="b.jsonl", output=["other"] * 100)
    result = evalfw.run("-m", "dataset.path=a.jsonl,b.jsonl", "judge=recorded", "gate.max_errors=0.3")
    [winner] = result.summary["winners"]
    assert (winner["best"], winner["is_real"], winner["leads"][0]["unscored"]) == (1, False, 20)
