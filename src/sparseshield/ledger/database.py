"""The SQLite file: one writer at a time, any number of readers, and nothing acknowledged before it is on disk."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from sqlite3 import Connection
from typing import NamedTuple

from sparseshield.errors import InputError
from sparseshield.ledger.folder import StateInUseError, holding, keep_private
from sparseshield.ledger.slack import MAX_PAGES, Slack
from sparseshield.ledger.sql import create_tables
from sparseshield.ledger.write_lock import WriteLock

FILE = "ledger.sqlite"
FORMAT_VERSION = 2
APPLICATION_ID = int.from_bytes(b"SSLG")
_OLDEST_SQLITE = (3, 35)  # for RETURNING
_SCRATCH_CACHE_KILOBYTES = 500_000
_TIMEOUT_SECONDS = 60
_CONNECTION_SETTINGS = """
    PRAGMA synchronous = FULL;
    PRAGMA secure_delete = ON;
    PRAGMA temp_store = MEMORY;
    PRAGMA cache_size = -16000; -- kilobytes
    PRAGMA journal_size_limit = 33554432;
    PRAGMA fullfsync = ON; -- on macOS a plain fsync stops at the drive's cache
"""

_CHECKPOINT_TIMEOUT_SECONDS = 0.05
_CHECKPOINT_TRIES = 20
_CHECKPOINT_PAUSE_SECONDS = 0.1
_CHECKPOINT_PAGES = 1000  # SQLite's default
_PAGES_READ_AT_ONCE = 2048
_PAGES_CLEARED_AT_ONCE = 128
_MAX_CLEARED_PAGES = MAX_PAGES * 3 // 4  # the file may grow while its slack is cleared


class _Checkpoint(NamedTuple):
    is_copied: bool  # all of the log is in the file
    is_emptied: bool


class NoLedgerError(InputError):
    def __init__(self, folder: str | os.PathLike[str]) -> None:
        super().__init__("there is no ledger here; name the folder that `serve` was given as --state", file=folder)


def _check_sqlite() -> None:
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        cause = f"this Python has SQLite {sqlite3.sqlite_version}, and 3.35 or later is needed"
        raise InputError(f"{cause}; the builds from python.org, uv and conda-forge bring their own")


def scratch_ledger() -> Connection:
    """Make an empty ledger for a job on files. What outgrows its cache goes to a file without a name."""
    _check_sqlite()
    db = sqlite3.connect("", isolation_level=None)
    db.executescript(f"PRAGMA journal_mode = MEMORY; PRAGMA cache_size = -{_SCRATCH_CACHE_KILOBYTES}")
    db.execute("BEGIN")
    create_tables(db)
    db.execute("DROP TRIGGER copy_repost")  # only re-ranking reads those copies
    return db


class Database:
    """The ledger in a state folder. Threads share it, and other processes may open it meanwhile.

    Only a caller that holds the folder's lock (`folder.holding`) may pass `create`.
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
        self._write_lock = WriteLock(self.path.parent, _TIMEOUT_SECONDS)
        self._local = threading.local()
        self._slack: Slack | None = None  # while it is being cleared
        self._written: set[int] = set()  # the pages with slack that have come through the log meanwhile
        try:
            self.writer = self.connect()
            self._prepare(is_held=create)
        except sqlite3.DatabaseError as error:
            raise InputError(f"cannot open the ledger: {error}", file=self.path) from error

    def connect(self) -> Connection:
        connection = sqlite3.connect(self.path, timeout=_TIMEOUT_SECONDS, isolation_level=None, check_same_thread=False)
        connection.executescript(_CONNECTION_SETTINGS)
        return connection

    @property
    def reader(self) -> Connection:
        """This thread's own connection. Fetch all rows at once: an open query holds up the erasure of the log."""
        if not hasattr(self._local, "reader"):
            self._local.reader = self.connect()
        return self._local.reader

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """Run one transaction on `writer`. It is on disk when the block ends, and undone if the block raises."""
        with self._write_lock.held():
            self.writer.execute("BEGIN IMMEDIATE")
            try:
                yield self.writer
                self.writer.commit()
            finally:
                self.writer.rollback()

    def empty_log(self) -> bool:
        """Cut the write-ahead log, with the old pages in it, to nothing. Return False if a reader stood in the way."""
        with self._write_lock.held():
            return self._checkpoint().is_emptied

    def clear_slack(self) -> bool:
        """Zero the slack of every page, in short turns between the writes, and empty the log.

        Only one thread of the process that holds the folder may call this. It returns False if it has to be tried
        again, because a reader stood in the way or another process wrote.
        """
        if not self.empty_log():
            return False
        with self._write_lock.held():
            if self._pragma("page_count") >= _MAX_CLEARED_PAGES or self._pragma("auto_vacuum"):
                with closing(self.connect()) as connection:  # its pages cannot be told apart, so it is written anew
                    connection.executescript("PRAGMA temp_store = FILE; VACUUM")
                return self._checkpoint().is_emptied
            version = self._pragma("data_version")
            page_count = self._pragma("page_count")
            slack = Slack(self.path, self._pragma("page_size"))
            self._slack = slack
            self.writer.execute("PRAGMA wal_autocheckpoint = 0")
        try:
            for first in range(1, page_count + 1, _PAGES_READ_AT_ONCE):
                filled = slack.filled_among(first, _PAGES_READ_AT_ONCE)
                for start in range(0, len(filled), _PAGES_CLEARED_AT_ONCE):
                    with self._write_lock.held():
                        slack.clear(filled[start : start + _PAGES_CLEARED_AT_ONCE])
                slack.sync()  # or else the next checkpoint would, while it holds the lock
                if not self._clear_written(slack, version):
                    return False
            slack.sync()
            return any(self.empty_log() for _ in range(_CHECKPOINT_TRIES))
        finally:
            with self._write_lock.among_threads:
                self._slack = None
                self._written.clear()
                slack.close()
                self.writer.execute(f"PRAGMA wal_autocheckpoint = {_CHECKPOINT_PAGES}")

    def _clear_written(self, slack: Slack, version: int) -> bool:
        """SQLite may give a page another number, so slack that was still to be cleared can turn up in any it wrote."""
        for _ in range(_CHECKPOINT_TRIES):
            with self._write_lock.held():
                if self._pragma("data_version") != version:
                    return False
                if self._checkpoint().is_copied:
                    slack.clear(self._written)
                    self._written.clear()
                    self.writer.execute("PRAGMA shrink_memory")  # its cache would write the old slack back
                    return True
            time.sleep(_CHECKPOINT_PAUSE_SECONDS)
        return False

    def _checkpoint(self) -> _Checkpoint:
        """The caller holds the write lock. Writes wait meanwhile, so this waits only briefly for readers."""
        self.writer.execute(f"PRAGMA busy_timeout = {_CHECKPOINT_TIMEOUT_SECONDS * 1000:.0f}")
        try:
            _, frame_count, copied_count = self.writer.execute("PRAGMA wal_checkpoint(FULL)").fetchone()
            if frame_count < 0 or copied_count != frame_count:
                return _Checkpoint(is_copied=False, is_emptied=False)
            if self._slack:
                self._written |= self._slack.filled_in_log(frame_count)
            is_busy = self.writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
            return _Checkpoint(is_copied=True, is_emptied=not is_busy)
        finally:
            self.writer.execute(f"PRAGMA busy_timeout = {_TIMEOUT_SECONDS * 1000}")

    def _pragma(self, name: str) -> int:
        return self.writer.execute(f"PRAGMA {name}").fetchone()[0]

    @property
    def used_bytes(self) -> int:
        """The size without free pages, which are filled again before the file grows."""
        sizes = "pragma_page_count, pragma_freelist_count, pragma_page_size"
        return self.reader.execute(f"SELECT (page_count - freelist_count) * page_size FROM {sizes}").fetchone()[0]

    def close(self) -> None:
        with self._write_lock.among_threads:
            self._local = threading.local()
            self._write_lock.close()
            self.writer.close()

    def _prepare(self, *, is_held: bool) -> None:
        """Check the format, and create or convert the tables. `is_held` says that the caller holds the folder."""
        query = "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version"
        application, version, table_count = self.writer.execute(query).fetchone()
        if table_count and application != APPLICATION_ID:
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
                db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        except StateInUseError:
            raise InputError("an older release is serving this ledger; stop it first", file=self.path) from None
