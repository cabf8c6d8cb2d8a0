"""Finds all that the verdicts of a judge's own code depend on, so that a change to any of it voids a calibration."""

import ast
import functools
import hashlib
import importlib
import importlib.util
import inspect
import os
import re
import sys
import sysconfig
import textwrap
from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import suppress
from importlib.machinery import ModuleSpec
from pathlib import Path, PurePath
from types import ModuleType
from typing import Any

from pydantic_core import to_json

from evalfw.core.code_reading import DEFINITIONS, NamedFiles, modules_imported, parse, variables_read
from evalfw.core.files import checksum
from evalfw.core.masking import current_masker
from evalfw.core.secrets import may_name_credential

_INSTALLED = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))
_CHANGING_METHODS = "append|appendleft|extend|insert|add|update|setdefault|pop|remove|discard|clear"
_WRITES_A_FILE = re.compile(r"""["'][wax][bt+]*["']|\.write""")
_QUOTED = re.compile(r"""["']([^"'\n]{1,200}\.\w{1,10})["']""")
_DIFFERS_BY_PROCESS = re.compile(
    r"\b((time|monotonic|perf_counter)(_ns)?|now|utcnow|uuid[147]|getpid|gethostname)\(([\w.]*(utc|UTC))?\)"
)
_MACHINES_VARIABLE = re.compile(r"CI|USER(NAME)?|HOSTNAME|TERM|(\w+_)?(DEBUG|VERBOSE|LOG_?LEVEL)")
_SCALARS = (str, int, float, range, re.Pattern)


def source_of(code: Any) -> list[str]:
    """The text of a function, a class or an object's class, with that of the user's code and data that it reaches.

    It is the same on any machine for the same code and data, and holds no installed library's code.
    """
    return _Walk(code).texts


class _Walk:
    def __init__(self, code: Any) -> None:
        self.texts: list[str] = []
        self._package = str(getattr(code, "__module__", "")).partition(".")[0]
        self._seen_names: set[tuple[str, str]] = set()
        self._seen_objects: dict[int, Any] = {}
        self._waiting: list[Any] = []
        if _is_code(code):
            self._waiting.append(code)
        else:
            self._add_value(code)
        while self._waiting:
            self._add_code(self._waiting.pop())

    def _wait_for(self, code: Any) -> None:
        if id(code) not in self._seen_objects:
            self._seen_objects[id(code)] = code
            self._waiting.append(code)

    def _add_code(self, code: Any) -> None:
        if inspect.ismethod(code) and not inspect.isclass(code.__self__):
            self._add_value(code.__self__)
        inner = inspect.unwrap(code)
        with suppress(OSError, TypeError, KeyError):  # Not everything has a source.
            self._add_text(inspect.getsource(inner), sys.modules[inner.__module__])
        if hasattr(code, "dispatch") and isinstance(registry := getattr(code, "registry", None), Mapping):
            self._add_all(list(registry.values()))  # What `singledispatch` chooses from.
        for cell in getattr(inner, "__closure__", None) or ():
            with suppress(ValueError):  # The cell is empty.
                self._add_value(cell.cell_contents)

    def _add_text(self, text: str, module: ModuleType) -> None:
        self.texts.append(text)
        words = set(re.findall(r"\w+", text))
        tree = parse(text)
        for home in [module, *self._imported_inside(tree, module)]:
            self._add_names(words, home, text)
        self.texts += settings_in_environment(tree)
        files = NamedFiles(tree, vars(module))
        if _WRITES_A_FILE.search(text):  # A log of its own would void it at every run.
            self.texts += filter(None, map(_checksum, files.only_read()))
            return
        folder = Path(getattr(module, "__file__", None) or ".").parent
        for name in _QUOTED.findall(text):
            self.texts += filter(None, [_checksum(Path(name)) or _checksum(folder / name)])
        self.texts += filter(None, map(_checksum, files.all()))

    def _add_names(self, words: set[str], module: ModuleType, text: str) -> None:
        for name in sorted(words & vars(module).keys()):
            if name.startswith("__") or (module.__name__, name) in self._seen_names:
                continue
            value = vars(module)[name]
            if isinstance(value, ModuleType):  # As in `words.BANNED`.
                if self._is_users(value.__name__):
                    self._add_names(words - {name}, value, text)
                continue
            self._seen_names.add((module.__name__, name))
            varies = is_changed_by(text, name, value) or _differs_by_process(name, value, module)
            is_known = not varies and self._add_value(value)
            if not is_known:  # How it is made stands for it, as in `model = joblib.load("model.pkl")`.
                for statement in _assignments_to(name, module):
                    self._add_text(statement, module)

    def _add_value(self, value: Any) -> bool:
        """False for an object of some library's, whose state may differ from one process to the next."""
        if _is_code(value):
            if self._is_users(getattr(value, "__module__", None)):
                self._wait_for(value)
        elif isinstance(value, re.Pattern) and len(repr(value.pattern)) > 200:  # Its repr is cut short.
            self.texts += [repr(value.pattern), repr(value.flags)]
        elif type(value) is str:  # A key may be replaced, and the project moved.
            self.texts.append(repr(current_masker().mask(_in_project(value) or value)))
        elif isinstance(value, _SCALARS):
            self.texts.append(repr(value))
        elif value is not None and id(value) not in self._seen_objects:
            self._seen_objects[id(value)] = value
            return self._add_structure(value)
        return True

    def _add_structure(self, value: Any) -> bool:
        if isinstance(value, PurePath):
            self.texts.append(_checksum(Path(value)) or _in_project(str(value)) or value.name)
        elif isinstance(value, bytes):
            self.texts.append(hashlib.sha256(value).hexdigest())
        elif isinstance(value, functools.partial):
            return self._add_all([value.func, *value.args, value.keywords])
        elif isinstance(value, Mapping) and value is not os.environ:
            return self._add_all([part for item in value.items() for part in item])
        elif isinstance(value, Set):
            return self._add_all(sorted(value, key=repr))
        elif isinstance(value, Sequence):
            return self._add_all(value)
        elif hasattr(value, "tolist"):  # NumPy's arrays and numbers.
            self.texts.append(to_json(value.tolist(), fallback=repr).decode())
        elif self._is_users(type(value).__module__):
            self._wait_for(type(value))
            self._add_fields(value)
        elif hasattr(value, "__wrapped__"):
            self._wait_for(value)
        else:
            return False
        return True

    def _add_fields(self, instance: Any) -> None:
        with suppress(OSError, TypeError):
            source = inspect.getsource(type(instance))
            for name, value in getattr(instance, "__dict__", {}).items():
                if not is_changed_by(source, name, value) and not re.search(rf"\.{name} *[-+]=", source):
                    self._add_value(value)

    def _add_all(self, values: Sequence[Any]) -> bool:
        self.texts.append(f"{len(values)} items")  # Or an item could move from one list to the next unnoticed.
        are_known = [self._add_value(value) for value in values]
        return all(are_known)

    def _imported_inside(self, tree: ast.AST, module: ModuleType) -> Iterator[ModuleType]:
        for name in modules_imported(tree):
            with suppress(ImportError, ValueError):
                if self._is_users(absolute := importlib.util.resolve_name(name, module.__package__)):
                    yield importlib.import_module(absolute)

    def _is_users(self, module_name: str | None) -> bool:
        package = (module_name or "").partition(".")[0]
        if not package or package.startswith("evalfw") or package in sys.stdlib_module_names - {self._package}:
            return False
        if package in (self._package, "__main__"):
            return package not in ("functools", "builtins")
        with suppress(ImportError, ValueError):
            if spec := importlib.util.find_spec(package):
                return not is_installed(spec)
        return False


def is_installed(spec: ModuleSpec) -> bool:
    place = spec.origin or next(iter(spec.submodule_search_locations or ()), "")
    return not place or place.startswith(_INSTALLED) or "-packages" in place


def _is_code(value: Any) -> bool:
    return (inspect.isroutine(value) or inspect.isclass(value)) and not isinstance(value, functools.partial)


def is_changed_by(text: str, name: str, value: Any) -> bool:
    """What code fills as it runs, such as a cache, is not what its verdicts depend on."""
    change = rf"\b{re.escape(name)}(\.({_CHANGING_METHODS})\(|\[[^\n]*\] *[-+]?= )"
    return not isinstance(value, _SCALARS) and bool(re.search(change, text))


def _differs_by_process(name: str, value: Any, module: ModuleType) -> bool:
    """As `STARTED = time.time()` does."""
    return isinstance(value, _SCALARS) and any(map(_DIFFERS_BY_PROCESS.search, _assignments_to(name, module)))


def _in_project(text: str) -> str | None:
    """An absolute path in the working folder, as it is from there."""
    here = str(Path.cwd())
    if text == here or text.startswith(here + os.sep):
        return Path(text).relative_to(here).as_posix()
    return None


def settings_in_environment(tree: ast.AST) -> Iterator[str]:
    """Without credentials, which could be guessed from a hash, and without what differs by machine."""
    for name in variables_read(tree):
        value = os.environ.get(name)
        if value is None or may_name_credential(name) or _MACHINES_VARIABLE.fullmatch(name):
            continue
        is_place = "://" in value or PurePath(value).is_absolute()
        holds_credential = current_masker().mask(value) != value or re.search(r"(?i)(password|pwd) ?=", value)
        if not is_place and not holds_credential:
            yield f"{name}={value}"


def _assignments_to(name: str, module: ModuleType) -> list[str]:
    """The module's statements that give the name a value."""
    try:
        source = inspect.getsource(module)
        statements = _statements_of(source)
    except OSError, TypeError, SyntaxError:
        return []
    return [
        textwrap.dedent(ast.get_source_segment(source, statement) or "")
        for statement in statements
        if not isinstance(statement, DEFINITIONS) and _assigns(statement, name)
    ]


def _assigns(statement: ast.stmt, name: str) -> bool:
    names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
    return any(node.id == name and isinstance(node.ctx, ast.Store) for node in names)


@functools.lru_cache(maxsize=16)
def _statements_of(source: str) -> list[ast.stmt]:
    return ast.parse(source).body


def _checksum(file: Path) -> str | None:
    try:
        return checksum(file)
    except OSError, ValueError:
        return None
