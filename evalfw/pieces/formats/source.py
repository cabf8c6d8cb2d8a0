"""A file that is being read as a table, and the messages about it."""

import json
from collections.abc import Collection, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from datetime import datetime
from io import TextIOWrapper
from pathlib import Path
from typing import Any, TextIO

from evalfw.core.errors import ConfigError
from evalfw.core.protocols import Row
from evalfw.core.text import fold
from evalfw.pieces.formats.compressed import is_compressed, open_unpacked, unpacks_to_over

MB = 10**6
MOST_SHEET_ROWS = 1_048_576
"""Excel's limit."""

Line = tuple[int, list[str]]
"""A line's number in its file, and its cells."""


@dataclass(frozen=True)
class Source:
    path: Path
    name: str
    key: str
    expected: Collection[str] = ()
    sheet: str | None = None
    encoding: str | None = None
    headerless: tuple[str, str] | None = None

    def error(self, place: str, problem: str) -> ConfigError:
        return ConfigError(f"{self.name}, {place}: {problem}")

    def check_size(self, most_mb: int, kind: str, fix: str) -> None:
        limit = f"the limit for {kind} is {most_mb:,} MB. {fix}"
        if (size := self.path.stat().st_size) > most_mb * MB:
            raise ConfigError(f"{self.name} has {size // MB:,} MB; {limit}")
        with self.explaining_errors():
            if is_compressed(self.path) and unpacks_to_over(self.path, most_mb * MB):
                raise ConfigError(f"{self.name} is too large once it is unpacked; {limit}")

    def read_bytes(self, most: int) -> bytes:
        with open_unpacked(self.path) as file:
            return file.read(most)

    @contextmanager
    def open_text(self, encoding: str, newline: str | None = None) -> Iterator[TextIO]:
        with open_unpacked(self.path) as file, TextIOWrapper(file, encoding, newline=newline) as text:
            yield text

    def open_unicode(self) -> AbstractContextManager[TextIO]:
        """For JSON and YAML, which are Unicode by definition."""
        return self.open_text(self.encoding or json.detect_encoding(self.read_bytes(4)))

    def row(self, place: str, value: Any) -> Row:
        """A row from a JSON or YAML value. A bare text is an input."""
        if isinstance(value, str):
            return Row(place, {"input": value})
        if not isinstance(value, dict):
            raise self.error(place, 'each row should be an object, such as {"input": "..."}.')
        return Row(place, value)

    @contextmanager
    def explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except (UnicodeError, LookupError) as error:
            problem = f"cannot be read as text ({error}). Save it as UTF-8, or set {self.key}.encoding."
            raise ConfigError(f"{self.name} {problem}") from None
        except RecursionError:
            raise ConfigError(f"{self.name} is nested too deeply.") from None
        except OSError as error:
            raise ConfigError(f"Cannot read {self.name}: {error.strerror}.") from None


def without_marks(lines: Iterable[str]) -> Iterator[str]:
    """Files that were joined end to end may each bring a byte order mark, which is no part of the text."""
    return (line.lstrip("\ufeff") for line in lines)


def is_id_column(name: str) -> bool:
    """pandas turns a column of whole numbers into floats where it has a gap, and an id must not become `7.0`."""
    return fold(name).rpartition("_")[2] == "id"


def timestamp_text(moment: datetime) -> str:
    """A date alone where the time is midnight, since many programs keep dates so."""
    return moment.isoformat(" ").removesuffix(" 00:00:00")


def columns_of(rows: Iterable[Row]) -> list[str]:
    """Every key that any row has, in order of appearance."""
    return list({column: None for row in rows for column in row.values})
