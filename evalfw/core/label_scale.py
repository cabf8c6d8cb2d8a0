"""What people's labels mean: a pass or a fail, a point on the judge's scale, or one on a scale of their own."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from evalfw.core.text import as_number, as_text, as_truth, fold


class Label(NamedTuple):
    share: float
    """Its place on its scale, from 0 to 1."""
    passed: bool
    bounds: tuple[float, float] | None
    """None for a plain pass or fail."""


@dataclass(frozen=True)
class LabelScale:
    low: float = 0
    high: float = 1
    threshold: float | None = None
    """None where labels are passes and fails."""
    levels: dict[str, float] = field(default_factory=dict)

    def value_of(self, written: Any) -> float | None:
        """None if it is not on this scale."""
        number = as_number(written)
        if self.threshold is None:
            if (truth := as_truth(written)) is not None:
                return float(truth)
            return number if number in (0, 1) else None
        text = fold(as_text(written) if number is None else f"{number:g}")
        named = next((value for name, value in self.levels.items() if fold(name) == text), None)
        if named is not None or "tie" in self.levels:  # A pair's 1 could mean either output.
            return named
        return number if number is not None and self.low <= number <= self.high else None

    def read(self, written: Any) -> Label | None:
        if (value := self.value_of(written)) is None:
            return None
        if self.threshold is None:
            return Label(value, bool(value), None)
        return Label((value - self.low) / (self.high - self.low), value >= self.threshold, (self.low, self.high))
