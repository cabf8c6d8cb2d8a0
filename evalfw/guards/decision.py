"""What a guard tells its caller."""

from dataclasses import dataclass, field
from typing import Any

from evalfw.core.errors import EvalError
from evalfw.core.records import Judgment
from evalfw.store.decisions import ALLOWING, Action


@dataclass(frozen=True, slots=True)
class Decision:
    id: str
    action: Action
    text: Any
    """What to use: the text that was checked, its redacted or regenerated form, the fallback, or None."""
    verdicts: dict[str, Judgment] = field(default_factory=dict)
    attempt: int = 1
    feedback: str = field(default="", repr=False)
    """Where the action is to regenerate: why the text failed, unredacted, for the app that wrote it."""

    @property
    def allowed(self) -> bool:
        return self.action in ALLOWING

    def unwrap(self) -> Any:
        """The text to use. Raises `Blocked` where there is none."""
        if self.allowed or self.text is not None:
            return self.text
        # The reasoning may quote the text, and an exception's message often reaches logs and customers.
        causes = [
            f"{name} {'failed it' if verdict.status.is_decided else 'gave no verdict'}"
            for name, verdict in self.verdicts.items()
            if verdict.passed is False or not verdict.status.is_final
        ]
        blocked = Blocked(f"Blocked, as {' and '.join(causes) or 'it could not be redacted'}. See .decision.verdicts.")
        blocked.decision = self
        raise blocked


class Blocked(EvalError):
    """A guard let nothing through, and has no fallback."""

    decision: Decision
