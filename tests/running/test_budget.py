"""The budget is a cap, and the cost is what the server billed."""

import os
import signal
import subprocess
import sys
import time

import pytest

from tests.helpers import OPENAI, cli, column, dataset, judge, summary_in
from tests.servers.model import Refuse, Say, verdict

PRICE = "model.price={input:0,output:5}"
ADAPTERS = [OPENAI, "model=langchain:openai:gpt-4.1-mini"]


class Bill:
    """Has the stand-in write `tokens(asked)` for each request, within any limit, and counts what that costs."""

    def __init__(self, model, tokens, text=lambda asked: verdict(1), delay_s=0):
        self.usd = 0
        self.delay_s = delay_s

        def script(asked):
            wanted = tokens(asked)
            written = min(wanted, asked.body.get("max_tokens") or asked.body.get("max_completion_tokens") or wanted)
            self.usd += written * 5e-6
            return Say(text(asked), "complete" if written == wanted else "cut_off", self.delay_s, written)

        model.script = script


@pytest.mark.parametrize("adapter", ADAPTERS)
@pytest.mark.parametrize("budget", [0.3, 2])
def test_replies_that_are_far_longer_than_the_first_keep_to_the_cap(model, adapter, budget):
    bill = Bill(model, lambda asked: 20 if len(model.requests) == 1 else 30_000, delay_s=0.05)
    result = judge(100, adapter, PRICE, f"run.budget_usd={budget}")
    assert 0.8 * budget < bill.usd <= 1.05 * budget
    assert (result.exit_code, result.summary["cost_usd"]) == (3, pytest.approx(bill.usd))
    assert "judge_error" not in column(result, "status")


def test_a_reply_that_our_limit_cut_off_is_asked_again_with_more_room(model):
    Bill(model, lambda asked: 30_000)
    assert judge(3, PRICE, "run.budget_usd=5", "model.retries=0").exit_code == 0
    assert judge(3).summary["calls"]["cached"] == 3  # The limit is no part of what a verdict is cached by.


def test_a_model_that_refuses_our_limit_is_asked_without_it(model):
    refusal = Refuse(400, "max_tokens is too large: 4096. This model supports at most 2048 completion tokens.")
    model.script = lambda asked: refusal if "max_tokens" in asked.body else verdict(1)
    assert judge(3, "run.budget_usd=1").exit_code == 0


def test_the_cap_holds_over_child_runs_whichever_one_is_resumed(model):
    bill = Bill(model, lambda asked: 20_000, lambda asked: "No idea." if "answer 1." in asked.prompt else verdict(1))
    first = judge(4, PRICE, "run.budget_usd=1", "model.params.max_tokens=20000")
    for reference in ("latest", first.id, "latest"):
        assert cli("resume", reference).returncode == 3
    assert bill.usd == pytest.approx(1, abs=0.05)


@pytest.mark.skipif(os.name != "posix", reason="uses signals")
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_calls_in_flight_at_an_interrupt_count(model, ending):
    bill = Bill(model, lambda asked: 20_000)
    answer = model.script

    def script(asked):
        bill.delay_s = 600 if len(model.requests) > 1 else 0
        return answer(asked)

    model.script = script
    words = [dataset(40), "judge=relevance", OPENAI, PRICE, "run.budget_usd=1", "model.params.max_tokens=20000"]
    command = [sys.executable, "-m", "evalfw", *words, "run.concurrency=8", "store=other", "out=o"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while model.open < 8 and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(ending)
        said = process.stderr.read()
    model.script, bill.delay_s = answer, 0
    assert cli("resume", "o").returncode == 3
    assert bill.usd == pytest.approx(1) == summary_in("o")["cost_usd"]
    if ending == signal.SIGINT:
        assert f"evalfw resume {summary_in('o')['run']} store=other" in said


def completion(finish="stop", tier=None, **usage):
    choice = {"index": 0, "message": {"role": "assistant", "content": verdict(1)}, "finish_reason": finish}
    counts = {"prompt_tokens": 10_000, "completion_tokens": 0} | usage
    counts.setdefault("total_tokens", counts["prompt_tokens"] + counts["completion_tokens"])
    return {"model": "gpt-6-luna", "choices": [choice], "usage": counts, "service_tier": tier}


@pytest.mark.parametrize("adapter", ["model=openai:gpt-6-luna", "model=langchain:openai:gpt-6-luna"])
@pytest.mark.parametrize(
    ("reply", "usd"),
    [
        (completion(), 0.001),
        (completion(completion_tokens=20, total_tokens=12_020), 0.001 + 2020 * 0.5e-6),
        (completion(completion_tokens=2020, completion_tokens_details={"reasoning_tokens": 2000}), 0.00201),
        (completion(prompt_tokens_details={"cache_write_tokens": 10_000}), 0.00125),
        (completion(tier="flex", prompt_tokens_details={"cached_tokens": 10_000}), 0.00005),
        (completion(tier="priority"), 0.002),
        (completion("content_filter", completion_tokens=2000), 0.002),
        (completion(cost=0.0123), 0.0123),
    ],
)
def test_the_cost_is_what_the_server_billed(model, adapter, reply, usd):
    model.always(reply)
    assert judge(1, adapter).summary["cost_usd"] == pytest.approx(usd)
    assert len(model.requests) == 1


def test_anthropics_cache_writes_are_priced_by_how_long_they_last(model):
    written = {"ephemeral_5m_input_tokens": 1000, "ephemeral_1h_input_tokens": 2000}
    usage = {"input_tokens": 0, "output_tokens": 0, "cache_creation_input_tokens": 3000, "cache_creation": written}
    content = [{"type": "text", "text": verdict(1)}]
    model.always({"type": "message", "role": "assistant", "model": "m", "content": content, "usage": usage})
    result = judge(1, "model=anthropic:claude-haiku-5-5")
    assert result.summary["cost_usd"] == pytest.approx(1000 * 0.125e-6 + 2000 * 0.2e-6)
    assert (result.exit_code, "tool_choice" in model.requests[0].body) == (0, False)
