"""pass^k, and rows that record several tries of one case."""

import random
from itertools import combinations
from statistics import fmean

import pytest

import evalfw
from evalfw.results.lookup import find_run
from evalfw.stats.reliability import chance_that_all_pass
from tests.helpers import cli, column, dataset, reference_data, refusal, summary_in, values, write

TRIES = ["dataset.columns.repeat=trial", "judge=recorded"]
UNEVEN = {"a": [1, 1, 1, 0], "b": [1, 0], "c": [1], "d": [0, 1, 1]}


def rows_of(scores, first=0):
    """In no order."""
    rows = [
        {"id": name, "trial": trial, "input": f"q {name}", "output": f"{name}{trial}", "score": score}
        for name, tries in scores.items()
        for trial, score in enumerate(tries, start=first)
    ]
    return random.Random(0).sample(rows, len(rows))


def run(scores, *words):
    return evalfw.run(dataset(rows_of(scores)), *TRIES, *words)


def figures(result, *names):
    return values(result.summary["judges"]["recorded"], *names)


def test_the_published_figures_of_tau_bench():
    result = evalfw.run(
        f"dataset.path={reference_data('tau_airline/episodes.jsonl')}",
        "dataset.columns.id=task_id",
        *TRIES,
        "judge.recorded.column=reward",
    )
    found = figures(result, "pass_rate", "pass^2", "pass^3", "pass^4")
    assert found == pytest.approx([0.420, 0.273, 0.220, 0.200], abs=5e-4)
    assert (result.summary["cases"], result.summary["repeats"]) == (50, 4)


def test_the_estimator_is_the_share_of_subsets_that_all_pass():
    rng = random.Random(0)
    for _ in range(100):
        outcomes = [rng.random() < 0.7 for _ in range(rng.randint(2, 7))]
        k = rng.randint(2, len(outcomes))
        assert chance_that_all_pass(outcomes, k) == pytest.approx(fmean(map(all, combinations(outcomes, k))))


@pytest.mark.parametrize("first", [0, 1])
def test_each_case_counts_once_however_many_tries_it_has(first):
    result = evalfw.run(dataset(rows_of(UNEVEN, first)), *TRIES)
    expected = [fmean([3 / 4, 1 / 2, 1, 2 / 3]), fmean([1 / 2, 0, 1 / 3]), fmean([1 / 4, 0]), 0]
    assert figures(result, "pass_rate", "pass^2", "pass^3", "pass^4") == pytest.approx(expected)
    lines = {(line["id"], line["repeat"]): (line["output"], line["score"]) for line in result.results()}
    assert lines == {
        (name, repeat): (f"{name}{repeat + first}", score)
        for name, tries in UNEVEN.items()
        for repeat, score in enumerate(tries)
    }
    assert (result.exit_code, "Cases have from 1 to 4 tries" in result.summary["notes"][0]) == (0, True)


def test_records_can_be_read_from_any_start():
    with find_run(run(UNEVEN).id, None) as (store, stored):
        everything = [record.case.output for record in store.records(stored)]
        assert len(everything) == stored.size == 10
        for start in range(11):
            assert [record.case.output for record in store.records(stored, start)] == everything[start:]


def test_a_live_targets_repeats_have_it_and_a_crash_is_a_failed_try():
    calls = iter(["yes", "yes", None])
    result = evalfw.run(
        dataset([{"input": "q", "reference": "yes"}]),
        "judge=exact_match",
        "run.repeats=3",
        target=lambda question: next(calls).lower(),
    )
    assert values(result.summary["judges"]["exact_match"], "pass^2", "pass^3") == pytest.approx([1 / 3, 0])


def test_a_minimum_can_come_from_a_word_a_file_or_a_stored_config():
    scores = {"a": [1, 1], "b": [1, 0]}
    write("conf/experiment/strict.yaml", "gate:\n  pass^2: 0.6\n")
    assert cli(dataset(rows_of(scores)), *TRIES, "gate.pass^2=0.5").returncode == 0
    assert run(scores, "experiment=strict").exit_code == 1
    failed = run(scores, "gate.judges.recorded.pass^2=60%")
    assert (failed.exit_code, evalfw.rerun(str(failed.out / "config.yaml")).exit_code) == (1, 1)
    assert "run.repeats of 3 or more" in refusal(dataset(rows_of(scores)), *TRIES, "gate.pass^3=0.5")


def test_a_judges_error_counts_as_a_fail_in_a_gate():
    result = run({"a": [1, 1, None], "b": [1, 1, 1]}, "gate.pass^2=0.9", "gate.max_errors=1")
    assert (figures(result, "pass^2"), result.exit_code) == ([1], 1)
    assert result.summary["checks"][0]["value"] == pytest.approx(2 / 3)


def test_many_tries_are_all_reported_but_few_are_shown():
    result = run({"a": [1] * 40, "b": [1] * 39 + [0]})
    assert figures(result, *(f"pass^{k}" for k in range(2, 41))) == pytest.approx([1 - k / 80 for k in range(2, 41)])
    assert (result.out / "summary.md").read_text().count("| pass") == 10


def test_comparisons_and_baselines_pair_tries_whose_inputs_differ():
    def with_own_inputs(tries, word):
        rows = rows_of({str(number): tries for number in range(20)})
        return dataset([row | {"input": f"{word} {row['output']}"} for row in rows])

    before = evalfw.run(with_own_inputs([1, 1, 1], "hello"), *TRIES)
    assert cli("baseline", before.id, "baseline.json").returncode == 0
    after = evalfw.run(with_own_inputs([1, 0, 1, 1], "hi"), *TRIES, "gate.baseline=baseline.json")
    assert [check["passed"] for check in after.summary["checks"]] == [True, False, False]
    found = {each["measure"]: each for each in evalfw.compare("baseline.json", after.id).summary["measures"]}
    assert [found["pass^2"][key] for key in ("a", "b", "conclusion")] == [1, 0.5, "worse"]


@pytest.mark.parametrize("weights", [[], ["dataset.columns.weight=traffic"]])
def test_a_limit_takes_whole_cases(weights):
    rows = [row | {"traffic": int(row["id"]) + 1} for row in rows_of({str(n): [1, 0, 1] for n in range(12)})]
    result = evalfw.run(dataset(rows), *TRIES, "run.limit=4", *weights)
    assert (result.summary["cases"], column(result, "repeat")) == (4, [0, 1, 2] * 4)


def test_slices_go_by_each_trys_own_row():
    rows = [row | {"variant": row["trial"] // 2} for row in rows_of({"a": [1, 1, 1, 0], "b": [1, 1, 0, 0]})]
    slices = evalfw.run(dataset(rows), *TRIES, "dataset.slices=variant").summary["slices"]["variant"]
    assert {name: (each["cases"], each["judges"]["recorded"]["pass^2"]["value"]) for name, each in slices.items()} == {
        "0": (2, 1),
        "1": (2, 0),
    }


def test_a_gate_stops_early_on_uneven_tries():
    result = run({str(n): [1] * (1 + n % 3) for n in range(300)}, "gate.pass_rate=0.5", "gate.early_stop=true")
    assert (result.exit_code, result.summary["early_stop"]["skipped"] > 200) == (0, True)


def test_each_try_has_its_own_label():
    rows = rows_of({str(n): [1, 0, 1] for n in range(10)})
    rows = [row | {"label": row["score"] if row["trial"] else None} for row in rows]
    agreement = evalfw.calibrate(dataset(rows), *TRIES).summary["judges"]["recorded"]["agreement"]
    assert (agreement["labels"], agreement["kappa"]["value"]) == (20, 1)


def test_stored_tries_are_resumed_rejudged_and_rerun():
    errors = [ValueError("once")]

    def last_digit(output):
        if output == "d2" and errors:
            raise errors.pop()
        return output.endswith("0")

    first = evalfw.run(TRIES[0], dataset=rows_of(UNEVEN), judge=last_digit)
    resumed = evalfw.resume(first.id, judge=last_digit)
    assert (first.exit_code, resumed.exit_code, resumed.summary["judges"]["last_digit"]["scored"]) == (3, 0, 10)
    assert cli("rejudge", resumed.id, "judge=recorded", "out=again").returncode == 0
    assert values(summary_in("again")["judges"]["recorded"], "pass^2") == figures(run(UNEVEN), "pass^2")
    assert column(evalfw.rerun(resumed.id, judge=last_digit), "output") == column(first, "output")


@pytest.mark.parametrize(
    ("change", "words", "message"),
    [
        ({"trial": "0.0"}, [], "line 2: the id 'a' already has a try 0, at line 1"),
        ({"trial": None}, [], "line 2: the repeat should be a whole number"),
        ({"trial": 1.5}, [], "line 2: the repeat should be a whole number"),
        ({"group": "other"}, [], "has tries in different groups"),
        ({"n": 2}, ["dataset.columns.weight=n"], "has tries of different weights"),
        ({}, ["run.repeats=2"], "Leave out run.repeats"),
        ({}, ["dataset.query_log=true"], "dataset.query_log would merge"),
        ({}, ["target=python", "target.app=os.path:basename"], "needs target=recorded"),
        ({}, ["dataset.columns.repeat=null"], "name the column that numbers them with dataset.columns.repeat"),
    ],
)
def test_what_cannot_be_tries_is_refused(change, words, message):
    row = {"id": "a", "trial": 0, "input": "q", "output": "x", "reference": "x", "group": "g", "n": 1}
    assert message in refusal(dataset([row, row | {"trial": 1} | change]), TRIES[0], "judge=exact_match", *words)
