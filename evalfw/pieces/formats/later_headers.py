"""Finds the further headers in a table that was made by joining files end to end."""

from collections.abc import Collection

from evalfw.core.text import fold


class LaterHeaders:
    def __init__(self, columns: list[str], expected: Collection[str]) -> None:
        self._columns = {fold(column): column for column in columns}
        self._known = {*self._columns, *map(fold, expected)}
        self._spellings = {*self._known, *map(str.casefold, columns)}

    def is_header(self, cells: list[str]) -> bool:
        """Whether the line has most of the first header's names, or only names that columns are known to have."""
        if self._spellings.isdisjoint(map(str.casefold, map(str.strip, cells))):  # Most rows are spared the folding.
            return False
        names = set(map(fold, cells)) - {""}
        shared = names & self._columns.keys()
        if len(names) < 2:  # A lone word may as well be a query.
            return False
        return names <= self._known or len(shared) > max(1, len(self._columns) / 2)

    def names_in(self, header: list[str]) -> list[str] | None:
        """Its cells as the first header spells them. None unless it has just the same columns, in any order."""
        names = list(map(fold, header))
        if sorted(filter(None, names)) != sorted(self._columns):
            return None
        return [self._columns.get(name, "") for name in names]
