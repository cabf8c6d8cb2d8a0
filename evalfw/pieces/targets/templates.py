"""Settings with `{column}` in them, which each row fills in."""

import re
from typing import Any

from evalfw.core.errors import ConfigError
from evalfw.core.records import Case
from evalfw.core.text import as_text, fold

_PLACEHOLDER = re.compile(r"\{([^\W\d][\w -]*)\}")
_WITHHELD = {"output", "output_b", "reference", "label"}


def readable(names: set[str], key: str) -> frozenset[str]:
    """The columns that a target asks for by these names."""
    folded = set(map(fold, names))
    if withheld := folded & _WITHHELD:
        raise ConfigError(f"{key} asks for the {min(withheld)}, which a target may not see.")
    return frozenset(folded - {"input"})


def columns_in(template: Any, key: str) -> frozenset[str]:
    if isinstance(template, dict | list | tuple):
        items = template.values() if isinstance(template, dict) else template
        return frozenset(name for item in items for name in columns_in(item, key))
    return readable(set(_PLACEHOLDER.findall(template)), key) if isinstance(template, str) else frozenset()


def column(case: Case, name: str) -> Any:
    name = fold(name)
    return getattr(case, name) if name in ("id", "input", "group", "context") else case.extra.get(name)


def fill(template: Any, case: Case) -> Any:
    """A placeholder that stands alone keeps its value's type. Nothing that is filled in is read again."""
    if isinstance(template, dict):
        return {key: fill(item, case) for key, item in template.items()}
    if isinstance(template, list | tuple):
        return [fill(item, case) for item in template]
    if not isinstance(template, str):
        return template
    if whole := _PLACEHOLDER.fullmatch(template):
        return column(case, whole[1])
    return _PLACEHOLDER.sub(lambda found: as_text(column(case, found[1])), template)
