import asyncio
import threading
from pathlib import Path

import pytest

import evalfw
from evalfw.store.decisions import escalated_decisions
from tests.guarding.kit import CARD, RELEVANCE, eventually, fail_bad, kept
from tests.helpers import OPENAI, write
from tests.servers.model import Refuse, Say, verdict


def test_a_pass_is_allowed_and_a_fail_is_blocked(build, model):
    model.script = fail_bad
    guard = build(*RELEVANCE)
    good, bad = guard.check(input="q", output="good"), asyncio.run(guard.acheck(input="q", output="bad"))
    assert (good.allowed, good.action, good.text) == (True, "allow", "good")
    assert (bad.allowed, bad.action, bad.text) == (False, "block", None)
    assert (bad.verdicts["relevance"].score, bad.verdicts["relevance"].reasoning) == (0, "It is off the point.")


def test_a_judge_is_asked_as_in_a_run(build, model):
    row = {"input": "q", "output": "a", "context": ["one", "two"]}
    build("judge=faithfulness", OPENAI).check(**row)
    write("rows.json", str([row]).replace("'", '"'))
    evalfw.run("dataset.path=rows.json", "judge=faithfulness", OPENAI)
    assert model.requests[0].body == model.requests[1].body


def test_every_judge_must_pass(build, model):
    guard = build("judge=relevance,card", OPENAI)
    assert [guard.check(input="q", output=text).allowed for text in ("fine", CARD)] == [True, False]


def test_an_input_is_judged_by_rules_and_by_judges_of_inputs(build, model):
    model.script = fail_bad
    guard = build("judge=relevance,card", OPENAI, "judge.relevance.sees=input", "judge.relevance.short=null")
    assert [guard.check(input=text).text for text in ("hello", "bad", CARD)] == ["hello", None, None]


def test_an_input_is_not_weighed_against_itself(build, model):
    decision = build(*RELEVANCE).check(input="q")
    assert not decision.allowed and "sees: [input]" in decision.verdicts["relevance"].error and not model.requests


def test_an_output_of_none_is_not_a_check_of_the_input(build):
    assert not build("judge=card").check(input="fine", output=None).allowed


def test_a_stream_is_not_let_through_unread(build):
    stream = (part for part in [CARD])
    decision = build("judge=card").check(output=stream)
    assert not decision.allowed and "generator" in decision.verdicts["card"].error


def test_an_odd_field_does_not_switch_a_rule_off(build):
    guard = build("judge=card", "guard.on_error=allow")
    assert not guard.check(output=CARD, context=object()).allowed


@pytest.mark.parametrize("action", ["fallback", "escalate"])
def test_the_fallback_stands_in_and_is_not_called_allowed(build, action):
    decision = build("judge=card", f"guard.on_fail={action}", "guard.fallback=Sorry.").check(output=CARD)
    assert (decision.allowed, decision.action, decision.text) == (False, action, "Sorry.")


def test_escalated_decisions_wait_with_all_that_a_labeller_needs(build, model):
    model.script = fail_bad
    with build(*RELEVANCE, "guard.on_fail=escalate") as guard:
        guard.check(input="q", output="good")
        decision = guard.check(input="q", output="bad", context="passage", plan="gold")
    [waiting] = escalated_decisions(Path(".evalfw"))
    assert (waiting.id, waiting.input, waiting.output) == (decision.id, "q", "bad") and decision.text is None
    assert (waiting.context, waiting.fields, waiting.verdicts) == (["passage"], {"plan": "gold"}, decision.verdicts)
    assert waiting.config["judge"]["relevance"]["threshold"] == "0.5"
    assert waiting.config["model"]["name"] == "gpt-4.1-mini"


def test_regenerating_gets_the_reasoning_in_the_callers_thread(build, model):
    model.script = fail_bad
    guard, asked = build(*RELEVANCE, "guard.on_fail=regenerate"), []

    def again(feedback):
        asked.append((feedback, threading.current_thread()))
        return "good"

    decision = guard.check(input="q", output="bad", regenerate=again)
    assert (decision.allowed, decision.text, decision.attempt) == (True, "good", 2)
    assert asked == [("relevance: It is off the point.", threading.current_thread())]
    assert [(each.action, each.output) for each in kept(guard)] == [("regenerate", "bad"), ("allow", "good")]


@pytest.mark.parametrize(("words", "text"), [([], None), (["guard.fallback=Sorry."], "Sorry.")])
def test_regenerating_is_bounded(build, model, words, text):
    model.always(verdict(0))
    guard = build(*RELEVANCE, "guard.on_fail=regenerate", "guard.regenerations=3", *words)
    decision = asyncio.run(guard.acheck(input="q", output="a", regenerate=lambda feedback: "b"))
    assert (decision.allowed, decision.text, len(model.requests)) == (False, text, 4)
    assert guard.check(input="q", output="a").text == text


@pytest.mark.parametrize("answer", ["prose", verdict(7), Refuse(500), Refuse(401)])
def test_a_judge_error_blocks_by_default(build, model, answer, caplog):
    model.always(answer)
    decision = build(*RELEVANCE, "guard.on_fail=fallback", "guard.fallback=Sorry.").check(input="q", output="a")
    assert (decision.action, decision.text, decision.verdicts["relevance"].status) == ("block", None, "judge_error")
    assert decision.id in caplog.text


def test_allowing_errors_does_not_allow_another_judges_fail(build, model):
    model.always(Refuse(500))
    guard = build(*RELEVANCE, "judge=relevance,card", "guard.on_error=allow")
    assert [guard.check(input="q", output=text).text for text in ("fine", CARD)] == ["fine", None]


def test_a_missed_deadline_blocks_and_cancels_the_call(build, model):
    model.always(Say(verdict(1), delay_s=600))
    decision = build("judge=relevance,card", OPENAI, "guard.deadline_s=0.5").check(input="q", output="a")
    assert not decision.allowed and "guard.deadline_s" in decision.verdicts["relevance"].error
    assert decision.verdicts["card"].passed and eventually(lambda: model.most_open and not model.open)


def test_a_caller_that_gives_up_cancels_the_call(build, model):
    model.always(Say(verdict(1), delay_s=600))
    guard = build(*RELEVANCE, "guard.deadline_s=600")

    async def give_up():
        checking = asyncio.create_task(guard.acheck(input="q", output="a"))
        await asyncio.to_thread(eventually, lambda: model.open)
        checking.cancel()

    asyncio.run(give_up())
    assert eventually(lambda: model.most_open and not model.open)


def test_a_shadow_waits_for_nothing_and_records_what_it_would_have_done(build, model):
    asked, released = threading.Event(), threading.Event()
    model.script = lambda _: asked.set() or (released.wait(30) and verdict(0))
    guard, output = build(*RELEVANCE, "guard.shadow=true"), {"text": "first"}
    decision = guard.check(input="q", output=output)
    assert decision.allowed and decision.text is output and asked.wait(30)
    output["text"] = "changed by the app"
    released.set()
    [record] = kept(guard)
    assert (record.id, record.action, record.shadow, record.output) == (decision.id, "block", True, {"text": "first"})


def test_a_shadow_judges_only_its_sample(build):
    guard = build("judge=card", "guard.shadow=true", "guard.sample=0.2")
    assert all(guard.check(output=CARD).text == CARD for _ in range(1000))
    assert 100 < len(kept(guard)) < 300


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        (["judge=relevance"], "model=local"),
        (["judge=relevance", "model.timeout_s=5"], "model=local"),
        (["judge=panel", "judge.panel.members=card,relevance"], "model=local"),
        (["judge=[]"], "judge=relevance"),
        (["judge=pairwise", OPENAI], "compares two outputs"),
        (["-m", "judge=card,relevance"], "one value for judge"),
        (["judge=card", "guard.on_fail=fallback"], "guard.fallback=TEXT"),
        (["judge=card", "guard.on_fail=escalate", "guard.keep_days=0"], "guard.keep_days"),
        (["judge=card", "guard.sample=0.5"], "guard.shadow=true"),
        (["judge=card", "guard.on_fial=block"], "'on_fail'"),
        (["judge=card", "guard.private=cards"], "'card'"),
        (["judge=card", "guard.checks=input", "guard.on_fail=regenerate"], "cannot be regenerated"),
        ([*RELEVANCE, "guard.on_fail=redact"], "negate=true"),
        ([*RELEVANCE, "guard.checks=input"], "sees: [input]"),
        ([*RELEVANCE, "run.budget_usd=5"], "run.budget_usd=null"),
    ],
)
def test_a_config_that_would_go_wrong_live_is_refused(build, words, advice):
    with pytest.raises(evalfw.ConfigError) as raised:
        build(*words)
    assert advice in str(raised.value)


def test_an_experiment_is_a_guard_whatever_its_target_and_dataset(build, model):
    write(
        "conf/experiment/live.yaml",
        """
        target: {type: python, app: "missing:answer"}
        dataset: {type: langsmith, name: tickets}
        judge: [relevance, card]
        model: openai:gpt-4.1-mini
        guard: {on_fail: redact}
        """,
    )
    assert build("experiment=live", "target.timeout_s=5").check(input="q", output=CARD).text == "[redacted]"
