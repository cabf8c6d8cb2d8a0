"""How values become the text that judges and people read, and how what people type becomes values."""

import hashlib
import math
import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from pydantic_core import to_json

from evalfw.core.messages import is_conversation, is_plain_message, turns_of

_NUMBER = re.compile(r"[-+]?(\d+([.,]\d+)?|\.\d+)([eE][-+]?\d\d?)?")
_YES = "true t yes y pass passed ok correct right good relevant 是 对 对的 正确 通过 合格 相关 好 ✓ ✔ ✅ √ 👍"
_NO = "false f no n fail failed incorrect wrong bad irrelevant 否 错 错误 不对 不正确 不通过 不合格 不相关 差 ✗ ❌ × 👎"
_TRUTHS = dict.fromkeys(_YES.split(), True) | dict.fromkeys(_NO.split(), False)


def as_text(value: Any) -> str:
    """Text unchanged, a conversation as a transcript, and anything else as JSON with its characters unescaped."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if is_conversation(value):
        return "\n\n".join(_spoken(each) for message in value for each in _as_plain_messages(message))
    return to_json(value).decode()


def normalised(value: Any) -> str:
    """As text, without the differences that saving a file again can make.

    Labels and baselines are keyed by it, so it must stay as it is even where `as_text` learns a new shape.
    """
    return _as_written(value).strip().replace("\r\n", "\n")


def texts_in(value: Any) -> Iterator[str]:
    """A value as text, and then each string inside a structure, which JSON's escapes would disguise."""
    yield as_text(value)
    if isinstance(value, dict | list):
        yield from leaves(value)


def well_formed(text: str) -> str:
    """A plain string with no half of a surrogate pair, which could be neither sent nor stored."""
    if type(text) is str and text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def as_number(value: Any) -> float | None:
    """A number as people type it, with a decimal comma or in full-width digits; None for anything else."""
    if isinstance(value, str) and _NUMBER.fullmatch(text := unicodedata.normalize("NFKC", value).strip()):
        return float(text.replace(",", "."))
    return float(value) if type(value) in (int, float) and math.isfinite(value) else None


def as_truth(value: Any) -> bool | None:
    """A pass or a fail as people type it; None for anything else."""
    if isinstance(value, str):
        return _TRUTHS.get(unicodedata.normalize("NFKC", value).casefold().strip(" \t\r\n.\ufe0f"))
    return value if isinstance(value, bool) else None


def is_blank(value: Any) -> bool:
    if isinstance(value, str):
        return not value.strip()
    return value is None or (isinstance(value, list) and all(map(is_blank, value)))


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """The form in which column names are compared: `Human score ` equals `human_score`."""
    return "_".join(name.casefold().replace("-", " ").split())


def digest(value: Any) -> str:
    """A hash of any JSON value."""
    return hashlib.blake2b(to_json(value), digest_size=16).hexdigest()


def leaves(value: Any) -> Iterator[str]:
    """Each key and each plain value inside a structure, as text."""
    if isinstance(value, dict):
        yield from leaves([*value.keys(), *value.values()])
    elif isinstance(value, list):
        for item in value:
            yield from leaves(item)
    elif value is not None:
        yield as_text(value)


def _as_written(value: Any) -> str:
    if isinstance(value, str) or value is None:
        return value or ""
    if isinstance(value, list) and value and all(isinstance(each, dict) and "role" in each for each in value):
        return "\n\n".join(map(_spoken, value))
    return to_json(value).decode()


def _as_plain_messages(message: Any) -> list[dict[str, Any]]:
    return [message] if is_plain_message(message) else [turn.as_message() for turn in turns_of(message)]


def _spoken(message: dict[str, Any]) -> str:
    rest = {key: value for key, value in message.items() if key not in ("role", "content") and value}
    lines = [_as_written(message.get("content")), _as_written(rest or None)]  # The rest is tool calls and their ids.
    return f"{message['role']}: " + "\n".join(filter(None, lines))
