"""A node's lasting state: one SQLite file, private to its owner, with a format version.

The SQL keeps to SQLite 3.24, since Python uses whichever release the system has.
"""

import io
import sqlite3
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from shared.errors import MergeworthError


class StoreError(MergeworthError):
    """The state could not be read or written. The transaction changed nothing."""


class Store:
    APPLICATION_ID: ClassVar[int]
    MIGRATIONS: ClassVar[Sequence[Sequence[str]]]
    """Entry `k` takes format `k` to `k + 1`. A released entry is never edited."""

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.RLock()
        path.touch(mode=0o600)  # SQLite gives its journal the database's own permissions
        path.chmod(0o600)
        with self._guard():
            self._db = sqlite3.connect(path, timeout=20, isolation_level=None, check_same_thread=False)
            self._db.row_factory = sqlite3.Row
            self._db.execute("PRAGMA journal_mode = WAL")
            self._db.execute("PRAGMA secure_delete = ON")
        self._migrate()

    def _migrate(self) -> None:
        with self.transaction() as db:
            version, owner = (db.execute(f"PRAGMA {key}").fetchone()[0] for key in ("user_version", "application_id"))
            if version and owner != self.APPLICATION_ID:
                raise StoreError(f"{self._path}: this is another role's state. Give each node a folder of its own.")
            if version > len(self.MIGRATIONS):
                raise StoreError(f"{self._path}: format {version} was written by a newer Mergeworth. Upgrade this one.")
            for number, statements in enumerate(self.MIGRATIONS[version:], start=version + 1):
                for statement in statements:
                    db.execute(statement)
                db.execute(f"PRAGMA user_version = {number}")
                db.execute(f"PRAGMA application_id = {self.APPLICATION_ID}")

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.Error as error:
            raise StoreError(f"{self._path}: {error}. Check the disk, or restore the file from a backup.") from None

    @contextmanager
    def transaction(self, durable: bool = True) -> Iterator[sqlite3.Connection]:
        """Takes the write lock at once, so that what is read inside still holds at the commit, in any process.

        Every commit outlives a crash. One that is not `durable` spares the wait for the disk, and a power cut may
        undo it until the next durable one.
        """
        with self._guard(), self._db:
            self._db.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            self._db.execute("BEGIN IMMEDIATE")
            yield self._db

    @contextmanager
    def snapshot(self) -> Iterator[sqlite3.Connection]:
        """Several reads of one moment, which hold up no other process."""
        with self._guard(), self._db:
            self._db.execute("BEGIN")
            yield self._db

    def query(self, statement: str, *values: Any) -> list[sqlite3.Row]:
        with self._guard():
            return self._db.execute(statement, values).fetchall()

    def write(self, statement: str, *values: Any, durable: bool = True) -> None:
        with self.transaction(durable) as db:
            db.execute(statement, values)


def checkpoint(path: Path) -> None:
    """Empty the write-ahead log into the file, so that a stopped node's file alone holds all of its state."""
    if path.exists():
        with suppress(sqlite3.Error), closing(sqlite3.connect(path, timeout=1)) as db:  # if not, the log still has it
            db.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def pack_arrays(arrays: Mapping[str, Any], small: bool = False) -> bytes:
    """As an .npz file, which holds no pickle. Entries that are None are left out.

    A `small` one is compressed, so the time that it takes to read depends on what it holds.
    """
    buffer, save = io.BytesIO(), np.savez_compressed if small else np.savez
    save(buffer, allow_pickle=False, **{k: v for k, v in arrays.items() if v is not None})
    return buffer.getvalue()


def unpack_arrays(blob: bytes) -> dict[str, Any]:
    with np.load(io.BytesIO(blob), allow_pickle=False) as arrays:
        return {name: array if array.ndim else array.item() for name, array in arrays.items()}
