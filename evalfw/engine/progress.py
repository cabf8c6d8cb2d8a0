"""How far a run has come, for whoever is watching."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from evalfw.core.records import Judgment, add_costs


class Resumable(NamedTuple):
    run: str
    store: Path


class BatchProgress(NamedTuple):
    size: int
    finished: int = 0


@dataclass
class Progress:
    """Counts cases, once for each job and repeat."""

    total: int = 0
    done: int = 0
    failed: int = 0
    errors: int = 0
    cost_usd: float | None = 0.0
    confirm: Callable[[str], bool] | None = None
    """Puts a yes/no question, where someone is there to answer."""
    resumable: Resumable | None = None
    """The run or the sweep, once it is in the store."""
    batches: dict[str, BatchProgress] = field(default_factory=dict)
    """Those that are still with a provider."""

    def say(self, text: str) -> None:
        logging.getLogger("evalfw").info(text)

    def start(self, total: int) -> None:
        self.total = total

    def tick(self) -> None:
        """Called a few times a second."""

    def advance(self, judgments: list[Judgment]) -> None:
        self.done += 1
        has_error = has_failed = False
        for judgment in judgments:
            has_error |= judgment.error is not None
            has_failed |= judgment.passed is False
            for call in judgment.calls():
                self.cost_usd = add_costs(self.cost_usd, call.cost_usd)
        if has_error:
            self.errors += 1
        if has_failed:
            self.failed += 1
