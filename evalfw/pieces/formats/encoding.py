"""Detects the encoding of a CSV or TSV file."""

import codecs
import re
from collections.abc import Iterator

import chardet

from evalfw.pieces.formats.source import MB, Source

# Each further candidate makes a short file likelier to be misread.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "gb18030", "cp1252")
_LONG_ASCII = re.compile(rb"([\0-\x7f]{8})[\0-\x7f]+([\0-\x7f]{8})")

# Text in another encoding, when read as UTF-8, gives some characters by chance, but not these.
# For Windows-1252: a Latin letter, a punctuation mark, an emoji, or any two characters in a row.
_NOT_WINDOWS_1252 = re.compile(r"[\xa0-\u017f\u2000-\u20ff\ufeff\U0001f000-\U0001ffff]|[^\0-\x7f\ufffd]{2}")
# For GBK, where a fifth of all characters are well-formed UTF-8: an accent within a word, or four Asian characters.
_NOT_GBK = re.compile(r"[A-Za-z][\xc0-\u017f][a-z]{2}|[\u0800-\ufffc]{4}|^\ufeff")


def detect_encoding(source: Source) -> str:
    start = source.read_bytes(1000)
    if b"\0" in start or start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return _likeliest(source.read_bytes(MB))
    sample = bytearray()
    first_number = None
    for number, line in _lines_beyond_ascii(source):
        if len(sample) < MB and not _is_utf_8(line):
            first_number = first_number or number
            sample += _LONG_ASCII.sub(rb"\1 \2", line)  # Much English would outweigh a few Chinese words.
    if first_number is None:
        return "utf-8"
    encoding = _likeliest(bytes(sample))
    surely_utf_8 = _NOT_GBK if encoding == "gb18030" else _NOT_WINDOWS_1252
    for number, line in _lines_beyond_ascii(source):
        if surely_utf_8.search(line.decode(errors="replace")):
            raise source.error(
                f"line {first_number}",
                f"this has bytes that are not UTF-8, but line {number} has text in UTF-8, so the file mixes encodings "
                f"or is damaged. Save all of it as UTF-8. If it does have one encoding, set {source.key}.encoding.",
            )
    return encoding


def _lines_beyond_ascii(source: Source) -> Iterator[tuple[int, bytes]]:
    """Plain ASCII says nothing of the encoding. Latin-1 keeps every byte, and lets any kind of line end be found."""
    with source.open_text("latin-1") as file:
        for number, line in enumerate(file, start=1):
            if not line.isascii():
                yield number, line.encode("latin-1")


def _is_utf_8(line: bytes) -> bool:
    try:
        line.decode()
    except UnicodeDecodeError:
        return False
    return True


def _likeliest(content: bytes) -> str:
    found = chardet.detect(content, max_bytes=len(content), include_encodings=_ENCODINGS, no_match_encoding=None)
    return (found["encoding"] or "utf-8").lower()
