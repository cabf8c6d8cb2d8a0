"""A dataset in a file."""

from evalfw.core.protocols import Resources, Table
from evalfw.core.settings import DatasetSettings
from evalfw.pieces.datasets.columns import USUAL_NAMES
from evalfw.pieces.formats import read_table


class FileDataset:
    class Settings(DatasetSettings):
        path: str
        sheet: str | None = None
        encoding: str | None = None

        @property
        def is_demo(self) -> bool:
            return self.path.startswith("demo:")

    def __init__(self, settings: Settings, resources: Resources) -> None:
        self._settings = settings

    async def load(self) -> Table:
        settings = self._settings
        expected = [*settings.columns.named().values(), *(name for names in USUAL_NAMES.values() for name in names)]
        return read_table(
            settings.path,
            "dataset",
            expected=expected,
            sheet=settings.sheet,
            encoding=settings.encoding,
            headerless=("id", "input"),
        )
