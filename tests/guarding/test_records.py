import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import evalfw
from evalfw.guards.outbox import MOST_WAITING
from tests.guarding.kit import CARD, RELEVANCE, eventually, fail_bad, kept, stored_bytes
from tests.helpers import column, refusal, write
from tests.servers.model import Refuse

FILE = Path(".evalfw/decisions.sqlite")


def test_nothing_is_cached_and_the_file_is_private(build, model):
    with build(*RELEVANCE) as guard:
        for _ in range(2):
            guard.check(input="q", output="a")
    assert len(model.requests) == len(kept()) == 2
    assert sorted(file.name for file in FILE.parent.iterdir()) == [".gitignore", FILE.name]
    assert FILE.stat().st_mode & 0o077 == 0


def test_a_decision_is_written_without_waiting_for_the_end(build):
    build("judge=card").check(output="a")
    assert eventually(kept)


def test_odd_values_and_secrets_do_not_spoil_a_record(build, model):
    guard = build("judge=card")
    assert guard.check(input="half \ud83d, \0", output="sk-openai-0123456789", big=10**30, gap=float("nan")).allowed
    [record] = kept(guard)
    assert (record.input, record.output) == ("half \ufffd, \0", "[OPENAI_API_KEY]")
    assert record.fields == {"big": 10**30, "gap": None}


@pytest.mark.parametrize("sweep", [lambda build: build("judge=card").close(), lambda build: kept()])
def test_an_expired_record_leaves_no_trace_in_the_file(build, sweep):
    with build("judge=card") as guard:
        guard.check(output="lasting")
        guard.check(output="fleeting " * 5000)
    with closing(sqlite3.connect(FILE)) as db, db:
        db.executescript("PRAGMA secure_delete = ON; UPDATE decisions SET expires = 1 WHERE rowid = 2")
    assert b"fleeting" in stored_bytes()
    sweep(build)
    assert b"fleeting" not in stored_bytes() and [each.output for each in kept()] == ["lasting"]


def test_records_last_for_the_days_that_are_set(build):
    for days in (2, 0):
        with build("judge=card", f"guard.keep_days={days}", f"store=days{days}") as guard:
            guard.check(output="a")
    [record] = kept(store="days2")
    assert record.expires - record.started == pytest.approx(2 * 86_400) and not Path("days0").exists()


def test_a_store_that_cannot_be_written_does_not_stop_the_guard(build, caplog):
    write("file", "not a folder")
    with build("judge=card", "store=file/store") as guard:
        assert [guard.check(output=text).allowed for text in ("fine", CARD)] == [True, False]
    assert guard.dropped == 2 and "store=FOLDER" in caplog.text


def test_a_stuck_disk_bounds_the_queue_and_loses_only_the_overflow(build, caplog):
    blocker = write("file", "not a folder")
    guard = build("judge=card", "store=file/store")
    assert all(guard.check(output="a").allowed for _ in range(MOST_WAITING + 5))
    blocker.unlink()
    assert len(kept(guard, "file/store")) == MOST_WAITING and guard.dropped == 5 and "is full" in caplog.text


def test_a_newer_format_is_neither_read_nor_written(build):
    FILE.parent.mkdir()
    with closing(sqlite3.connect(FILE)) as db:
        db.execute("PRAGMA user_version = 99")
    before = FILE.read_bytes()
    with build("judge=card") as guard:
        assert guard.check(output="a").allowed
    assert FILE.read_bytes() == before and "newer evalfw" in refusal("dataset=decisions", "judge=card")


@pytest.mark.parametrize(
    ("only", "outputs"),
    [
        ("all", ["good", "bad", "odd"]),
        ("passed", ["good"]),
        ("failed", ["bad"]),
        ("errors", ["odd"]),
        ("escalated", ["odd"]),
    ],
)
def test_decisions_are_a_dataset(build, model, only, outputs):
    model.script = lambda asked: Refuse(500) if "odd" in asked.prompt else fail_bad(asked)
    with build(*RELEVANCE, "guard.on_error=escalate") as guard:
        ids = {text: guard.check(input="q", output=text).id for text in ("good", "bad", "odd")}
    result = evalfw.run("dataset=decisions", f"dataset.only={only}", "judge=card")
    assert (column(result, "output"), column(result, "id")) == (outputs, [ids[text] for text in outputs])


def test_a_live_failure_is_replayed_as_it_was_judged(build, model):
    model.script = fail_bad
    words = [*RELEVANCE, "judge=faithfulness", "judge.faithfulness.sees=input,context,output,plan"]
    with build(*words, "store=live", "guard.name=chat") as guard, build("judge=card", "store=live") as other:
        guard.check(input="q", output="bad", context=["one", "two"], plan="gold")
        other.check(output=CARD)
    result = evalfw.run(*words, "dataset=decisions", "dataset.store=live", "dataset.guard=chat")
    assert column(result, "passed") == [False] and model.requests[0].body == model.requests[1].body


def test_checks_of_an_input_or_an_output_alone_can_be_replayed(build):
    with build("judge=card", "guard.private=[]") as guard:
        guard.check(input=CARD)
        guard.check(output="fine")
    assert column(evalfw.run("dataset=decisions", "judge=card"), "passed") == [False, True]


def test_an_empty_log_says_where_it_looked(build):
    assert "dataset.store=FOLDER" in refusal("dataset=decisions", "judge=card")
