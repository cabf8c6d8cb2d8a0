"""Finds an output's labels among those given with `evalfw label`, also where version 0.1.0 keyed it otherwise."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from evalfw.core.fields import field_value
from evalfw.core.records import Case, Output
from evalfw.core.text import digest, normalised
from evalfw.features.calibration.items import USUAL_FIELDS
from evalfw.pieces.datasets.cases import as_items
from evalfw.pieces.datasets.cells import structure_in
from evalfw.pieces.reader import Reader, Unreadable
from evalfw.pieces.reader.documents import in_key_order, judged_fields, passage, to_hit
from evalfw.store.labels import TODAYS_READING, GivenLabel, newest


class GivenLabels:
    """An old label's row is read again in today's way, and matched by the fields that its judge looks at."""

    def __init__(self, by_key: Mapping[str, list[GivenLabel]], needs: Iterable[str]) -> None:
        self.by_key = dict(by_key)
        """An old label is also under today's key once `of` has been asked for its output."""
        self._needs = sorted(needs)
        self._old: defaultdict[str, list[GivenLabel]] = defaultdict(list)
        for label in (each for labels in by_key.values() for each in labels if each.reading < TODAYS_READING):
            for identity in {self._identity(row) for row in _as_read_today(label.row)}:
                self._old[identity].append(label)

    def of(self, case: Case, output: Output, key: str) -> list[GivenLabel]:
        own = self.by_key.get(key, [])
        if self._old and not any(label.reading < TODAYS_READING for label in own):
            row = {name: field_value(name, case, output) for name in [*USUAL_FIELDS, *self._needs]}
            if old := self._old.get(self._identity(row)):
                own = self.by_key[key] = newest([*(replace(label, key=key) for label in old), *own])[key]
        return own

    def _identity(self, row: Mapping[str, Any]) -> str:
        output = row.get("output")
        parts = [normalised(row.get("input")), normalised(in_key_order(output)), normalised(row.get("output_b"))]
        parts.append(normalised(as_items(row.get("reference"))))
        if "context" in self._needs:  # Passages that NumPy printed used to be glued together.
            parts.append("".join(normalised(passage(each)) for each in row.get("context") or ()).replace(" ", ""))
        parts += (normalised(as_items(row.get(name))) for name in self._needs if name not in USUAL_FIELDS)
        return digest(parts)


def _as_read_today(row: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The row may be of an app's result or of a search's hit, and nothing in it says which."""
    if row.get("input") is None and row.get("output") is None:
        return
    yield row
    output = structure_in(row.get("output"))
    if isinstance(output, dict):
        yield row | {"output": to_hit(output).fields}
        yield row | {"output": judged_fields(output)}
    with suppress(Unreadable, ValueError):
        read = Reader().read(output, row.get("input")).output
        other = Reader().read(row.get("output_b"), row.get("input")).output
        context = row.get("context") if read.context is None else read.context
        yield row | {"output": read.value, "output_b": other.value, "context": context}
