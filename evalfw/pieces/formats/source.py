"""A file that is being read as a table, and the messages about it."""

import json
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from evalfw.core.errors import ConfigError
from evalfw.core.protocols import Row


@dataclass(frozen=True)
class Source:
    path: Path
    name: str
    key: str
    expected: Collection[str]
    sheet: str | None
    encoding: str | None

    def error(self, place: str, problem: str) -> ConfigError:
        return ConfigError(f"{self.name}, {place}: {problem}")

    def open_unicode(self) -> TextIO:
        """For JSON and YAML, which are Unicode by definition."""
        with self.path.open("rb") as file:
            return self.path.open(encoding=self.encoding or json.detect_encoding(file.read(4)))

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


def columns_of(rows: Iterable[Row]) -> list[str]:
    """Every key that any row has, in order of appearance."""
    return list({column: None for row in rows for column in row.values})
