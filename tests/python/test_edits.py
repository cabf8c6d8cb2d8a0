"""The user edits a module between two cells of a notebook."""

import importlib
import sys

import pytest

import evalfw
from tests.helpers import only, write

NAMED = ("target=python", "target.app=app:answer")


def run(*words, **keywords):
    return evalfw.run(*words, **{"dataset": ["q"], "judge": []} | keywords)


def write_app(text):
    write("app.py", f"def answer(question):\n    return {text!r}\n")


@pytest.fixture(params=[False, True], ids=["bytecode is cached", "no bytecode is cached"])
def imported(request, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "dont_write_bytecode", request.param)
    monkeypatch.syspath_prepend(tmp_path)
    return importlib.import_module


def test_an_edit_takes_effect_for_a_named_function(imported):
    write_app("one")
    first = run(*NAMED)
    write_app("two")
    second = run(*NAMED)
    assert (only(first)["output"], only(second)["output"]) == ("one", "two")
    assert first.summary["files"] != second.summary["files"]
    assert second.summary["notes"] == []


def test_an_edit_takes_effect_through_the_modules_that_import_it(imported):
    write("limits.py", "MOST = [1]")
    write("rules.py", "from limits import MOST\ndef is_short(output):\n    return len(output) <= MOST[0]")
    words = ("judge=function", "judge.function.function=rules:is_short")
    first = run(*words, target=lambda question: "abc", judge=None)
    write("limits.py", "MOST = [5]")
    second = run(*words, target=lambda question: "abc", judge=None)
    assert (only(first)["passed"], only(second)["passed"]) == (False, True)
    assert len({result.summary["judges"]["function"]["fingerprint"] for result in (first, second)}) == 2


def test_an_edit_before_the_first_run_takes_effect(imported):
    write_app("one")
    imported("app")
    write_app("two")
    assert only(run(*NAMED))["output"] == "two"


def test_a_module_that_was_not_edited_keeps_its_state(imported):
    write("app.py", "asked = []\ndef answer(question):\n    asked.append(question)")
    app = imported("app")
    run(*NAMED)
    run(*NAMED)
    assert app.asked == ["q", "q"]


def test_a_broken_edit_is_an_error_until_it_is_mended(imported):
    write_app("one")
    run(*NAMED)
    write("app.py", "def answer(:")
    for _ in range(2):
        with pytest.raises(evalfw.ConfigError, match="was edited, and cannot be imported again: SyntaxError"):
            run(*NAMED)
    write_app("two")
    assert only(run(*NAMED))["output"] == "two"


def test_an_old_live_function_is_not_recorded_as_the_edited_one(imported):
    write_app("one")
    app = imported("app")
    old = app.answer
    first = run(target=old)
    write_app("three")
    before_reload = run(target=old)
    importlib.reload(app)
    after_reload, new = run(target=old), run(target=app.answer)
    assert before_reload.summary["files"] == first.summary["files"]
    for stale in (before_reload, after_reload):
        assert only(stale)["output"] == "one"
        assert stale.summary["files"] != new.summary["files"]
        assert stale.summary["notes"][0].startswith("app.py differs from what Python has in memory")
    assert (only(new)["output"], new.summary["notes"]) == ("three", [])


def test_a_constant_that_was_edited_before_the_first_run_is_noticed(imported):
    write("app.py", "REPLY = 'one'\ndef answer(question):\n    return REPLY")
    app = imported("app")
    write("app.py", "REPLY = 'three'\ndef answer(question):\n    return REPLY")
    stale = run(target=app.answer)
    importlib.reload(app)
    assert stale.summary["files"] != run(target=app.answer).summary["files"]
    assert "app.py differs" in stale.summary["notes"][0]


def test_an_edited_prompt_takes_effect_or_is_not_recorded(imported):
    write("app.py", "from pathlib import Path\nPROMPT = Path('prompt.txt').read_text()\ndef answer(q): return PROMPT")
    write("prompt.txt", "one")
    first = run(*NAMED)
    write("prompt.txt", "two")
    stale = run(target=imported("app").answer)
    assert (only(stale)["output"], stale.summary["files"]) == ("one", first.summary["files"])
    assert "prompt.txt differs" in stale.summary["notes"][0]
    assert only(run(*NAMED))["output"] == "two"
