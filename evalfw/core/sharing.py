"""Saves memory where many cases have equal values."""

from collections.abc import Hashable
from functools import lru_cache
from typing import cast


def shared[T: Hashable](value: T) -> T:
    """An equal value that was seen lately, so that one object stands for both, or else the value itself."""
    return cast("T", _first_seen(value))


@lru_cache(maxsize=4096, typed=True)
def _first_seen(value: Hashable) -> Hashable:
    return value
