"""The judge that compares an agent's tool calls with the expected ones. It calls no model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import regex
from pydantic_core import to_json

from evalfw.core.messages import ToolCall, ToolUse, tool_call_from
from evalfw.core.protocols import Resources
from evalfw.core.records import Case, Failure, JudgeResult, NotApplicable, Output, Verdict
from evalfw.core.settings import JudgeSettings, Names
from evalfw.core.text import as_text, fold
from evalfw.core.transcripts import calls_of
from evalfw.pieces.datasets.cases import as_items
from evalfw.pieces.datasets.cells import structure_in
from evalfw.pieces.judges.regex import Pattern, is_found

_TOOL_NAME = regex.compile(r"[\w./:-]+")
_WORDS_FOR_NO_CALLS = ("none", "no_calls", "no_tools")
_KEYS_OF_A_BARE_CALL = {"name", "tool", "tool_name", "function", "type", "id", "arguments", "args"}
_LONGEST_VALUE = 200


class ToolCallsJudge:
    class Settings(JudgeSettings):
        column: str = "expected_tool_calls"
        ordered: bool = False
        allow_extra: bool = False
        names_only: bool = False
        ignore: Names = ()
        failed: Pattern | None = None
        """A call whose result matches this does not count."""

    needs = frozenset({"tool_calls"})
    bounds = (0.0, 1.0)
    threshold = 1.0

    def __init__(self, settings: Settings, resources: Resources) -> None:
        self._settings = settings
        self._failed = regex.compile(settings.failed) if settings.failed else None
        self.reads = frozenset({fold(settings.column)})

    async def judge(self, case: Case, output: Output) -> JudgeResult:
        settings = self._settings
        if not as_text(cell := case.extra.get(fold(settings.column))).strip():
            return NotApplicable("The row does not say which calls it expects.")
        if (expected := _expected_calls(cell)) is None:
            return Failure(f'{settings.column} should be a list such as [{{"name": "lookup", "arguments": {{}}}}]')
        expected = [ToolCall(each.name) if settings.names_only else each for each in expected]
        expected = [call for call in expected if call.name not in settings.ignore]
        uses = [use for use in _calls_made(case, output) if use.call.name not in settings.ignore]
        made = [use.call for use in uses if not self._has_failed(use)]
        failed = [use.call for use in uses if self._has_failed(use)]

        missing, extra = _unmatched(expected, made)
        if missing:
            return Verdict(0, _about_missing(missing[0], extra, failed))
        if extra and not settings.allow_extra:
            return Verdict(0, f"It called {_shown(extra[0])}, which was not expected.")
        if settings.ordered and (problem := _out_of_order(expected, made)):
            return Verdict(0, problem)
        return Verdict(1, "It made the expected calls." if expected else "No call was expected, and none counts.")

    def _has_failed(self, use: ToolUse) -> bool:
        if use.result is None:
            return False
        return use.result.is_error or bool(self._failed and is_found(self._failed, use.result.text))


def _expected_calls(cell: Any) -> list[ToolCall] | None:
    """A call with no `arguments` matches any. None if the cell cannot be read."""
    written = structure_in(cell)
    if isinstance(written, str):
        written = [] if fold(written) in _WORDS_FOR_NO_CALLS else [name.strip() for name in written.split(",")]
    items = written if isinstance(written, list) else [written]
    calls = list(map(tool_call_from, items))
    for item, call in zip(items, calls, strict=True):
        if call.arguments is None and isinstance(item, dict) and item.keys() - _KEYS_OF_A_BARE_CALL:
            return None  # Its arguments are under some other key, and must not be taken for "any".
    return calls if all(_TOOL_NAME.fullmatch(call.name) for call in calls) else None


def _calls_made(case: Case, output: Output) -> list[ToolUse]:
    """A dataset's column of calls belongs to its recorded output, and not to a live app's."""
    if output.tool_calls is None and "tool_calls" in case.extra and output.is_as_recorded_in(case):
        output = replace(output, tool_calls=as_items(case.extra["tool_calls"]))
    return calls_of(output)


def _unmatched(expected: Sequence[ToolCall], made: Sequence[ToolCall]) -> tuple[list[ToolCall], list[ToolCall]]:
    """Those that are missing, and those that are extra. A call that matches any arguments gets what is left."""
    missing = []
    extra = list(made)
    for wanted in sorted(expected, key=lambda call: call.arguments is None):
        found = next((number for number, call in enumerate(extra) if _matches(wanted, call)), None)
        if found is None:
            missing.append(wanted)
        else:
            del extra[found]
    return missing, extra


def _out_of_order(expected: Sequence[ToolCall], made: Sequence[ToolCall]) -> str | None:
    later = iter(made)
    for number, wanted in enumerate(expected):
        if not any(_matches(wanted, call) for call in later):
            return f"It called {_shown(wanted)} before {_shown(expected[number - 1])}, and not after it."
    return None


def _matches(wanted: ToolCall, call: ToolCall) -> bool:
    if wanted.name != call.name:
        return False
    return wanted.arguments is None or _difference(wanted.arguments, call.arguments or {}, "") is None


def _difference(wanted: Any, given: Any, path: str) -> str | None:
    """The first one, in words."""
    if isinstance(wanted, dict) and isinstance(given, dict):
        for key in wanted | given:
            inner = f"{path}.{key}" if path else key
            if wanted.get(key) is None and given.get(key) is None:
                continue  # Arrow gives each call the keys of all the others, with null for their values.
            if key not in given:
                return f"no {inner}"
            if key not in wanted:
                return f"{inner}={_json(given[key])}, which was not expected"
            if found := _difference(wanted[key], given[key], inner):
                return found
        return None
    if isinstance(wanted, list) and isinstance(given, list) and len(wanted) == len(given):
        pairs = enumerate(zip(wanted, given, strict=True))
        return next(filter(None, (_difference(*pair, f"{path}[{number}]") for number, pair in pairs)), None)
    if wanted == given and isinstance(wanted, bool) == isinstance(given, bool):
        return None
    return f"{path or 'arguments'}={_json(given)}, where {_json(wanted)} was expected"


def _about_missing(wanted: ToolCall, extra: Sequence[ToolCall], failed: Sequence[ToolCall]) -> str:
    if any(_matches(wanted, call) for call in failed):
        return f"It called {_shown(wanted)}, but the call failed."
    if namesake := next((call for call in extra if call.name == wanted.name), None):
        return f"It called {wanted.name} with {_difference(wanted.arguments, namesake.arguments or {}, '')}."
    instead = f" It called {_shown(extra[0])}." if extra else ""
    return f"It did not call {_shown(wanted)}.{instead}"


def _shown(call: ToolCall) -> str:
    return f"{call.name}({_json(call.arguments)})" if call.arguments else call.name


def _json(value: Any) -> str:
    text = to_json(value).decode()
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}..."
