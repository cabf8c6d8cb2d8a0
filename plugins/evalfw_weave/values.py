"""Turns values as Weave stores them back into an app's plain data."""

from collections.abc import Iterator
from itertools import batched
from typing import Any

from evalfw_weave.service import Service

_MARKS = ("_type", "_class_name", "_bases", "__class__")
"""What Weave adds to the fields of an object."""
_REFS_IN_A_REQUEST = 500
_DEEPEST_REFS = 4


def plain_values(values: list[Any], service: Service, project_id: str) -> list[Any]:
    """A published object is stored as a reference. Only the project's own are followed, as text may spell one."""
    prefix = f"weave:///{project_id}/object/"
    values = [_plain(value, {}) for value in values]
    for _ in range(_DEEPEST_REFS):
        objects: dict[str, Any] = {}
        for refs in batched(set(_refs_in(values, prefix)), _REFS_IN_A_REQUEST, strict=False):
            found = service.read("/refs/read_batch", {"refs": refs})["vals"]
            objects |= {ref: _plain(value, {}) for ref, value in zip(refs, found, strict=True) if value is not None}
        if not objects:
            break
        values = [_plain(value, objects) for value in values]
    return values


def _refs_in(value: Any, prefix: str) -> Iterator[str]:
    if isinstance(value, str) and value.startswith(prefix):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _refs_in(item, prefix)


def _plain(value: Any, objects: dict[str, Any]) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item, objects) for key, item in value.items() if key not in _MARKS}
    if isinstance(value, list):
        return [_plain(item, objects) for item in value]
    return objects.get(value, value) if isinstance(value, str) else value
