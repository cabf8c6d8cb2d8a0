"""What a request is likely to use, before it is sent."""

from dataclasses import dataclass, field

from evalfw.protocols import Reply, Request
from evalfw.records import Usage
from evalfw.settings import ModelSettings

USUAL_REPLY_TOKENS = 150
_UNCAPPED_REPLY_TOKENS = 4096
_WRAPPING_TOKENS = 20


def guess_tokens(request: Request) -> int:
    """About four bytes to a token, in English as in Chinese."""
    return (len(request.instructions.encode()) + len(request.prompt.encode())) // 4 + _WRAPPING_TOKENS


class Forecaster:
    """Corrects its guesses by the counts that the model reports."""

    def __init__(self, settings: ModelSettings) -> None:
        self._reply_cap = settings.params.get("max_tokens") or settings.params.get("max_completion_tokens")
        self._guessed = self._counted = self._written = self._replies = self._longest_reply = 0

    def learn(self, guessed_tokens: int, usage: Usage) -> None:
        self._guessed += guessed_tokens
        self._counted += usage.input_tokens
        self._written += usage.output_tokens
        self._replies += 1
        self._longest_reply = max(self._longest_reply, usage.output_tokens)

    def likely(self, guessed_tokens: int) -> Usage:
        if not self._replies:
            return Usage(guessed_tokens, USUAL_REPLY_TOKENS)
        return Usage(round(guessed_tokens * self._counted / self._guessed), round(self._written / self._replies))

    def most(self, guessed_tokens: int) -> Usage:
        reply = self._reply_cap or max(_UNCAPPED_REPLY_TOKENS, 2 * self._longest_reply)
        return Usage(2 * max(guessed_tokens, self.likely(guessed_tokens).input_tokens), reply)


@dataclass
class DryRun:
    """What a scheduler was asked while it was sending nothing."""

    cached: dict[str, Reply] = field(default_factory=dict)
    wanted: set[str] = field(default_factory=set)
    calls: int = 0
    hits: int = 0
    guessed_tokens: int = 0
