"""What a guard is asked about, copied out of the app's own objects."""

import os
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from evalfw.core.records import Output
from evalfw.core.text import fold
from evalfw.core.values import json_value, opaque_kind
from evalfw.pieces.reader.documents import passage
from evalfw.pieces.reader.fields import fields_of_output
from evalfw.store.decisions import Side


@dataclass(frozen=True, slots=True)
class Check:
    id: str
    started: float
    side: Side
    text: Any
    """The input or output under judgment, as the app gave it."""
    fields: dict[str, Any]
    """JSON values. The text under judgment is always the `output` too, which is where rules look."""
    attempt: int
    unreadable: dict[str, str]
    """The name of the type of each field that is neither text nor JSON. Its `str` would let a stream pass unread."""
    is_read: bool
    """Whether the text is known to be the answer itself, and not a result that the answer must be found in."""

    @classmethod
    def of(cls, given: Mapping[str, Any], attempt: int = 1) -> Check:
        side = side_of(given)
        is_read = side == "input"
        if isinstance(output := given.get("output"), Output):
            given, is_read = {**given, **fields_of_output(output)}, True
        fields, unreadable = {}, {}
        for name, value in given.items():
            try:
                copied = json_value(value, takes_str=False)
                kind = opaque_kind(copied)
            except ValueError:
                kind = type(value).__name__
            if kind:
                unreadable[fold(name)] = kind
            else:
                fields[fold(name)] = copied
        fields["output"] = fields.get(side)
        if isinstance(context := fields.get("context"), list):  # As a run shows documents to its judges.
            fields["context"] = list(map(passage, context))
        return cls(new_id(), time.time(), side, given[side], fields, attempt, unreadable, is_read)


def side_of(given: Mapping[str, Any]) -> Side:
    """An output of None is an empty output, and is not mistaken for a check of the input."""
    if "output" in given:
        return "output"
    if "input" in given:
        return "input"
    raise TypeError("Give a check input=..., output=... or both.")


def new_id() -> str:
    return f"d{os.urandom(10).hex()}"
