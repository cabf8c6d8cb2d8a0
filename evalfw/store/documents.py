"""Reads the JSON files that go into git, such as baselines and calibrations."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from evalfw.core.errors import ConfigError


@dataclass
class Document:
    format: int


def read_document[D: Document](parse: Callable[[str], D], path: Path, *, newest_format: int, if_unreadable: str) -> D:
    try:
        document = parse(path.read_text(encoding="utf-8-sig"))
    except OSError, ValueError:
        raise ConfigError(if_unreadable) from None
    if document.format > newest_format:
        raise ConfigError(f"{path} is from a newer evalfw. Upgrade to read it.")
    return document
