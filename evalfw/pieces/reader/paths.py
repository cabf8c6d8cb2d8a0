"""Finds a value inside a result, by a path that the user gave or by a usual name."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from evalfw.core.errors import EvalError
from evalfw.core.masking import excerpt
from evalfw.core.text import as_text


class Unreadable(EvalError):
    """A result is ambiguous, or has nothing to judge. The message names the setting that would help."""


class ReportedFailure(Unreadable):
    """A result says that the app failed."""


def steps_of(path: str) -> list[str]:
    return re.findall(r"[^.\[\]]+", path.removeprefix("$"))


def follow(value: Any, path: str, setting: str) -> Any:
    for step in steps_of(path):
        try:
            value = value[int(step)] if isinstance(value, list) else value[step]
        except LookupError, TypeError, ValueError:
            found = excerpt(as_text(value), 200)
            raise Unreadable(f"{setting} is {path}, but there is no {step!r} in {found}") from None
    return value


def keys_named(members: Mapping[str, Any], names: Iterable[str]) -> list[str]:
    """The keys that have one of these names, in the order of the names."""
    by_name = {bare(key): key for key in reversed(list(members))}
    return [by_name[bare(name)] for name in names if bare(name) in by_name]


def is_named(key: str, names: Iterable[str]) -> bool:
    return bare(key) in map(bare, names)


@lru_cache(maxsize=4096)
def bare(name: str) -> str:
    """The form in which keys are compared: `finalAnswer` equals `final_answer`. A leading `_` stays."""
    return name[:1].casefold() + re.sub(r"[-_ ]", "", name[1:]).casefold()


def bare_names(names: str) -> frozenset[str]:
    return frozenset(map(bare, names.split()))
