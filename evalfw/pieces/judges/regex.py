"""The rule that looks for a pattern. It uses `regex`, since `re` cannot be stopped however long it backtracks."""

import time
from typing import Annotated

import regex
from pydantic import AfterValidator

from evalfw.core.errors import EvalError
from evalfw.core.protocols import Resources
from evalfw.core.records import Case, Output
from evalfw.core.text import texts_in
from evalfw.pieces.judges.rules import DEADLINE, Rule, RuleSettings, Span


def _compiles(pattern: str) -> str:
    try:
        regex.compile(pattern)
    except regex.error as error:
        raise ValueError(f"not a regular expression: {error}") from None
    return pattern


Pattern = Annotated[str, AfterValidator(_compiles)]


class Regex(Rule):
    class Settings(RuleSettings):
        pattern: Pattern
        ignore_case: bool = False

    def __init__(self, settings: Settings, resources: Resources) -> None:
        super().__init__(settings, resources)
        self._pattern = regex.compile(settings.pattern, regex.IGNORECASE if settings.ignore_case else 0)
        self.forbids_text = settings.negate

    def matches(self, text: str) -> list[Span]:
        """A text that could not be searched in time may hold a match anywhere."""
        try:
            return [match.span() for match in self._pattern.finditer(text, concurrent=False, timeout=_limit_s(text))]
        except TimeoutError:
            return [(0, len(text))]

    def check(self, case: Case, output: Output) -> tuple[bool, str]:
        if any(is_found(self._pattern, text) for text in texts_in(output.value)):
            return True, f"The output matches {self._pattern.pattern}"
        return False, f"The output does not match {self._pattern.pattern}"


def is_found(pattern: regex.Pattern[str], text: str) -> bool:
    try:
        return pattern.search(text, concurrent=False, timeout=_limit_s(text)) is not None
    except TimeoutError:
        raise EvalError("the pattern backtracks too long on this text; bound its repeats, as in {1,64}") from None


def _limit_s(text: str) -> float:
    """Far more than one pass takes. `regex` counts the whole process's CPU time, so a search keeps the GIL."""
    until_deadline_s = DEADLINE.get() - time.monotonic()
    return max(0.002, min(0.25 + len(text) / 1e6, until_deadline_s))
