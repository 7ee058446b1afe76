"""The SQLite file: one writer at a time, any number of readers, and nothing acknowledged before it is on disk."""

import os
import secrets
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from sqlite3 import Connection
from typing import Any

import msgspec

from sparseshield.errors import InputError

FILE, FORMAT_VERSION = "ledger.sqlite", 1
_APPLICATION = int.from_bytes(b"SSLG")
_PATIENCE_SECONDS, _CHECKPOINT_PATIENCE_SECONDS = 60, 0.25
LISTED = "(SELECT value FROM json_each(?))"  # stands for a parameter made by `listed`


class Database:
    """The ledger in a state folder. Threads share it, and other processes may open it meanwhile."""

    def __init__(self, folder: str | os.PathLike[str], *, create: bool = False) -> None:
        self.path = Path(folder, FILE)
        if create:
            self.path.touch(0o600)  # SQLite gives its other files the same mode
        elif not self.path.is_file():
            raise InputError("there is no ledger here; name the folder that `serve` was given as --state", file=folder)
        self._lock, self._local = threading.Lock(), threading.local()
        try:
            self._writer = self.connect()
            self._prepare()
        except sqlite3.DatabaseError as error:
            raise InputError(f"cannot open the ledger: {error}", file=self.path) from error

    def connect(self) -> Connection:
        connection = sqlite3.connect(
            self.path, timeout=_PATIENCE_SECONDS, isolation_level=None, check_same_thread=False
        )
        connection.executescript(
            "PRAGMA synchronous = FULL; PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY;"
            "PRAGMA cache_size = -16000; PRAGMA journal_size_limit = 33554432"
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
        """One transaction."""
        with self._lock:
            self._writer.execute("BEGIN IMMEDIATE")
            try:
                yield self._writer
                self._writer.commit()
            finally:
                self._writer.rollback()

    def empty_log(self) -> bool:
        """Cut the write-ahead log to nothing, with the old pages in it. False if a reader stood in the way."""
        with self._lock:
            self._writer.execute(f"PRAGMA busy_timeout = {_CHECKPOINT_PATIENCE_SECONDS * 1000:.0f}")
            try:
                return not self._writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
            finally:
                self._writer.execute(f"PRAGMA busy_timeout = {_PATIENCE_SECONDS * 1000}")

    def rebuild(self) -> None:
        """Write the file anew, without the slack in its pages, where a moved row may have left a copy."""
        # On a connection of its own: changing `temp_store` drops a connection's temporary triggers.
        with self._lock, closing(self.connect()) as connection:
            connection.executescript("PRAGMA temp_store = FILE; VACUUM")

    @property
    def used_bytes(self) -> int:
        """Freed pages are filled again before the file grows."""
        sizes = "pragma_page_count, pragma_freelist_count, pragma_page_size"
        return self.reader.execute(f"SELECT (page_count - freelist_count) * page_size FROM {sizes}").fetchone()[0]

    def close(self) -> None:
        with self._lock:
            self._local = threading.local()
            self._writer.close()

    def _prepare(self) -> None:
        marks = "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version"
        application, version, table_count = self._writer.execute(marks).fetchone()
        if not table_count:
            self._writer.executescript(
                f"PRAGMA journal_mode = WAL; BEGIN; {Path(__file__).with_name('schema.sql').read_text()}"
                f"INSERT INTO facts VALUES ('salt', '{secrets.token_hex()}'), ('name', '{secrets.token_hex(8)}');"
                f"PRAGMA application_id = {_APPLICATION}; PRAGMA user_version = {FORMAT_VERSION}; COMMIT"
            )
        elif application != _APPLICATION:
            raise InputError("this is another program's database", file=self.path)
        elif version > FORMAT_VERSION:
            raise InputError(f"this ledger has format {version}; upgrade sparseshield to open it", file=self.path)


def listed(values: Iterable[Any]) -> str:
    """Many values as one parameter. A step of SQLite's for each would pass the GIL around as often."""
    return msgspec.json.encode(list(values)).decode()


def column(db: Connection, expression: str, rest: str, *parameters: Any) -> list[Any]:
    """The values of one expression over the rows of `FROM rest`, fetched in one step."""
    return msgspec.json.decode(
        db.execute(f"SELECT json_group_array({expression}) FROM {rest}", parameters).fetchone()[0]
    )


def insert_rows(db: Connection, table: str, rows: Sequence[Sequence[Any]], returning: str = "") -> list[Any]:
    """Insert, in one step, those of the rows that are not there yet."""
    if not rows:
        return []
    cells = ", ".join(f"json_extract(value, '$[{place}]')" for place in range(len(rows[0])))
    statement = f"INSERT OR IGNORE INTO {table} SELECT {cells} FROM json_each(?)"
    return db.execute(f"{statement} RETURNING {returning}" if returning else statement, (listed(rows),)).fetchall()


def fact(db: Connection, name: str, default: Any = None) -> Any:
    row = db.execute("SELECT value FROM facts WHERE name = ?", (name,)).fetchone()
    return default if row is None else row[0]


def set_fact(db: Connection, name: str, value: Any) -> None:
    db.execute("INSERT OR REPLACE INTO facts VALUES (?, ?)", (name, value))
