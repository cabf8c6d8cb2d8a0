"""Takes credentials out of text where it is stored, shown, uploaded or sent to a model.

This machine's own secrets become the name of their variable, as in `[SHOP_API_KEY]`. Such a mask can be undone while
the variable is set, which lets rules judge what an app really said even when the output comes from the store.
"""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from urllib.parse import quote

from evalfw.core import secrets
from evalfw.core.text import well_formed

_PIECE = 8
_SHORTEST_FRAGMENT = 2 * _PIECE
"""Any fragment this long holds one whole piece of its secret, by which it is found."""
_PIECES_FROM_EACH_END = 8
_LONGEST_SECRET = 10_000
_FRAGMENT_MASK = re.compile(r"(?P<whole>\[.+) (?P<start>\d+):(?P<end>\d+)]")


class Masker:
    """Knows each way in which this machine's secrets may be written."""

    def __init__(self, secrets_by_variable: dict[str, list[str]]) -> None:
        masks = {
            f"[{variable}]" if number == 1 else f"[{variable} #{number}]": spelling
            for variable, values in secrets_by_variable.items()
            for number, spelling in enumerate(_spellings(values), start=1)
        }
        # The longest first, as one secret may be a part of another.
        self._secrets = dict(sorted(masks.items(), key=lambda item: -len(item[1])))
        self._pieces = list({piece for secret in masks.values() for _, piece in _pieces_of(secret)})
        self._pieces_in_json = [_escaped(piece).encode(errors="replace") for piece in self._pieces]

    def may_be_in(self, encoded: bytes) -> bool:
        """A quick test of JSON, which spares nearly all of it a closer look."""
        return any(piece in encoded for piece in self._pieces_in_json)

    def mask(self, text: str, used: set[str] | None = None) -> str:
        """The masks that it puts in are added to `used`."""
        if not any(piece in text for piece in self._pieces):
            return text
        for mask, secret in self._to_mask(text):
            if secret in text:
                text = text.replace(secret, mask)
                if used is not None:
                    used.add(mask)
        return text

    def mask_data(self, value: Any, used: set[str] | None = None) -> Any:
        """Of a JSON value, at any depth and in its keys too."""
        return _change_texts(value, lambda text: self.mask(text, used))

    def unmask_data(self, value: Any, masks: Iterable[str]) -> Any:
        """Raises `LookupError` with the mask of a secret that this machine does not have."""
        originals = {mask: self._original(mask) for mask in masks}
        any_mask = re.compile("|".join(map(re.escape, originals)))
        return _change_texts(value, lambda text: any_mask.sub(lambda found: originals[found[0]], text))

    def _to_mask(self, text: str) -> Iterator[tuple[str, str]]:
        """Whole secrets, and then what is left of those that some other program has cut short."""
        yield from self._secrets.items()
        for mask, secret in self._secrets.items():
            for start, end in sorted(_fragments_in(text, secret), key=lambda span: span[0] - span[1]):
                yield f"{mask[:-1]} {start}:{end}]", secret[start:end]

    def _original(self, mask: str) -> str:
        if fragment := _FRAGMENT_MASK.fullmatch(mask):
            return self._secrets[fragment["whole"] + "]"][int(fragment["start"]) : int(fragment["end"])]
        return self._secrets[mask]


_latest: tuple[object, Masker] | None = None


def current_masker() -> Masker:
    """An app may load its keys at any time, so the environment is compared at each use. That takes a microsecond."""
    global _latest
    environment = getattr(os.environ, "_data", os.environ)
    if _latest is None or _latest[0] != (environment, secrets.named_by_settings):
        _latest = (dict(environment), set(secrets.named_by_settings)), Masker(secrets.secrets_in_environment())
    return _latest[1]


def redact(message: str) -> str:
    """For errors, which may also quote the address or the headers of a request with a key that we do not know."""
    message = current_masker().mask(well_formed(message))
    spans = sorted([*secrets.credentials_in_urls(message), *secrets.credentials_in_headers(message)])
    pieces = []
    done = 0
    for start, end in spans:
        if start >= done and not message.startswith("[", start):
            pieces += [message[done:start], "[credential]"]
            done = end
    return "".join([*pieces, message[done:]])


def excerpt(text: str, length: int) -> str:
    """The start of a text, to quote in a message. It is masked first, as a cut may leave half of a secret."""
    return redact(text[: length + _LONGEST_SECRET])[:length]


def _spellings(values: list[str]) -> list[str]:
    """JSON or a `repr` may itself be a string inside either, and is then escaped twice.

    Stored masks are numbered in this order, so a new spelling goes last.
    """
    escaped = [_escaped(value) for value in values]
    in_urls = [quote(value, safe="", errors="replace") for value in values]
    once = [spelling for value in values for spelling in _in_literals(value)]
    twice = [spelling for value in once for spelling in _in_literals(value)]
    return list(dict.fromkeys([*values, *escaped, *map(_escaped, escaped), *in_urls, *once, *twice]))


def _in_literals(text: str) -> list[str]:
    """Inside a string of JSON's or Python's. `repr` escapes an apostrophe only if the string holds both quotes."""
    with_both_quotes = repr(f'"{text}')[2:-1]
    as_bytes = repr(text.encode(errors="replace"))[2:-1]
    return [_escaped(text), json.dumps(text)[1:-1], repr(text)[1:-1], with_both_quotes, as_bytes]


def _escaped(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]


def _pieces_of(secret: str) -> list[tuple[int, str]]:
    """Each with its offset. A cut keeps the start or the end, so the middle of a long secret is left out."""
    offsets = range(0, len(secret) - _PIECE + 1, _PIECE)
    kept = {*offsets[:_PIECES_FROM_EACH_END], *offsets[-_PIECES_FROM_EACH_END:]}
    return [(offset, secret[offset : offset + _PIECE]) for offset in kept]


def _fragments_in(text: str, secret: str) -> set[secrets.Span]:
    """The spans of `secret` that `text` holds. Those with no digit, or with a space, may be ordinary words."""
    spans = set()
    for offset, piece in _pieces_of(secret):
        for found in re.finditer(re.escape(piece), text):
            shift = found.start() - offset
            start, end = offset, offset + _PIECE
            while start > 0 and start + shift > 0 and text[start + shift - 1] == secret[start - 1]:
                start -= 1
            while end < len(secret) and end + shift < len(text) and text[end + shift] == secret[end]:
                end += 1
            if end - start >= _SHORTEST_FRAGMENT and re.fullmatch(r"\S*\d\S*", secret[start:end]):
                spans.add((start, end))
    return spans


def _change_texts(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {change(key): _change_texts(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_change_texts(item, change) for item in value]
    return value
