"""Keeps track of the user's modules in a process that outlives their edits, such as a notebook's."""

import ast
import importlib
import inspect
import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import NamedTuple

from evalfw.core import live
from evalfw.core.calling import module_name_in
from evalfw.core.code_reading import code_inside, files_reached_from, files_read_by
from evalfw.core.errors import ConfigError, describe
from evalfw.core.files import checksum


class _DataFile(NamedTuple):
    """One that a module reads, such as a prompt."""

    path: Path
    checksum: str
    is_read_on_import: bool

    @property
    def is_edited(self) -> bool:
        return self.path.is_file() and checksum(self.path) != self.checksum


class _Sighting(NamedTuple):
    """A module, when evalfw first saw it."""

    spec: object
    """Each import or reload makes a new one."""
    checksum: str
    data_files: tuple[_DataFile, ...]
    has_other_code: bool = False
    has_other_constants: bool = False
    """The file may have been edited, or the program may have set them."""

    @classmethod
    def of(cls, file: Path, module: ModuleType) -> _Sighting:
        data_files = (_DataFile(path, checksum(path), on_import) for path, on_import in files_read_by(file).items())
        return cls(module.__spec__, checksum(file), tuple(data_files))


_SIGHTINGS: dict[Path, _Sighting] = {}


def own_modules() -> dict[Path, ModuleType]:
    """The modules that were imported from the working folder, by their paths from there."""
    here = Path.cwd()
    found = {}
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        is_inside = isinstance(file, str) and file.startswith(f"{here}{os.sep}") and "-packages" not in file
        if is_inside and not name.startswith(("evalfw", "__")) and Path(str(file)).is_file():
            found[Path(str(file)).relative_to(here)] = module
    return found


def check_loaded() -> None:
    """Before a run imports anything. A module that the program imported itself may be older than its file already."""
    for file, module in own_modules().items():
        if _is_new(file, module) and _is_compiled_as_written(module):
            _SIGHTINGS[file.absolute()] = _Sighting.of(file, module)._replace(
                has_other_code=_has_other_code(file, _code_of(module)),
                has_other_constants=_has_other_constants(file, module),
            )


def outdated_versions() -> dict[Path, str]:
    """For each file that differs from what Python has in memory of it, a version to record in place of the file's."""
    versions = {}
    for file, module in own_modules().items():
        sighting = _sighting(file, module)
        # A function that was imported by its name stays as it is when its module is reloaded.
        lends_old_code = _is_compiled_as_written(module) and _has_other_code(file, live.lent().code)
        if checksum(file) != sighting.checksum and not (sighting.has_other_code or sighting.has_other_constants):
            versions[file] = sighting.checksum[:12]
        elif sighting.has_other_code or sighting.has_other_constants or lends_old_code:
            versions[file] = f"not {sighting.checksum[:12]}"
        for data in sighting.data_files:
            if data.is_read_on_import and data.is_edited:
                versions[data.path] = data.checksum[:12]
    return versions


def reload_edited(paths: Iterable[str]) -> None:
    """For each `module:name`, reloads what was edited of the code that it imports, and whatever imports that."""
    named = {sys.modules.get(module_name_in(path)) for path in paths} - {None}
    if not named:
        return
    modules = own_modules()
    edited = {file for file, module in modules.items() if _is_edited(file, module)}
    if not edited:
        return
    used = files_reached_from({file for file, module in modules.items() if module in named}) & modules.keys()
    reached = {file: files_reached_from({file}) for file in used}
    due = [file for file in sorted(used) if reached[file] & edited]
    if any(modules[file].__name__ in live.lent().modules for file in due):
        return  # A live function would run its old code with the new globals, and so be neither version.
    for file in sorted(due, key=lambda file: len(reached[file])):  # A module reaches more than those that it imports.
        _reload(file, modules[file])


def _reload(file: Path, module: ModuleType) -> None:
    if module.__spec__ and module.__spec__.cached:
        with suppress(OSError):  # Python would trust it after an edit that keeps the size, within the same second.
            Path(module.__spec__.cached).unlink()
    before = _sighting(file, module)
    try:
        importlib.invalidate_caches()
        importlib.reload(module)
    except (Exception, SystemExit) as error:
        _SIGHTINGS[file.absolute()] = before._replace(spec=module.__spec__, has_other_code=True)
        raise ConfigError(f"{file} was edited, and cannot be imported again: {describe(error)}") from error
    _SIGHTINGS[file.absolute()] = _Sighting.of(file, module)


def _is_new(file: Path, module: ModuleType) -> bool:
    sighting = _SIGHTINGS.get(file.absolute())
    return sighting is None or sighting.spec is not module.__spec__


def _sighting(file: Path, module: ModuleType) -> _Sighting:
    if _is_new(file, module):  # This run has just imported it.
        _SIGHTINGS[file.absolute()] = _Sighting.of(file, module)
    return _SIGHTINGS[file.absolute()]


def _is_edited(file: Path, module: ModuleType) -> bool:
    sighting = _sighting(file, module)
    has_other_data = any(data.is_edited for data in sighting.data_files)
    return sighting.has_other_code or sighting.checksum != checksum(file) or has_other_data


def _is_compiled_as_written(module: ModuleType) -> bool:
    """pytest, for one, rewrites the modules that it loads."""
    return module.__spec__ is not None and type(module.__spec__.loader) is SourceFileLoader


def _code_of(module: ModuleType) -> Iterator[CodeType]:
    """Of its functions, and of its classes' methods."""
    members = list(vars(module).values())
    members += [each for member in members if issubclass(type(member), type) for each in vars(member).values()]
    for member in members:
        if type(member) in (FunctionType, staticmethod, classmethod):
            function = inspect.unwrap(member)
            if type(function) is FunctionType:
                yield function.__code__


def _has_other_code(file: Path, running: Iterable[CodeType]) -> bool:
    """A function that the file no longer has does not count, since a reload leaves it behind."""
    own = [code for code in running if code.co_filename == str(file.absolute())]
    if not own:
        return False
    try:
        written = set(code_inside(compile(file.read_bytes(), file, "exec", dont_inherit=True)))
    except SyntaxError, ValueError:
        return True
    names = {code.co_qualname for code in written}
    return any(code.co_qualname in names and code not in written for code in own)


def _has_other_constants(file: Path, module: ModuleType) -> bool:
    """Of the texts and numbers that the file gives a name once, as in `PROMPT = "..."`."""
    try:
        tree = ast.parse(file.read_bytes())
    except SyntaxError, ValueError:
        return True
    stores = Counter(node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and type(node.ctx) is ast.Store)
    for statement in tree.body:
        match statement:
            case (
                ast.Assign(targets=[ast.Name(id=name)], value=ast.Constant(value=written))
                | ast.AnnAssign(target=ast.Name(id=name), value=ast.Constant(value=written))
            ) if stores[name] == 1 and written is not None:
                loaded = vars(module).get(name)
                if type(loaded) is not type(written) or loaded != written:
                    return True
    return False
