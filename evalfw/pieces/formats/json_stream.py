"""Takes the values of a JSON file one at a time, so that a large file is never in memory as a whole."""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from evalfw.core.protocols import MOST_ROW_BYTES
from evalfw.core.values import within_depth
from evalfw.pieces.formats.json_text import storable_json
from evalfw.pieces.formats.source import Source

_CHARACTERS_AT_ONCE = 2**18
_LONGEST_TOKEN = 400
"""But for a string. So near the end of what has been read, a number or a word may have been cut in two."""
_BETWEEN_VALUES = re.compile(r"[\s,:\ufeff]*")  # Files that were joined may each bring a byte order mark.
_DECODER = json.JSONDecoder()


class TooLong(Exception):
    pass


class JsonStream:
    def __init__(self, source: Source, file: TextIO) -> None:
        self.line = 1
        """Where the next value starts, once `peek` has found it."""
        self._source = source
        self._file = file
        self._text = ""
        self._position = 0

    def peek(self) -> str:
        """The first character of the next value, a closing bracket, or nothing at the end of the file."""
        while gap := _BETWEEN_VALUES.match(self._text, self._position):
            self._advance(gap.end())
            if self._position < len(self._text) or not self._read_more():
                break
        return self._text[self._position : self._position + 1]

    def take(self) -> Any:
        """The next value. Raises `TooLong`, having taken nothing, if it is too long for a row."""
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._text, self._position)
            except json.JSONDecodeError as error:
                if not self._may_be_cut(error):
                    raise self._invalid(error.pos, error.msg) from None
                if len(self._text) - self._position > MOST_ROW_BYTES:
                    raise TooLong from None
                if not self._read_more():
                    raise self._invalid(error.pos, error.msg) from None
                continue
            except RecursionError:
                if not self._flatten():
                    raise
                continue
            if end < len(self._text) - _LONGEST_TOKEN or not self._read_more():
                break
        written = self._text[self._position : end]
        self._advance(end)
        storable = storable_json(written)
        return value if storable == written else _DECODER.decode(storable)

    def inside(self) -> Iterator[None]:
        """Goes into the list or the object that comes next, and stops before each of its items for it to be taken."""
        closing = "]" if self.peek() == "[" else "}"
        self._advance(self._position + 1)
        while (first := self.peek()) != closing:
            if not first:
                raise self._invalid(self._position, f"the file ends before its closing {closing}")
            yield
        self._advance(self._position + 1)

    def _flatten(self) -> bool:
        """Makes text of what is nested too deeply to be parsed, reading on if need be. False if that is no help."""
        unread = self._text[self._position :]
        if (flattened := within_depth(unread)) != unread:
            self._text, self._position = flattened, 0
            return True
        return len(unread) <= MOST_ROW_BYTES and self._read_more()

    def _may_be_cut(self, error: json.JSONDecodeError) -> bool:
        return error.msg.startswith("Unterminated string") or error.pos > len(self._text) - _LONGEST_TOKEN

    def _advance(self, position: int) -> None:
        self.line += self._text.count("\n", self._position, position)
        self._position = position

    def _read_more(self) -> bool:
        """It doubles what is unread, so that a long value is parsed only a few times."""
        if more := self._file.read(max(_CHARACTERS_AT_ONCE, len(self._text) - self._position)):
            self._text, self._position = self._text[self._position :] + more, 0
        return bool(more)

    def _invalid(self, position: int, problem: str) -> Exception:
        line = self.line + self._text.count("\n", self._position, position)
        return self._source.error(f"line {line}", f"not valid JSON: {problem}.")
