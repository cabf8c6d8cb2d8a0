"""JSON: a list of rows, an object that holds one such list, or one object after another."""

from collections.abc import Iterator
from typing import Any

from evalfw.core.protocols import MOST_ROW_BYTES, Row, Table
from evalfw.pieces.formats.json_stream import JsonStream, TooLong
from evalfw.pieces.formats.layout import check_only_row, key_of_rows
from evalfw.pieces.formats.source import MB, Source, columns_of


def read(source: Source) -> Table:
    return Table(source.name, columns_of(_rows(source)), _rows(source))


def _rows(source: Source) -> Iterator[Row]:
    with source.open_unicode() as file:
        stream = JsonStream(source, file)
        is_first = True
        try:
            while first := stream.peek():
                if first == "[":
                    yield from (source.row(f"line {stream.line}", stream.take()) for _ in stream.inside())
                else:
                    yield from _rows_of_object(source, stream, is_first=is_first)
                is_first = False
        except TooLong:
            raise _too_large(source, stream.line) from None


def _rows_of_object(source: Source, stream: JsonStream, *, is_first: bool) -> Iterator[Row]:
    """It is one row, or it holds the list of rows."""
    line = stream.line
    try:
        value = stream.take()
    except TooLong:
        if stream.peek() != "{":
            raise
        yield from _rows_of_large_object(source, stream)
        return
    if key := key_of_rows(value, source):
        yield from (source.row(f"item {number} of {key}", item) for number, item in enumerate(value[key], 1))
        return
    if is_first and not stream.peek():
        check_only_row(value, source)
    yield source.row(f"line {line}", value)


def _rows_of_large_object(source: Source, stream: JsonStream) -> Iterator[Row]:
    """It is too large to be a row, so it must hold them. Its outline, with one item of each list, shows if it does."""
    line = stream.line
    outline: dict[str, Any] = {}
    for _ in stream.inside():
        key = str(stream.take())
        if stream.peek() != "[":
            outline[key] = stream.take()
            continue
        for number, _ in enumerate(stream.inside(), start=1):
            item = stream.take()
            outline.setdefault(key, [item])
            if number == 1 and key_of_rows(outline, source) != key:
                raise _too_large(source, line)
            yield source.row(f"item {number} of {key}", item)
    if not key_of_rows(outline, source):
        raise _too_large(source, line)


def _too_large(source: Source, line: int) -> Exception:
    return source.error(
        f"line {line}",
        f"a row may have {MOST_ROW_BYTES // MB} MB, and this one has more. If it holds the rows, save them as a list.",
    )
