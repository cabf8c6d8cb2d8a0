"""A provider's bad minute loses nothing, and a few bad rows are no outage."""

import asyncio

import pytest

from tests.helpers import column, judge
from tests.servers.loopback import serving
from tests.servers.model import DROP, ModelServer, Refuse, verdict


@pytest.mark.parametrize("status", [403, 408, 503, 529])
def test_retry_after_is_obeyed_on_every_status(model, status):
    model.in_turn(Refuse(status, headers={"Retry-After": "1"}), verdict(1))
    assert judge().exit_code == 0
    assert model.requests[1].time - model.requests[0].time >= 1


@pytest.mark.parametrize("fault", [Refuse(502), DROP])
@pytest.mark.parametrize(("rows", "answered_before"), [(1, 0), (30, 0), (30, 10), (200, 1)])
def test_an_outage_that_outlasts_the_retries_loses_no_row(model, fault, rows, answered_before):
    def script(asked):
        if len(model.requests) <= answered_before:
            return verdict(1)
        return fault if asked.time < model.requests[answered_before].time + 1.5 else verdict(1)

    model.script = script
    assert column(judge(rows, "model.retries=1"), "status") == ["scored"] * rows


def test_an_outage_without_end_stops_the_run_and_blames_no_row(model):
    model.script = lambda asked: Refuse(502) if len(model.requests) > 3 else verdict(1)
    result = judge(100, "model.retries=1", "model.outage_s=1", "gate.max_errors=99")
    assert result.exit_code == 3 and "has been down" in result.summary["problems"][0]
    assert sorted(column(result, "status")) == ["scored"] * 3 + ["skipped"] * 97


@pytest.mark.parametrize("status", [400, 500])
@pytest.mark.parametrize("concurrency", [1, 64])
@pytest.mark.parametrize("bad", [range(5), range(2, 7), range(11), range(11, 12)])
def test_rows_that_always_fail_are_their_own_errors(model, status, concurrency, bad):
    model.script = lambda asked: Refuse(status) if "bad" in asked.prompt else verdict(1)
    rows = [{"input": f"q{n}", "output": "bad" if n in bad else "good"} for n in range(12)]
    result = judge(rows, "model.retries=1", f"run.concurrency={concurrency}")
    assert column(result, "status") == ["judge_error" if n in bad else "scored" for n in range(12)]


@pytest.mark.parametrize("finishes_abandoned_work", [True, False])
def test_a_server_that_answers_one_request_at_a_time_loses_no_row(finishes_abandoned_work):
    server, turn, waiting = ModelServer(), asyncio.Lock(), []

    async def take_turn():
        waiting.append(len(turn._waiters or ()))
        async with turn:
            await asyncio.sleep(0.05)

    async def handle(request):
        await (asyncio.shield(take_turn()) if finishes_abandoned_work else take_turn())
        return await server.handle(request)

    with serving(handle) as url:
        result = judge(130, f"model.base_url={url}", "model.timeout_s=1")
    assert column(result, "status") == ["scored"] * 130
    assert max(waiting[-30:]) < 32


def test_a_stalled_request_still_times_out_while_others_are_answered():
    server, stalled = ModelServer(), []

    async def handle(request):
        if "answer 3." in await request.text() and not stalled:
            stalled.append(request)
            await asyncio.sleep(600)
        return await server.handle(request)

    with serving(handle) as url:
        result = judge(50, f"model.base_url={url}", "model.timeout_s=1")
    assert (result.exit_code, result.summary["calls"]["retried"]) == (0, 1)
