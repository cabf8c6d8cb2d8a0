"""Reads each case's time, as logs and spreadsheets write it."""

import re
import time
import warnings
from array import array
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from evalfw.core.errors import ConfigError, suggest
from evalfw.core.text import as_number, as_text, fold, is_blank
from evalfw.features.drift.settings import DriftSettings
from evalfw.store import Run, Store

_USUAL_COLUMNS = ("time", "timestamp", "created_at", "start_time", "started_at", "datetime", "date")
_DAY_AND_MONTH = re.compile(r"(\d{1,2})[./-](\d{1,2})[./-](\d{4}|\d{2})\b")
_DIGITS_ALONE = re.compile(r"(20\d{6})((?:\d\d){0,3})")
_RESPELLINGS = (
    (r"\b(?:GMT|UTC)(?=[+-]\d)", " "),  # dateutil would read GMT+8 as POSIX does, as eight hours behind.
    (r"(?<=[+-]\d{4}) (?:\(.*\)|[A-Z]+)$", ""),  # JavaScript and Go name the zone after its offset.
    (r"(?<=\d{4})(?::| @ )(?=\d\d:)", " "),  # So nginx and Kibana join the date to the time.
)
_EXCEL_DAYS = (25_569, 73_051)
"""From 1970 to 2100."""
_EXCEL_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
_EPOCH_SECONDS = (1e8, 5e9)
_MONTHS = 12


def read_times(run: Run, store: Store) -> Sequence[float]:
    """Of each case in order, in seconds since the epoch. A time with no zone is in UTC."""
    column = _column(run, store)
    times = array("d")
    undecided: list[tuple[int, str, str]] = []
    """Each time whose day and month depend on the others, with its place and its case."""
    for position, case in store.cases(run.dataset):
        if is_blank(cell := case.extra.get(column)):
            raise ConfigError(f"{run.dataset.name}, case {case.id}: the {column} is empty. Fill it in or drop the row.")
        if _DAY_AND_MONTH.match(text := as_text(cell).strip()):
            undecided.append((position, text, case.id))
            times.append(0)
        else:
            times.append(_seconds(text, f"{run.dataset.name}, case {case.id}"))
    is_day_first = bool(undecided) and _is_day_first([text for _, text, _ in undecided], run.dataset.name)
    for position, text, case_id in undecided:
        times[position] = _seconds(text, f"{run.dataset.name}, case {case_id}", is_day_first=is_day_first)
    if min(times) == max(times):
        raise ConfigError(
            f"All the cases of {run.dataset.name} have the same {column}, so they cannot be put in order of time."
        )
    return times


def iso_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")


def readable_time(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M} UTC"


def _column(run: Run, store: Store) -> str:
    _, first = next(store.cases(run.dataset))
    named = run.section(DriftSettings).time
    found = [name for name in ([fold(named)] if named else _USUAL_COLUMNS) if name in first.extra]
    if not found:
        raise ConfigError(
            f"{run.dataset.name} has no column named {named or 'time'}, which says when each case happened. "
            f"Name it with drift.time=COLUMN. {suggest(named or 'time', first.extra)}"
        )
    # A log may have the day in `date`, and in `time` only the time of day, or how long the call took.
    readable = [name for name in found if _moment(as_text(first.extra[name]).strip(), is_day_first=False)]
    return (readable or found)[0]


def _is_day_first(texts: list[str], name: str) -> bool:
    dates = {found.groups() for text in texts if (found := _DAY_AND_MONTH.match(text))}
    if _may_start_with_the_year(dates):
        raise ConfigError(
            f"{name}: in times such as {texts[0]!r} it cannot be told which is the day and which the year. "
            "Write the year with four digits, as in 2026-03-01."
        )
    pairs = {(int(first), int(second)) for first, second, _ in dates}
    day_first, month_first = (any(pair[place] > _MONTHS for pair in pairs) for place in (0, 1))
    if day_first == month_first and any(first != second for first, second in pairs):
        raise ConfigError(
            f"{name}: in times such as {texts[0]!r} it cannot be told which is the day and which the month. "
            "Write them with the year first, as in 2026-03-01."
        )
    return day_first


def _may_start_with_the_year(dates: set[tuple[str, ...]]) -> bool:
    """As 26/03/14 may. A log has fewer different years than days."""
    firsts, seconds, lasts = map(set, zip(*dates, strict=True))
    fits = all(len(part) == 2 for part in firsts | lasts) and max(map(int, seconds)) <= _MONTHS
    return fits and len(firsts) <= len(lasts)


def _seconds(text: str, where: str, *, is_day_first: bool = False) -> float:
    if (moment := _moment(text, is_day_first=is_day_first)) is None:
        raise ConfigError(f"{where}: {text!r:.60} is not a date and time. Write it as in 2026-03-01T09:30:00Z.")
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _moment(text: str, *, is_day_first: bool) -> datetime | None:
    # Digits such as 2026031412 are a date and an hour, unless as seconds since 1970 they have come to pass.
    if (digits := _DIGITS_ALONE.fullmatch(text)) and (not digits[2] or int(text) > time.time()):
        text = f"{digits[1]}T{digits[2] or '00'}"
    elif (number := as_number(text)) is not None:
        return _of_number(number)
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return _of_other_spelling(text, is_day_first=is_day_first)


def _of_number(number: float) -> datetime | None:
    """Excel's count of days, or the seconds since 1970 or their thousandths, millionths or billionths."""
    if _EXCEL_DAYS[0] <= number <= _EXCEL_DAYS[1]:
        return _EXCEL_EPOCH + timedelta(days=number)
    for seconds in (number / 1000**power for power in range(4)):
        if _EPOCH_SECONDS[0] <= seconds <= _EPOCH_SECONDS[1]:
            return datetime.fromtimestamp(seconds, UTC)
    return None


def _of_other_spelling(text: str, *, is_day_first: bool) -> datetime | None:
    from dateutil import parser

    for pattern, replacement in _RESPELLINGS:
        text = re.sub(pattern, replacement, text)
    try:
        with warnings.catch_warnings(action="error"):  # It only warns of a zone that it does not know.
            one, other = (
                parser.parse(text, default=datetime(year, month, month), dayfirst=is_day_first)
                for year, month in ((2000, 1), (2004, 3))
            )
    except ValueError, OverflowError, Warning:
        return None
    found: datetime = one
    return found if one == other else None  # Otherwise a part of the date came from the default.
