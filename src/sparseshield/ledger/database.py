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
from sparseshield.ledger.slack import MOST_PAGES, Slack
from sparseshield.ledger.sql import create_tables

FILE, FORMAT_VERSION = "ledger.sqlite", 2
_SCRATCH_CACHE_KILOBYTES = 500_000
_TURN_FILE = "writing.lock"
_OLDEST_SQLITE = (3, 35)  # for RETURNING
APPLICATION = int.from_bytes(b"SSLG")
_PATIENCE_SECONDS, _CHECKPOINT_PATIENCE_SECONDS = 60, 0.05
_CHECKPOINT_TRIES, _CHECKPOINT_PAUSE_SECONDS = 20, 0.1
_CHECKPOINT_PAGES = 1000  # SQLite's default
_PAGES_READ_AT_ONCE, _PAGES_A_TURN = 2048, 128


class _Checkpoint(NamedTuple):
    is_copied: bool  # all of the log is in the file
    is_emptied: bool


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
        self._slack: Slack | None = None  # while it is being cleared
        self._written: set[int] = set()  # the pages with slack that have come through the log meanwhile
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
            return self._checkpoint().is_emptied

    def clear_slack(self) -> bool:
        """Zero the slack of every page, in short turns between the writes, and empty the log.

        Only for one thread of the process that holds the folder. False if it has to be tried again, because a reader
        stood in the way or another process wrote.
        """
        if not self.empty_log():
            return False
        with self._turns.taken():
            if self._setting("page_count") >= MOST_PAGES * 0.75 or self._setting("auto_vacuum"):
                with closing(self.connect()) as connection:  # its pages cannot be told apart, so it is written anew
                    connection.executescript("PRAGMA temp_store = FILE; VACUUM")
                return self._checkpoint().is_emptied
            version = self._setting("data_version")
            page_count = self._setting("page_count")
            self._slack = slack = Slack(self.path, self._setting("page_size"))
            self.writer.execute("PRAGMA wal_autocheckpoint = 0")
        try:
            for first in range(1, page_count + 1, _PAGES_READ_AT_ONCE):
                filled = slack.filled_among(first, _PAGES_READ_AT_ONCE)
                for start in range(0, len(filled), _PAGES_A_TURN):
                    with self._turns.taken():
                        slack.clear(filled[start : start + _PAGES_A_TURN])
                slack.sync()  # or else the next checkpoint would, in its turn
                if not self._clear_written(slack, version):
                    return False
            slack.sync()
            return any(self.empty_log() for _ in range(_CHECKPOINT_TRIES))
        finally:
            with self._turns.among_threads:
                self._slack = None
                self._written.clear()
                slack.close()
                self.writer.execute(f"PRAGMA wal_autocheckpoint = {_CHECKPOINT_PAGES}")

    def _clear_written(self, slack: Slack, version: int) -> bool:
        """SQLite may give a page another number, so slack that was still to be cleared can turn up in any it wrote."""
        for _ in range(_CHECKPOINT_TRIES):
            with self._turns.taken():
                if self._setting("data_version") != version:
                    return False
                if self._checkpoint().is_copied:
                    slack.clear(self._written)
                    self._written.clear()
                    self.writer.execute("PRAGMA shrink_memory")  # its cache would write the old slack back
                    return True
            time.sleep(_CHECKPOINT_PAUSE_SECONDS)
        return False

    def _checkpoint(self) -> _Checkpoint:
        """Within a turn. Writes wait meanwhile, so it has little patience with readers."""
        self.writer.execute(f"PRAGMA busy_timeout = {_CHECKPOINT_PATIENCE_SECONDS * 1000:.0f}")
        try:
            _, frame_count, copied_count = self.writer.execute("PRAGMA wal_checkpoint(FULL)").fetchone()
            if not 0 <= frame_count == copied_count:
                return _Checkpoint(is_copied=False, is_emptied=False)
            if self._slack:
                self._written |= self._slack.filled_in_log(frame_count)
            is_busy = self.writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
            return _Checkpoint(is_copied=True, is_emptied=not is_busy)
        finally:
            self.writer.execute(f"PRAGMA busy_timeout = {_PATIENCE_SECONDS * 1000}")

    def _setting(self, name: str) -> int:
        return self.writer.execute(f"PRAGMA {name}").fetchone()[0]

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
