"""Takes what the private rules match out of everything that belongs to one check."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

from evalfw.core.records import Judgment
from evalfw.core.text import as_text, texts_in
from evalfw.pieces.judges.rules import Rule, Span, occurrences

MASK = "[redacted]"
_SHORTEST_INSIDE_A_WORD = 6


class Redaction:
    def __init__(self, rules: Collection[Rule], fields: Mapping[str, Any]) -> None:
        self._rules = rules
        spans = {text: self._spans(text) for value in fields.values() for text in texts_in(value)} if rules else {}
        self.matched = {text[start:end] for text in spans for start, end in spans[text] if text[start:end].strip()}
        self.fields = dict(fields)
        if self.matched:
            # A pattern may know a secret by the words around it, and miss a bare copy elsewhere.
            rest = "\n".join(map(_masked, spans, spans.values(), strict=True))
            self._copied = {part for part in self.matched if part in rest}
            self.fields = {name: self._field(value) for name, value in fields.items()}

    def satisfies(self, rule: Rule) -> bool:
        """Whether the rule finds nothing in what is left of the output."""
        return not _finds(rule, self.fields["output"])

    def verdict(self, judgment: Judgment) -> Judgment:
        """Without the prompts and raw replies, which hold the text once more."""
        return replace(
            judgment,
            reasoning=judgment.reasoning and self._mask(judgment.reasoning, self.matched),
            error=judgment.error and self._mask(judgment.error, self.matched),
            call=judgment.call and replace(judgment.call, instructions="", prompt="", reply=""),
            parts=tuple(map(self.verdict, judgment.parts)),
        )

    def _field(self, value: Any) -> Any:
        """A match that runs across the parts of a structure can only be cut out of the structure's text."""
        masked = self._parts(value)
        if isinstance(value, dict | list) and any(_finds(rule, masked) for rule in self._rules):
            return self._mask(as_text(masked), self._copied)
        return masked

    def _parts(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self._parts(key): self._parts(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self._parts, value))
        text = as_text(value)
        return value if (masked := self._mask(text, self._copied)) == text else masked

    def _mask(self, text: str, copied: set[str]) -> str:
        copies = [span for part in copied for span in occurrences(part, text) if _is_copy(text, span)]
        return _masked(text, self._spans(text) + copies)

    def _spans(self, text: str) -> list[Span]:
        return [(start, end) for rule in self._rules for start, end in rule.matches(text) if start < end]


def _masked(text: str, spans: list[Span]) -> str:
    """Spans that touch or overlap get one mask."""
    pieces: list[str] = []
    done = 0
    for start, end in sorted(spans):
        if start > done or not pieces:
            pieces += [text[done:start], MASK]
        done = max(done, end)
    return "".join([*pieces, text[done:]])


def _finds(rule: Rule, masked: Any) -> bool:
    return any(map(rule.matches, as_text(masked).split(MASK)))


def _is_copy(text: str, span: Span) -> bool:
    """A short match inside a longer word or number is there by chance."""
    start, end = span
    neighbours = text[max(0, start - 1) : start] + text[end : end + 1]
    return end - start >= _SHORTEST_INSIDE_A_WORD or not any(each.isascii() and each.isalnum() for each in neighbours)
