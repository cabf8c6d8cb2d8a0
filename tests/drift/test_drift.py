"""`evalfw drift` finds a fall, dates it, and tells the traffic, the judge and the app apart."""

import json
import random
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import pytest

import evalfw
from tests.helpers import OPENAI, cli, dataset, summary_in
from tests.servers.model import verdict

START = datetime(2026, 3, 1, tzinfo=UTC)


def at(number):
    return START + timedelta(hours=number)


def stream(*stretches, seed=0):
    """Each stretch is a number of cases and their pass rate, or a function that gives one case's columns."""
    rng, rows = random.Random(seed), []
    for count, quality in stretches:
        for _ in range(count):
            own = quality(rng) if callable(quality) else {"score": int(rng.random() < quality)}
            number = len(rows)
            rows.append(
                {"input": f"q{number}", "output": f"a{number} {own['score']}", "time": at(number).isoformat()} | own
            )
    return rows


def drift_of(result):
    [judge] = result.summary["judges"].values()
    return judge["drift"]


def watch(rows, *words):
    return evalfw.drift(*words, dataset=rows, judge="recorded")


def hours_to(found):
    return (datetime.fromisoformat(found["since"]) - START) / timedelta(hours=1)


def test_a_fall_is_found_and_dated_whatever_the_order_of_the_rows():
    rows = stream((2000, 0.9), (500, 0.78))
    random.Random(0).shuffle(rows)
    done = cli("drift", dataset(rows), "judge=recorded", "out=out")
    found = summary_in("out")["judges"]["recorded"]["drift"]
    assert (done.returncode, found["has_fallen"], found["cause"]) == (1, True, "app")
    assert abs(hours_to(found) - 2000) < 300 and found["change"]["low"] < -0.12 < found["change"]["high"] < 0
    assert "Quality has fallen" in done.stdout and '"kind":"timeline"' in Path("out/report.html").read_text()


@pytest.mark.parametrize("stretches", [[(600, 0.9)], [(300, 0.6), (300, 0.9)]], ids=["steady", "rising"])
def test_no_fall_exits_with_0(stretches):
    result = watch(stream(*stretches))
    assert (result.exit_code, drift_of(result)) == (0, {"has_fallen": False, "cases": 600})
    result.assert_passed()


def test_a_fall_that_was_made_good_is_told_but_does_not_fail_until_the_next():
    history = (300, 0.95), (200, 0.3), (200, 0.95)
    result = watch(stream(*history))
    assert result.exit_code == 0 and abs(hours_to(drift_of(result)["earlier_fall"]) - 300) < 20
    assert watch(stream(*history, (100, 0.3))).exit_code == 1


@pytest.mark.parametrize(
    ("stretches", "before", "after"),
    [
        ([(1000, 0.95), (200, 0.3), (1800, 0.85)], 0.95, 0.85),
        ([(1000, 0.95), (200, 0), (800, 0.65)], 0.95, 0.65),
        ([(500, 0.6), (600, 0.95), (400, 0.75)], 0.95, 0.75),
        ([(500, 0.6), (600, 0.95), (400, 0.4)], 0.95, 0.4),
    ],
)
def test_neither_an_outage_nor_a_bad_start_hides_a_fall(stretches, before, after):
    found = drift_of(watch(stream(*stretches)))
    assert found["has_fallen"] and (found["before"], found["after"]) == pytest.approx((before, after), abs=0.05)


@pytest.mark.parametrize(
    ("weekends", "has_fallen"),
    [([0.6, 0.6, 0.6], False), ([0.95, 0.95, 0.6], True), ([0.95, 0.6, 0.6], True), ([0.6, 0.6, 0.1], True)],
)
def test_a_dip_that_comes_every_week_is_no_fall(weekends, has_fallen):
    weeks = [stretch for weekend in weekends for stretch in ((5 * 144, 0.95), (2 * 144, weekend))]
    found = drift_of(watch([row | {"time": at(number / 6)} for number, row in enumerate(stream(*weeks))]))
    assert found["has_fallen"] == has_fallen
    assert has_fallen or found["earlier_fall"]["recurs_every"] == "week"


def test_scores_that_fall_without_failing_are_noticed():
    rows = stream(
        (200, lambda rng: {"score": rng.uniform(0.9, 1)}), (100, lambda rng: {"score": rng.uniform(0.6, 0.8)})
    )
    assert drift_of(watch(rows))["measure"] == "mean"


def test_one_long_bad_session_is_one_piece_of_evidence():
    rows = stream((600, 0.9), (80, 0))
    assert watch(rows).exit_code == 1
    assert watch([row | {"group": min(number, 600)} for number, row in enumerate(rows)]).exit_code == 0


@pytest.mark.parametrize("questions", [1, 5, 150])
def test_a_fall_shows_among_questions_that_are_asked_all_along(questions):
    rows = [row | {"input": f"q{number % questions}"} for number, row in enumerate(stream((800, 0.9), (400, 0.6)))]
    assert watch(rows).exit_code == 1


def test_too_few_cases_cannot_pass():
    assert "too few" in watch(stream((6, 1))).summary["problems"][0]


def mixed(share_of_hard, drop=0):
    def case(rng):
        is_hard = rng.random() < share_of_hard
        return {"locale": "de" if is_hard else "en", "score": int(rng.random() < (0.5 if is_hard else 0.95) - drop)}

    return case


@pytest.mark.parametrize(("later", "cause"), [(mixed(0.7), "traffic"), (mixed(0.1, drop=0.3), "app")])
def test_a_new_mix_of_traffic_is_told_from_a_worse_app(later, cause):
    rows = [
        row | {"version": 1 + (number >= 600)} for number, row in enumerate(stream((600, mixed(0.1)), (300, later)))
    ]
    assert drift_of(watch(rows, "dataset.slices=locale,version"))["cause"] == cause


@pytest.mark.parametrize("is_stored", [False, True])
@pytest.mark.parametrize("cause", ["judge", "app"])
def test_a_changed_model_is_told_from_a_worse_app(model, cause, is_stored):
    rows, words = stream((200, 1), (100, 1 if cause == "judge" else 0.5)), ["judge=relevance", OPENAI]
    model.script = lambda asked: verdict(int(" 1\n</output>" in asked.prompt))
    assert evalfw.drift(dataset(rows[:200]), *words).exit_code == 0
    if cause == "judge":
        model.script = lambda asked: verdict(sum(asked.prompt.encode()) // 2 % 2)
    if is_stored:
        evalfw.run(dataset(rows), *words)
    result = evalfw.drift("latest") if is_stored else evalfw.drift(dataset(rows), *words)
    assert (result.exit_code, drift_of(result)["cause"], drift_of(result)["checked"]["judge"]) == (1, cause, True)
    assert 400 <= len(model.requests) < 440 and result.summary["calls"]["made"] == len(model.requests) - 200
    assert (
        evalfw.run(dataset(rows[:200]), *words).summary["judges"]["relevance"]["passed"] == 200
    )  # The cache is intact.


def test_a_model_that_was_harsh_for_a_while_is_still_the_cause(model):
    rows, words = stream((300, 1)), ["judge=relevance", OPENAI]
    for known, score in ((200, 1), (300, 0)):
        model.script = lambda asked, score=score: verdict(score)
        evalfw.run(dataset(rows[:known]), *words)
    model.script = lambda asked: verdict(1)
    assert drift_of(evalfw.drift(dataset(rows), *words))["change_by_cause"] == {"traffic": 0, "judge": -1, "app": 0}


@pytest.mark.parametrize("pattern", ["Falcon", "Falcon|Osprey"])
def test_a_redacted_output_does_not_pass_the_rule_that_it_broke(pattern):
    words = "judge=regex", "judge.regex.negate=true"
    with evalfw.guard(*words, "judge.regex.pattern=Falcon") as guard:
        for number in range(200):
            guard.check(input=f"q{number}", output="Project Falcon" if number >= 150 else "ok")
    found = drift_of(evalfw.drift("dataset=decisions", *words, f"judge.regex.pattern='{pattern}'"))
    assert (found["has_fallen"], found["before"], found["after"]) == (True, 1, 0)


def test_a_check_of_a_guard_replaces_only_earlier_checks_of_the_same_decisions():
    words = "judge=regex", "judge.regex.pattern=ok"
    with evalfw.guard(*words) as guard:
        for number in range(60):
            guard.check(input=f"q{number}", output="ok")
    ordinary = evalfw.run("dataset=decisions", *words)
    first, other, second = (
        evalfw.drift("dataset=decisions", *words, *more) for more in ([], ["dataset.guard=regex"], [])
    )
    listed = cli("runs").stdout
    assert [each.id in listed for each in (ordinary, first, other, second)] == [True, False, True, True]
    assert not first.out.exists()


def test_a_spent_budget_leaves_the_judge_unchecked(model):
    model.script = lambda asked: verdict(int(" 1\n</output>" in asked.prompt))
    result = evalfw.drift(dataset(stream((100, 1), (50, 0))), "judge=relevance", OPENAI, "run.max_calls=152")
    assert (result.exit_code, drift_of(result)["checked"]["judge"], len(model.requests)) == (1, False, 152)
    assert "run.max_calls is used up" in (result.out / "summary.md").read_text()


def test_a_guards_own_verdicts_are_used_and_its_errors_are_no_fails(model):
    words = "judge=relevance", OPENAI, "model.retries=0"
    model.script = lambda asked: "?" if "broken" in asked.prompt else verdict(int("good" in asked.prompt))

    def serve(outputs):
        with evalfw.guard(*words) as guard:
            for output in outputs:
                guard.check(input=f"q{len(model.requests)}", output=output)
        asked = len(model.requests)
        return evalfw.drift("dataset=decisions", *words, "drift.recheck=0"), len(model.requests) - asked

    result, calls = serve(["good"] * 60 + ["broken", "good", "good"] * 10)
    assert (result.exit_code, calls, result.summary["guard"]["errors"]) == (0, 0, 10)
    result, _ = serve(["bad"] * 20)
    assert result.exit_code == 1 and result.summary["guard"]["block_rate"]["value"] == 0.2
    assert "latest decisions had no verdict" in serve(["broken"] * 30)[0].summary["problems"][0]


def test_a_shadow_is_not_said_to_have_withheld_anything(model):
    model.script = lambda asked: verdict(int("good" in asked.prompt))

    def serve(*words):
        with evalfw.guard("judge=relevance", OPENAI, *words) as guard:
            for output in ["good", "bad"] * 5:
                guard.check(input=f"q{len(model.requests)}", output=output)
        return (evalfw.drift("dataset=decisions", "judge=relevance", OPENAI).out / "summary.md").read_text()

    assert "The guard is a shadow, and would have withheld 50.0%" in serve("guard.shadow=true")
    assert "The guard withheld, or as a shadow would have withheld, 50.0%" in serve()


SPELLINGS = {
    "with a space": lambda moment: f"{moment:%Y-%m-%d %H:%M}",
    "another zone": lambda moment: moment.astimezone(timezone(timedelta(hours=8))).isoformat(),
    "seconds": lambda moment: int(moment.timestamp()),
    "milliseconds": lambda moment: str(int(moment.timestamp() * 1000)),
    "Excel's days": lambda moment: moment.timestamp() / 86_400 + 25_569,
    "day first": lambda moment: f"{moment:%d.%m.%Y %H:%M}",
    "month first": lambda moment: f"{moment:%m/%d/%Y %I:%M %p}",
    "in words": lambda moment: f"{moment:%a, %d %b %Y %H:%M:%S} GMT",
    "ahead of GMT": lambda moment: f"{moment + timedelta(hours=8):%Y/%m/%d %H:%M:%S} GMT+8",
    "short years": lambda moment: f"{moment:%d.%m.%y %H:%M}",
    "digits to the hour": lambda moment: f"{moment:%Y%m%d%H}",
    "digits to the second": lambda moment: f"{moment:%Y%m%d%H%M%S}",
    "nginx": lambda moment: f"{moment:%d/%b/%Y:%H:%M:%S} +0000",
    "Kibana": lambda moment: f"{moment:%b %d, %Y @ %H:%M:%S}.000",
    "Go": lambda moment: f"{moment:%Y-%m-%d %H:%M:%S} +0000 UTC",
    "JavaScript": lambda moment: f"{moment + timedelta(hours=1):%a %b %d %Y %H:%M:%S} GMT+0100 (Central European Time)",
}


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
def test_times_are_read_however_they_are_written(spell):
    rows = [row | {"time": spell(at(number))} for number, row in enumerate(stream((360, 1), (40, 0)))]
    assert hours_to(drift_of(watch(rows))) == pytest.approx(360, abs=0.01)


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (["03/04/2026", "04/05/2026"], "which is the day"),
        (["26/03/14", "26/03/15"], "which the year"),
        (["2026-03-01", "09:30"], "'09:30' is not a date"),
        ([0.4, 0.5], "is not a date"),
        (["2026-03-01", None], "the time is empty"),
        (["2026-03-01"] * 2, "the same time"),
    ],
)
def test_times_that_cannot_be_read_are_refused_before_any_call(model, times, message):
    rows = [{"input": f"q{number}", "output": "a", "time": time} for number, time in enumerate(times)]
    with pytest.raises(evalfw.ConfigError, match=message):
        evalfw.drift(dataset(rows), "judge=relevance", OPENAI)
    assert not model.requests


def test_a_stored_run_can_be_given_its_column_and_slices():
    rows = [row | {"When": row.pop("time")} for row in stream((600, mixed(0.1)), (300, mixed(0.7)))]
    run = evalfw.run(dataset(rows), "judge=recorded", "gate.pass_rate=0.1")
    with pytest.raises(evalfw.ConfigError, match=r"drift\.time=COLUMN"):
        evalfw.drift("latest")
    assert drift_of(evalfw.drift("latest", "drift.time=When", "dataset.slices=locale"))["cause"] == "traffic"
    assert "drift" not in json.dumps(summary_in(run.out)["judges"])


def test_a_run_that_stopped_early_is_not_told_to_resume_which_would_add_no_case():
    run = evalfw.run(dataset(stream((600, 1))), "judge=recorded", "gate.pass_rate=0.5", "gate.early_stop=true")
    with pytest.raises(evalfw.ConfigError, match=r"It stopped early\. Run it again in full\."):
        evalfw.drift(run.id)
