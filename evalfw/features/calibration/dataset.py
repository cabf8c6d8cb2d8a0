"""The outputs that were labelled with `evalfw label`, as a dataset."""

from pathlib import Path

from evalfw.core.errors import ConfigError, suggest
from evalfw.core.protocols import Resources, Row, Table
from evalfw.core.settings import DatasetSettings
from evalfw.features.calibration.items import KEY_COLUMN, items_of
from evalfw.pieces.formats.source import columns_of
from evalfw.results.lookup import find_runs
from evalfw.store.labels import LabelStore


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
        judge, run, label_store = self._settings.judge, self._settings.run, LabelStore(self._folder)
        if not (given := label_store.by_key(judge)):
            raise ConfigError(f"The store has no labels for {judge}. {suggest(judge, label_store.judges())}")
        if run:
            given = {key: given[key] for key in sorted(given.keys() & _keys_of(run, judge, self._folder))}
        if not given:
            raise ConfigError(f"No output of {run} has a label for {judge}. Give some with `evalfw label {run}`.")
        rows = [Row(f"label {key}", labels[0].row | {"id": key, KEY_COLUMN: key}) for key, labels in given.items()]
        picked = sum(not any(label.is_random for label in labels) for labels in given.values())
        details = {"not drawn at random, which may understate agreement:": f"{picked:,}"} if picked else {}
        is_private = any(label.is_private for labels in given.values() for label in labels)
        return Table(f"labels for {judge}", columns_of(rows), rows, details, is_private)


def _keys_of(reference: str, judge: str, store_folder: Path) -> set[str]:
    with find_runs(reference, store_folder) as (store, runs, _):
        judged = (run for run in runs if judge in run.judges)
        return {
            item.key
            for run in judged
            for record in store.records(run)
            for item in items_of(record, judge, run.judges[judge])
        }
