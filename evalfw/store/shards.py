"""A shard is a slice of a store that travels to a worker, and comes back with the worker's results."""

import zlib
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from evalfw.core.protocols import Reply
from evalfw.store.connection import FILE, transaction
from evalfw.store.database import Store
from evalfw.store.rows import Run

_IN_SLICE = "position BETWEEN ? AND ?"


def pack(store: Store, runs: list[Run], positions: range, replies: Mapping[str, Reply]) -> bytes:
    """`runs` share their dataset and their outputs."""
    span = positions[0], positions[-1]
    with TemporaryDirectory() as folder:
        with closing(Store(Path(folder))) as shard:
            for run in runs:
                shard.save_run(run)
            for key, reply in replies.items():
                shard.cache_reply(key, reply)
            shard.flush()
        with _attached(store, Path(folder, FILE)):
            copies = [("cases", "dataset", runs[0].dataset.id), ("trials", "outputs", runs[0].outputs)]
            for table, column, owner in [*copies, *(("judgments", "run", run.id) for run in runs)]:
                rows = f"SELECT * FROM main.{table} WHERE {column} = ? AND {_IN_SLICE} ORDER BY rowid"
                store.db.execute(f"INSERT INTO shard.{table} {rows}", (owner, *span))
        return seal(Path(folder))


def seal(folder: Path) -> bytes:
    """The store in `folder`, which must be closed."""
    return zlib.compress((folder / FILE).read_bytes(), 1)


def unseal(shard: bytes, folder: Path) -> None:
    (folder / FILE).write_bytes(zlib.decompress(shard))


def merge(store: Store, returned: bytes, positions: range) -> list[Run]:
    """Takes in a worker's results, and gives the runs as the worker left them."""
    with TemporaryDirectory() as folder:
        unseal(returned, Path(folder))
        with closing(Store(Path(folder))) as shard:
            runs = shard.runs()
        with _attached(store, Path(folder, FILE)):
            for run in runs:  # The shard holds all that we had of these, and more.
                store.db.execute(
                    f"DELETE FROM main.judgments WHERE run = ? AND {_IN_SLICE}", (run.id, positions[0], positions[-1])
                )
            for table in ("judgments", "trials", "instructions", "replies"):
                store.db.execute(f"INSERT OR IGNORE INTO main.{table} SELECT * FROM shard.{table} ORDER BY rowid")
        return runs


@contextmanager
def _attached(store: Store, file: Path) -> Iterator[None]:
    store.db.execute("ATTACH ? AS shard", [str(file)])
    try:
        with transaction(store.db, store.folder):
            yield
    finally:
        store.db.execute("DETACH shard")
