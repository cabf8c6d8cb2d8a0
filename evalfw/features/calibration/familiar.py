"""Finds the labelled outputs that a judge has met before, on which agreeing with people proves nothing."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from evalfw.core.fields import field_value
from evalfw.core.records import Case, Output
from evalfw.core.text import as_text, digest, leaves, normalised
from evalfw.features.calibration.items import content_key
from evalfw.features.query_log.recognition import loosely
from evalfw.pieces.datasets.results import recorded_output
from evalfw.store import Run, Store

_UNSPACED = "\u0e00-\u0e7f\u2e80-\u9fff"
"""In these scripts a line may be wrapped anywhere, so each character counts as a word."""
_WORD = rf"[{_UNSPACED}]|[^\W{_UNSPACED}]+"
"""It is slow to compile, and few runs need it."""
_START = 16
"""So many words stand for a text, since people cut a long one short when they paste it."""
_CHARACTERS_READ = 400
_TELLING = 5
"""Fewer words than this may be in a rubric by chance."""


class Familiar:
    """A rubric quotes a row if it holds both its input and its output, or a telling text that no other row has."""

    def __init__(self, run: Run, judge: str, store: Store) -> None:
        self._info = run.judges[judge]
        self._dataset = run.dataset
        self._store = store
        judges = list(_with_members(run.config["judge"][judge])) if self._info.model else []
        texts = [value for each in judges for key, value in each.items() if key not in ("members", "learned_from")]
        self._instructions = _spaced(_words("\n".join(leaves(texts))))
        self._examples = [example for each in judges for example in _examples_in(each)]
        self._learned_from = {key for each in judges for key in each.get("learned_from", "").split()}

    def was_learned_from(self, case: Case, output: Output) -> bool:
        """`align` drew such rows without regard to the judge's verdicts, so the others are still a fair test."""
        return bool(self._learned_from) and lesson_key(case, output) in self._learned_from

    def is_quoted(self, case: Case, output: Output) -> bool:
        if any(_is_example(case, output, example) for example in self._examples):
            return True
        starts = self._starts_shown(case, output)
        if len(starts) == 2:  # Both the input and the output.
            return True
        return any(len(start.split()) >= _TELLING and len(self._rows_with[start]) <= 1 for start in starts)

    def is_new(self, case: Case, output: Output) -> bool:
        return not (self.was_learned_from(case, output) or self.is_quoted(case, output))

    @cached_property
    def _rows_with(self) -> defaultdict[str, set[str]]:
        """For each text that the rubric holds, the keys of the rows that have it.

        This reads the whole dataset, which is needed only if the rubric holds a telling text of some row.
        """
        rows: defaultdict[str, set[str]] = defaultdict(set)
        for tries in self._store.tries(self._dataset):
            for case in tries:
                output = recorded_output(case)
                for start in self._starts_shown(case, output):
                    rows[start].add(content_key(case, output, self._info.needs))
        return rows

    def _starts_shown(self, case: Case, output: Output) -> list[str]:
        """The first words of the input and of the output, for each of the two that the judge's instructions hold."""
        if not self._info.model:
            return []
        starts = (_start_of(value) for value in (case.input, output.value))
        return [start for start in starts if start.strip() and start in self._instructions]


def lesson_key(case: Case, output: Output) -> str:
    """Of the input and the output alone, so that a row is still known when its file gains a column."""
    texts = [loosely(normalised(each)) for each in (case.input, output.value)]
    return digest(texts)[:12] if any(texts) else content_key(case, output, ())


def _start_of(value: Any) -> str:
    """A conversation or a hit is known by its longest text."""
    text = max(leaves(value), key=len, default="") if isinstance(value, dict | list) else as_text(value)
    return _spaced(_words(text[:_CHARACTERS_READ])[:_START])


def _words(text: str) -> list[str]:
    """Without the case, the punctuation, and the escapes that text has when it is copied from JSON."""
    return re.findall(_WORD, re.sub(r"\\[nt]", " ", unicodedata.normalize("NFKC", text).casefold()))


def _spaced(words: list[str]) -> str:
    return f" {' '.join(words)} "


def _examples_in(settings: dict[str, Any]) -> Iterable[dict[str, str]]:
    for example in settings.get("examples") or ():
        if shown := {name: normalised(value) for name, value in example.items() if name not in ("score", "reasoning")}:
            yield shown


def _with_members(settings: dict[str, Any]) -> Iterable[dict[str, Any]]:
    yield settings
    for member in (settings.get("members") or {}).values():
        yield from _with_members(member)


def _is_example(case: Case, output: Output, example: dict[str, str]) -> bool:
    return all(normalised(field_value(name, case, output)) == text for name, text in example.items())
