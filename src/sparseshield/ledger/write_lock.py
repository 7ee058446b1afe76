"""The lock under which one connection at a time writes or checkpoints, among threads and among processes.

SQLite's own lock is not enough: before 3.51.3, it can lose a commit that meets another connection's checkpoint. That is
its WAL-reset bug.
"""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from sqlite3 import Connection

from sparseshield.ledger.folder import keep_private

_FILE = "writing.lock"


class _FairLock:
    """A plain lock goes back to the thread that just released it, so a backlog of plans would keep events out."""

    def __init__(self) -> None:
        self._turnstile = threading.Lock()
        self._lock = threading.Lock()

    def __enter__(self) -> None:
        with self._turnstile:
            self._lock.acquire()

    def __exit__(self, *_: object) -> None:
        self._lock.release()


class WriteLock:
    """Other processes are kept out by a transaction on an empty SQLite file, which locks alike on every system."""

    def __init__(self, folder: Path, timeout_seconds: float) -> None:
        self._path = folder / _FILE
        self._timeout_seconds = timeout_seconds
        self._file: Connection | None = None  # opened at the first write
        self.among_threads = _FairLock()

    @contextmanager
    def held(self) -> Iterator[None]:
        with self.among_threads:
            if self._file is None:
                self._file = sqlite3.connect(
                    self._path, timeout=self._timeout_seconds, isolation_level=None, check_same_thread=False
                )
                keep_private(self._path)
                self._file.execute("PRAGMA journal_mode = MEMORY")
            self._file.execute("BEGIN IMMEDIATE")
            try:
                yield
            finally:
                self._file.rollback()

    def close(self) -> None:
        if self._file:
            self._file.close()
