"""`evalfw align` learns what the labels follow, and claims only what held-out labels show."""

import json
import random
import re
from pathlib import Path

import pytest

import evalfw
from tests.helpers import OPENAI, cli, dataset, summary_in, write
from tests.servers.model import Refuse, verdict

JUDGE = "rubric: The answer is helpful.\nscale: {min: 0, max: 1}\nthreshold: 1\n"
RULE = "An answer that promises a refund fails."
WORDS = "judge=ours", OPENAI


@pytest.fixture(autouse=True)
def _our_judge():
    write("conf/judge/ours.yaml", JUDGE)


def labelled(count, seed=0):
    """People fail a rude answer, and one that promises a refund."""
    rng = random.Random(seed)
    kinds = [rng.choice(["fine", "fine", "rude", "refund"]) for _ in range(count)]
    return [
        {
            "id": f"c{number}",
            "input": f"question {number}",
            "output": f"a {kind} reply {number}",
            "label": kind == "fine",
        }
        for number, kind in enumerate(kinds)
    ]


def is_for_the_reviser(asked):
    return "<disagreements" in asked.prompt


def lacks_a_rule(revision=f"The answer is helpful. {RULE}"):
    def script(asked):
        if is_for_the_reviser(asked):
            return json.dumps({"reasoning": "People fail refunds.", "rubric": revision})
        breaks_the_rule = "refund" in asked.prompt and RULE in asked.instructions
        return verdict(int("rude" not in asked.prompt and not breaks_the_rule))

    return script


def alignment_of(result):
    [judge] = result.summary["judges"].values()
    return judge["alignment"]


def shown_to_the_reviser(model):
    prompts = (asked.prompt for asked in model.requests if is_for_the_reviser(asked))
    return {question for prompt in prompts for question in re.findall(r"question \d+", prompt)}


def test_a_missing_rule_is_learned_and_written_beside_the_judge(model):
    model.script = lacks_a_rule()
    done = cli("align", dataset(labelled(200)), *WORDS, "out=out", "gate.kappa=0.8")
    summary = summary_in("out")
    found = summary["judges"]["ours"]["alignment"]
    assert (done.returncode, found["improved"], found["conclusion"]) == (0, True, "trusted")
    assert found["before"]["value"] < 0.7 and found["after"]["value"] > 0.9
    assert found["gain"]["value"] == pytest.approx(found["after"]["value"] - found["before"]["value"])
    assert f"+ {RULE}" in done.stdout and "likely to take" in done.stderr
    assert summary["calls"]["made"] == len(model.requests)
    assert Path("conf/judge/ours.yaml").read_text() == JUDGE
    assert "extends: ours" in Path("conf/judge/ours_aligned.yaml").read_text()

    later = evalfw.run(dataset(labelled(5)), "judge=ours_aligned", OPENAI).summary["judges"]["ours_aligned"]
    assert later["calibration"]["kappa"] == found["after"]


def test_calibrating_an_aligned_judge_leaves_out_what_it_was_made_from(model):
    model.script, rows = lacks_a_rule(), dataset(labelled(200))
    sizes = alignment_of(evalfw.align(rows, *WORDS))["labels"]
    write("conf/judge/child.yaml", "extends: ours_aligned\nanchors: {1: Good.}")
    rows = dataset([row | {"reference": "unseen"} for row in labelled(200)])
    for judge in ("ours_aligned", "child"):
        found = evalfw.calibrate(rows, f"judge={judge}", "model=openai:other").summary["judges"][judge]["agreement"]
        assert (found["labels"], found["conclusion"]) == (sizes["test"], "trusted")
        assert found["left_out"]["learned_from"] == sizes["learn"] + sizes["choose"]


def test_a_judge_in_a_folder_keeps_its_place_and_its_models_address(model):
    model.script = lacks_a_rule()
    write("conf/judge/team/theirs.yaml", JUDGE)
    evalfw.align(dataset(labelled(200)), "judge=team/theirs", "judge.theirs.model=openai:own", "out=out")
    assert "model:\n  use: openai:own\nrubric" in Path("conf/judge/team/theirs_aligned.yaml").read_text()
    cli("report", "latest")
    assert "judge=team/theirs_aligned" in Path("out/summary.md").read_text().replace("\\", "")


def test_a_better_judge_with_errors_is_not_saved(model):
    judge = lacks_a_rule()
    model.script = lambda asked: (
        Refuse(400) if RULE in asked.instructions and re.search(r"fine reply \d\n", asked.prompt) else judge(asked)
    )
    result = evalfw.align(dataset(labelled(300)), *WORDS, "align.rounds=1")
    assert result.exit_code == 3 and not Path("conf/judge/ours_aligned.yaml").exists()


def test_learning_the_rows_by_heart_is_no_improvement(model):
    def script(asked):
        if is_for_the_reviser(asked):
            return json.dumps(
                {"reasoning": "", "rubric": "Fail: " + ", ".join(re.findall(r"refund reply \d+", asked.prompt))}
            )
        known = re.findall(r"refund reply \d+", asked.instructions)
        return verdict(int("rude" not in asked.prompt and not any(f"{each}\n" in asked.prompt for each in known)))

    model.script = script
    result = evalfw.align(dataset(labelled(120)), *WORDS, "gate.kappa=0.8")
    assert (result.exit_code, alignment_of(result)["improved"], alignment_of(result)["gain"]["value"]) == (1, False, 0)
    assert [file.name for file in Path("conf/judge").iterdir()] == ["ours.yaml"]


def test_a_row_keeps_its_part_when_labels_are_added_or_reordered(model):
    model.script = lacks_a_rule()
    rows = labelled(100)
    evalfw.align(dataset(rows), *WORDS)
    tested = {
        re.search(r"question \d+", asked.prompt)[0]
        for asked in model.requests[-alignment_of(evalfw.align(dataset(rows), *WORDS))["labels"]["test"] :]
    }
    more = [row | {"id": f"n{row['id']}", "output": row["output"] + " again"} for row in labelled(150, seed=1)]
    model.script = lacks_a_rule("Be helpful.")
    evalfw.align(dataset([*more, *reversed(rows)]), *WORDS, "align.rounds=5", "run.cache=false")
    assert len(tested) >= 20 and len(shown_to_the_reviser(model)) > 20 and not tested & shown_to_the_reviser(model)


def test_a_test_part_that_has_met_many_judges_needs_fresh_labels(model):
    worn = []
    for number in range(4):
        model.script = lacks_a_rule(f"Version {number}. {RULE}")
        found = alignment_of(evalfw.align(dataset(labelled(160)), *WORDS, "run.cache=false"))
        worn.append(found["needs_fresh_labels"])
    assert worn == [False, False, False, True] and found["file"].endswith("ours_aligned4.yaml")


def test_a_spent_budget_stops_it_and_a_resume_pays_for_nothing_twice(model):
    model.script = lacks_a_rule()
    stopped = evalfw.align(dataset(labelled(100)), *WORDS, "run.max_calls=130")
    assert (stopped.exit_code, len(model.requests)) == (3, 130) and not Path("conf/judge/ours_aligned.yaml").exists()
    resumed = evalfw.resume("latest", "run.max_calls=1000")
    assert alignment_of(resumed)["improved"] and resumed.summary["calls"]["made"] == len(model.requests) == 202


def test_a_reviser_that_fails_leaves_the_run_incomplete(model):
    judge = lacks_a_rule()
    model.script = lambda asked: "No JSON." if is_for_the_reviser(asked) else judge(asked)
    result = evalfw.align(dataset(labelled(80)), *WORDS)
    assert result.exit_code == 3 and "No revision of the rubric" in result.summary["problems"][0]


def test_a_candidate_gains_nothing_by_failing_on_hard_cases(model):
    judge = lacks_a_rule()
    model.script = lambda asked: (
        Refuse(400) if RULE in asked.instructions and "refund" in asked.prompt else judge(asked)
    )
    assert not alignment_of(evalfw.align(dataset(labelled(100)), *WORDS, "align.rounds=1"))["improved"]


def test_another_model_may_revise_and_what_it_writes_stays_text(model, monkeypatch):
    monkeypatch.setenv("HIDDEN", "leaked")
    revision = f"{RULE} Mind ${{oc.env:HIDDEN}} and \\${{this}}, as in notes.md"
    model.script = lacks_a_rule(revision)
    words = dataset(labelled(100)), OPENAI
    evalfw.align(*words, "judge=ours", "align.model=openai:wiser", "judge.ours.sees=[output]")
    assert {asked.body["model"] == "wiser" for asked in model.requests if is_for_the_reviser(asked)} == {True}
    later = evalfw.run(*words, "judge=ours_aligned", "run.cache=false")
    assert revision in model.requests[-1].instructions and "calibration" in later.summary["judges"]["ours_aligned"]


def test_the_threshold_is_a_candidate_and_peoples_pass_mark_stays(model):
    write("conf/judge/ours.yaml", "rubric: Is it good?\nscale: {min: 1, max: 5}\nthreshold: 3\n")
    model.script = lambda asked: verdict(min(5, int(re.search(r"grade (\d)", asked.prompt)[1]) + 1))
    rows = dataset([{"input": f"q{n}", "output": f"grade {n % 5 + 1}", "label": n % 5 + 1} for n in range(150)])
    found = alignment_of(evalfw.align(rows, *WORDS, "align.proposals=0"))
    assert (found["changes"], found["after"]["value"]) == ({"threshold": "4.0"}, 1)
    again = evalfw.calibrate(rows, "judge=ours_aligned", "model=openai:other").summary["judges"]["ours_aligned"]
    assert again["agreement"]["kappa"]["value"] == 1


def test_examples_are_a_candidate(model):
    model.script = lambda asked: verdict(
        int("rude" not in asked.prompt and not ("refund" in asked.prompt and "refund" in asked.instructions))
    )
    found = alignment_of(evalfw.align(dataset(labelled(150)), *WORDS, "align.proposals=0"))
    assert found["improved"] and [each["score"] for each in found["changes"]["examples"]] == ["0"] * 4


def test_a_label_that_every_candidate_contradicts_is_listed(model):
    model.script, rows = lacks_a_rule(), labelled(150)
    slips = {row["id"] for row in rows[:40] if "rude" in row["output"]}
    rows = [row | {"label": True} if row["id"] in slips else row for row in rows]
    doubted = {each["id"] for each in alignment_of(evalfw.align(dataset(rows), *WORDS))["doubted"]}
    assert doubted and doubted <= slips


@pytest.mark.parametrize(
    ("rows", "words", "message"),
    [
        (labelled(25), WORDS, r"Too few labels.*about \d+ more"),
        ([row | {"label": True} for row in labelled(100)], WORDS, "more fails"),
        ([row | {"group": "one"} for row in labelled(100)], WORDS, "split by group"),
        (labelled(100), ("judge=regex", "judge.regex.pattern=a"), "regex judge"),
        (labelled(100), ("-m", "judge=ours,relevance", OPENAI), "one judge on one model"),
        (labelled(100), (*WORDS, "align.model=local"), "does not write"),
        (labelled(100), (*WORDS, "align.short_forms=Good?"), "for the local model"),
    ],
)
def test_what_cannot_work_is_refused_before_any_call(model, rows, words, message):
    with pytest.raises(evalfw.ConfigError, match=message):
        evalfw.align(dataset(rows), *words)
    assert not model.requests


def test_a_judge_of_hits_is_aligned_against_qrels(model):
    model.script = lacks_a_rule()
    write(
        "app.py",
        "def search(query): return [{'id': kind, 'text': f'{kind} {query}'} for kind in ('fine', 'rude', 'refund')]",
    )
    write("qrels.txt", "".join(f"q{n} 0 fine 1\nq{n} 0 rude 0\nq{n} 0 refund 0\n" for n in range(60)))
    queries = dataset([{"id": f"q{number}", "input": f"query {number}"} for number in range(60)])
    found = alignment_of(
        evalfw.align(queries, "dataset.qrels=qrels.txt", "target=python", "target.app=app:search", *WORDS)
    )
    assert found["after"]["value"] == 1 and found["improved"] and sum(found["labels"].values()) == 180
