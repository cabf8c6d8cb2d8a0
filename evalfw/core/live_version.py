"""Tells one live function from another, by what is in memory.

Source text will not do here. Two lambdas may share a line, two closures share all their text, a prompt has no file,
and a file may have been edited since it was imported.
"""

import ast
import dis
import functools
import hashlib
import inspect
import os
import pickle
import secrets
import sys
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec, resolve_name
from pathlib import Path, PurePath
from types import BuiltinMethodType, CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

from evalfw.core.code_reading import NamedFiles, code_inside, modules_imported, parse
from evalfw.core.code_version import is_changed_by, is_installed, settings_in_environment
from evalfw.core.files import checksum
from evalfw.core.masking import current_masker


class LiveVersion(NamedTuple):
    digest: str
    modules: set[str]
    code: set[CodeType]


def version_of(function: object) -> LiveVersion:
    """Its bytecode, with the user's code and the values that it reaches. The same in any process, where that can be."""
    walk = _Walk(function, within=frozenset())
    return LiveVersion(walk.digest, walk.modules, walk.code)


class _State(NamedTuple):
    """What a function fills as it runs, such as a cache. It counts as it was first seen, and not as it is now."""

    value: object


class _Walk:
    def __init__(self, start: object, within: frozenset[int]) -> None:
        """`within` has the states that outer walks are in the middle of."""
        self.modules: set[str] = set()
        self.code: set[CodeType] = set()
        self._within = within
        self._is_users = functools.cache(_is_users)
        content = hashlib.blake2b(digest_size=6)
        waiting = [start]
        seen: dict[int, tuple[int, object]] = {}
        masker = current_masker()
        here = f"{Path.cwd()}{os.sep}"
        while waiting:
            value = waiting.pop()
            if type(value) is str:  # A key may be replaced, and the project moved.
                text = repr(masker.mask(value).removeprefix(here))
            elif value is None or type(value) in (bool, int, float, bytes):
                text = repr(value)
            elif id(value) in seen:
                text = f"as {seen[id(value)][0]}"
            else:
                seen[id(value)] = len(seen), value
                parts = self._parts(value)
                waiting += parts
                text = f"{len(parts)} parts"
            content.update(f"{text}\n".encode())
        self.digest = content.hexdigest()

    def _parts(self, value: Any) -> list[Any]:
        kind = type(value)  # A proxy or a mock may claim another class, which would fool `isinstance`.
        if kind is _State:
            return [self._first_seen(value.value)]
        if kind is FunctionType:
            return self._function(value)
        if kind is CodeType:
            arguments = [value.co_argcount, value.co_kwonlyargcount, *value.co_varnames]
            return [value.co_code, value.co_exceptiontable, *arguments, *value.co_names, *value.co_consts]
        if kind is MethodType:
            return [value.__func__, *self._instance(value.__self__, value.__func__)]
        if kind is BuiltinMethodType:
            return [value.__qualname__, value.__self__]
        if issubclass(kind, ModuleType):
            return [value.__name__]
        if issubclass(kind, type):
            return self._class(value)
        if kind is functools.partial:
            return [value.func, value.args, value.keywords]
        if issubclass(kind, PurePath):
            return [str(value)]
        return self._instance(value, inspect.getattr_static(kind, "__call__", None))

    def _function(self, function: FunctionType) -> list[Any]:
        parts = [function.__code__, function.__defaults__, function.__kwdefaults__]
        variables = {}
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # The cell is empty.
                variables[name] = cell.cell_contents
        home = function.__globals__
        if not self._is_users(module := str(home.get("__name__"))):
            return [module, *parts, variables]
        self.modules.add(module)
        self.code.add(function.__code__)
        variables |= {name: home[name] for name in _globals_read(function.__code__) if name in home}
        source = _source(function)
        tree = parse(source)
        names = sorted({name for code in code_inside(function.__code__) for name in code.co_names})
        modules = [value for value in variables.values() if type(value) is ModuleType]
        parts += _with_state_marked(variables, source)
        parts += self._members([*modules, *self._imported(tree, home)], names)
        return [*parts, *settings_in_environment(tree), *map(checksum, NamedFiles(tree, home).only_read())]

    def _imported(self, tree: ast.AST, home: dict[str, Any]) -> Iterator[ModuleType]:
        """The user's modules that a function imports only once it is called."""
        for name in modules_imported(tree):
            with suppress(Exception):  # The call itself will fail, and say why.
                if self._is_users(absolute := resolve_name(name, home.get("__package__"))):
                    yield import_module(absolute)

    def _members(self, modules: list[ModuleType], names: list[str]) -> Iterator[Any]:
        """What code may take from the user's modules, as in `app.prompts.SYSTEM`."""
        for module in modules:
            if self._is_users(module.__name__):
                self.modules.add(module.__name__)
                members = [vars(module)[name] for name in names if name in vars(module) and not name.startswith("__")]
                modules += [each for each in members if type(each) is ModuleType and each not in modules]
                yield from members

    def _class(self, kind: type) -> list[Any]:
        if not self._is_users(kind.__module__):
            return [kind.__module__, kind.__qualname__]
        parts: list[Any] = [kind.__name__, *kind.__bases__]
        for name, member in vars(kind).items():
            if isinstance(member, staticmethod | classmethod):
                parts += [name, member.__func__]
            elif isinstance(member, property):
                parts += [name, member.fget]
            elif isinstance(member, functools.cached_property):
                parts += [name, member.func]
            elif not name.startswith(("__", "_abc_")) or (type(member) is FunctionType and "annotate" not in name):
                parts += [name, member]  # The rest is Python's own bookkeeping.
        return parts

    def _instance(self, value: Any, method: object) -> list[Any]:
        """`method` is the one of its own that is called."""
        kind = type(value)
        if issubclass(kind, type):
            return [value]
        if kind in (list, tuple, set, frozenset, dict):
            return [kind.__name__, *_items(value)]
        if self._is_users(kind.__module__):
            fields = _with_state_marked(_fields(value), _source(method))
            return [kind, *fields, *_items(value)]
        if wrapped := inspect.getattr_static(value, "__wrapped__", None):  # As of `functools.cache`.
            return [kind, wrapped]
        return self._pickled(value)

    def _pickled(self, value: object) -> list[Any]:
        """An object of some library's. One that cannot be pickled, such as a client, is known only by its identity."""
        pickler = _Pickler()
        try:
            pickler.dump(value)
        except Exception:
            return [type(value), _remembered(value, secrets.token_hex)]
        return [pickler.content.hexdigest(), *pickler.code]

    def _first_seen(self, state: object) -> str:
        if id(state) in self._within:
            return "itself"
        return _remembered(state, lambda: _Walk(state, self._within | {id(state)}).digest)


class _Pickler(pickle.Pickler):
    """It sets functions and classes aside, since a pickle would hold only their names."""

    def __init__(self) -> None:
        self.content = hashlib.blake2b()
        self.code: list[object] = []
        super().__init__(SimpleNamespace(write=self.content.update))

    def persistent_id(self, value: object) -> int | None:
        if type(value) is FunctionType or issubclass(type(value), type):
            self.code.append(value)
            return len(self.code)
        return None


_REMEMBERED: dict[int, tuple[str, object]] = {}


def _remembered(value: object, describe: Callable[[], str]) -> str:
    """The first description of an object, for as long as it lives."""
    if id(value) not in _REMEMBERED:
        text = describe()
        kept = None
        try:
            weakref.finalize(value, _REMEMBERED.pop, id(value), None)
        except TypeError:  # A list cannot be watched. It is kept, so that no other object gets its id.
            kept = value
        _REMEMBERED[id(value)] = text, kept
    return _REMEMBERED[id(value)][0]


def _with_state_marked(variables: dict[str, Any], source: str) -> Iterator[Any]:
    for name, value in variables.items():
        yield name
        is_state = isinstance(value, list | dict | set) and is_changed_by(source, name, value)
        yield _State(value) if is_state else value


def _items(value: object) -> Iterable[Any]:
    """What is in a built-in value, or in the user's subclass of one."""
    if isinstance(value, dict):
        return [part for item in list(value.items()) for part in item]
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if isinstance(value, list | tuple):
        return value
    return [repr(value)] if isinstance(value, str | int | float) else []


def _fields(instance: object) -> dict[str, Any]:
    state: Any = object.__getstate__(instance)
    in_dict, in_slots = state if isinstance(state, tuple) else (state, None)
    return {**(in_dict or {}), **(in_slots or {})}


def _globals_read(code: CodeType) -> list[str]:
    steps = (step for inner in code_inside(code) for step in dis.get_instructions(inner))
    return sorted({step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")})


def _source(function: object) -> str:
    """Only for hints, as it may be missing or out of date."""
    if type(function) is FunctionType:
        with suppress(OSError, SyntaxError):
            return inspect.getsource(function.__code__)
    return ""


def _is_users(module: str) -> bool:
    """Code that has no place on the disk, as in a notebook, is the user's too."""
    package = module.partition(".")[0]
    if package in sys.stdlib_module_names or package.startswith("evalfw"):
        return False
    try:
        spec = find_spec(package)
    except ImportError, ValueError:
        return True
    return spec is None or package == "__main__" or not is_installed(spec)
