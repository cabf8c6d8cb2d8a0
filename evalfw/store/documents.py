"""Reads the JSON files that go into git, such as baselines and calibrations."""

from dataclasses import dataclass
from pathlib import Path

from evalfw.core.errors import ConfigError
from evalfw.store.rows import from_stored


@dataclass
class Document:
    format: int


def read_document[D: Document](kind: type[D], path: Path, *, newest_format: int, if_unreadable: str) -> D:
    try:
        document = from_stored(kind, path.read_text(encoding="utf-8-sig"))
    except OSError, ValueError:
        raise ConfigError(if_unreadable) from None
    if document.format > newest_format:
        raise ConfigError(f"{path} is from a newer evalfw. Upgrade to read it.")
    return document
