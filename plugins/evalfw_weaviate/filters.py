"""Filters that are written in YAML, and may read each row's columns."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from weaviate.classes.query import Filter
from weaviate.collections.classes.filters import FilterReturn

from evalfw.plugin import Case, ConfigError, as_text, columns_in, fill, is_blank, suggest

_OPERATORS = {
    "eq": "equal",
    "ne": "not_equal",
    "lt": "less_than",
    "lte": "less_or_equal",
    "gt": "greater_than",
    "gte": "greater_or_equal",
    "like": "like",
    "any": "contains_any",
    "all": "contains_all",
}
_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


class Filters:
    """All must hold. One whose column is empty in a row does not apply to that row."""

    def __init__(self, written: Mapping[str, Any]) -> None:
        self.reads = columns_in(dict(written), "target.filters")
        self.conditions = [
            (name, operator, value)
            for name, given in written.items()
            for operator, value in (
                given if isinstance(given, dict) else {"any" if isinstance(given, list) else "eq": given}
            ).items()
        ]
        for name, operator, _ in self.conditions:
            if operator not in _OPERATORS:
                raise ConfigError(
                    f"target.filters.{name}: no operator {operator!r}. {suggest(operator, _OPERATORS)} "
                    'A column is written in quotes, as "{column}".'
                )

    def for_case(self, case: Case, types: Mapping[str, str]) -> FilterReturn | None:
        built = []
        for name, operator, template in self.conditions:
            if is_blank(value := fill(template, case)):
                continue
            kind = types[name].removesuffix("[]")
            if operator in ("any", "all"):
                items = value if isinstance(value, list) else as_text(value).split(",")
                value = [_typed(item, kind, name) for item in items if not is_blank(item)]
            else:
                value = _typed(value, kind, name)
            built.append(getattr(Filter.by_property(name), _OPERATORS[operator])(value))
        return Filter.all_of(built) if built else None


def _typed(value: Any, kind: str, name: str) -> Any:
    """A cell is text, and Weaviate wants the property's own type."""
    text = as_text(value).strip()
    try:
        if kind in ("number", "int"):
            if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text):
                raise ValueError("the comma may mark thousands or decimals")
            number = float(text.replace(",", "."))
            return int(number) if kind == "int" and number.is_integer() else number
        if kind == "boolean":
            return _BOOLEANS[text.lower()]
        if kind == "date":
            moment = datetime.fromisoformat(text)
            return moment.replace(tzinfo=moment.tzinfo or UTC)
    except (ValueError, KeyError) as error:
        raise ValueError(f"the filter on {name} needs a {kind}, not {text!r} ({error})") from None
    return text
