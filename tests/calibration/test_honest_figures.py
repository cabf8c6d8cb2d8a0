"""A judge gets no credit for labels that it was shown, nor for being picked on them."""

import json
import random
import textwrap

import numpy as np
import pytest

import evalfw
from evalfw.stats.selection import optimism
from tests.helpers import OPENAI, dataset, write
from tests.servers.model import verdict

ROWS = [
    {"input": f"What does order {number} cost?", "output": f"About ${number}.", "label": number % 2}
    for number in range(40)
]
WRONG = ROWS[:12]
PASTED = {
    "plainly": lambda row: f"Q: {row['input']} A: {row['output']}",
    "wrapped": lambda row: textwrap.fill(f'"{row["input"].upper()}" -> "{row["output"]}"', 12),
    "as JSON": json.dumps,
    "the question alone": lambda row: row["input"],
}


def agreement_with(model, rows, rubric, *words):
    write("conf/judge/ours.yaml", json.dumps({"rubric": rubric, "scale": {"min": 0, "max": 1}, "threshold": 1}))
    model.script = lambda asked: verdict(next(row["label"] for row in rows if row["input"] in asked.prompt))
    result = evalfw.calibrate(dataset(rows), "judge=ours", OPENAI, *words)
    return result, result.summary["judges"]["ours"]["agreement"]


@pytest.mark.parametrize("paste", PASTED.values(), ids=PASTED)
def test_rows_that_were_pasted_into_the_rubric_count_as_disagreements(model, paste):
    result, found = agreement_with(model, ROWS, "\n".join(["Be right.", *map(paste, WRONG)]), "gate.kappa=0.6")
    assert (found["labels"], found["left_out"]["quoted"], len(model.requests)) == (28, 12, 28)
    assert found["deciding"]["kappa"]["value"] == pytest.approx(0.4)
    assert result.exit_code == 1 and found["conclusion"] != "trusted"
    assert evalfw.run(dataset(ROWS), "judge=ours", OPENAI, "gate.kappa=0.6").exit_code == 1


def test_errors_that_are_tolerated_count_as_disagreements(model):
    write("conf/judge/ours.yaml", "rubric: Be right.\nscale: {min: 0, max: 1}\nthreshold: 1")
    rows = [{"input": f"q{number}", "output": f"a{number % 2}", "label": number % 2} for number in range(100)]
    model.script = lambda asked: (
        "?" if "0\n</input" in asked.prompt or "2\n</input" in asked.prompt else verdict(int("a1" in asked.prompt))
    )
    words = "judge=ours", OPENAI, "model.retries=0", "gate.max_errors=0.4", "gate.kappa=0.6"
    result = evalfw.calibrate(dataset(rows), *words)
    assert result.exit_code == 1
    assert result.summary["judges"]["ours"]["agreement"]["deciding"]["kappa"]["value"] == pytest.approx(0.6)


def test_chinese_rows_are_found_however_they_are_wrapped(model):
    rows = [{"input": f"第{number}号订单何时发货", "output": "明天", "label": number % 2} for number in range(40)]
    assert agreement_with(model, rows, "例如：第3号订单\n何时发货？明天。")[1]["left_out"]["quoted"] == 1


def test_a_short_or_common_answer_in_the_rubric_stays(model):
    refusal = "I am sorry but I cannot help with that"
    rows = [row | {"output": "No" if number == 0 else refusal} for number, row in enumerate(ROWS)]
    found = agreement_with(model, rows, f"No answer may be '{refusal}'.")[1]
    assert (found["labels"], found["conclusion"]) == (40, "trusted")


def test_the_best_of_equal_judges_is_reported_and_saved_without_its_luck(model):
    rows = [{"input": f"q{number}", "output": f"a{number % 2}", "label": number % 2} for number in range(60)]

    def script(asked):
        is_wrong = random.Random(asked.body["model"] + asked.prompt).random() < 0.2
        return verdict(int(("a1" in asked.prompt) != is_wrong))

    model.script, words = script, (dataset(rows), "judge=relevance")
    sweep = evalfw.calibrate("-m", *words, "model=" + ",".join(f"openai:m{number}" for number in range(10))).summary
    best = sweep["choices"][0]["ranking"][0]["job"]
    found = sweep["jobs"][best]["judges"]["relevance"]["agreement"]
    assert found["kappa"]["value"] + found["optimism"] > 0.72 and found["kappa"]["value"] < 0.72

    kappas = [job["judges"]["relevance"]["agreement"]["kappa"]["value"] for job in sweep["jobs"]]
    assert max(kappas) == pytest.approx(found["kappa"]["value"])

    words = *words, f"model=openai:m{best}"
    assert evalfw.run(*words).summary["judges"]["relevance"]["calibration"]["kappa"] == found["kappa"]
    assert evalfw.calibrate(*words).summary["judges"]["relevance"]["agreement"]["kappa"] == found["kappa"]


def test_the_best_of_equal_targets_is_reported_without_its_luck():
    write(
        "app.py", "import random\ndef answer(question, n): return str(random.Random(f'{question} {n}').random() < 0.5)"
    )
    words = "target=python", "target.app=app:answer", "judge=contains", "judge.contains.text=rue"
    rows = dataset([{"input": f"q{number}"} for number in range(60)])
    [winner] = evalfw.run("-m", rows, *words, "target.args.n=" + ",".join(map(str, range(10)))).summary["winners"]
    assert 0.4 < winner["score"]["value"] < winner["measured"]["value"] - 0.02


@pytest.mark.parametrize("lead", [0, 0.4])
def test_with_the_allowance_a_winners_score_is_unbiased(lead):
    rng, errors, chances = np.random.default_rng(0), [], np.array([0.5 + lead, *[0.5] * 9])
    for _ in range(100):
        passes = rng.random((100, 10)) < chances
        best = passes.mean(axis=0).argmax()
        owed = optimism(lambda weights, passes=passes: weights @ passes / weights.sum(), np.arange(100))
        errors.append(passes[:, best].mean() - owed - chances[best])
    assert np.mean(errors) == pytest.approx(0, abs=0.015)
