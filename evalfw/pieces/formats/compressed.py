"""Text files that are packed with gzip or Zstandard."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from evalfw.core.errors import ConfigError

COMPRESSED_ENDINGS = (".gz", ".zst", ".zstd")
_CHUNK_BYTES = 2**20


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() in COMPRESSED_ENDINGS


def ending_of(path: Path) -> str:
    """The ending that names the format: `.csv` for both `a.CSV` and `a.csv.gz`."""
    return (Path(path.stem) if is_compressed(path) else path).suffix.lower()


@contextmanager
def open_unpacked(path: Path) -> Iterator[BinaryIO]:
    if not is_compressed(path):
        with path.open("rb") as file:
            yield file
        return

    import gzip
    import zlib
    from compression import zstd

    try:
        with gzip.GzipFile(path) if path.suffix.lower() == ".gz" else zstd.ZstdFile(path) as unpacked:
            yield cast(BinaryIO, unpacked)
    except EOFError:
        raise ConfigError(f"{path} is cut short. Copy or download it again.") from None
    except (gzip.BadGzipFile, zlib.error, zstd.ZstdError) as error:
        raise ConfigError(
            f"{path} cannot be unpacked ({error}). Copy it again, or if it is unpacked already, "
            f"take {path.suffix} off its name."
        ) from None


def unpacks_to_over(path: Path, most_bytes: int) -> bool:
    """A packed file is read through, since the size that it states may be missing or wrong."""
    size = 0
    with open_unpacked(path) as file:
        while size <= most_bytes and (chunk := file.read(_CHUNK_BYTES)):
            size += len(chunk)
    return size > most_bytes
