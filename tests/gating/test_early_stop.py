import random

import pytest

import evalfw
from tests.helpers import cli, column, dataset, judge, recorded, scores_in_text, write
from tests.servers.model import Refuse, Say, verdict

EARLY = "gate.pass_rate=0.8", "gate.early_stop=true"


def rows(rate, count=2000):
    """All the fails come first, as in a dataset that is sorted by kind."""
    return [{"id": n, "input": f"q{n}", "output": f"score={int(n >= count * (1 - rate))} ."} for n in range(count)]


@pytest.mark.parametrize(("rate", "code"), [(0.95, 0), (0.55, 1)])
def test_it_stops_once_the_gate_is_settled(model, rate, code):
    scores_in_text(model)
    result = judge(rows(rate), *EARLY)
    stop, found = result.summary["early_stop"], result.summary["judges"]["relevance"]
    assert result.exit_code == code
    assert len(model.requests) == stop["judged"] == found["scored"] < 200
    assert column(result, "status").count("skipped") == stop["skipped"] == 2000 - stop["judged"]
    assert column(result, "id") == list(map(str, range(2000)))
    usual = recorded([1] * found["passed"] + [0] * (found["scored"] - found["passed"])).summary["judges"]["recorded"][
        "pass_rate"
    ]
    assert found["pass_rate"]["low"] < usual["low"]
    assert found["pass_rate"]["low"] < rate < found["pass_rate"]["high"]


def test_the_order_of_replies_changes_nothing(model):
    scores_in_text(model)
    prompt_replies = judge(rows(0.6), *EARLY, "run.cache=false")
    model.script = lambda asked: (
        Say(verdict(0), delay_s=0.05 * random.random()) if "score=0" in asked.prompt else verdict(1)
    )
    slow_fails = judge(rows(0.6), *EARLY, "run.cache=false")
    assert column(slow_fails, "status") == column(prompt_replies, "status")
    assert (slow_fails.exit_code, model.most_open <= 32) == (1, True)


def test_a_close_call_judges_every_case():
    result = recorded([n % 5 > 0 for n in range(300)], *EARLY)
    assert (result.exit_code, "early_stop" in result.summary, result.summary["judges"]["recorded"]["scored"]) == (
        0,
        False,
        300,
    )


def test_beside_a_baseline_only_a_fail_is_settled_early():
    word = f"gate.baseline={recorded([1] * 500).id}"
    assert "early_stop" not in recorded([1] * 500, *EARLY, word).summary
    assert "early_stop" in recorded([0] * 500, *EARLY, word).summary


def test_heavy_cases_are_not_outvoted():
    weights = [100 if n < 50 else 1 for n in range(1000)]
    assert recorded([n >= 50 for n in range(1000)], *EARLY, "dataset.columns.weight=w", w=weights).exit_code == 1


def test_after_an_outage_it_resumes_to_the_same_stop(model):
    scores_in_text(model)
    whole, working = judge(rows(0.9), *EARLY, "run.cache=false"), model.script
    model.requests.clear()
    model.script = lambda asked: working(asked) if len(model.requests) < 20 else Refuse(401)
    broken = judge(rows(0.9), *EARLY, "run.cache=false")
    assert broken.exit_code == 3
    model.script = working
    assert cli("resume", "latest").returncode == 0
    assert column(broken, "status") == column(whole, "status")


def test_each_job_of_a_sweep_stops_for_itself():
    recorded([n % 20 > 0 for n in range(2000)])
    result = evalfw.run(
        "-m", "dataset.path=rows.jsonl", "judge=recorded", "gate.early_stop=true", "gate.pass_rate=0.5,0.9,0.95"
    )
    first, second, third = (job.summary["judges"]["recorded"]["scored"] for job in result.jobs)
    assert first < second < third == 2000


def test_what_was_settled_for_one_gate_is_not_taken_for_another():
    recorded([n % 10 > 0 for n in range(1000)], *EARLY)
    assert "needs a new run" in cli("resume", "latest", "gate.pass_rate=0.99").stderr


def test_slices_have_intervals_that_hold_their_own_rates():
    result = recorded(
        [n % 2 or n % 8 > 0 for n in range(2000)], *EARLY, "dataset.slices=odd", odd=[n % 2 for n in range(2000)]
    )
    found = result.summary["slices"]["odd"]["0"]["judges"]["recorded"]["pass_rate"]
    assert (found["low"] < 0.75 < found["high"] < 1, "early_stop" in result.summary) == (True, True)


@pytest.mark.parametrize(("crashing", "code"), [(11, 3), (4, 0)])
@pytest.mark.parametrize("seed", [0, 1])
def test_a_target_that_fails_on_most_cases_does_not_pass_early(crashing, code, seed):
    write("app.py", f"def answer(question):\n    assert int(question) % 20 >= {crashing}\n    return 'yes'\n")
    cases = dataset([{"id": n, "input": str(n), "reference": "yes"} for n in range(300)])
    words = "target=python", "target.app=app:answer", "judge=contains", f"run.seed={seed}"
    result = evalfw.run(cases, *words, "gate.pass_rate=0.1", "gate.early_stop=true")
    assert (result.exit_code, "early_stop" in result.summary) == (code, code == 0)


def test_judge_errors_that_are_too_many_for_the_whole_run_do_not_pass_early():
    scores = [None if n < 62 else 1 for n in range(300)]
    result = recorded(scores, "gate.pass_rate=0.1", "gate.early_stop=true", "gate.max_errors=0.2", "run.concurrency=1")
    assert (result.exit_code, "early_stop" in result.summary) == (3, True)
