"""Turns the keywords of the Python functions into words, judges' settings and objects to lend."""

import functools
import json
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from types import CodeType
from typing import Any

from evalfw.commands.words import key_of
from evalfw.config.compose import ChosenJudges, split_launcher
from evalfw.config.files import Config
from evalfw.config.resolving import verbatim
from evalfw.core import live
from evalfw.core.errors import ConfigError, suggest
from evalfw.core.live_version import version_of
from evalfw.pieces.datasets.memory import MEMORY, table_of

type JudgeChoice = str | Callable[..., Any] | Mapping[str, Any]
type Judges = JudgeChoice | Sequence[JudgeChoice]

_SAME_AS_KEYWORD = {
    "dataset": re.compile(r"dataset(\.(type|path))?"),
    "target": re.compile(r"target(\.(type|app))?"),
    "judge": re.compile(r"judge"),
}
_JUDGE_NAME = re.compile(r"\w[\w-]*")


@dataclass(frozen=True)
class Keywords:
    """What the keywords of one call come to."""

    words: list[str]
    """They choose the dataset, the target and the judges, and go in front of the caller's own."""
    judges: ChosenJudges
    app: str | None
    """The target's reference."""
    objects: live.LiveObjects

    def put_back(self, stored: Config) -> Config:
        """A stored config, in which the functions that were passed take the places of those that it once had."""
        changed: Config = _with_references(stored, {"target": {"app": self.app}, "judge": self.judges})
        return changed

    def check_used(self, stored: Sequence[Config]) -> None:
        """A stored run keeps its own judges and target, so what has no place in it would be passed over in silence."""
        used = {reference for config in stored for reference in live.references_in(self.put_back(config))}
        judges = {name: judge for config in stored for name, judge in config.get("judge", {}).items()}
        if unknown := [name for name in self.judges if name not in judges]:
            raise ConfigError(f"This run has no judge named {unknown[0]!r}. {suggest(unknown[0], judges)}")
        if unused := sorted(self.objects.functions.keys() - used):
            raise ConfigError(f"This run has no live target or judge that {unused[0]} could stand for.")
        if self.objects.rows and any(config["dataset"]["type"] != MEMORY for config in stored):
            raise ConfigError("This run's rows were not passed from Python, so dataset= cannot stand for them.")


NO_KEYWORDS = Keywords([], {}, None, live.LiveObjects())


def read_keywords(words: Sequence[str], dataset: object, target: object, judge: Judges | None) -> Keywords:
    """It is called in the caller's thread, to which a generator's database connection may be bound."""
    _refuse_conflicts(words, {"dataset": dataset, "target": target, "judge": judge})
    functions = _Functions()
    added = []
    rows = None
    app = None
    if target is not None:
        kind = _type_of_target(target)
        app = functions.add(target)
        added += [f"target={kind}", f"target.type={kind}", f"target.app={app}"]
    judges: ChosenJudges = {}
    if judge is not None:
        judges = _judges(judge, functions)
        added.append(f"judge={_quoted([each for each in judges.values() if isinstance(each, str)])}")
        _refuse_other_functions(words, judges)
    if functions.by_reference and (launcher := split_launcher(words)[0]):
        raise ConfigError(
            f"{launcher} works in other processes, which a live function cannot reach. Leave the launcher out, or "
            "put the function in a module and name it, as in target=python target.app=app:answer."
        )
    if isinstance(dataset, str | os.PathLike):
        added.append(f"dataset.path={_quoted(Path(dataset).as_posix())}")
    elif dataset is not None:
        rows = table_of(dataset)
        added.append(f"dataset={MEMORY}")
    objects = live.LiveObjects(rows, functions.by_reference, functions.modules, functions.code)
    return Keywords(added, judges, app, objects)


class _Functions:
    def __init__(self) -> None:
        self.by_reference: dict[str, object] = {}
        self.modules: set[str] = set()
        self.code: set[CodeType] = set()

    def add(self, function: object) -> str:
        version = version_of(function)
        self.modules |= version.modules
        self.code |= version.code
        reference = live.reference(_name_of(function), version.digest)
        # Two functions may have one name and one version, and each must still get a reference of its own.
        while self.by_reference.setdefault(reference, function) is not function:
            reference += "0"
        return reference


def _refuse_conflicts(words: Sequence[str], keywords: dict[str, object]) -> None:
    for word in words:
        if not isinstance(word, str):
            raise ConfigError(
                f"Words (the positional arguments) are text such as 'run.limit=10', not a {type(word).__name__}. "
                "Pass objects by keyword: dataset=, target= or judge=."
            )
        for name, value in keywords.items():
            if value is not None and _SAME_AS_KEYWORD[name].fullmatch(key_of(word).lstrip("~").strip()):
                raise ConfigError(f"The keyword {name}= and the word {word!r} both choose the {name}. Give only one.")


def _refuse_other_functions(words: Sequence[str], judges: ChosenJudges) -> None:
    for name, fields in judges.items():
        if isinstance(fields, dict) and "function" in fields and f"judge.{name}.function" in map(key_of, words):
            raise ConfigError(
                f"The keyword judge= and the word judge.{name}.function both give it, so the judge has two functions. "
                "Give only one."
            )


def _type_of_target(target: object) -> str:
    if hasattr(type(target), "ainvoke"):  # As every LangChain Runnable has. A mock itself has every name.
        return "langchain"
    if callable(target):
        return "python"
    raise ConfigError(
        f"target= takes a function or a LangChain Runnable, not a {type(target).__name__}. "
        "Any other target is chosen with words, as in 'target=python', 'target.app=app:answer'."
    )


def _judges(chosen: Any, functions: _Functions) -> ChosenJudges:
    """A name that is stated stays as it is. One that is only derived gets a number if it is taken."""
    choices: list[Any] = []
    for choice in chosen if isinstance(chosen, list | tuple) else [chosen]:
        choices += [name.strip() for name in choice.split(",")] if isinstance(choice, str) else [choice]
    stated = [_stated_name(choice) for choice in choices]
    judges: ChosenJudges = {}
    for name, choice in zip(stated, choices, strict=True):
        if name in judges:
            raise ConfigError(f"judge= has two judges named {name!r}. Give one another `name`, in a dict.")
        definition = choice if isinstance(choice, str) else _fields(choice, functions)
        if name is None:
            name, number = _derived_name(choice), 1
            while name in judges or name in stated:
                number += 1
                name = f"{_derived_name(choice)}_{number}"
        judges[name] = definition
    return judges


def _stated_name(choice: object) -> str | None:
    if isinstance(choice, str):
        return PurePosixPath(choice).stem
    if not isinstance(choice, Mapping) or "name" not in choice:
        return None
    if not isinstance(name := choice["name"], str) or not _JUDGE_NAME.fullmatch(name):
        raise ConfigError(f"judge=: the name {name!r} should have only letters, digits, _ and -.")
    return name


def _derived_name(choice: Any) -> str:
    if not isinstance(choice, Mapping):
        return _name_of(choice)
    if callable(function := choice.get("function")):
        return _name_of(function)
    return re.split(r"[/:.]", str(function or choice.get("extends") or choice.get("type") or "rubric"))[-1]


def _name_of(function: object) -> str:
    if isinstance(function, functools.partial):
        return _name_of(function.func)
    name = getattr(function, "__name__", type(function).__name__)
    return re.sub(r"\W", "", str(name)) or "function"


def _fields(choice: object, functions: _Functions) -> Config:
    """As a judge's file would have them."""
    if callable(choice):
        choice = {"function": choice}
    if not isinstance(choice, Mapping):
        raise ConfigError(f"judge= takes names, functions and dicts, not a {type(choice).__name__}.")
    fields: Config = {"type": "function"} if "function" in choice and "extends" not in choice else {}
    for key, value in choice.items():
        if key == "function" and not isinstance(value, str):
            fields[key] = functions.add(value)
        elif key == "members":
            fields[key] = _members(value, functions)
        elif key != "name":
            fields[key] = _setting(value, key)
    return fields


def _members(members: object, functions: _Functions) -> ChosenJudges:
    if not isinstance(members, Mapping):
        return _judges(members, functions)
    return {name: each if isinstance(each, str) else _fields(each or {}, functions) for name, each in members.items()}


def _setting(value: object, key: str) -> Any:
    """A copy, as composing a config changes it."""
    if isinstance(value, str | os.PathLike):
        return verbatim(os.fspath(value))
    if isinstance(value, Mapping):
        return {name: _setting(item, key) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_setting(item, key) for item in value]
    if hasattr(value, "tolist"):  # NumPy's arrays and numbers.
        return _setting(value.tolist(), key)
    if value is None or isinstance(value, int | float):
        return value
    raise ConfigError(f"judge=: {key} cannot hold a {type(value).__name__}, only what a judge's file could.")


def _quoted(value: str | list[str]) -> str:
    """So that a comma in it starts no sweep."""
    return json.dumps(value, ensure_ascii=False)


def _with_references(stored: Any, given: Any) -> Any:
    if isinstance(stored, dict) and isinstance(given, dict):
        return {key: _with_references(value, given.get(key)) for key, value in stored.items()}
    return given if live.is_reference(stored) and live.is_reference(given) else stored
