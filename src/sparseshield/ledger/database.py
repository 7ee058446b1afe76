"""The SQLite file: one writer at a time, any number of readers, and nothing acknowledged before it is on disk."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from sqlite3 import Connection

from sparseshield.errors import InputError
from sparseshield.ledger.folder import StateInUseError, holding, keep_private
from sparseshield.ledger.sql import create_tables

FILE, FORMAT_VERSION = "ledger.sqlite", 2
_SCRATCH_CACHE_KILOBYTES = 500_000
_TURN_FILE = "writing.lock"
_OLDEST_SQLITE = (3, 35)  # for RETURNING
APPLICATION = int.from_bytes(b"SSLG")
_PATIENCE_SECONDS, _CHECKPOINT_PATIENCE_SECONDS = 60, 0.25


class NoLedgerError(InputError):
    def __init__(self, folder: str | os.PathLike[str]) -> None:
        super().__init__("there is no ledger here; name the folder that `serve` was given as --state", file=folder)


class _FairLock:
    """A plain lock goes back to the thread that just released it, so a backlog of plans would keep events out."""

    def __init__(self) -> None:
        self._turnstile, self._lock = threading.Lock(), threading.Lock()

    def __enter__(self) -> None:
        with self._turnstile:
            self._lock.acquire()

    def __exit__(self, *_: object) -> None:
        self._lock.release()


class _Turns:
    """One connection writes or checkpoints at a time, among threads and among processes.

    Before 3.51.3, SQLite can lose a commit that meets another connection's checkpoint: its WAL-reset bug.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self.among_threads = _FairLock()
        self._file: Connection | None = None

    @contextmanager
    def taken(self) -> Iterator[None]:
        with self.among_threads:
            if self._file is None:
                self._file = sqlite3.connect(
                    self._path, timeout=_PATIENCE_SECONDS, isolation_level=None, check_same_thread=False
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


def _check_sqlite() -> None:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        cause = f"this Python has SQLite {sqlite3.sqlite_version}, and 3.35 or later is needed"
        raise InputError(f"{cause}; the builds from python.org, uv and conda-forge bring their own")


def scratch_ledger() -> Connection:
    """An empty one for a job on files. What outgrows its cache goes to a file without a name."""
    _check_sqlite()
    db = sqlite3.connect("", isolation_level=None)
    db.executescript(f"PRAGMA journal_mode = MEMORY; PRAGMA cache_size = -{_SCRATCH_CACHE_KILOBYTES}")
    db.execute("BEGIN")
    create_tables(db)
    return db


class Database:
    """The ledger in a state folder. Threads share it, and other processes may open it meanwhile.

    Whoever may `create` it holds the folder.
    """

    def __init__(self, folder: str | os.PathLike[str], *, create: bool = False) -> None:
        _check_sqlite()
        self.path = Path(folder, FILE)
        if create:
            self.path.touch(0o600)
        elif not self.path.is_file():
            raise NoLedgerError(folder)
        for suffix in "", "-wal", "-shm":  # SQLite gives its other files the ledger's mode as it makes them
            keep_private(self.path.with_name(FILE + suffix))
        self._turns = _Turns(self.path.with_name(_TURN_FILE))
        self._local = threading.local()
        try:
            self.writer = self.connect()
            self._prepare(is_held=create)
        except sqlite3.DatabaseError as error:
            raise InputError(f"cannot open the ledger: {error}", file=self.path) from error

    def connect(self) -> Connection:
        connection = sqlite3.connect(
            self.path, timeout=_PATIENCE_SECONDS, isolation_level=None, check_same_thread=False
        )
        connection.executescript(
            "PRAGMA synchronous = FULL; PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY;"
            "PRAGMA cache_size = -16000; PRAGMA journal_size_limit = 33554432;"
            "PRAGMA fullfsync = ON"  # on macOS a plain fsync stops at the drive's cache
        )
        return connection

    @property
    def reader(self) -> Connection:
        """This thread's own connection. Fetch all rows at once: an open query holds up the erasure of the log."""
        if not hasattr(self._local, "reader"):
            self._local.reader = self.connect()
        return self._local.reader

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """One transaction, on `writer`."""
        with self._turns.taken():
            self.writer.execute("BEGIN IMMEDIATE")
            try:
                yield self.writer
                self.writer.commit()
            finally:
                self.writer.rollback()

    def empty_log(self) -> bool:
        """Cut the write-ahead log to nothing, with the old pages in it. False if a reader stood in the way."""
        with self._turns.taken():
            self.writer.execute(f"PRAGMA busy_timeout = {_CHECKPOINT_PATIENCE_SECONDS * 1000:.0f}")
            try:
                return not self.writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
            finally:
                self.writer.execute(f"PRAGMA busy_timeout = {_PATIENCE_SECONDS * 1000}")

    def rewrite(self) -> None:
        """Write the file anew, without the slack in its pages, where a moved row may have left a copy."""
        with self._turns.taken(), closing(self.connect()) as connection:
            connection.executescript("PRAGMA temp_store = FILE; VACUUM")

    @property
    def used_bytes(self) -> int:
        """Freed pages are filled again before the file grows."""
        sizes = "pragma_page_count, pragma_freelist_count, pragma_page_size"
        return self.reader.execute(f"SELECT (page_count - freelist_count) * page_size FROM {sizes}").fetchone()[0]

    def close(self) -> None:
        with self._turns.among_threads:
            self._local = threading.local()
            self._turns.close()
            self.writer.close()

    def _prepare(self, *, is_held: bool) -> None:
        marks = "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version"
        application, version, table_count = self.writer.execute(marks).fetchone()
        if table_count and application != APPLICATION:
            raise InputError("this is another program's database", file=self.path)
        if version > FORMAT_VERSION:
            raise InputError(f"this ledger has format {version}; upgrade sparseshield to open it", file=self.path)
        self.writer.execute("PRAGMA journal_mode = WAL")  # some kinds of backup do not keep it
        if version == FORMAT_VERSION:
            return
        try:
            with nullcontext() if is_held else holding(self.path.parent), self.writing() as db:
                if table_count:
                    from sparseshield.ledger.migration import from_version_1

                    from_version_1(db)
                else:
                    create_tables(db)
                db.execute(f"PRAGMA application_id = {APPLICATION}")
                db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        except StateInUseError:
            raise InputError("an older release is serving this ledger; stop it first", file=self.path) from None
