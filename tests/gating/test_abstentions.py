"""An app cannot pass a gate by giving its judge nothing to decide."""

import pytest

import evalfw
from tests.helpers import cli, dataset, write

JUDGES = """
from evalfw.plugin import JudgeSettings, NotApplicable, Verdict

class OfRows:
    Settings = JudgeSettings
    needs, bounds, threshold = frozenset({"output"}), (0, 1), 0.5

    def __init__(self, settings, resources):
        pass

    async def judge(self, case, output):
        if output.value == "!":
            raise ValueError("The judge failed.")
        return NotApplicable("No claim.") if output.value == "?" else Verdict(output.value == "+")

class OfTheApp(OfRows):
    lets_app_abstain = True
"""


def run(outputs, *words, kind="OfTheApp"):
    """Each character is a case: `+` passes, `-` fails, `?` is not applicable and `!` is a judge error."""
    write("judges.py", JUDGES)
    write("conf/judge/facts.yaml", f"type: judges:{kind}\n")
    rows = [{"id": number, "input": f"q{number}", "output": each} for number, each in enumerate(outputs)]
    return evalfw.run(dataset(rows), "judge=facts", *words)


def failed(result):
    return [check["measure"] for check in result.summary["checks"] if check["passed"] is False]


def test_abstentions_have_their_own_rate_and_leave_the_others():
    result = run("++-?")
    facts = result.summary["judges"]["facts"]
    assert (facts["abstention_rate"]["value"], facts["pass_rate"]["value"], result.exit_code) == (0.25, 2 / 3, 0)


@pytest.mark.parametrize("early_stop", ["false", "true"])
@pytest.mark.parametrize("minimum", ["pass_rate", "mean"])
@pytest.mark.parametrize("answered", [0, 1, 120])
def test_abstaining_does_not_meet_a_minimum(answered, minimum, early_stop):
    result = run("+" * answered + "?" * (200 - answered), f"gate.{minimum}=0.8", f"gate.early_stop={early_stop}")
    assert (result.exit_code, failed(result)) == (1, [minimum])


def test_abstaining_on_some_tries_does_not_meet_a_minimum_on_all_of_them():
    assert failed(run("+?", "run.repeats=2", "gate.pass^2=0.9")) == ["pass^2"]


@pytest.mark.parametrize("early_stop", ["false", "true"])
@pytest.mark.parametrize(("ceiling", "failures"), [(0.7, []), (0.1, ["abstention_rate"])])
def test_a_ceiling_allows_so_many(ceiling, failures, early_stop):
    words = "gate.pass_rate=0.8", f"gate.abstention_rate={ceiling}", f"gate.early_stop={early_stop}"
    assert failed(run("+++??" * 40, *words)) == failures


@pytest.mark.parametrize(
    ("before", "after", "code"),
    [
        ("+" * 30 + "-" * 10, "?" * 40, 1),
        ("+" * 30 + "-" * 10, "+" + "?" * 39, 1),
        ("+" * 30 + "-" * 10, "+" * 30 + "?" * 10, 1),
        ("+" * 40, "+" * 32 + "----????", 1),
        ("+" * 30 + "?" * 10, "?" * 10 + "+" * 30, 0),
        ("+" * 30 + "?" * 10, "+" * 40, 0),
    ],
)
def test_against_a_baseline(before, after, code):
    assert cli("baseline", run(before).id, "baseline.json").returncode == 0
    assert run(after, "gate.baseline=baseline.json").exit_code == code


def test_a_ceiling_does_not_replace_the_baseline():
    baseline = f"gate.baseline={run('+' * 40).id}"
    assert failed(run("+" * 30 + "?" * 10, baseline, "gate.abstention_rate=0.5")) == ["abstention_rate"]


def test_rows_that_expect_nothing_are_left_out_of_a_gate():
    result = run("+???", "gate.pass_rate=0.9", kind="OfRows")
    assert (result.exit_code, "abstention_rate" in result.summary["judges"]["facts"]) == (0, False)
    run("+???", kind="OfRows").assert_passed()


@pytest.mark.parametrize("kind", ["OfRows", "OfTheApp"])
def test_a_judge_with_nothing_to_decide_is_complete_but_passes_nothing(kind):
    result = run("???", kind=kind)
    assert (result.exit_code, result.summary["problems"]) == (0, [])
    with pytest.raises(AssertionError, match="No case was applicable to facts"):
        result.assert_passed()
    assert "found no case applicable" in cli("baseline", result.id, "baseline.json").stderr
    assert run("???", "gate.pass_rate=0.1", kind=kind).exit_code == 1
    assert run("?" * 20, f"gate.baseline={run('+' * 20, kind=kind).id}", kind=kind).exit_code == 1


def test_with_no_gate_an_abstention_fails_an_assertion():
    with pytest.raises(AssertionError, match="abstained on 2 cases"):
        run("+??").assert_passed()


@pytest.mark.parametrize(("kind", "words"), [("OfRows", []), ("OfTheApp", ["gate.abstention_rate=0.5"])])
def test_cases_that_were_not_applicable_in_the_baseline_are_counted_but_are_no_errors(kind, words):
    first = run("?" * 20 + "+" * 80, kind=kind)
    result = run("-" * 20 + "+" * 80, f"gate.baseline={first.id}", *words, kind=kind)
    assert (result.exit_code, result.summary["baseline"]["left_out"]) == (0, {"not_applicable": {"facts": 20}})
    assert "leaves out 20 cases in which facts had nothing to decide" in (result.out / "summary.md").read_text()


def test_stopping_early_takes_errors_as_a_share_of_the_applicable_cases():
    words = "gate.pass_rate=0.1", "gate.max_errors=0.3", "gate.early_stop=true"
    assert run("!" * 33 + "+" * 67 + "?" * 300, *words, kind="OfRows").exit_code == 3
