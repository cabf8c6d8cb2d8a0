"""Against servers with limits that evalfw is not told of. These count requests; `benchmarks/faults.py` times them."""

import time

from tests.helpers import judge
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
    result = judge(500)
    assert (result.exit_code, len(model.requests)) == (3, 5) and "HTTP 503" in result.summary["problems"][0]


def test_a_wait_that_is_too_long_is_an_outage(model):
    model.always(Refuse(429, "Daily limit reached.", {"Retry-After": "86400"}))
    assert "rate limit lets nothing through" in judge(50).summary["problems"][0] and len(model.requests) == 1
