"""Guards' decisions as a dataset, so that live failures become tests."""

import weakref
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from evalfw.core.errors import ConfigError
from evalfw.core.protocols import Resources, Row, Table
from evalfw.core.settings import DatasetSettings
from evalfw.core.text import as_text, is_blank
from evalfw.guards.redaction import MASK
from evalfw.pieces.datasets.spool import spooling
from evalfw.store.decisions import FILE, DecisionRecord, judge_key, read_decisions

_FILTERS: dict[str, dict[str, Any]] = {
    "all": {},
    "failed": {"outcome": "failed"},
    "passed": {"outcome": "passed"},
    "errors": {"outcome": "error"},
    "escalated": {"action": "escalate"},
}


class DecisionsDataset:
    class Settings(DatasetSettings):
        only: Literal["all", "failed", "passed", "errors", "escalated"] = "all"
        guard: str | None = None
        store: Path | None = None
        """The guard's store, where that is not the run's."""
        with_verdicts: bool = False
        """Set by `evalfw drift`: each row has the guard's own verdicts, and regenerated outputs are left out."""

    def __init__(self, settings: Settings, resources: Resources) -> None:
        self._settings = settings
        self._folder = settings.store or resources.folder
        self._scratch_folder = resources.folder

    async def load(self) -> Table:
        """The rows wait on disk until all their columns are known, as a second reading could find other decisions."""
        columns: dict[str, None] = {}
        guards: set[str] = set()
        with ExitStack() as stack:
            rows = stack.enter_context(spooling(self._scratch_folder))
            for row in self._rows():
                rows.add(row)
                columns |= dict.fromkeys(row.values)
                guards.add(row.values["guard_name"])
            self._check(guards)
            weakref.finalize(rows, stack.pop_all().close)  # Their file stays open for as long as they are in use.
        return Table("decisions", list(columns), rows, is_private=True)

    def _rows(self) -> Iterator[Row]:
        settings = self._settings
        for kept in read_decisions(self._folder, guard=settings.guard, **_FILTERS[settings.only]):
            if not settings.with_verdicts:
                yield Row(f"decision {kept.id}", _row(kept))
            elif _is_of_the_stream(kept):
                yield Row(f"decision {kept.id}", _row(kept) | _verdicts(kept))

    def _check(self, guards: set[str]) -> None:
        settings = self._settings
        if not guards:
            wanted = f"dataset.only={settings.only}" + (
                f" and dataset.guard={settings.guard}" if settings.guard else ""
            )
            raise ConfigError(
                f"{self._folder / FILE} has no unexpired decisions with {wanted}. "
                "If the guard's store is another, name it with dataset.store=FOLDER."
            )
        if settings.with_verdicts and len(guards) > 1:
            raise ConfigError(
                f"These are several guards' decisions: {', '.join(sorted(guards))}. Choose one with dataset.guard=NAME."
            )


def _row(kept: DecisionRecord) -> dict[str, Any]:
    context = {} if kept.context is None else {"context": kept.context}
    return kept.fields | {
        "id": kept.id,
        "input": "(none)" if is_blank(kept.input) else kept.input,  # A case must have one.
        "output": kept.output,
        **context,
        "guard_name": kept.guard,
        "guard_action": kept.action,
        "time": kept.fields.get("time", datetime.fromtimestamp(kept.started, UTC).isoformat()),
    }


def _is_of_the_stream(kept: DecisionRecord) -> bool:
    """Neither a second attempt at an output, nor what an agent said on its way to a tool."""
    return kept.attempt == 1 and kept.fields.get("guard_part") != "aside"


def _verdicts(kept: DecisionRecord) -> dict[str, Any]:
    verdicts = {
        name: {
            "key": judge_key(kept.config, name),
            "score": verdict.score,
            "passed": verdict.passed,
            "reasoning": verdict.reasoning,
        }
        for name, verdict in kept.verdicts.items()
    }
    return {
        "guard_outcome": kept.outcome,
        "guard_verdicts": verdicts,
        "guard_redacted": MASK in as_text(kept.output),
        "guard_shadow": kept.shadow,
    }
