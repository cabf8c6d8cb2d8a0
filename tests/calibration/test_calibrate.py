import json
import os
import random
import shutil
from pathlib import Path

import pytest

import evalfw
from tests.helpers import OPENAI, SMALL, cli, column, dataset, judge, recorded, refusal, scores_in_text, values, write

ON_FIVE = "judge=recorded", "judge.recorded.scale={min:1,max:5}", "judge.recorded.threshold=3"


def rows(scores, labels):
    pairs = enumerate(zip(scores, labels, strict=True))
    return [
        {"id": n, "input": f"q{n}", "output": f"score={s} .", "score": s, "label": label} for n, (s, label) in pairs
    ]


def agreement(labelled, *words):
    [found] = evalfw.calibrate(dataset(labelled), *(words or ["judge=recorded"])).summary["judges"].values()
    return found["agreement"]


def refused(labelled, *words):
    with pytest.raises(evalfw.ConfigError) as raised:
        agreement(labelled, *words)
    return str(raised.value)


def too_lenient(count=200):
    """A judge that ranks perfectly, but passes everything from 0.5 where people pass from 0.8."""
    scores = [round(0.3 + 0.7 * n / count, 3) for n in range(count)]
    return rows(scores, [score >= 0.8 for score in scores])


def test_the_figures_of_a_table_worked_by_hand():
    found = agreement(rows([1] * 50 + [0] * 50, [1] * 45 + [0] * 5 + [1] * 15 + [0] * 35))
    names = "accuracy", "commonest_answer", "kappa", "good_passed", "bad_caught", "auc"
    assert values(found, *names) == pytest.approx([0.8, 0.6, 0.6, 0.75, 0.875, 0.8125])
    assert found["confusion"] == {"levels": ["fail", "pass"], "counts": [[35, 5], [15, 45]]}


def test_the_worst_disagreements_come_first_with_the_judges_reasoning(model):
    scores_in_text(model)
    found = agreement(rows([0.6, 0.95, 0.1, 0.9], ["fail", "fail", "pass", "pass"]), "judge=relevance", OPENAI)
    shown = [(case["id"], case["label"], case["reasoning"]) for case in found["disagreements"]]
    assert shown == [("1", "fail", "It says 0.95"), ("2", "pass", "It says 0.1"), ("0", "fail", "It says 0.6")]


@pytest.mark.parametrize(
    ("good", "bad", "words"),
    [
        (True, False, []),
        (" Yes", "NO", []),
        ("通过", "不通过", []),
        (1, 0, []),
        ("4", "2,0", []),
        (3, 1, ["dataset.label_scale={min:0,max:3}", "dataset.label_threshold=2"]),
        ("Exact", "partial", ["dataset.label_scale={none:0,partial:1,exact:2}", "dataset.label_threshold=exact"]),
        (5, 3, ["dataset.label_threshold=4"]),
    ],
)
def test_labels_on_any_scale(good, bad, words):
    found = agreement(rows([5, 4, 1, 3] * 3, [good, good, bad, bad] * 3), *ON_FIVE, *words)
    assert found["confusion"]["counts"] == [[3, 3], [0, 6]]


@pytest.mark.parametrize(
    ("labels", "words", "message"),
    [
        ([0, 1, 2, 3], ON_FIVE, "has the label 0, so"),
        ([1, 2, 3, 3], ON_FIVE, "or be on a shorter one"),
        ([0, 1, 1, 0], ["judge=relevance_0to3", OPENAI], "or be on a shorter one"),
        (["pass", "fail", "maybe", "pass"], ["judge=relevance", OPENAI], "The case 2 has the label 'maybe'"),
        ([1, 2, 3, 7], [*ON_FIVE, "dataset.label_scale=judge"], "label 7.0, which is not on"),
        ([1, 2, 3, 7], [*ON_FIVE, "dataset.label_scale={min:0,max:10}"], "label_threshold is not set"),
        ([None] * 4, ON_FIVE, "has no label for recorded"),
        ([1, 0, 1, 0], ["judge=relevance,conciseness", OPENAI], "Give each its own"),
    ],
)
def test_a_doubtful_scale_is_a_message_before_any_call(model, labels, words, message):
    labelled = [
        row | {"label": label and str(label) if label != 0 else "0"}
        for row, label in zip(rows([1] * 12, labels * 3), labels * 3, strict=True)
    ]
    assert message in refused(labelled, *words)
    assert not model.requests


def test_each_judge_has_its_own_column(model):
    labelled = [{"input": f"q{n}", "output": "a", "Relevance label": n % 2, "brief": "yes"} for n in range(4)]
    words = "judge=relevance,conciseness", OPENAI
    found = evalfw.calibrate(dataset([row | {"label_conciseness": 1} for row in labelled]), *words).summary["judges"]
    assert [each["agreement"]["accuracy"]["value"] for each in found.values()] == [0.5, 1]
    assert "no label for conciseness" in refused(labelled, *words)


def test_several_people_give_a_majority_and_a_ceiling():
    people = [[1, 1, None]] * 8 + [[0, 0, None]] * 8 + [[1, 0, 1]] * 3 + [[0, 1, None]]
    labelled = [
        {"id": n, "score": 1, **{f"Rater {k}": each for k, each in enumerate(row)}} for n, row in enumerate(people)
    ]
    found = agreement(labelled)
    assert (found["labels"], found["split"], found["confusion"]["counts"]) == (19, 1, [[0, 8], [0, 11]])
    assert (found["people"]["pairs"], found["people"]["accuracy"]["value"]) == (20, 0.8)


def test_rows_of_one_group_count_for_less():
    labelled = rows([n // 20 % 2 for n in range(200)], [n // 20 % 2 != (n < 40) for n in range(200)])
    apart, grouped = (
        agreement(each)["kappa"] for each in (labelled, [row | {"group": row["id"] // 20} for row in labelled])
    )
    assert grouped["value"] == apart["value"]
    assert grouped["high"] - grouped["low"] > 3 * (apart["high"] - apart["low"])


@pytest.mark.parametrize(
    ("count", "wrong", "conclusion"),
    [(200, 10, "trusted"), (200, 80, "not trusted"), (40, 6, "too few labels"), (12, 0, "too few labels")],
)
def test_the_conclusion(count, wrong, conclusion):
    found = agreement(rows([n % 2 for n in range(count)], [n % 2 != (n < wrong) for n in range(count)]))
    assert found["conclusion"] == conclusion
    if more := found.get("more_labels"):
        times = 2 * (count + more) // count
        again = agreement(
            rows([n % 2 for n in range(count)] * times, [n % 2 != (n < wrong) for n in range(count)] * times)
        )
        assert again["conclusion"] == "trusted"


def test_labels_that_are_all_the_same_show_nothing():
    found = agreement(rows([1] * 100, [True] * 100))
    assert (found["conclusion"], found["is_lopsided"], "kappa" in found) == ("too few labels", True, False)


def test_a_minimum_kappa_is_a_gate_in_a_calibration_and_in_later_runs():
    words = dataset(too_lenient()), "judge=recorded"
    assert evalfw.run(*words, "gate.kappa=0.1").exit_code == 1
    assert [evalfw.calibrate(*words, f"gate.kappa={bar}").exit_code for bar in (0.1, 0.6)] == [0, 1]
    assert [evalfw.run(*words, f"gate.kappa={bar}").exit_code for bar in (0.1, 0.6)] == [0, 1]


def test_the_calibration_is_beside_the_judge_and_holds_until_its_rubric_or_model_changes(model):
    scores_in_text(model)
    write("conf/judge/team/ours.yaml", "extends: relevance")
    words = dataset(too_lenient()), "judge=team/ours", OPENAI

    def shown(*more):
        return evalfw.run(*words, "run.limit=1", *more).summary["judges"]["ours"].get("calibration")

    assert "ours is not calibrated" in cli(*words, "run.limit=1").stdout
    measured = evalfw.calibrate(*words).summary["judges"]["ours"]["agreement"]
    assert Path(measured["file"]) == Path("conf/judge/team/ours.calibration.json")
    shutil.rmtree(".evalfw")
    assert (shown()["kappa"], shown("model.timeout_s=5")["conclusion"]) == (measured["kappa"], "not trusted")
    for change in (
        "judge.ours.rubric=Another.",
        "model=openai:gpt-4.1",
        "model.params.temperature=1",
        "judge.ours.threshold=0.6",
    ):
        assert shown(change) is None


def test_with_no_conf_nothing_is_written_outside_the_store():
    agreement(too_lenient())
    assert {path.name for path in Path().iterdir()} == {"rows.jsonl", ".evalfw"}
    assert recorded([1]).summary["judges"]["recorded"]["calibration"]["labels"] == 200


def test_a_fitted_threshold_only_ever_shows_cross_validated_figures():
    rng = random.Random(0)
    labelled = [row | {"label": row["score"] + rng.gauss(0, 0.1) >= 0.8} for row in too_lenient()]
    fitted = agreement(labelled)["fitted"]
    assert fitted["threshold"] == pytest.approx(0.8, abs=0.06)
    word = f"judge.recorded.threshold={fitted['threshold']}"
    shown = recorded([1], word).summary["judges"]["recorded"]["calibration"]
    assert (shown["kappa"], shown["is_cross_validated"]) == (fitted["kappa"], True)
    again = agreement(labelled, "judge=recorded", word)
    in_sample = sum((row["score"] >= fitted["threshold"]) == row["label"] for row in labelled) / 200
    assert again["is_cross_validated"]
    assert again["accuracy"]["value"] < in_sample


def test_a_fitted_threshold_does_not_move_where_people_pass():
    labelled = rows([2, 3, 4, 5, 5] * 10, [1, 2, 3, 4, 5] * 10)
    assert agreement(labelled, *ON_FIVE)["fitted"]["threshold"] == 4
    assert agreement(labelled, *ON_FIVE, "judge.recorded.threshold=4")["accuracy"]["value"] == 1


def test_the_judges_examples_and_unlabelled_rows_are_not_judged(model):
    write("conf/judge/ours.yaml", "{extends: relevance, examples: [{input: q0, output: 'score=1 .', score: 1}]}")
    assert agreement(rows([1, 1, 1], [True, None, False]), "judge=ours", OPENAI)["labels"] == len(model.requests) == 1


def test_a_label_applies_only_to_the_output_that_it_was_given_for(model):
    write("app.py", "def answer(question): return 'score=1 .' if question == 'q0' else 'new'")
    result = judge(rows([1, 1], ["pass", "fail"]), "target=python", "target.app=app:answer", "dataset.labels=random")
    assert column(result, "label") == ["pass", None]
    assert result.summary["judges"]["relevance"]["labels"]["given"] == 1


def test_an_incomplete_calibration_is_not_saved():
    result = evalfw.calibrate(dataset(rows([1, None], [1, 0])), "judge=recorded")
    assert result.exit_code == 3
    assert "calibration" not in recorded([1]).summary["judges"]["recorded"]


def test_a_damaged_calibration_file_is_named():
    write("conf/judge/recorded.calibration.json", "<<<<<<< HEAD")
    assert "recorded.calibration.json is not as" in refusal(dataset(rows([1], [1])), "judge=recorded")


def rivals(count, wrong):
    """Each model is wrong on every so many rows."""
    return [
        {
            "input": f"q{n}",
            "label": n % 2,
            "output": " ".join(f"{name}={int(n % 2 != (n % every == 1))}" for name, every in wrong.items()) + " .",
        }
        for n in range(count)
    ]


def test_a_sweep_names_the_cheapest_that_is_as_good_even_from_the_cache(model):
    scores_in_text(model)
    labelled = rivals(500, {"gpt-4.1": 167, "gpt-4.1-mini": 125, "gpt-4.1-nano": 5})
    words = "-m", dataset(labelled), "judge=relevance", "model=openai:gpt-4.1-nano,openai:gpt-4.1,openai:gpt-4.1-mini"
    for _ in range(2):
        [choice] = evalfw.calibrate(*words).summary["choices"]
        assert ([each["job"] for each in choice["ranking"]], choice["chosen"]["job"]) == ([1, 2, 0], 2)
    assert len(model.requests) == 1500
    assert len(json.loads(Path(".evalfw/calibrations/relevance.calibration.json").read_text())["calibrations"]) == 3


def test_a_sweep_on_few_labels_does_not_choose(model):
    scores_in_text(model)
    labelled = rivals(40, {"gpt-4.1": 19, "gpt-4.1-mini": 11})
    done = cli("calibrate", "-m", dataset(labelled), "judge=relevance", "model=openai:gpt-4.1,openai:gpt-4.1-mini")
    assert "too few labels to choose" in done.stdout


def test_a_cascades_band_keeps_the_agreement_and_saves_money(model):
    scores_in_text(model)
    write(
        "conf/judge/ours.yaml",
        """
        type: cascade
        members:
          cheap: {extends: relevance, model: 'openai:gpt-4.1-nano'}
          dear: {extends: relevance, model: 'openai:gpt-4.1'}
        """,
    )
    labels = [n % 2 if 0.4 <= n / 200 <= 0.6 else int(n > 100) for n in range(200)]
    labelled = [
        {"input": "q", "output": f"gpt-4.1-nano={n / 200} gpt-4.1={label} .", "label": label}
        for n, label in enumerate(labels)
    ]
    fitted = agreement(labelled, "judge=ours")["fitted"]
    assert fitted["band"] == pytest.approx([0.4, 0.6], abs=0.04)
    assert fitted["kappa"]["value"] > 0.94
    assert fitted["usd_per_1000"] / fitted["dear_alone"]["usd_per_1000"] == pytest.approx(0.05 + 0.2, abs=0.04)
    later = evalfw.run("dataset.path=rows.jsonl", "judge=ours", f"judge.ours.band={list(fitted['band'])}").summary[
        "judges"
    ]["ours"]
    assert later["calibration"]["kappa"] == fitted["kappa"]
    assert later["escalated"]["value"] == pytest.approx(0.2, abs=0.04)


def test_the_demo_needs_no_key_and_says_who_labelled_it():
    done = cli("calibrate", SMALL)
    assert done.returncode == 0
    assert "correctness against 60 labels" in done.stdout
    assert "model-labelled" in done.stdout
    assert not list(Path().rglob("*.calibration.json"))


def test_trying_other_thresholds_keeps_each_ones_calibration():
    evalfw.calibrate("-m", dataset(too_lenient()), "judge=recorded", "judge.recorded.threshold=0.5,0.6")
    for threshold in (0.5, 0.6):
        assert "calibration" in recorded([1], f"judge.recorded.threshold={threshold}").summary["judges"]["recorded"]


def test_a_few_labels_do_not_take_the_place_of_many():
    agreement(too_lenient())
    assert agreement(too_lenient(8))["is_outweighed"]
    assert recorded([1]).summary["judges"]["recorded"]["calibration"]["labels"] == 200


def test_new_labels_measure_the_threshold_in_use_even_beside_some_that_fitted_it():
    word = f"judge.recorded.threshold={agreement(too_lenient())['fitted']['threshold']}"
    stricter = [
        row | {"input": "new", "id": f"new {row['id']}", "label": row["score"] >= 0.97} for row in too_lenient()
    ]
    assert agreement([*stricter, too_lenient()[0]], "judge=recorded", word)["kappa"]["value"] < 0.3


def test_jobs_in_which_people_pass_at_different_marks_are_not_ranked():
    words = (
        "-m",
        dataset(rows([1, 2, 3, 4, 5] * 10, [1, 2, 3, 4, 5] * 10)),
        *ON_FIVE[:1],
        "judge.recorded.scale={min:1,max:5}",
    )
    assert evalfw.calibrate(*words, "judge.recorded.threshold=3,4").summary["choices"] == [{"labels_differ": True}]
    [choice] = evalfw.calibrate(*words, "judge.recorded.threshold=3,4", "dataset.label_threshold=4").summary["choices"]
    assert choice["chosen"]["job"] == 1


def test_a_list_of_people_is_not_swept():
    labelled = [{"id": n, "score": n % 2, "a": n % 2, "b": n % 2} for n in range(4)]
    assert len(evalfw.calibrate("-m", dataset(labelled), "judge=recorded", "dataset.columns.label=a,b").jobs) == 1


@pytest.mark.parametrize("kind", ["function", "langsmith", "weave"])
def test_an_edit_of_a_judges_code_voids_its_calibration_but_one_of_its_neighbours_does_not(kind):
    def is_calibrated(*verb, least, app):
        argument = "outputs" if kind == "langsmith" else "output"
        check = f"def long(x): return len(x) > LEAST\ndef check({argument}): return long({argument})"
        write("checks.py", f"LEAST = {least}\n{check}\ndef app(): return {app}")
        words = dataset(rows([1], [1])), f"judge={kind}", f"judge.{kind}.function=checks:check"
        return "was calibrated" in cli(*verb, *words, env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}).stdout

    is_calibrated("calibrate", least=0, app=1)
    assert (is_calibrated(least=0, app=2), is_calibrated(least=5, app=2)) == (True, False)


def test_a_panel_of_pairwise_judges_is_measured_as_one(model):
    model.script = lambda asked: json.dumps(
        {"reasoning": "", "winner": "A" if "<output_a>\ngood" in asked.prompt else "B"}
    )
    write("conf/judge/ours.yaml", "{type: panel, members: {a: pairwise, b: pairwise}}")
    pairs = [
        {"input": f"q{n}", "output": "good", "output_b": "bad", "label": label} for n, label in enumerate(["A", "tie"])
    ]
    assert agreement(pairs, "judge=ours", OPENAI)["accuracy"]["value"] == 0.5


def test_copies_of_an_output_are_no_further_evidence():
    distinct = [{"input": "q", "output": "yes", "label": "pass"}, {"input": "q", "output": "no", "label": "fail"}]
    copies = [row | {"id": str(number), "reference": "yes"} for number, row in enumerate(distinct * 30)]
    result = evalfw.calibrate(dataset(copies), "judge=exact_match", "gate.kappa=0.6")
    found = result.summary["judges"]["exact_match"]["agreement"]
    assert (found["labels"], found["conclusion"], result.exit_code) == (2, "too few labels", 1)
