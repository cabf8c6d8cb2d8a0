"""Writes into an `out` folder without ever overwriting a file that is not ours."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from evalfw.core.errors import ConfigError, Outage
from evalfw.core.files import checksum, explaining_write, replacing, write_atomically

_FILES = ("summary.json", "results.jsonl", "config.yaml", "summary.md", "junit.xml", "report.html")
_MANIFEST = ".evalfw-files.json"
"""Says which run a folder is of, where its store is, and the checksum of each file as we wrote it."""

_SET_ASIDE = ".old"


class Owner(NamedTuple):
    run: str
    """The id of the run, the sweep or the comparison whose files a folder holds."""
    store: Path
    is_set_aside: bool
    """Whether a later command was to replace these files, and failed before it started."""


class HoldsInput(ConfigError):
    """A command was to write into the folder that it reads. Nothing there is set aside, as the user still needs it."""


def pointer(path: Path, origin: Path) -> str:
    """How `origin` records where `path` is. It is relative if `path` is, so that a project can be moved."""
    with suppress(ValueError):  # On Windows, they may be on different drives.
        if not path.is_absolute():
            return os.path.relpath(path, origin)
    return str(path.absolute())


def follow(recorded: str, origin: Path) -> Path:
    path = os.path.normpath(origin / recorded)
    return Path(path if Path(path).is_absolute() else os.path.relpath(path))


def check(out: Path, further_files: Iterable[str] = ()) -> None:
    with _explaining(out):
        for name in [*_FILES, *further_files]:
            if (out / name).exists() and not _is_ours(out, name):
                raise ConfigError(
                    f"{out / name} is not as evalfw wrote it, so it is left alone rather than overwritten. "
                    "Choose another folder with out=FOLDER."
                )


def claim(out: Path, run_id: str, store: Path, further_files: Iterable[str] = ()) -> None:
    """Takes away an earlier run's files, which would pass for this one's if this one broke off."""
    check(out, further_files)
    with _explaining(out):
        out.mkdir(parents=True, exist_ok=True)
        if (manifest := _manifest(out)).get("run") != run_id:
            _clear(out)
            manifest = {"run": run_id, "files": {}}
        _save_manifest(out, manifest | {"store": pointer(store, out), "is_set_aside": False})


def check_spares(out: Path, inputs: Iterable[str]) -> None:
    """Refuses if claiming `out` would take away one of these files. Texts that name no file are passed over."""
    for name in filter(os.path.isfile, map(os.path.expanduser, inputs)):
        file = Path(name).resolve()
        if file.is_relative_to(out.resolve()) and file in _our_files(file.parent):
            raise HoldsInput(
                f"This run reads {name}, which its own files in {out} would replace. "
                "Choose another folder with out=FOLDER, or read a copy of that file."
            )


@contextmanager
def about_to_claim(out: Path) -> Iterator[None]:
    """If this fails before it has claimed `out`, the earlier results there are renamed, so that CI does not show them.

    They are not deleted, as the store that could give them again may be gone.
    """
    with _explaining(out):
        earlier = owner(out)
    try:
        yield
    except HoldsInput:
        raise
    except (Exception, KeyboardInterrupt, SystemExit) as error:
        is_failure = not isinstance(error, SystemExit) or bool(error.code)  # `--help` exits with 0.
        with suppress(OSError):  # This must not hide the error itself.
            if is_failure and earlier and owner(out) == earlier and _set_aside(out):
                error.add_note(
                    f"The results in {out} were those of {earlier.run}, so their names now end in {_SET_ASIDE}."
                )
        raise


def owner(out: Path) -> Owner | None:
    manifest = _manifest(out) if out.is_dir() else {}
    if not manifest:
        return None
    return Owner(manifest["run"], follow(manifest["store"], out), manifest.get("is_set_aside", False))


def manifest_of(out: Path) -> tuple[str | None, dict[str, str]]:
    """The run whose folder this is, and the checksum of each file that was written for it."""
    manifest = _manifest(out)
    return manifest.get("run"), manifest.get("files", {})


def is_intact(out: Path) -> bool:
    _, files = manifest_of(out)
    return all((out / name).is_file() and checksum(out / name) == written for name, written in files.items())


def write(out: Path, name: str, chunks: Iterable[bytes]) -> None:
    """A reader never finds half a file."""
    with explaining_write(out / name, Outage), replacing(out / name, durable=False) as scratch:
        with scratch.open("wb") as file:
            file.writelines(chunks)
        manifest = _manifest(out)
        files = manifest.setdefault("files", {})
        # The old file stays ours until the new one has its place.
        manifest["replaced"] = {name: files.get(name)}
        files[name] = checksum(scratch)
        _save_manifest(out, manifest)


def _clear(out: Path) -> None:
    for file in _our_files(out):
        file.unlink()
    for job in _job_folders(out):
        _clear(job)
        (job / _MANIFEST).unlink()
        with suppress(OSError):
            job.rmdir()


def _set_aside(out: Path) -> int:
    """Gives the number of files. `config.yaml` stays: it holds no result, and may be what a rerun was given."""
    _save_manifest(out, _manifest(out) | {"is_set_aside": True})
    results = [file for file in _our_files(out) if file.name != "config.yaml" and file.suffix != _SET_ASIDE]
    for file in results:
        name = file.name + _SET_ASIDE
        while (out / name).exists() and not _is_ours(out, name):
            name += _SET_ASIDE
        manifest = _manifest(out)
        manifest["files"][name] = checksum(file)  # So that the next run takes it away.
        _save_manifest(out, manifest)
        file.replace(out / name)
    return len(results) + sum(map(_set_aside, _job_folders(out)))


def _our_files(out: Path) -> list[Path]:
    written = _manifest(out).get("files", {})
    return [file for file in out.iterdir() if file.name in written and _is_ours(out, file.name)]


def _job_folders(out: Path) -> list[Path]:
    return [job for job in out.iterdir() if job.name.isdecimal() and (job / _MANIFEST).is_file()]


@contextmanager
def _explaining(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ConfigError(f"Cannot write to {out}: {error.strerror}. Choose another folder with out=FOLDER.") from None


def _is_ours(out: Path, name: str) -> bool:
    manifest = _manifest(out)
    return checksum(out / name) in (manifest.get("files", {}).get(name), manifest.get("replaced", {}).get(name))


def _manifest(out: Path) -> dict[str, Any]:
    """Empty if there is none, or if it is damaged. The folder's files then count as the user's."""
    try:
        manifest = json.loads((out / _MANIFEST).read_bytes())
    except FileNotFoundError, ValueError:
        return {}
    match manifest:
        case {"run": str(), "store": str(), "files": dict()}:
            return dict(manifest)
    return {}


def _save_manifest(out: Path, manifest: dict[str, Any]) -> None:
    write_atomically(out / _MANIFEST, json.dumps(manifest).encode(), durable=False)
