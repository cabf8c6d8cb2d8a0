"""Reads the results that an app gave earlier, and that a dataset holds, as it would read them from the app."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from evalfw.core.errors import ConfigError
from evalfw.core.messages import USER, is_conversation, tool_uses
from evalfw.core.records import Case, Output
from evalfw.core.text import is_blank
from evalfw.pieces.datasets.cells import structure_in
from evalfw.pieces.reader import Reader, Reading, Unreadable
from evalfw.pieces.reader.conversations import read_episode, tool_results

IN_RESULTS = frozenset({"context", "tool_calls"})
"""The fields that a recorded result may hold, so that they need no column."""
LABEL_KEY = "label_key"
RETRIEVED = "context_of_output"
ERROR_OF_OUTPUT = "error_of_output"
"""The column that says why a live app gave no output."""
_MAY_HOLD_MESSAGES = re.compile(r"""\s*[{\[].{0,2000}?["'](role|from|choices|additional_kwargs)["']\s*:""", re.DOTALL)
_STARTS_AS_MESSAGES = re.compile(r"""\s*(\{\s*["']messages["']\s*:\s*)?\[\s*\{\s*["'](role|from|content)["']\s*:""")


def recorded_output(case: Case) -> Output:
    context = case.extra.get(RETRIEVED) if case.context is None else None
    if is_conversation(case.output):
        return Output(case.output, context, transcript=read_episode(case.output, case.input).transcript)
    calls = case.extra.get("tool_calls")
    # An agent that only called a tool has still given something to judge.
    return Output(case.output, context, tool_calls=calls if is_blank(case.output) and isinstance(calls, list) else None)


@dataclass
class RecordedResults:
    reader: Reader
    table_name: str
    keeps_context: bool
    """Whether the user named a column for the context, which a result's own then does not replace."""
    first_reading: Reading | None = None

    def read(self, cases: Iterable[Case]) -> Iterator[Case]:
        for case in cases:
            is_plain = self._is_plain(case.output) and self._is_plain(case.output_b)
            is_labelled_answer = LABEL_KEY in case.extra or isinstance(case.extra.get("given"), list)
            yield case if is_plain or is_labelled_answer else self._read(case)

    def _is_plain(self, recorded: Any) -> bool:
        """Text stays text even if it is JSON, since an app may answer in JSON. Saved messages are another matter."""
        if isinstance(recorded, str):
            return not (self.reader.answer or _MAY_HOLD_MESSAGES.match(recorded))
        return not isinstance(recorded, dict | list)

    def _read(self, case: Case) -> Case:
        output = self._output(case.output, case)
        changes: dict[str, Any] = {"output": output.value, "output_b": self._output(case.output_b, case).value}
        extra = dict(case.extra)
        if output.context is not None and case.context is None:
            extra[RETRIEVED] = output.context  # It is no part of the case, which a baseline must know again.
        elif output.context is not None and not self.keeps_context:
            changes["context"] = output.context
        if output.tool_calls is not None and is_blank(case.extra.get("tool_calls")):
            extra["tool_calls"] = output.tool_calls
        return replace(case, **changes, extra=extra)

    def _output(self, recorded: Any, case: Case) -> Output:
        if is_blank(recorded) or self._is_plain(recorded):
            return Output(recorded)
        result = structure_in(recorded)
        if isinstance(result, str) and _STARTS_AS_MESSAGES.match(result):
            raise ConfigError(
                f"{self.table_name}, case {case.id}: the output starts as a list of messages, but is not a whole one. "
                "A spreadsheet cuts a cell at 32,767 characters, so save long conversations as JSON Lines."
            )
        if not self.reader.answer and (episode := _episode(result, case.input)):
            return episode
        try:
            reading = self.reader.read(result, case.input)
        except (Unreadable, ValueError) as error:
            raise ConfigError(f"{self.table_name}, case {case.id}: {error}") from None
        if isinstance(recorded, str) and not self.reader.answer and reading.output.transcript is None:
            return Output(recorded)
        self.first_reading = self.first_reading or reading
        if uses := tool_uses(reading.output.transcript or []):  # The case keeps no transcript to find their results in.
            return replace(reading.output, tool_calls=[use.json() for use in uses])
        return reading.output


def _episode(result: Any, given: Any) -> Output | None:
    """A conversation that is there to be judged whole: a bare one, or one in which the user spoke several times."""
    messages = result.get("messages") if isinstance(result, dict) else result
    if not is_conversation(messages):
        return None
    own = read_episode(messages, given)
    if messages is not result and sum(turn.role == USER for turn in own.transcript) < 2:
        return None
    return Output(messages, tool_results(own.transcript) or None, tool_calls=own.tool_calls)
