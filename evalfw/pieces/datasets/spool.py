"""Holds cases on disk, for a step that must see all of them before it can hand on the first."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO

from evalfw.core.errors import EvalError
from evalfw.core.files import explaining_write
from evalfw.core.records import Case

_BYTES_IN_MEMORY = 4_000_000


class Spool:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._size = 0

    def add(self, case: Case) -> None:
        self._file.write(pickle.dumps(case))
        self._size += 1

    def __iter__(self) -> Iterator[Case]:
        self._file.seek(0)
        return (pickle.load(self._file) for _ in range(self._size))


@contextmanager
def spooling(folder: Path) -> Iterator[Spool]:
    """The file has no name, so nothing else can read it or write to it, and no crash leaves it behind."""
    with explaining_write(folder, EvalError), SpooledTemporaryFile(_BYTES_IN_MEMORY, dir=str(folder)) as file:
        yield Spool(file)
