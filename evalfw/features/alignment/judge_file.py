"""The file of an aligned judge, which extends the old one and never takes its place."""

import re
from collections.abc import Set
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from evalfw.config.files import ConfFolders
from evalfw.config.implied import expand_model
from evalfw.config.resolving import resolve
from evalfw.core.errors import ConfigError, Outage
from evalfw.core.files import explaining_write, write_atomically
from evalfw.core.yaml_text import dump
from evalfw.features.alignment.settings import AlignSettings
from evalfw.pieces.judges.rubric_settings import RubricSettings

_ENDING = re.compile(r"_aligned\d*$")


def inherited_settings(name: str, settings: dict[str, Any], conf: ConfFolders) -> dict[str, Any]:
    """What a new file needs in order to be this judge: the file that it extends, and the settings that differ from it.

    A judge may have been adjusted by words or by an experiment. One that has no file is written out in full.
    """
    inherited = {key: value for key, value in settings.items() if value}
    with suppress(ConfigError, ValidationError):
        if options := [option for option, file in conf.options("judge").items() if file.stem == name]:
            inherited = {"extends": options[0]} | changed(_as_run(conf.load("judge", options[0]), conf), settings)
    if inherited.get("model"):
        inherited["model"] = _by_its_name(settings, conf)
    return inherited


def _as_run(written: dict[str, Any], conf: ConfFolders) -> dict[str, Any]:
    model = written.get("model") and expand_model(written["model"], conf)
    judge = resolve({"type": "rubric"} | written | {"model": model})
    return RubricSettings.model_validate(judge).model_dump(mode="json")


def _by_its_name(settings: dict[str, Any], conf: ConfFolders) -> dict[str, Any]:
    """The judge's model as a preset and what differs from it, so that an address still comes from the environment."""
    model: dict[str, Any] = settings["model"]
    with suppress(ConfigError, ValidationError):
        named = f"{model.get('provider') or model['type']}:{model['name']}"
        chosen = AlignSettings.model_validate(resolve({"model": expand_model(named, conf)}))
        preset = chosen.model_dump(mode="json")["model"]
        if preset["type"] == model["type"]:
            return {"use": named} | changed(preset, model)
    return model


def changed(before: dict[str, Any], after: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in after.items() if value != before.get(key)}


def write_judge(folder: Path, old_name: str, settings: dict[str, Any], learned_from: Set[str]) -> Path:
    """Writes it under the first name that is free, or whose file holds this very judge already."""
    comment = f"# {old_name}, revised from labels by `evalfw align`\n"
    for number in count(1):
        name = f"{original_name(old_name)}_aligned{number if number > 1 else ''}"
        judge, lessons = folder / f"{name}.yaml", folder / f"{name}.learned.txt"
        texts = {
            lessons: "".join(f"{key}\n" for key in sorted(learned_from)).encode(),
            judge: (comment + dump(_as_text(settings) | {"learned_from": lessons.name})).encode(),
        }
        is_taken = any(file.exists() and file.read_bytes() != text for file, text in texts.items())
        if not is_taken and not judge.with_suffix(".yml").exists():
            break
    for file, text in texts.items():
        with explaining_write(file, Outage):
            write_atomically(file, text)
    return judge


def original_name(name: str) -> str:
    return _ENDING.sub("", name)


def option_of(file: str) -> str:
    """What follows `judge=` to choose this file, which may be in a folder of the group's."""
    return f"/{Path(file).with_suffix('').as_posix()}".rpartition("/judge/")[2]


def _as_text(value: Any) -> Any:
    """A config would read `${...}` as a reference, such as to an environment variable."""
    if isinstance(value, dict):
        return {key: _as_text(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_as_text, value))
    if isinstance(value, str):
        return re.sub(r"(\\*)\$\{", lambda found: 2 * found[1] + "\\${", value)
    return value
