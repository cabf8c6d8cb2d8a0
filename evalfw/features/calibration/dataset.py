"""The outputs that were labelled with `evalfw label`, as a dataset."""

from pathlib import Path
from typing import Any

from evalfw.core.errors import ConfigError, suggest
from evalfw.core.protocols import Resources, Row, Table
from evalfw.core.settings import DatasetSettings
from evalfw.features.calibration.given import GivenLabels
from evalfw.features.calibration.items import items_of
from evalfw.features.calibration.labels import label_command
from evalfw.pieces.datasets.results import LABEL_KEY
from evalfw.pieces.formats.source import columns_of
from evalfw.results.lookup import find_runs
from evalfw.store.labels import GivenLabel, LabelStore


class LabelledDataset:
    """Its rows hold no label: as in any run, each output finds its own by its key."""

    class Settings(DatasetSettings):
        judge: str
        """Whose labels they are."""
        run: str | None = None
        """Only the outputs of this run or sweep."""

    def __init__(self, settings: Settings, resources: Resources) -> None:
        self._settings = settings
        self._folder = resources.folder

    async def load(self) -> Table:
        judge, run = self._settings.judge, self._settings.run
        label_store = LabelStore(self._folder)
        if not (given := label_store.by_key(judge)):
            raise ConfigError(f"The store has no labels for {judge}. {suggest(judge, label_store.judges())}")
        cells: dict[str, dict[str, Any]] = {}
        if run:
            cells = _labelled_in(run, judge, given, self._folder)
            given = {key: given[key] for key in sorted(cells)}
        if not given:
            with find_runs(str(run), self._folder) as (_, runs, _):
                command = label_command(runs[0], judge, self._folder)
            raise ConfigError(f"No output of {run} has a label for {judge}. Label some with `{command}`.")
        rows = [
            Row(f"label {key}", cells.get(key, {}) | labels[0].row | {"id": key, LABEL_KEY: key})
            for key, labels in given.items()
        ]
        picked = sum(not any((label.unmarked() or label).is_random for label in labels) for labels in given.values())
        details = {"not drawn at random, which may understate agreement:": f"{picked:,}"} if picked else {}
        is_private = any(label.is_private for labels in given.values() for label in labels)
        return Table(f"labels for {judge}", columns_of(rows), rows, details, is_private)


def _labelled_in(
    reference: str, judge: str, by_key: dict[str, list[GivenLabel]], store_folder: Path
) -> dict[str, dict[str, Any]]:
    """The stored keys of the labels of these runs' outputs, each with the other cells that the judge reads."""
    stored = {(label.by, label.at): key for key, labels in by_key.items() for label in labels}
    cells = {}
    with find_runs(reference, store_folder) as (store, runs, _):
        for run in (each for each in runs if judge in each.judges):
            info = run.judges[judge]
            given = GivenLabels(by_key, info.needs)
            for item in (each for record in store.records(run) for each in items_of(record, judge, info)):
                key = item.key
                if labels := given.of(item.case, item.output, key):
                    stored_key = key if key in by_key else stored[labels[0].by, labels[0].at]
                    cells[stored_key] = info.cells_read(item.case)
    return cells
