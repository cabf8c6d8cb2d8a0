"""Which properties a search asks for, and how the objects that it finds become hits."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from weaviate.classes.query import QueryNested

from evalfw.plugin import Hit, as_text, in_key_order, is_blank
from evalfw_weaviate.schema import Property, Schema

type Selection = dict[str, Selection]
"""The chosen members of an object, each with its own chosen members. An empty selection is the whole value."""


class HitReader:
    def __init__(self, schema: Schema, fields: Sequence[str], id_field: str | None, rerank: str | None) -> None:
        for path in fields:
            schema.find(path, "target.fields")
        if id_field:
            schema.find(id_field, "target.id_field")
        self._id_field = id_field
        self._shown = _selection(fields or _paths_except(id_field, schema.properties))
        needed = _selection([*fields, *filter(None, [id_field, rerank])])
        self.return_properties = _requested(schema.properties, needed) if fields else None

    def hit(self, found: Any) -> Hit:
        """Keys are put in one order: the server's varies from query to query, which would void verdicts and labels."""
        chosen = _picked(found.properties, self._shown) if self._shown else {}
        fields = {name: in_key_order(value) for name, value in chosen.items()}
        return Hit(self._id_of(found), fields, _score(found.metadata))

    def _id_of(self, found: Any) -> str:
        if not self._id_field:
            return str(found.uuid)
        value = found.properties
        for name in self._id_field.split("."):
            value = value.get(name) if isinstance(value, dict) else None
        if not as_text(value):
            raise ValueError(f"the object {found.uuid} has no {self._id_field}")
        return as_text(value)


def _paths_except(path: str | None, properties: Iterable[Property]) -> Iterator[str]:
    for each in properties:
        if path and path.startswith(f"{each.path}."):
            yield from _paths_except(path, each.children)
        elif each.path != path:
            yield each.path


def _selection(paths: Iterable[str]) -> Selection:
    rests: dict[str, list[str]] = {}
    for path in paths:
        name, _, rest = path.partition(".")
        rests.setdefault(name, []).append(rest)
    return {name: {} if "" in inner else _selection(inner) for name, inner in rests.items()}


def _requested(properties: Iterable[Property], selection: Selection) -> list[str | QueryNested]:
    """Older servers give an object only if its members are listed. Blobs come only when named, as at the top."""
    requested: list[str | QueryNested] = []
    for each in properties:
        is_wanted = each.name in selection if selection else each.data_type != "blob"
        if is_wanted and each.children:
            members = _requested(each.children, selection.get(each.name, {}))
            requested.append(QueryNested(name=each.name, properties=members))
        elif is_wanted:
            requested.append(each.name)
    return requested


def _picked(value: Any, selection: Selection) -> Any:
    """An object that has none of its chosen members is left out, so that its other members make no difference."""
    if not selection or value is None:
        return value
    if isinstance(value, list):
        return [members for item in value if (members := _picked(item, selection))]
    picked = {}
    for name, inner in selection.items():
        member = _picked(value.get(name), inner)
        is_absent = not member if inner else is_blank(member)
        if not is_absent:
            picked[name] = member
    return picked


def _score(metadata: Any) -> float | None:
    """The figure that decided the hit's rank. Higher is better."""
    if metadata.rerank_score is not None:
        return float(metadata.rerank_score)
    score: float | None = metadata.score if metadata.distance is None else 1 - metadata.distance
    return score
