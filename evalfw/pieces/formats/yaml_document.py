"""YAML: a list of rows, a mapping that holds one such list, or one row to a document."""

from collections.abc import Iterator
from typing import Any

import yaml

from evalfw.core.errors import ConfigError
from evalfw.core.protocols import Row, Table
from evalfw.core.yaml_text import Loader, explain
from evalfw.pieces.formats.layout import check_only_row, key_of_rows
from evalfw.pieces.formats.source import Source, columns_of, without_marks


def read(source: Source) -> Table:
    with source.open_unicode() as file:
        loader = Loader("".join(without_marks(file)))
    loader.most_repeated_values = 2_000_000  # Many rows may share one long context.
    try:
        rows = list(_rows(source, loader))
    except yaml.YAMLError as error:
        raise ConfigError(explain(error, source.name)) from None
    return Table(source.name, columns_of(rows), rows)


def _rows(source: Source, loader: Loader) -> Iterator[Row]:
    is_first = True
    while loader.check_node():
        node = loader.get_node()
        value = loader.construct_document(node)
        if key := key_of_rows(value, source):
            node = {name.value: child for name, child in node.value}[key]
            value = value[key]
        elif is_first and not loader.check_node():
            check_only_row(value, source)
        is_first = False
        items = zip(node.value, value, strict=True) if isinstance(value, list) else [(node, value)]
        for child, item in items:
            if item is not None:
                yield source.row(f"line {child.start_mark.line + 1}", _as_typed(child, item))


def _as_typed(node: yaml.Node, value: Any) -> Any:
    """A row's own cells are text, as in a CSV file, so that the id `1.10` is not read as 1.1."""
    if isinstance(node, yaml.ScalarNode):
        return node.value
    if not isinstance(node, yaml.MappingNode):
        return value
    typed = {key.value: cell.value for key, cell in node.value}
    return {key: typed[key] if isinstance(cell, int | float) else cell for key, cell in value.items()}
