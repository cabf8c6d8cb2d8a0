"""Filters that are written in YAML, and may read each row's columns."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from weaviate.classes.query import Filter
from weaviate.collections.classes.filters import FilterReturn

from evalfw.plugin import Case, ConfigError, as_text, column, columns_in, fill, is_blank, suggest
from evalfw_weaviate.schema import Property, Schema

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
_SAMPLES = {"number": "1", "int": "1", "boolean": "true", "date": "2000-01-01", "uuid": str(UUID(int=1))}


@dataclass(frozen=True)
class Condition:
    on: Property
    operator: str
    template: Any

    @property
    def kind(self) -> str:
        return self.on.data_type.removesuffix("[]")

    def with_value(self, value: Any) -> FilterReturn:
        by_property = Filter.by_property(self.on.path)
        is_list = isinstance(value, list)
        if self.operator in ("any", "all") or (is_list and self.operator in ("eq", "ne")):
            items = [
                self._typed(item) for item in (value if is_list else as_text(value).split(",")) if not is_blank(item)
            ]
            if self.operator == "ne":
                return Filter.all_of([by_property.not_equal(item) for item in items])
            return by_property.contains_all(items) if self.operator == "all" else by_property.contains_any(items)
        if is_list:
            raise ValueError(f"the {self.operator} filter on {self.on.path} needs one value, not {as_text(value)}")
        built: FilterReturn = getattr(by_property, _OPERATORS[self.operator])(self._typed(value))
        return built

    def sample(self) -> FilterReturn:
        """With a made-up value in the place of a row's."""
        is_fixed = fill(self.template, Case("", "")) == self.template
        return self.with_value(self.template if is_fixed else _SAMPLES.get(self.kind, "preflight"))

    def _typed(self, value: Any) -> Any:
        """A cell is text, and Weaviate wants the property's own type."""
        text = as_text(value).strip()
        try:
            if self.kind in ("number", "int"):
                if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text):
                    raise ValueError("the comma may mark thousands or decimals")
                number = float(text.replace(",", "."))
                return int(number) if self.kind == "int" and number.is_integer() else number
            if self.kind == "boolean":
                return _BOOLEANS[text.lower()]
            if self.kind == "date":
                moment = datetime.fromisoformat(text)
                return moment.replace(tzinfo=moment.tzinfo or UTC)
        except (ValueError, KeyError) as error:
            raise ValueError(f"the filter on {self.on.path} needs a {self.kind}, not {text!r} ({error})") from None
        return text


class Filters:
    """All must hold. One whose column is empty in a row does not apply to that row."""

    def __init__(self, written: Mapping[str, Any], match_tokens: Sequence[str], schema: Schema) -> None:
        self._conditions = [each for each in _conditions(written, schema) if not is_blank(each.template)]
        for path in match_tokens:
            allowed = schema.find(path, "target.match_tokens")
            if not (allowed.is_split_into_words or allowed.folds_accents):
                raise ConfigError(f"target.match_tokens: Weaviate can only compare {path} whole. Take it off the list.")
        for each in self._conditions:
            if each.operator != "like" and each.on.path not in match_tokens:
                _require_whole_values(each.on)

    def for_case(self, case: Case) -> FilterReturn | None:
        filled = [(each, _filled(each.template, case)) for each in self._conditions]
        return _all_of([each.with_value(value) for each, value in filled if not is_blank(value)])

    def sample(self) -> FilterReturn | None:
        """Every condition, so that a first query shows whether the server can filter by each property."""
        return _all_of([each.sample() for each in self._conditions])

    def notes(self) -> list[str]:
        filtered = dict.fromkeys(each.on for each in self._conditions)
        return [f"Weaviate filters {each.path} {looseness}." for each in filtered if (looseness := _looseness(each))]


def _conditions(written: Mapping[str, Any], schema: Schema, prefix: str = "") -> Iterator[Condition]:
    """`maker.country: DE` and `maker: {country: DE}` are the same. The command line gives the second."""
    for name, given in written.items():
        on = schema.find(f"{prefix}{name}", "target.filters")
        if on.children and isinstance(given, dict):
            yield from _conditions(given, schema, f"{on.path}.")
        elif on.children:
            raise ConfigError(f"target.filters: {on.path} is an object. Name a member, such as {on.children[0].path}.")
        else:
            for operator, template in (given if isinstance(given, dict) else {"eq": given}).items():
                if operator not in _OPERATORS:
                    raise ConfigError(
                        f"target.filters.{on.path}: no operator {operator!r}. {suggest(operator, _OPERATORS)} "
                        'A column is written in quotes, as "{column}".'
                    )
                yield Condition(on, operator, template)


def _filled(template: Any, case: Case) -> Any:
    """None where a column is empty, even with text around it, as in `{brand}*`."""
    if isinstance(template, list):
        return [_filled(item, case) for item in template]
    if any(is_blank(column(case, name)) for name in columns_in(template, "target.filters")):
        return None
    return fill(template, case)


def _require_whole_values(on: Property) -> None:
    """Dropping the loose matches here would not do: they have already taken places and shaped the fused scores."""
    if looseness := _looseness(on):
        needed = "`field` tokenization" + (" and no ASCII folding" if on.folds_accents else "")
        raise ConfigError(
            f"target.filters.{on.path}: Weaviate would filter {on.path} {looseness}. "
            f"To compare whole values, filter by a property that has {needed}. "
            f"To match as Weaviate does, set target.match_tokens={on.path}."
        )


def _looseness(on: Property) -> str | None:
    """How the server's comparison of this property falls short of equality."""
    if on.is_split_into_words:
        return f"word by word (`{on.tokenization}` tokenization), so that `shoes` also matches `running shoes`"
    if on.folds_accents:
        return "without its accents, so that `rose` also matches `rosé`"
    return None


def _all_of(filters: list[FilterReturn]) -> FilterReturn | None:
    return Filter.all_of(filters) if filters else None
