"""A dataset that is kept in LangSmith."""

from contextlib import suppress
from datetime import UTC, datetime

from langsmith import Client
from langsmith.utils import LangSmithError, LangSmithNotFoundError

from evalfw.plugin import (
    ConfigError,
    DatasetSettings,
    Names,
    Outage,
    Resources,
    Row,
    Table,
    call,
    columns_of,
    example_row,
    redact,
)
from evalfw_langsmith.client import connect


class LangSmithDataset:
    class Settings(DatasetSettings):
        name: str
        splits: Names = ()
        version: str = "latest"
        """A tag, or a time."""

    def __init__(self, settings: Settings, resources: Resources) -> None:
        self._settings = settings

    async def load(self) -> Table:
        if (client := connect()) is None:
            raise ConfigError("dataset=langsmith needs a key: set the environment variable LANGSMITH_API_KEY.")
        try:
            table: Table = await call(self._read, client)
        except LangSmithNotFoundError:
            raise ConfigError(
                f"LangSmith has no dataset {self._settings.name!r} at version {self._settings.version}."
            ) from None
        except LangSmithError as error:
            raise Outage(redact(f"Cannot read the dataset from LangSmith: {error}")) from None
        return table

    def _read(self, client: Client) -> Table:
        settings = self._settings
        dataset = client.read_dataset(dataset_name=settings.name)
        moment = None
        with suppress(ValueError):
            moment = datetime.fromisoformat(settings.version)
        moment = moment and moment.replace(tzinfo=moment.tzinfo or UTC)
        # Pages are counted by offset, so an edit while we read would shift them unless the version is fixed first.
        version = client.read_dataset_version(
            dataset_id=dataset.id, as_of=moment, tag=None if moment else settings.version
        )
        rows = []
        for example in client.list_examples(dataset_id=dataset.id, splits=settings.splits or None, as_of=version.as_of):
            row = example_row(example.inputs or {}, example.outputs or {}, example.metadata or {})
            rows.append(
                Row(f"example {example.id}", {"id": str(example.id)} | row | {"langsmith_example": str(example.id)})
            )
        return Table(
            settings.name,
            columns_of(rows),
            rows,
            {"version": version.as_of.isoformat(), "langsmith_dataset": str(dataset.id)},
        )
