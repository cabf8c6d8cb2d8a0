"""What a guard adds to a bare call of its judge's model and to an agent's turn, and whether its memory stays flat."""

import argparse
import asyncio
import os
import random
import resource
import statistics
import sys
import time
from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import aiohttp

import evalfw
from evalfw.store.decisions import read_decisions
from harness import print_table, server
from make_rows import make_row

MODEL = "gpt-4.1-mini"
JUDGE = ["judge=relevance", f"model=openai:{MODEL}"]
RULE = ["judge=regex", r"judge.regex.pattern=row-\d+", "judge.regex.negate=true", "guard.on_fail=redact"]
SCHEMA = {"type": "object", "properties": {"reasoning": {"type": "string"}, "score": {"type": "number"}}}
FORMAT = {"type": "json_schema", "json_schema": {"name": "verdict", "schema": SCHEMA}}
CHANCE = random.Random(0)
ROWS = [make_row(number, CHANCE) for number in range(1000)]
BUSY = {
    "bare aiohttp, one at a time": (None, 1, False),
    "`check`, one at a time": (JUDGE, 1, True),
    "`acheck`, one at a time": (JUDGE, 1, False),
    "`check`, and a rule that redacts each text": ([*JUDGE, *RULE, "judge=relevance,regex"], 1, True),
    "bare aiohttp, 32 at once": (None, 32, False),
    "`acheck`, 32 at once": (JUDGE, 32, False),
}
QUIET = {
    "bare aiohttp, 100 ms replies": (None, 1, False),
    "`check`, all passing": ([*JUDGE, "judge.relevance.threshold=0"], 1, True),
    "`check`, about half failing": (JUDGE, 1, True),
}


def fields(number: int) -> dict[str, str]:
    row = ROWS[number % len(ROWS)]
    return {"input": row["question"], "output": f"{row['answer']} {row['id']} {number}"}


async def spread(check: Callable[..., Awaitable[object]], count: int, at_once: int) -> None:
    numbers = iter(range(count))

    async def work() -> None:
        for number in numbers:
            await check(**fields(number))

    await asyncio.gather(*(work() for _ in range(at_once)))


async def ask_bare(session: aiohttp.ClientSession, input: str, output: str) -> None:
    body = {"model": MODEL, "messages": [{"role": "user", "content": input + output}], "response_format": FORMAT}
    async with session.post(f"{os.environ['OPENAI_BASE_URL']}/chat/completions", json=body) as response:
        await response.json()


async def bare(count: int, at_once: int) -> None:
    async with aiohttp.ClientSession(raise_for_status=True) as session:
        await spread(partial(ask_bare, session), count, at_once)


def cpu_ms(words: list[str] | None, count: int, at_once: int, is_sync: bool) -> float:
    """Of all the threads, for one check. It counts closing, and so all the recording; it does not count building."""
    with TemporaryDirectory() as store:
        guard = words and evalfw.guard(*words, f"store={store}")
        started = time.process_time()
        if not guard:
            asyncio.run(bare(count, at_once))
            return (time.process_time() - started) / count * 1000
        with guard:
            if is_sync:
                for number in range(count):
                    guard.check(**fields(number))
            else:
                asyncio.run(spread(guard.acheck, count, at_once))
        used = time.process_time() - started
        assert sum(each.outcome != "error" for each in read_decisions(Path(store))) == count
        return used / count * 1000


def speed(count: int, rounds: int, ways: dict[str, tuple[list[str] | None, int, bool]], title: str) -> None:
    """Each way has a guard's words, how many checks go at once, and whether they are sync."""
    taken = [{name: cpu_ms(words, count, *how) for name, (words, *how) in ways.items()} for _ in range(rounds)]
    table = [[title, "CPU ms a check", "Added", "Of bare"]]
    for name, (words, *_) in ways.items():
        used = statistics.median(each[name] for each in taken)
        if not words:
            floor = used
        table.append([name, f"{used:.2f}", f"{used - floor:.2f}", f"{used / floor:.1f}x"])
    print_table(table)


def waiting(count: int) -> None:
    """How long the caller waits, which leaves out the recording. Bare and guarded calls take turns."""

    async def median_ms(guard: evalfw.Guard) -> list[float]:
        async with aiohttp.ClientSession(raise_for_status=True) as session:
            calls = partial(ask_bare, session), guard.acheck
            taken = [[await seconds_of(call(**fields(number))) for call in calls] for number in range(count)]
        return [1000 * statistics.median(seconds) for seconds in zip(*taken, strict=True)]

    with TemporaryDirectory() as store, evalfw.guard(*JUDGE, f"store={store}") as guard:
        bare_ms, guarded_ms = asyncio.run(median_ms(guard))
    row = ["Median ms", f"{bare_ms:.1f}", f"{guarded_ms:.1f}", f"{guarded_ms - bare_ms:.1f}"]
    print_table([["The caller's wait, with 100 ms replies", "Bare aiohttp", "`acheck`", "Added"], row])


async def seconds_of(call: Awaitable[object]) -> float:
    started = time.perf_counter()
    await call
    return time.perf_counter() - started


def memory(count: int) -> None:
    table = [["Checks", "Peak MB", "Recorded"]]
    with TemporaryDirectory() as store:
        with evalfw.guard(*JUDGE, f"store={store}") as guard:
            for tenth in range(1, 11):
                asyncio.run(spread(guard.acheck, count // 10, 32))
                peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
                    2**20 if sys.platform == "darwin" else 1024
                )
                if tenth in (1, 10):
                    table.append([f"{count // 10 * tenth:,}", f"{peak:.1f}", ""])
        table[-1][-1] = f"{sum(1 for _ in read_decisions(Path(store))):,}"
        print_table(table)


def agent_turns(count: int, rounds: int) -> None:
    """A turn has one call of a tool and then an answer. The agent's model takes no time, so the rest is LangChain's."""
    from langchain.agents import create_agent
    from langchain_core.language_models import GenericFakeChatModel
    from langchain_core.messages import AIMessage
    from langgraph.checkpoint.memory import InMemorySaver

    from evalfw_langchain import GuardMiddleware, guarded

    class Model(GenericFakeChatModel):
        def bind_tools(self, *_: Any, **__: Any) -> Any:
            return self

    def look_up(question: str) -> str:
        """Finds a passage."""
        return question

    def replies() -> Iterator[AIMessage]:
        for row in cycle(ROWS):
            yield AIMessage("", tool_calls=[{"name": "look_up", "args": {"question": row["question"]}, "id": "1"}])
            yield AIMessage(row["answer"])

    def agent(*middleware: GuardMiddleware) -> Any:
        return create_agent(Model(messages=replies()), [look_up], middleware=middleware, checkpointer=InMemorySaver())

    def turn_ms(app: Any) -> float:
        started = time.process_time()
        for number in range(count):
            app.invoke({"messages": [("user", fields(number)["input"])]}, {"configurable": {"thread_id": number}})
        return (time.process_time() - started) / count * 1000

    with (
        TemporaryDirectory() as store,
        evalfw.guard(*RULE, f"store={store}") as rule,
        evalfw.guard(*JUDGE, "judge.relevance.threshold=0", f"store={store}") as judge,
    ):
        ways: dict[str, Callable[[], Any]] = {
            "no guard": agent,
            "middleware, a rule on the answer": lambda: agent(GuardMiddleware(rule)),
            "middleware, a model's verdict on the answer": lambda: agent(GuardMiddleware(judge)),
            "middleware, a rule on the input, call and answer": lambda: agent(
                GuardMiddleware(input=rule, tool_calls=rule, output=rule)
            ),
            "`guarded`, a rule on the answer": lambda: guarded(agent(), rule),
        }
        taken = [{name: turn_ms(build()) for name, build in ways.items()} for _ in range(rounds)]
    used = {name: statistics.median(each[name] for each in taken) for name in ways}
    floor = used["no guard"]
    rows = [[name, f"{ms:.1f}", f"{ms - floor:.1f}", f"{ms / floor:.1f}x"] for name, ms in used.items()]
    print_table([["An agent with a checkpointer", "CPU ms a turn", "Added", "Of bare"], *rows])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checks", type=int, default=2000, help="for each way, in each round")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--memory-checks", type=int, default=100_000)
    parser.add_argument("--turns", type=int, default=100, help="of an agent, for each way, in each round")
    args = parser.parse_args()
    with server() as address:
        os.environ |= {"OPENAI_BASE_URL": f"{address}/v1", "OPENAI_API_KEY": "unused", "no_proxy": "127.0.0.1"}
        memory(args.memory_checks)  # First, since a peak never falls.
        speed(args.checks, args.rounds, BUSY, "With no latency")
        agent_turns(args.turns, args.rounds)
    with server("--latency-ms", "100") as address:  # Few checks share a write, and each starts on cold caches.
        os.environ["OPENAI_BASE_URL"] = f"{address}/v1"
        speed(args.checks // 40, args.rounds, QUIET, "At 10 checks a second")
        waiting(args.checks // 10)


if __name__ == "__main__":
    main()
