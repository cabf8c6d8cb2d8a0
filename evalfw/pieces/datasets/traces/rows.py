"""Makes a row of each trace, and keeps track of what the traces held."""

from collections import Counter
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

from evalfw.core.errors import ConfigError, suggest
from evalfw.core.protocols import RootTrace, Row
from evalfw.core.records import Step
from evalfw.core.text import as_text, fold, is_blank
from evalfw.core.transcripts import calls_of, whole_conversation
from evalfw.pieces.datasets.nested import is_inside
from evalfw.pieces.datasets.results import ERROR_OF_OUTPUT, RETRIEVED
from evalfw.pieces.datasets.traces.parts import read_result, request_in
from evalfw.pieces.reader import Reader, Unreadable
from evalfw.pieces.reader.paths import ReportedFailure

UNFINISHED = "left out as unfinished:"
_NO_INPUT = "left out with no input:"
_THREAD_KEYS = ("thread_id", "session_id", "conversation_id")
_COLUMNS = ("id", "input", "output", "group", "time", "name", "tags", "metadata")
_HOW_TO_FIND = {
    "context": "Name the step that retrieves with dataset.retrievers=NAME, or say where the passages are with "
    "target.context=PATH or dataset.columns.context=inputs.KEY.",
    "tool_calls": "If the app calls tools in steps that it does not mark so, name them with dataset.tools=NAME.",
    "output": "The app may hide its outputs from the service. If not, say where they are with target.answer=PATH.",
}


class TraceRequest(NamedTuple):
    """What a job wants of its traces."""

    reader: Reader
    wanted: Mapping[str, str]
    """The fields and the columns that must be there, each with who wants it."""
    optional: frozenset[str]
    """Those that are read if they are there."""
    needs_steps: bool
    has_outputs: bool
    """Whether the traces' own outputs are judged. Otherwise their inputs are put to a target."""
    seed: int
    limit: int | None


class RowMaker:
    def __init__(self, name: str, request: TraceRequest, counts: Counter[str]) -> None:
        self.columns = dict.fromkeys(_COLUMNS)
        self.first_reading: str | None = None
        self.size = 0
        self._name = name
        self._request = request
        self._counts = counts
        self._asked = {fold(column) for column in (*request.wanted, *request.optional)} - {*_COLUMNS, *_HOW_TO_FIND}
        self._keeps_inputs = any(column == "inputs" or is_inside(column, "inputs") for column in self._asked)
        self._held: set[str] = set()
        self._other_keys: set[str] = set()

    def row(self, trace: RootTrace) -> Row | None:
        """None for a trace that is not to be judged."""
        root = trace.root
        if isinstance(root.output, dict) and root.output.get("__interrupt__"):  # LangGraph has paused to ask someone.
            self._counts[UNFINISHED] += 1
            return None
        given, place = request_in(root)
        if is_blank(given) and not (root.error and self._request.has_outputs):
            self._counts[_NO_INPUT] += 1
            return None
        threads = (trace.thread, *map(trace.metadata.get, _THREAD_KEYS))
        values = self._asked_for(trace) | {
            "id": trace.id,
            "input": "(none)" if is_blank(given) else given,
            "group": next((thread for thread in threads if not is_blank(thread)), None),
            "time": datetime.fromtimestamp(root.started, UTC).isoformat(),
            "name": root.name,
            "tags": ", ".join(sorted(map(as_text, trace.tags))),
            "metadata": dict(trace.metadata),
        }
        if self._request.has_outputs:
            values |= self._result(trace.id, root, given, place)
        self.columns |= dict.fromkeys(values)
        self.size += 1
        return Row(trace.id, values)

    def check(self) -> None:
        """A field that no trace holds was most likely not understood, and must not be scored as empty."""
        for field, who in self._request.wanted.items():
            if field in _HOW_TO_FIND and self.first_reading is not None and field not in self._held:
                raise ConfigError(f"No trace of {self._name} has any {field}, which {who} needs. {_HOW_TO_FIND[field]}")
            is_found = any(fold(field) == column or is_inside(field, column) for column in self.columns)
            if fold(field) in self._asked and not is_found:
                hint = suggest(field, {*_COLUMNS, *self._other_keys})
                raise ConfigError(f"No trace of {self._name} has {field!r}, which {who} needs. {hint}")

    def _asked_for(self, trace: RootTrace) -> dict[str, Any]:
        """A key of the metadata or of the inputs is a column only if it is asked for, so none takes a role unasked."""
        values = {"inputs": trace.root.input} if self._keeps_inputs else {}
        if self._asked:
            by_name = {fold(key): value for key, value in (trace.root.input | dict(trace.metadata)).items()}
            values |= {name: value for name, value in by_name.items() if name in self._asked}
            self._other_keys.update(by_name)
        return values

    def _result(self, trace_id: str, root: Step, given: Any, place: str) -> dict[str, Any]:
        if root.error:
            return {ERROR_OF_OUTPUT: root.error}
        try:
            reading = read_result(root, given, self._request.reader)
        except ReportedFailure as failure:
            return {ERROR_OF_OUTPUT: str(failure)}
        except (Unreadable, ValueError) as error:
            raise ConfigError(
                f"{self._name}, trace {trace_id} ({root.name}): {str(error).removesuffix('.')}. "
                "To leave such traces out, use dataset.name or dataset.filter."
            ) from None
        self.first_reading = self.first_reading or f"input <- {place}, {reading}".removesuffix(", ")
        output = reading.output
        values = {"output": output.value, RETRIEVED: output.context or []}
        values["tool_calls"] = [use.json() for use in calls_of(output)]
        if values["tool_calls"] or len(output.transcript or ()) > 1:  # Otherwise it is the input and the answer.
            values["transcript"] = whole_conversation(given, output)
        held = {
            "output": output.value is not None or bool(values["tool_calls"]),
            "context": output.context is not None,
            "tool_calls": output.tool_calls is not None,
        }
        self._held.update(field for field, is_held in held.items() if is_held)
        return values
