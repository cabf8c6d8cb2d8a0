"""What the targets that call the user's app have in common: its settings, and the reading of its results."""

from collections.abc import Set
from dataclasses import replace
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from evalfw.core.protocols import Resources
from evalfw.core.records import Output
from evalfw.core.registry import AnyModel
from evalfw.core.settings import Price, Settings, TargetSettings, text_or_file
from evalfw.pieces.reader import Reader, Reading
from evalfw.pieces.reader.streams import read_chunks

APP_GIVES = frozenset({"output", "context", "tool_calls"})
_MOST_READINGS_SHOWN = 3


class UserSettings(Settings):
    """A model that plays the user, and pursues each row's `goal`."""

    model: AnyModel
    max_turns: Annotated[int, Field(gt=0, le=200)] = 10
    persona: Annotated[str | None, BeforeValidator(text_or_file)] = None


class AppSettings(TargetSettings):
    """Each is a path such as `choices.0.text`, or `.` for the whole. Left out, the usual places are tried."""

    answer: str | None = None
    context: str | None = None
    hits: str | None = None
    """Where the app is a search: its list of results, best first."""
    id_field: str | None = None
    """The field of a hit that the qrels know it by."""
    user: UserSettings | None = None
    price: Price | None = None
    """Of the app's own model, where its list price is unknown or does not apply."""

    def reader(self, *, has_qrels: bool = False, direct_tools: Set[str] = frozenset()) -> Reader:
        return Reader(
            self.answer,
            self.context,
            self.hits,
            self.id_field,
            finds_hits=True,
            has_qrels=has_qrels,
            direct_tools=direct_tools,
        )


class AppResults:
    """Reads an app's results, and tells the user how, so that a wrong guess is seen at once."""

    def __init__(self, settings: AppSettings, resources: Resources, direct_tools: Set[str] = frozenset()) -> None:
        self.reader = settings.reader(has_qrels=resources.has_qrels, direct_tools=direct_tools)
        self._resources = resources
        self._shown: set[str] = set()

    def read(self, result: Any, given: Any) -> Output:
        return self.announced(self.reader.read(result, given))

    def read_chunks(self, chunks: list[Any], given: Any) -> Output:
        return self.announced(read_chunks(chunks, self.reader, given))

    def announced(self, reading: Reading) -> Output:
        if len(self._shown) < _MOST_READINGS_SHOWN and reading.places and (how := str(reading)) not in self._shown:
            which = "Another" if self._shown else "The first"
            self._shown.add(how)
            self._resources.say(f"{which} result is read as: {how}")
            if reading.is_whole and isinstance(reading.output.value, dict) and not self.reader.answer:
                self._resources.note(
                    "The app's whole result was judged, as it has no usual key for an answer. "
                    "Choose a part with target.answer=KEY, or confirm the whole with target.answer=."
                )
        return replace(reading.output, steps=list(reading.calls)) if reading.calls else reading.output
