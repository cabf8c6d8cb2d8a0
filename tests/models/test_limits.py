"""Against servers with limits that evalfw is not told of. These count requests; `benchmarks/faults.py` times them."""

import time

import pytest

from tests.helpers import cli, judge
from tests.servers.model import Refuse, Say, verdict

BUSY = Refuse(429, "Rate limit reached.", {"retry-after-ms": "100"})


def scored(result):
    return result.summary["judges"]["relevance"]["scored"]


def test_a_cap_on_open_requests_is_found_and_so_is_its_end(model):
    open_at = []

    def script(asked):
        open_at.append(model.open)
        return BUSY if model.open >= 5 and len(open_at) < 300 else Say(verdict(1), delay_s=0.1)

    model.script = script
    assert scored(judge(900, "run.concurrency=32")) == 900
    assert sum(count >= 5 for count in open_at[60:300]) < 0.15 * 240
    assert max(open_at[300:]) >= 20


def test_a_limit_on_tokens_is_found(model):
    bucket = {"tokens": 10_000, "at": time.monotonic()}

    def script(asked):
        bucket["tokens"] = min(10_000, bucket["tokens"] + 30_000 * (asked.time - bucket["at"]))
        bucket["at"] = asked.time
        if bucket["tokens"] < len(asked.prompt) / 4:
            return BUSY
        bucket["tokens"] -= len(asked.prompt) / 4
        return Say(verdict(1), delay_s=0.02)

    model.script = script
    rows = [{"input": str(n), "output": "word " * (50 + 100 * (n % 5))} for n in range(400)]
    assert scored(judge(rows, "run.concurrency=32")) == 400
    assert len(model.requests) < 400 * 1.25


def test_a_stated_limit_on_tokens_is_kept(model):
    judge(8, "model.limits.tokens_per_minute=660000")
    assert model.requests[-1].time - model.requests[2].time > 0.4


def test_an_endpoint_that_only_fails_gets_a_few_calls(model):
    model.always(Refuse(503))
    result = judge(500, "model.outage_s=1")
    assert result.exit_code == 3 and len(model.requests) < 12 and "HTTP 503" in result.summary["problems"][0]


def test_a_wait_that_is_too_long_is_an_outage(model):
    model.always(Refuse(429, "Daily limit reached.", {"Retry-After": "86400"}))
    assert "rate limit lets nothing through" in judge(50).summary["problems"][0] and len(model.requests) == 1


def test_the_strictest_stated_limit_holds_even_after_a_sharer_has_stopped(model):
    model.script = lambda asked: Refuse(401) if asked.body.get("seed") else verdict(1)
    strict = "judge.conciseness.model={use:'openai:gpt-4.1-mini',limits:{requests_per_minute:600}}"
    judge(3, "-m", "judge=[relevance,conciseness]", strict, "judge.relevance.params.seed=0,1")
    assert len(model.requests) >= 7 and model.requests[-1].time - model.requests[1].time > 0.4


def test_a_stated_limit_that_is_too_high_is_still_adapted_to(model):
    model.script = lambda asked: BUSY if model.open >= 4 else Say(verdict(1), delay_s=0.05)
    assert scored(judge(200, "model.limits.requests_per_minute=12000", "run.concurrency=16")) == 200
    assert len(model.requests) < 200 * 1.3


@pytest.mark.parametrize("cache", ["true", "false"])
def test_rows_that_are_always_refused_are_no_outage_when_they_are_all_that_is_asked(model, cache):
    model.script = lambda asked: Refuse(400, "Unknown trouble.") if "7." in asked.prompt else verdict(1)
    words = ["gate.max_errors=10", f"run.cache={cache}"]
    assert [judge(80, *words).exit_code for _ in range(2)] + [cli("resume", "latest").returncode] == [0, 0, 0]
