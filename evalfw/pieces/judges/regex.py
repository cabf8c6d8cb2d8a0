"""The rule that looks for a pattern. It uses `regex`, since `re` cannot be stopped however long it backtracks."""

import time
from contextlib import suppress
from typing import Annotated

import regex
from pydantic import AfterValidator

from evalfw.core.errors import EvalError
from evalfw.core.protocols import Resources
from evalfw.core.records import Case, Output
from evalfw.core.text import texts_in
from evalfw.pieces.judges.rules import DEADLINE, Rule, RuleSettings, Span

_ESCAPE_OR_SET = regex.compile(r"\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]])*\]", regex.DOTALL)
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_LATIN_OR_DIGIT = r"[\p{Latin}\d]"
_OTHER_LETTER = r"[^\W\p{Latin}\d_]"
_WORD_EDGE = (
    rf"(?:\b|(?<={_UNSPACED})|(?={_UNSPACED})"
    rf"|(?<={_OTHER_LETTER})(?={_LATIN_OR_DIGIT})|(?<={_LATIN_OR_DIGIT})(?={_OTHER_LETTER}))"
)
"""Where a word may start or end. Many scripts put no space between words, or between a word and a number."""


def _compiles(pattern: str) -> str:
    try:
        regex.compile(pattern)
    except regex.error as error:
        raise ValueError(f"not a regular expression: {error}") from None
    return pattern


Pattern = Annotated[str, AfterValidator(_compiles)]


def _for_any_script(pattern: str) -> str:
    r"""With each `\b` as its author meant it. As written, it finds no edge between a Han character and a digit."""
    return _ESCAPE_OR_SET.sub(lambda found: _WORD_EDGE if found[0] == r"\b" else found[0], pattern)


class Regex(Rule):
    class Settings(RuleSettings):
        pattern: Pattern
        ignore_case: bool = False

    def __init__(self, settings: Settings, resources: Resources) -> None:
        super().__init__(settings, resources)
        flags = regex.IGNORECASE if settings.ignore_case else 0
        self._pattern = regex.compile(settings.pattern, flags)
        self._widened: regex.Pattern[str] | None = None
        if settings.negate and (widened := _for_any_script(settings.pattern)) != settings.pattern:
            with suppress(regex.error):  # The `\b` was in a comment or a nested set.
                self._widened = regex.compile(widened, flags)
        self.forbids_text = settings.negate

    def matches(self, text: str) -> list[Span]:
        """A text that could not be searched in time may hold a match anywhere."""
        try:
            return [
                match.span()
                for pattern in self._patterns_for(text)
                for match in pattern.finditer(text, concurrent=False, timeout=_limit_s(text))
            ]
        except TimeoutError:
            return [(0, len(text))]

    def check(self, case: Case, output: Output) -> tuple[bool, str]:
        if any(is_found(pattern, text) for text in texts_in(output.value) for pattern in self._patterns_for(text)):
            return True, f"The output matches {self._pattern.pattern}"
        return False, f"The output does not match {self._pattern.pattern}"

    def _patterns_for(self, text: str) -> list[regex.Pattern[str]]:
        """The pattern as written is always among them, so that nothing which it finds is lost."""
        return [self._pattern] if self._widened is None or text.isascii() else [self._pattern, self._widened]


def is_found(pattern: regex.Pattern[str], text: str) -> bool:
    try:
        return pattern.search(text, concurrent=False, timeout=_limit_s(text)) is not None
    except TimeoutError:
        raise EvalError("the pattern backtracks too long on this text; bound its repeats, as in {1,64}") from None


def _limit_s(text: str) -> float:
    """Far more than one pass takes. `regex` counts the whole process's CPU time, so a search keeps the GIL."""
    until_deadline_s = DEADLINE.get() - time.monotonic()
    return max(0.002, min(0.25 + len(text) / 1e6, until_deadline_s))
