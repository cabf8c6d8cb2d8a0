"""The `drift.*` settings."""

from typing import Annotated

from pydantic import Field

from evalfw.core.settings import FeatureSettings


class DriftSettings(FeatureSettings):
    key = "drift"

    time: str | None = None
    """The column that has each case's time, where its name is not a usual one."""
    recheck: Annotated[int, Field(ge=0, le=10_000)] | None = None
    """How many outputs from each side of a fall are judged again. By default, enough to show a change of that size."""
