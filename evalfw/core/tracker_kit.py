"""What every tracker needs: ids that are the same on a resend, and requests that fit."""

import hashlib
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from pydantic_core import to_json


def stable_id(*parts: object, at: float = 0) -> str:
    """A UUIDv7 made of a time and a hash."""
    bits = int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=10).digest())
    bits = (bits & ~(0xF << 76)) | (7 << 76)  # The version.
    bits = (bits & ~(0b11 << 62)) | (0b10 << 62)  # The variant.
    return str(UUID(int=int(at * 1000) << 80 | bits))


def batches[T](items: Iterable[T], most_items: int, most_bytes: int) -> Iterator[list[T]]:
    """Runs of JSON values that each fit into one request."""
    batch: list[T] = []
    total = 0
    for item in items:
        size = len(to_json(item))
        if batch and (len(batch) == most_items or total + size > most_bytes):
            yield batch
            batch, total = [], 0
        batch.append(item)
        total += size
    if batch:
        yield batch


def seconds_of(iso_time: str) -> float:
    """Since the epoch. A service's time that has no offset is in UTC."""
    moment = datetime.fromisoformat(iso_time)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def as_dict(value: Any, key: str) -> dict[str, Any]:
    """Trackers want inputs and outputs as objects."""
    if value is None:
        return {}
    return value if isinstance(value, dict) else {key: value}
