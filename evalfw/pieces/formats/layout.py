"""Tells whether an object at the top of a JSON or YAML file is a row, or holds the rows."""

from typing import Any

from evalfw.core.errors import ConfigError
from evalfw.core.messages import is_conversation
from evalfw.core.text import fold
from evalfw.pieces.formats.source import Source

_IF_ONE_ROW = "If it is one row, put it in a list, in a .json file."
SAVED_AS_A_TABLE = (
    "looks like a table that is saved by column or by id. Save it as a list of rows, which in pandas is "
    f'to_json(orient="records"), with lines=True for JSON Lines. {_IF_ONE_ROW}'
)


def key_of_rows(value: Any, source: Source) -> str | None:
    """In an object such as `{"version": 2, "cases": [...]}`, the key whose list holds the rows."""
    if not isinstance(value, dict) or _has_columns(value, source):
        return None
    lists = [key for key, item in value.items() if isinstance(item, list) and item]
    if len(lists) > 1:
        lists = [key for key in lists if isinstance(value[key][0], dict)]
    return lists[0] if len(lists) == 1 else None


def check_only_row(value: Any, source: Source) -> None:
    """For a file that has nothing but this object. A whole dataset that was read as one case could pass a gate."""
    if not isinstance(value, dict):
        return
    check_is_no_table(value, source)
    for key, items in value.items():
        is_list = isinstance(items, list) and items and not is_conversation(items)
        if is_list and not _has_columns({key: items}, source) and _has_columns(items[0], source):
            raise ConfigError(
                f"{source.name} could be one row, or its list {key!r} could hold the rows. "
                f"If those are the rows, keep only that list. {_IF_ONE_ROW}"
            )


def check_is_no_table(value: Any, source: Source) -> None:
    """For an object that is all that its file has."""
    if isinstance(value, dict) and (_is_table(list(value.values())) or has_numbered_cells(value)):
        raise ConfigError(f"{source.name} {SAVED_AS_A_TABLE}")


def has_numbered_cells(value: Any) -> bool:
    """Whether it is as pandas writes a whole table by default: each column maps the rows' numbers to its cells."""
    if not isinstance(value, dict) or len(value) < 2:
        return False
    first, *others = value.values()
    if not isinstance(first, dict) or not first or not all(str(key).isdecimal() for key in first):
        return False
    return all(isinstance(other, dict) and other.keys() == first.keys() for other in others)


def _has_columns(value: Any, source: Source) -> bool:
    if not isinstance(value, dict):
        return False
    known = set(map(fold, source.expected)) - {"id"}
    if not any(is_conversation(item) for item in value.values()):
        known.discard("conversations")  # It names one row's turns, but may as well name a list of rows.
    return not known.isdisjoint(map(fold, value))


def _is_table(members: list[Any]) -> bool:
    """Whether they are lists of one length, or objects with the same keys, as the columns of a table are."""
    if not members or not all(isinstance(each, list | dict) and len(each) > 1 for each in members):
        return False
    if all(isinstance(each, list) for each in members):
        return len(set(map(len, members))) == 1 and not all(map(is_conversation, members))
    if not all(isinstance(each, dict) for each in members):
        return False
    if len(members) == 1:
        return all(str(key).isdecimal() for key in members[0])
    return all(each.keys() == members[0].keys() for each in members)
