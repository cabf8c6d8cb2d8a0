"""The settings of every dataset of traces, and the window of time that they name."""

import re
from datetime import UTC, date, datetime, timedelta
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from evalfw.core.errors import ConfigError
from evalfw.core.protocols import Window
from evalfw.core.settings import DatasetSettings, Names, Number

_AGE = re.compile(r"(\d+(?:\.\d+)?) ?([smhdw])")
_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def _moment(text: str, now: datetime) -> datetime:
    try:
        if text == "now":
            return now
        if age := _AGE.fullmatch(text):
            return now - timedelta(**{_UNITS[age[2]]: float(age[1])})
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    except ValueError, OverflowError:
        raise ValueError(
            f"{text!r} should be an age such as 30m, 12h, 7d or 2w, or a time such as 2026-03-01T09:00"
        ) from None


def _checked(value: Any) -> str:
    text = value.isoformat() if isinstance(value, date) else str(value)
    _moment(text, datetime.now(UTC))
    return text


Moment = Annotated[str, BeforeValidator(_checked)]
"""An age such as `7d`, `now`, or a time in ISO 8601, which is in UTC unless it has an offset."""


class TraceSettings(DatasetSettings):
    project: Annotated[str, Field(min_length=1)]
    since: Moment = "1d"
    until: Moment = "now"
    name: Names = ()
    """The names of the traces to take. By default all are."""
    sample: Annotated[Number, Field(gt=0, le=1)] = 1.0
    """The share of the traces to take, drawn by their ids and `run.seed`."""
    retrievers: Names = ()
    tools: Names = ()
    """The names of steps that are retrievers, or tools, although the app did not mark them so."""
    read_steps: bool = False
    """Whether the steps inside each trace are read even if no judge needs them."""
    upload_text: bool = False
    """Whether a tracker other than the traces' own service may be given their text."""

    @model_validator(mode="after")
    def _keep_ids(self) -> Self:
        if self.columns.id or self.columns.repeat:
            raise ValueError("a trace is known by its own id, so columns.id and columns.repeat cannot be set")
        return self

    def window(self, now: datetime) -> Window:
        now = now.replace(microsecond=0) + timedelta(seconds=1)
        window = Window(_moment(self.since, now), _moment(self.until, now))
        if window.since >= window.until:
            raise ConfigError(
                f"dataset.since ({self.since}) must be before dataset.until ({self.until}). Ages count back from now."
            )
        return window
