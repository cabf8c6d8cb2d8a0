"""Reads rows from files as people save them."""

from collections.abc import Collection
from importlib import import_module
from pathlib import Path

from evalfw.core.errors import ConfigError, suggest
from evalfw.core.protocols import Table
from evalfw.pieces.formats.source import Source

_DEMOS = Path(__file__).parents[2] / "demos"
_MB = 10**6
# Each ending's reader, and its largest file: formats that are parsed whole get less room.
_FORMATS = {
    ".csv": ("delimited", 1000 * _MB),
    ".tsv": ("delimited", 1000 * _MB),
    ".txt": ("delimited", 1000 * _MB),
    ".jsonl": ("json_lines", 1000 * _MB),
    ".ndjson": ("json_lines", 1000 * _MB),
    ".json": ("json_document", 200 * _MB),
    ".yaml": ("yaml_document", 20 * _MB),
    ".yml": ("yaml_document", 20 * _MB),
    ".xlsx": ("workbook", 100 * _MB),
    ".xlsm": ("workbook", 100 * _MB),
}


def find_file(name: str) -> Path:
    path = _DEMOS / name.removeprefix("demo:") if name.startswith("demo:") else Path(name).expanduser()
    if not path.is_file():
        beside = [
            file.name for file in path.parent.glob("*") if file.suffix.lower() in (*_FORMATS, path.suffix.lower())
        ]
        hint = suggest(path.name, beside, listed=8) if beside else f"Relative paths start at {Path.cwd()}."
        raise ConfigError(f"No file at {name}. {hint}")
    return path


def read_table(
    name: str, key: str, *, expected: Collection[str] = (), sheet: str | None = None, encoding: str | None = None
) -> Table:
    """Read a file, or a shipped one named `demo:FILE`.

    `key` is the config group that named it, for messages. `expected` holds column names that are likely to be
    there, which tell the header from a title above it.
    """
    path = find_file(name)
    if path.suffix.lower() not in _FORMATS:
        raise ConfigError(f"{name}: cannot read this kind of file. Save it as one of: {', '.join(_FORMATS)}.")
    reader, most_bytes = _FORMATS[path.suffix.lower()]
    if (size := path.stat().st_size) > most_bytes:
        raise ConfigError(
            f"{name} has {size // _MB:,} MB; the limit for {path.suffix} is {most_bytes // _MB:,} MB. "
            "Split it, or save it as CSV or JSON Lines, which may have 1,000 MB."
        )
    if sheet is not None and reader != "workbook":
        raise ConfigError(f"{key}.sheet is set, but {name} is not a workbook.")
    source = Source(path, name, key, expected, sheet, encoding)
    with source.explaining_errors():
        table: Table = import_module(f"evalfw.pieces.formats.{reader}").read(source)
    return table
