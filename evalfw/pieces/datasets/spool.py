"""Holds cases or rows on disk, for a step that must see all of them before it can hand on the first."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from evalfw.core.errors import EvalError
from evalfw.core.files import explaining_write

_BYTES_IN_MEMORY = 4_000_000
_PAGE = 100
"""Items are written several at a time, which is much faster."""


class Spool[T]:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._pages = 0
        self._unwritten: list[T] = []

    def add(self, item: T) -> None:
        self._unwritten.append(item)
        if len(self._unwritten) == _PAGE:
            self._file.write(pickle.dumps(self._unwritten))
            self._pages += 1
            self._unwritten = []

    def __iter__(self) -> Iterator[T]:
        """For when every item has been added."""
        self._file.seek(0)
        for _ in range(self._pages):
            yield from pickle.load(self._file)
        yield from self._unwritten


@contextmanager
def spooling(folder: Path) -> Iterator[Spool[Any]]:
    with scratch_file(folder) as file:
        yield Spool(file)


@contextmanager
def scratch_file(folder: Path) -> Iterator[IO[bytes]]:
    """The file has no name, so nothing else can read it or write to it, and no crash leaves it behind."""
    with explaining_write(folder, EvalError), SpooledTemporaryFile(_BYTES_IN_MEMORY, dir=str(folder)) as file:
        yield file
