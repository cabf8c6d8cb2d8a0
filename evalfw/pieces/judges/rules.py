"""Judges that apply a rule to the output's text. They score 1 or 0, and call no model."""

import math
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterator, Set
from contextvars import ContextVar
from typing import Annotated, Any

from pydantic import BeforeValidator

from evalfw.core.protocols import Resources
from evalfw.core.records import Case, Output, Verdict
from evalfw.core.settings import JudgeSettings
from evalfw.core.text import as_text, is_blank, texts_in
from evalfw.core.transcripts import apps_words, last_exchange
from evalfw.pieces.datasets.cells import list_in

Span = tuple[int, int]

DEADLINE = ContextVar("deadline", default=math.inf)
"""When a guard must decide, on the monotonic clock. A rule cannot be cancelled, so it looks here."""


class RuleSettings(JudgeSettings):
    negate: bool = False
    """Pass where the rule does not hold."""


class Rule(ABC):
    needs: Set[str] = frozenset({"output"})
    bounds = (0.0, 1.0)
    threshold = 1.0
    forbids_text = False
    """Whether it fails an output for holding some text, which `matches` then finds."""
    reads_last_turn = False
    """Whether, of a conversation, it is about the app's last reply and not about all that the app said."""

    def __init__(self, settings: RuleSettings, resources: Resources) -> None:
        self._negate = settings.negate

    @abstractmethod
    def check(self, case: Case, output: Output) -> tuple[bool, str]:
        """Whether the rule holds for an output, and why."""

    def matches(self, text: str) -> list[Span]:
        return []

    async def judge(self, case: Case, output: Output) -> Verdict:
        if (words := apps_words(output)) is not None:  # The user's words and the tools' are not the app's.
            output = Output(last_exchange(case.input, output)[1] if self.reads_last_turn else "\n\n".join(words))
        holds, reason = self.check(case, output)
        return Verdict(int(holds != self._negate), reason)


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


class _TextRule(Rule):
    """Compares with the given texts or else with the reference; any one of several will do."""

    class Settings(RuleSettings):
        text: Annotated[tuple[str, ...], BeforeValidator(_as_list)] = ()
        ignore_case: bool = False

    def __init__(self, settings: Settings, resources: Resources) -> None:
        super().__init__(settings, resources)
        self.needs = frozenset({"output"} if settings.text else {"output", "reference"})
        self._settings = settings

    def _wanted(self, case: Case) -> list[Any]:
        wanted = [item for item in _as_list(self._settings.text or case.reference) if not is_blank(item)]
        # A data frame keeps 4 as 4.0 in a column that once had a gap.
        return wanted + [int(item) for item in wanted if type(item) is float and item.is_integer()]

    def _normal(self, value: Any) -> str:
        text = unicodedata.normalize("NFC", as_text(value).strip().replace("\r\n", "\n"))
        return text.casefold() if self._settings.ignore_case else text


class ExactMatch(_TextRule):
    reads_last_turn = True

    def check(self, case: Case, output: Output) -> tuple[bool, str]:
        wanted = [case.reference] if isinstance(output.value, list) and not self._settings.text else self._wanted(case)
        if not self._settings.text and case.reference and list_in(output.value) == case.reference:
            wanted = [output.value]  # The output spells the whole list.
        given = [output.value, *(value for hit in output.hits or () for value in (hit.id, *hit.fields.values()))]
        if any(value == item or self._normal(value) == self._normal(item) for value in given for item in wanted):
            return True, "The output is the expected one."
        return False, f"The output is not {_either(wanted)}."


class Contains(_TextRule):
    def __init__(self, settings: _TextRule.Settings, resources: Resources) -> None:
        super().__init__(settings, resources)
        self.forbids_text = settings.negate and bool(settings.text)

    def matches(self, text: str) -> list[Span]:
        spans: list[Span] = []
        normal = self._normal(text)
        for item in filter(None, map(self._normal, self._settings.text)):
            if count := normal.count(item):
                found = list(occurrences(item, _folded_in_place(text) if self._settings.ignore_case else text))
                # Where a match shows only once the text is normalised, its place in the original is unknown.
                spans += found if len(found) >= count else [(0, len(text))]
        return spans

    def check(self, case: Case, output: Output) -> tuple[bool, str]:
        wanted = self._wanted(case)
        texts = list(map(self._normal, texts_in(output.value)))
        ids = [self._normal(hit.id) for hit in output.hits or ()]
        for item in wanted:
            if (normal := self._normal(item)) in ids or any(normal in text for text in texts):
                return True, f"The output contains {_either([item])}."
        return False, f"The output does not contain {_either(wanted)}."


def occurrences(part: str, text: str) -> Iterator[Span]:
    start = -1
    while (start := text.find(part, start + 1)) >= 0:
        yield start, start + len(part)


def _folded_in_place(text: str) -> str:
    """Letters that fold into several, such as ß, are left as they are, so that every place stays the same."""
    if len(folded := text.casefold()) == len(text):
        return folded
    return "".join(letter.casefold() if len(letter.casefold()) == 1 else letter for letter in text)


def _either(items: list[Any]) -> str:
    return " or ".join(f'"{as_text(item)}"' for item in items)
