"""A typed view of a stored config. It loads no plugin, so a run can be read after its code is gone."""

from typing import Annotated

from pydantic import ConfigDict, Field

from evalfw.core.job import RunSettings
from evalfw.core.settings import DatasetSettings, Price, Settings

_LENIENT = ConfigDict(extra="ignore")


class StoredTarget(Settings):
    model_config = _LENIENT

    type: str
    limit: object = None
    model: object = None
    user: object = None
    timeout_s: float = 0
    price: Annotated[Price | object, Field(union_mode="left_to_right")] = None
    """A plugin's target may have a setting of this name that means something else."""

    @property
    def is_live(self) -> bool:
        return self.type != "recorded"

    @property
    def has_limit(self) -> bool:
        """Whether it is a search that says how many hits it gives. `most_hits` is None where that is all."""
        return "limit" in self.model_fields_set

    @property
    def most_hits(self) -> int | None:
        return self.limit if isinstance(self.limit, int) else None

    @property
    def most_simulated_turns(self) -> int:
        return int(self.user.get("max_turns", 0)) if isinstance(self.user, dict) else 0

    @property
    def model_name(self) -> str | None:
        return self.model.get("name") if isinstance(self.model, dict) else None


class StoredDatasetSettings(DatasetSettings):
    model_config = _LENIENT

    judge: str | None = None
    """For a dataset of labelled outputs, the judge that they were labelled for."""


class StoredConfig(Settings):
    model_config = _LENIENT

    target: StoredTarget
    dataset: StoredDatasetSettings
    run: RunSettings
