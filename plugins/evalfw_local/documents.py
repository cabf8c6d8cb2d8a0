"""A file of documents to search."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from evalfw.plugin import (
    ID_NAMES,
    ConfigError,
    Hit,
    Settings,
    as_text,
    fold,
    in_key_order,
    is_blank,
    read_table,
    suggest,
)

_USUAL_TEXTS = ("title", "name", "text", "description", "content")


class DocumentsSettings(Settings):
    id_field: str | None = None
    sheet: str | None = None
    encoding: str | None = None


@dataclass(frozen=True)
class Documents:
    name: str
    ids: list[str]
    rows: list[dict[str, Any]]
    columns: list[str]
    """All but the id's."""
    id_column: str | None

    def column(self, name: str, key: str) -> str:
        return _find([*self.columns, *filter(None, [self.id_column])], name, key, self.name)

    def shown_columns(self, fields: Sequence[str]) -> list[str]:
        return [self.column(name, "target.fields") for name in fields] or self.columns

    def hit(self, number: int, columns: list[str], score: float) -> Hit:
        row = self.rows[number]
        return Hit(self.ids[number], {name: row[name] for name in columns if not is_blank(row.get(name))}, score)

    def texts(self, column: str) -> list[str]:
        values = (row.get(column) for row in self.rows)
        return [" ".join(map(as_text, value)) if isinstance(value, list) else as_text(value) for value in values]

    def text_columns(self) -> list[str]:
        """Those that Weaviate would search by default: not the ones that hold only numbers."""
        return [column for column in self.columns if any(map(_has_letters, self.texts(column)))]

    def passages(self, columns: list[str]) -> list[str]:
        """What is embedded for each document."""
        return [". ".join(filter(None, texts)) for texts in zip(*map(self.texts, columns), strict=True)]


def read_documents(path: str, settings: DocumentsSettings) -> Documents:
    expected = [*filter(None, [settings.id_field]), *ID_NAMES, *_USUAL_TEXTS]
    table = read_table(
        path, "target", expected=expected, sheet=settings.sheet, encoding=settings.encoding, headerless=("id", "text")
    )
    if settings.id_field:
        id_column: str | None = _find(list(table.columns), settings.id_field, "target.id_field", path)
    else:
        id_column = next((column for name in ID_NAMES for column in table.columns if fold(column) == name), None)
    places: dict[str, str] = {}
    rows: list[dict[str, Any]] = []
    for place, values in table.rows:
        if all(map(is_blank, values.values())):
            continue
        document_id = as_text(values.get(id_column)) if id_column else str(len(rows) + 1)
        if is_blank(document_id):
            raise ConfigError(f"{path}, {place}: the {id_column} is empty.")
        if document_id in places:
            raise ConfigError(f"{path}, {place}: the id {document_id!r} is already used at {places[document_id]}.")
        places[document_id] = place
        # The order of a nested value's keys must change neither a document's vector nor the judge's prompt.
        rows.append({column: in_key_order(value) for column, value in values.items()})
    if not rows:
        raise ConfigError(f"{path} has no documents.")
    return Documents(path, list(places), rows, [column for column in table.columns if column != id_column], id_column)


def _find(columns: list[str], name: str, key: str, path: str) -> str:
    for column in columns:
        if fold(column) == fold(name):
            return column
    raise ConfigError(f"{key}: {path} has no column {name!r}. {suggest(name, columns)}")


def _has_letters(text: str) -> bool:
    return any(map(str.isalpha, text))
