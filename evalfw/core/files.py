"""Writes a file in one step, so that no reader and no crash ever finds half of it."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from evalfw.core.errors import ConfigError, EvalError


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Gives a scratch file, which takes the place of `path` once the block ends well.

    A file that can be made again need not be `durable`, which means that it is on the disk before the old one goes.
    """
    path = path.resolve()  # A symbolic link stays one.
    scratch = path.with_name(f".{uuid4().hex[:8]}.{path.name}")
    try:
        yield scratch
        if durable:
            with scratch.open("rb+") as file:
                os.fsync(file)
        if path.exists():
            shutil.copymode(path, scratch)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes, *, durable: bool = True) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path, durable=durable) as scratch:
        scratch.write_bytes(content)


@contextmanager
def explaining_write(path: Path, kind: type[EvalError] = ConfigError) -> Iterator[None]:
    """Turns the system's refusal into a message that names the file."""
    try:
        yield
    except OSError as error:
        raise kind(f"Cannot write {path}: {error.strerror}.") from None


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
