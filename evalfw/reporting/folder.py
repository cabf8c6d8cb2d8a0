"""Writes into an `out` folder without ever overwriting a file that is not ours."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

from evalfw.errors import ConfigError, Outage

FILES = ("summary.json", "results.jsonl", "config.yaml")
_MANIFEST = ".evalfw-files.json"


def claim(out: Path) -> None:
    try:
        out.mkdir(parents=True, exist_ok=True)
        ours = _manifest(out)
        for name in FILES:
            if (out / name).exists() and ours.get(name) != _checksum(out / name):
                raise ConfigError(
                    f"{out / name} is not as evalfw wrote it, so it is left alone. Set out= another folder."
                )
        _save_manifest(out, ours)
    except OSError as error:
        raise ConfigError(f"Cannot write to {out}: {error.strerror}. Set out= another folder.") from None


def write(out: Path, name: str, chunks: Iterable[bytes]) -> None:
    """A reader finds the old file or the whole new one."""
    partial = out / f".{name}.partial"
    try:
        with partial.open("wb") as file:
            file.writelines(chunks)
        partial.replace(out / name)
        _save_manifest(out, _manifest(out) | {name: _checksum(out / name)})
    except OSError as error:
        raise Outage(f"Cannot write {out / name}: {error.strerror}. The results are in the store.") from None
    finally:
        partial.unlink(missing_ok=True)


def _manifest(out: Path) -> dict[str, str]:
    try:
        return dict(json.loads((out / _MANIFEST).read_bytes()))
    except (FileNotFoundError, ValueError):
        return {}


def _save_manifest(out: Path, checksums: dict[str, str]) -> None:
    (out / _MANIFEST).write_text(json.dumps(checksums))


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
