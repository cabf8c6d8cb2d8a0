"""Expected errors, shown without a traceback, and the exit codes."""

from collections.abc import Iterable
from difflib import get_close_matches
from enum import IntEnum


class Exit(IntEnum):
    DONE = 0
    GATE_FAILED = 1
    BAD_INPUT = 2
    INCOMPLETE = 3
    NOT_UPLOADED = 4
    INTERRUPTED = 130

    @classmethod
    def most_serious(cls, codes: Iterable[Exit]) -> Exit:
        order = [cls.INTERRUPTED, cls.BAD_INPUT, cls.INCOMPLETE, cls.GATE_FAILED, cls.NOT_UPLOADED, cls.DONE]
        return min(codes, key=order.index, default=cls.DONE)


class EvalError(Exception):
    """An error whose message names the cause, the place and the fix."""

    exit_code = Exit.INCOMPLETE


class ConfigError(EvalError):
    """Bad config or input, found before any model call."""

    exit_code = Exit.BAD_INPUT


class Outage(EvalError):
    """A model, target or disk cannot serve any case, so going on would only repeat the error."""


class TooLarge(EvalError):
    """A reply went past its size limit, and the rest was not read."""


def suggest(name: str, choices: Iterable[str], *, listed: int = 30) -> str:
    """A sentence or two to follow 'no such name': the nearest choice, then what there is."""
    names = sorted(choices)
    folded = {choice.casefold(): choice for choice in names}
    nearest = get_close_matches(name.casefold(), folded, n=1)
    hint = f"Did you mean {folded[nearest[0]]!r}? " if nearest else ""
    more = ", ..." if len(names) > listed else ""
    return f"{hint}Choose from: {', '.join(names[:listed])}{more}." if names else "There are none."


def describe(error: BaseException) -> str:
    """One line for an exception from code that is not ours."""
    if isinstance(error, EvalError):
        return str(error)
    try:
        return f"{type(error).__name__}: {error}".removesuffix(": ")
    except Exception:  # Its __str__ is the user's code too.
        return type(error).__name__
