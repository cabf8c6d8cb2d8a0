"""Reads rows from files as people save them."""

from collections.abc import Collection
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from evalfw.core.errors import ConfigError, suggest
from evalfw.core.protocols import Table
from evalfw.pieces.formats.compressed import COMPRESSED_ENDINGS, ending_of, is_compressed
from evalfw.pieces.formats.source import Source


class _Format(NamedTuple):
    reader: str
    """Its module, which is imported on first use."""
    most_mb: int
    """Formats that are parsed whole get less room."""
    is_text: bool = True


_DEMOS = Path(__file__).parents[2] / "demos"
_FORMATS = {
    ".csv": _Format("delimited", 1000),
    ".tsv": _Format("delimited", 1000),
    ".txt": _Format("delimited", 1000),
    ".jsonl": _Format("json_lines", 1000),
    ".ndjson": _Format("json_lines", 1000),
    ".json": _Format("json_document", 1000),
    ".yaml": _Format("yaml_document", 20),
    ".yml": _Format("yaml_document", 20),
    ".xlsx": _Format("workbook", 100, is_text=False),
    ".xlsm": _Format("workbook", 100, is_text=False),
    ".parquet": _Format("parquet", 1000, is_text=False),
}


def find_file(name: str) -> Path:
    """A file, or a folder of Parquet files."""
    path = _DEMOS / name.removeprefix("demo:") if name.startswith("demo:") else Path(name).expanduser()
    if path.is_dir():
        if not (any(path.glob("*.parquet")) or any(path.glob("*=*/**/*.parquet"))):
            raise ConfigError(f"{name} is a folder with no Parquet files. Name a file.")
    elif not path.is_file():
        beside = [file.name for file in path.parent.glob("*") if ending_of(file) in (*_FORMATS, ending_of(path))]
        hint = suggest(path.name, beside, listed=8) if beside else f"Relative paths start at {Path.cwd()}."
        raise ConfigError(f"No file at {name}. {hint}")
    return path


def format_ending(path: Path) -> str:
    """The ending that says how a file or a folder is read."""
    return ".parquet" if path.is_dir() else ending_of(path)


def read_table(
    name: str,
    key: str,
    *,
    expected: Collection[str] = (),
    sheet: str | None = None,
    encoding: str | None = None,
    headerless: tuple[str, str] | None = None,
) -> Table:
    """Read a file, or a shipped one named `demo:FILE`.

    `key` is the config group that named it, for messages. `expected` holds column names that are likely to be
    there, which tell the header from a title above it. `headerless` names the columns of a file that has only
    ids and texts, and no header.
    """
    path = find_file(name)
    ending = format_ending(path)
    if ending not in _FORMATS or (is_compressed(path) and not _FORMATS[ending].is_text):
        raise ConfigError(
            f"{name}: cannot read this kind of file. Save it as one of: {', '.join(_FORMATS)}. "
            f"A text file may also be compressed, with one of these added to its name: {', '.join(COMPRESSED_ENDINGS)}."
        )
    reader, most_mb, _ = _FORMATS[ending]
    if sheet is not None and reader != "workbook":
        raise ConfigError(f"{key}.sheet is set, but {name} is not a workbook.")
    source = Source(path, name, key, expected, sheet, encoding, headerless)
    source.check_size(most_mb, ending, "Split it. CSV, JSON and Parquet may have the most, which is 1,000 MB.")
    with source.explaining_errors():
        table: Table = import_module(f"evalfw.pieces.formats.{reader}").read(source)
    return table
