"""Tells from the text of the user's code, without running it, which modules, files and variables it names."""

import ast
import glob
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePath
from types import CodeType
from typing import Any

from evalfw.core.secrets import may_name_credential

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_JOINING = frozenset({"Path", "PurePath", "join", "joinpath"})
_SAME_PLACE = frozenset({"str", "fspath", "abspath", "realpath", "normpath", "resolve", "absolute"})
_MOST_STEPS = 20
"""A name may be defined by itself, as in `folder = folder / "lists"`."""


def parse(text: str) -> ast.AST:
    """It takes a method's text too. The line on which a lambda stands may be no statement, and then names nothing."""
    try:
        return ast.parse(f"if True:\n{text}" if text[:1].isspace() else text)
    except SyntaxError, ValueError:
        return ast.Module([], [])


def code_inside(code: CodeType) -> Iterator[CodeType]:
    """The code itself, and that of each function and class in it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from code_inside(constant)


def modules_imported(tree: ast.AST) -> Iterator[str]:
    """Relative names keep their dots. In `from a import b`, `a.b` may be a module too."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parent = "." * node.level + (node.module or "")
            yield parent
            yield from (f"{parent}.{alias.name}" if node.module else parent + alias.name for alias in node.names)


def files_reached_from(modules: set[Path]) -> set[Path]:
    """The modules of the working folder that these import, however late, and the files there that any of them reads."""
    here = Path.cwd()
    reached = set(modules)
    waiting = list(modules)
    while waiting:
        module = here / waiting.pop()
        try:
            tree = ast.parse(module.read_bytes())
        except OSError, SyntaxError, ValueError:
            continue
        imported = {file for name in modules_imported(tree) for file in _files_of_module(name, module)}
        waiting += _inside(imported, here) - reached
        reached |= _inside({*imported, *NamedFiles(tree, {"__file__": str(module)}).only_read()}, here)
    return reached


def files_read_by(module: Path) -> dict[Path, bool]:
    """The files of the working folder that it reads, each with whether it is sure to do so as it is imported."""
    here = Path.cwd()
    try:
        tree = ast.parse((here / module).read_bytes())
    except OSError, SyntaxError, ValueError:
        return {}
    names = {"__file__": str(here / module)}
    if not (files := _inside(set(NamedFiles(tree, names).only_read()), here)):
        return {}
    top_level = [each for each in tree.body if not isinstance(each, DEFINITIONS)]
    on_import = _inside(set(NamedFiles(ast.Module(top_level, []), names).only_read()), here)
    return {file: file in on_import for file in files}


def _files_of_module(name: str, importer: Path) -> Iterator[Path]:
    """With those of the packages that it is in."""
    dots = len(name) - len(name.lstrip("."))
    place = importer.joinpath(*[os.pardir] * dots) if dots else Path.cwd()
    for part in filter(None, name.split(".")):
        place = Path(os.path.normpath(place / part))
        yield from filter(os.path.isfile, [place.with_suffix(".py"), place / "__init__.py"])


def _inside(files: set[Path], folder: Path) -> set[Path]:
    places = (Path(os.path.normpath(folder / file)) for file in files)
    return {place.relative_to(folder) for place in places if place.is_relative_to(folder)}


def variables_read(tree: ast.AST) -> list[str]:
    """The environment variables that it reads by their literal names."""
    return sorted({name for node in ast.walk(tree) if (name := _variable_in(node))})


def _variable_in(node: ast.AST) -> str | None:
    match node:
        case ast.Subscript(value=mapping, slice=ast.Constant(value=str(name)), ctx=ast.Load()):
            return name if _last_name(mapping) == "environ" else None
        case ast.Call(func=ast.Attribute(value=mapping, attr="get"), args=[ast.Constant(value=str(name)), *_]):
            return name if _last_name(mapping) == "environ" else None
        case ast.Call(func=function, args=[ast.Constant(value=str(name)), *_]):
            return name if _last_name(function) == "getenv" else None
    return None


def _last_name(node: ast.AST) -> str | None:
    if isinstance(node, ast.Attribute):
        return node.attr
    return node.id if isinstance(node, ast.Name) else None


class NamedFiles:
    """The files whose paths follow from constants, `__file__`, the environment and the `names` of the code's module."""

    def __init__(self, tree: ast.AST, names: Mapping[str, Any]) -> None:
        self._nodes = list(ast.walk(tree))
        self._names = names
        self._assigned: dict[str, ast.expr] = {}
        for node in self._nodes:
            match node:
                case ast.Assign(targets=[ast.Name(id=name)], value=value):
                    self._assigned[name] = value
                case ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value):
                    self._assigned[name] = value

    def all(self) -> list[Path]:
        """With those that a pattern or the listing of a folder finds."""
        return sorted({file for node in self._nodes for file in [*self._file(node), *self._listed(node)]})

    def only_read(self) -> list[Path]:
        """Those that it opens to read, and nowhere to write."""
        read: set[Path] = set()
        written: set[Path] = set()
        for node in self._nodes:
            match node:
                case ast.Call(func=ast.Attribute(value=path, attr="read_text" | "read_bytes")):
                    read.update(self._file(path))
                case ast.Call(func=ast.Attribute(value=path, attr="write_text" | "write_bytes")):
                    written.update(self._file(path))
                case ast.Call(func=ast.Name(id="open"), args=[path, *others], keywords=keywords):
                    (read if _is_mode_to_read(others, keywords) else written).update(self._file(path))
                case ast.Call(func=ast.Attribute(value=path, attr="open"), args=others, keywords=keywords):
                    (read if _is_mode_to_read(others, keywords) else written).update(self._file(path))
        return sorted(read - written)

    def _file(self, node: ast.AST) -> list[Path]:
        path = self._text(node)
        # A module's own file is mostly named for its folder, and holds other code too.
        if not path or path == self._names.get("__file__"):
            return []
        return [Path(path)] if os.path.isfile(path) else []  # noqa: PTH113

    def _listed(self, node: ast.AST) -> list[Path]:
        folder: str | None
        match node:
            case ast.Call(
                func=ast.Attribute(value=ast.Name(id="glob")) | ast.Name(id="glob" | "iglob"), args=[first, *_]
            ):
                folder, pattern = "", self._text(first)
            case ast.Call(func=ast.Attribute(value=place, attr="glob" | "rglob" as how), args=[first, *_]):
                folder, pattern = self._text(place), self._text(first)
                if pattern and how == "rglob":
                    pattern = f"**/{pattern}"
            case ast.Call(func=ast.Attribute(value=place, attr="iterdir")):
                folder, pattern = self._text(place), "*"
            case ast.Call(func=ast.Attribute(attr="listdir" | "scandir"), args=[place]):
                folder, pattern = self._text(place), "*"
            case _:
                return []
        if folder is None or not pattern:
            return []
        found = glob.glob(os.path.join(glob.escape(folder), pattern), recursive=True)  # noqa: PTH118, PTH207
        return [Path(file) for file in found if os.path.isfile(file)]  # noqa: PTH113

    def _text(self, node: ast.AST, steps: int = _MOST_STEPS) -> str | None:
        """What an expression for a string or a path comes to, if that can be told."""
        if steps == 0:
            return None
        steps -= 1
        if (variable := _variable_in(node)) and variable in os.environ:
            return None if may_name_credential(variable) else os.environ[variable]
        match node:
            case ast.Constant(value=str(text)):
                return text
            case ast.Name(id=name) if name in self._assigned:
                return self._text(self._assigned[name], steps)
            case ast.Name() | ast.Attribute() if isinstance(value := self._value(node), str | PurePath):
                return str(value)
            case ast.FormattedValue(value=inner):
                return self._text(inner, steps)
            case ast.JoinedStr(values=parts):
                return self._joined("", parts, steps)
            case ast.BinOp(left=left, op=ast.Add(), right=right):
                return self._joined("", [left, right], steps)
            case ast.BinOp(left=left, op=ast.Div(), right=right):
                return self._joined(os.sep, [left, right], steps)
            case ast.Attribute(value=inner, attr="parent"):
                return self._above(inner, 1, steps)
            case ast.Subscript(value=ast.Attribute(value=inner, attr="parents"), slice=ast.Constant(value=int(index))):
                return self._above(inner, index + 1, steps)
            case ast.Call():
                return self._result(node, steps)
        return None

    def _value(self, node: ast.AST) -> Any:
        """Of a module's name, or of a field of one, as in `settings.FOLDER`. No property is run."""
        if isinstance(node, ast.Name):
            return self._names.get(node.id)
        if isinstance(node, ast.Attribute):
            with suppress(TypeError):
                return vars(self._value(node.value)).get(node.attr)
        return None

    def _result(self, call: ast.Call, steps: int) -> str | None:
        name = _last_name(call.func)
        parts = call.args
        if _variable_in(call) and len(parts) == 2:  # It is not set, so the default holds.
            return self._text(parts[1], steps)
        is_method = name in ("joinpath", "resolve", "absolute", "with_name")
        if is_method and isinstance(call.func, ast.Attribute):
            parts = [call.func.value, *parts]
        if name in ("cwd", "getcwd"):
            return str(Path.cwd())
        if name == "dirname" and parts:
            return self._above(parts[0], 1, steps)
        if name == "with_name" and parts:
            return self._joined(os.sep, [ast.Attribute(parts[0], "parent"), *parts[1:]], steps)
        if name in _JOINING or name in _SAME_PLACE:
            return self._joined(os.sep, parts, steps)
        return None

    def _joined(self, separator: str, parts: list[ast.expr], steps: int) -> str | None:
        texts = []
        for part in parts:
            if (text := self._text(part, steps)) is None:
                return None
            texts.append(text)
        return str(Path(*texts)) if separator else "".join(texts)

    def _above(self, node: ast.AST, levels: int, steps: int) -> str | None:
        if (text := self._text(node, steps)) is None:
            return None
        path = Path(text).absolute()
        for _ in range(levels):
            path = path.parent
        return str(path)


def _is_mode_to_read(arguments: list[ast.expr], keywords: list[ast.keyword]) -> bool:
    modes = [*arguments[:1], *(keyword.value for keyword in keywords if keyword.arg == "mode")]
    return all(isinstance(mode, ast.Constant) and mode.value in ("r", "rb", "rt") for mode in modes)
