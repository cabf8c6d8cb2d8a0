"""What a request is likely to use, before it is sent."""

from collections import Counter
from dataclasses import dataclass, field

from evalfw.core.protocols import Reply, Request
from evalfw.core.records import Usage
from evalfw.core.settings import ModelSettings

BYTES_PER_TOKEN = 4
"""Roughly, in English as in Chinese."""
USUAL_REPLY_TOKENS = 150
LONGEST_REPLY_TOKENS = 128_000
_FIRST_LIMIT_TOKENS = 4096
"""Nearly every model accepts this limit."""
_UNLIMITED_REPLY_TOKENS = 32_768
_WRAPPING_TOKENS = 20
_NAMES_OF_THE_LIMIT = ("max_tokens", "max_completion_tokens", "max_output_tokens", "num_predict")


def guess_text_tokens(*texts: str) -> int:
    return sum(len(text.encode()) for text in texts) // BYTES_PER_TOKEN


def guess_tokens(request: Request) -> int:
    return guess_text_tokens(request.instructions, request.prompt) + _WRAPPING_TOKENS


class Forecaster:
    """Corrects its guesses by the counts that the model reports."""

    def __init__(self, settings: ModelSettings) -> None:
        limits = (settings.params.get(name) for name in _NAMES_OF_THE_LIMIT)
        self.users_limit: int | None = next((each for each in limits if isinstance(each, int) and each > 0), None)
        self.ignores_limits = False
        """Whether a reply has been longer than its limit, as where reasoning is not counted against it."""
        self._guessed = self._counted = self._written = self._replies = self._longest_reply = 0

    def learn(self, guessed_tokens: int, usage: Usage, limit: int | None = None) -> None:
        self._guessed += guessed_tokens
        self._counted += usage.input_tokens
        self._written += usage.output_tokens
        self._replies += 1
        self._longest_reply = max(self._longest_reply, usage.output_tokens)
        if (limit := limit or self.users_limit) and usage.output_tokens > limit:
            self.ignores_limits = True

    def likely(self, guessed_tokens: int) -> Usage:
        if not self._replies:
            return Usage(guessed_tokens, USUAL_REPLY_TOKENS)
        return Usage(round(guessed_tokens * self._counted / self._guessed), round(self._written / self._replies))

    def unanswered(self, guessed_tokens: int) -> Usage:
        """Of a call whose reply was not waited for."""
        if not self._replies and self.users_limit:
            return Usage(guessed_tokens, self.users_limit)
        return self.likely(guessed_tokens)

    def most_prompt_tokens(self, guessed_tokens: int) -> int:
        return 2 * max(guessed_tokens, self.likely(guessed_tokens).input_tokens)

    def most_reply_tokens(self, can_limit: bool) -> int:
        """Where we `can_limit` replies this is the limit to send, and otherwise it is a generous guess."""
        if self.users_limit and not self.ignores_limits:
            return self.users_limit
        if can_limit and not self.ignores_limits:
            return min(LONGEST_REPLY_TOKENS, max(_FIRST_LIMIT_TOKENS, 4 * self._longest_reply))
        return max(_UNLIMITED_REPLY_TOKENS, 2 * self._longest_reply)


@dataclass
class DryRun:
    """What a scheduler was asked while it was sending nothing."""

    cached: dict[str, Reply] = field(default_factory=dict)
    wanted: set[str] = field(default_factory=set)
    calls: int = 0
    hits: int = 0
    guessed_tokens: int = 0
    calls_with: Counter[str] = field(default_factory=Counter)
    """The calls, by their instructions."""
