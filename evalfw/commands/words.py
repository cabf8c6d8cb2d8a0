"""What a command needs to know of its words before they are composed into a config."""

import re
from collections.abc import Sequence
from pathlib import Path

_SETTING_OR_FLAG = re.compile("=|^-|^~[a-z]")


def key_of(word: str) -> str:
    return word.lstrip("+").partition("=")[0]


def sets_any(words: Sequence[str], *starts: str) -> bool:
    return any(word.lstrip("+").startswith(starts) for word in words)


def split_value(key: str, words: Sequence[str]) -> tuple[str | None, list[str]]:
    """The value of a word such as `judge=...`, and the other words."""
    values = [word.partition("=")[2] for word in words if word.startswith(f"{key}=")]
    others = [word for word in words if not word.startswith(f"{key}=")]
    return (values[-1] if values else None), others


def split_folder(key: str, words: Sequence[str]) -> tuple[Path | None, list[str]]:
    folder, others = split_value(key, words)
    return (None if folder is None else Path(folder).expanduser()), others


def split_run(words: Sequence[str]) -> tuple[str | None, list[str]]:
    """The word that names a stored run, if there is one, and the other words."""
    reference = next((word for word in words if not _SETTING_OR_FLAG.search(word)), None)
    return reference, [word for word in words if word != reference]
