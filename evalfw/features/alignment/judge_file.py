"""The file of an aligned judge, which extends the old one and never takes its place."""

import re
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from evalfw.config.files import ConfFolders
from evalfw.config.implied import expand_model
from evalfw.core.errors import ConfigError, Outage
from evalfw.core.files import explaining_write, write_atomically
from evalfw.core.yaml_text import dump
from evalfw.pieces.judges.rubric_settings import RubricSettings

_ENDING = re.compile(r"_aligned\d*$")


def inherited_settings(name: str, settings: dict[str, Any], conf: ConfFolders) -> dict[str, Any]:
    """A judge may have been adjusted by words or by an experiment, or have no file at all."""
    with suppress(ConfigError, ValidationError, StopIteration):
        option = next(option for option, file in conf.options("judge").items() if file.stem == name)
        written = {"type": "rubric"} | conf.load("judge", option)
        if written.get("model"):
            written["model"] = expand_model(written["model"], conf)
        base = RubricSettings.model_validate(written).model_dump(mode="json")
        return {"extends": option} | changed(base, settings)
    return {key: value for key, value in settings.items() if value}


def changed(before: dict[str, Any], after: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in after.items() if value != before.get(key)}


def write_judge(folder: Path, old_name: str, settings: dict[str, Any]) -> Path:
    """Under the first name that is free, or that has this very judge already."""
    comment = f"# {old_name}, revised from labels by `evalfw align`\n"
    text = (comment + dump(_as_text(settings))).encode()
    stem = _ENDING.sub("", old_name) + "_aligned"
    files = (folder / f"{stem}{number if number > 1 else ''}.yaml" for number in count(1))
    file = next(file for file in files if _is_free(file, text))
    with explaining_write(file, Outage):
        write_atomically(file, text)
    return file


def _is_free(file: Path, text: bytes) -> bool:
    return file.read_bytes() == text if file.exists() else not file.with_suffix(".yml").exists()


def _as_text(value: Any) -> Any:
    """A config would read `${...}` as a reference, such as to an environment variable."""
    if isinstance(value, dict):
        return {key: _as_text(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_as_text, value))
    if isinstance(value, str):
        return re.sub(r"(\\*)\$\{", lambda found: 2 * found[1] + "\\${", value)
    return value
