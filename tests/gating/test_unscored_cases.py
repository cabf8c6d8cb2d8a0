import json
from pathlib import Path

import pytest

import evalfw
from tests.helpers import cli, recorded, write

BASELINE = "gate.baseline=baseline.json"
ERRORS_ALLOWED = "gate.max_errors=0.3"


def baseline_without_scores(unscored, size):
    """As version 0.1.0 wrote it for a run with judge errors."""
    assert cli("baseline", recorded([1] * size).id, "baseline.json").returncode == 0
    card = json.loads(Path("baseline.json").read_text())
    for number in range(unscored):
        card["cases"][str(number)]["values"] = [None, None]
    write("baseline.json", json.dumps(card))


def said(result):
    return (result.out / "summary.md").read_text()


def test_a_run_with_errors_that_could_hide_a_drop_is_no_baseline():
    erring = recorded([None] * 20 + [1] * 80, ERRORS_ALLOWED)
    done = cli("baseline", erring.id, "baseline.json")
    assert (erring.exit_code, done.returncode, Path("baseline.json").exists()) == (0, 2, False)
    assert f"evalfw resume {erring.id}" in " ".join(done.stderr.split())
    with pytest.raises(evalfw.ConfigError, match=r"^\S+ cannot be a baseline. recorded had errors on 20 of 100"):
        recorded([1] * 100, f"gate.baseline={erring.id}", "gate.tolerance=0.19")
    assert recorded([1] * 100, f"gate.baseline={erring.id}", "gate.tolerance=0.2").exit_code == 0


@pytest.mark.parametrize(("errors", "tolerance"), [(4, 0), (10, 0.1)])
def test_errors_too_few_to_matter_are_accepted_and_counted(errors, tolerance):
    scores, words = [None] * errors + [1] * (100 - errors), (ERRORS_ALLOWED, f"gate.tolerance={tolerance}")
    done = cli("baseline", recorded(scores, *words).id, "baseline.json")
    assert f"had errors on {errors} cases" in done.stdout
    again = recorded(scores, BASELINE, *words)
    assert (again.exit_code, again.summary["baseline"]["left_out"]) == (0, {"unscored": {"recorded": errors}})


@pytest.mark.parametrize(("score", "code"), [(0, 1), (1, 0)])
def test_cases_that_the_baseline_could_not_score_are_not_exempt(score, code):
    baseline_without_scores(20, 100)
    result = recorded([score] * 20 + [1] * 80, BASELINE)
    assert result.exit_code == code
    assert "leaves out 20 cases for which the baseline has no score" in said(result)
    assert ("may hide a drop" in said(result)) == bool(code)


def test_a_loss_on_unscored_cases_counts_towards_the_tolerance():
    baseline_without_scores(100, 1000)
    assert recorded([0] * 190 + [1] * 810, BASELINE, "gate.tolerance=0.1").exit_code == 1


@pytest.mark.parametrize(("score", "code"), [(0, 1), (1, 0)])
def test_unscored_cases_are_not_exempt_when_stopping_early(score, code):
    baseline_without_scores(300, 2000)
    result = recorded([score] * 300 + [1] * 1700, BASELINE, "gate.tolerance=0.1", "gate.early_stop=true")
    assert (result.exit_code, "early_stop" in result.summary) == (code, not code)
    assert list(result.summary["baseline"]["left_out"]) == ["unscored"]


def test_new_cases_are_counted():
    baseline_without_scores(0, 20)
    assert "left_out" not in recorded([1] * 20, BASELINE).summary["baseline"]
    result = recorded([1] * 20 + [0] * 3, BASELINE)
    assert result.summary["baseline"]["left_out"] == {"new": 3}
    assert "leaves out 3 cases that the baseline lacks" in said(result)
