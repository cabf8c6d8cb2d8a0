"""The browser app as one page that holds all that it needs. Its data goes in as JSON, and is shown as text."""

import base64
import hashlib
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from pydantic_core import to_json

from evalfw.results.browsing.excerpt import Excerpt
from evalfw.results.sections import Json

_APP = Path(__file__).parent / "app"
_SHARED = ("base", "case", "page")
"""The app's folders, in the order in which they are joined. Each has scripts and styles."""
_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789", b"000000000")
_LONG_INTEGER_AS_ZEROS = b"0" * 16
_STRING_OR_LONG_INTEGER = re.compile(rb'"(?:[^"\\]|\\.)*+"|(?<=[:,\[])(-?\d{16,})(?=[,\]}])')


def to_report(page: Json, excerpt: Excerpt) -> Iterator[bytes]:
    def data() -> Iterator[bytes]:
        yield b'{"page":%b,"lines":[' % to_json(page, inf_nan_mode="null")
        for number, line in enumerate(excerpt.lines()):
            yield b"," + line if number else line
        yield b"]," + to_json(excerpt.json())[1:]

    return _document([*_SHARED, "offline"], "'none'", data())


def served_app(settings: Json) -> bytes:
    return b"".join(_document([*_SHARED, "labelling", "served"], "'self'", [to_json(settings)]))


def for_browser(encoded: bytes) -> bytes:
    """JSON in which long whole numbers are strings, since JavaScript would round an order number past 2^53."""
    if _LONG_INTEGER_AS_ZEROS not in encoded.translate(_DIGITS_AS_ZEROS):  # Five times as fast as a pattern.
        return encoded
    return _STRING_OR_LONG_INTEGER.sub(lambda found: b'"%b"' % found[1] if found[1] else found[0], encoded)


def _document(folders: list[str], may_connect_to: str, data: Iterable[bytes]) -> Iterator[bytes]:
    """The policy lets only our own script run, and nothing be fetched from elsewhere."""
    script = b'"use strict";\n%b\nstart();\n' % _joined(folders, "*.js")
    slots = {
        b"{{script}}": [script],
        b"{{style}}": [_joined(folders, "*.css")],
        b"{{hash}}": [base64.b64encode(hashlib.sha256(script).digest())],
        b"{{connect}}": [may_connect_to.encode()],
        b"{{data}}": (for_browser(chunk).replace(b"<", rb"\u003c") for chunk in data),
    }
    for piece in re.split(rb"(\{\{\w+}})", (_APP / "app.html").read_bytes()):
        yield from slots.get(piece, [piece])


def _joined(folders: list[str], pattern: str) -> bytes:
    files = (file for folder in folders for file in sorted((_APP / folder).glob(pattern)))
    return "\n".join(file.read_text(encoding="utf-8") for file in files).encode()
