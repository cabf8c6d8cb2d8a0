"""Holds cases or rows on disk, for a step that must see all of them before it can hand on the first."""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from evalfw.core.errors import EvalError
from evalfw.core.files import explaining_write

_BYTES_IN_MEMORY = 4_000_000
_PAGE_BYTES = 100_000
"""The items of a page share one pickler, which is much faster than one each. It holds on to them all."""


class Spool[T]:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._pages = 0
        self._start_page()

    def add(self, item: T) -> None:
        self._pickler.dump(item)
        if self._page.tell() > _PAGE_BYTES:
            pickle.dump(self._page.getvalue(), self._file)
            self._pages += 1
            self._start_page()

    def __iter__(self) -> Iterator[T]:
        """For when every item has been added."""
        self._file.seek(0)
        for _ in range(self._pages):
            yield from _items_in(pickle.load(self._file))
        yield from _items_in(self._page.getvalue())

    def _start_page(self) -> None:
        self._page = BytesIO()
        self._pickler = pickle.Pickler(self._page)


def _items_in(page: bytes) -> Iterator[Any]:
    unpickler = pickle.Unpickler(file := BytesIO(page))
    while file.tell() < len(page):
        yield unpickler.load()


@contextmanager
def spooling(folder: Path) -> Iterator[Spool[Any]]:
    with scratch_file(folder) as file:
        yield Spool(file)


@contextmanager
def scratch_file(folder: Path) -> Iterator[IO[bytes]]:
    """The file has no name, so nothing else can read it or write to it, and no crash leaves it behind."""
    with explaining_write(folder, EvalError), SpooledTemporaryFile(_BYTES_IN_MEMORY, dir=str(folder)) as file:
        yield file
