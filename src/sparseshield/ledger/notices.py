"""The notices that wait to be sent. Each is stored in the transaction that gives cause for it."""

import secrets
from enum import StrEnum
from sqlite3 import Connection
from typing import NamedTuple

from sparseshield.ledger.sql import fact, set_fact

_WANTED = "notices are wanted"  # a fact


class Kind(StrEnum):
    DEMOTED = "demoted"
    RESTORED = "restored"
    EXPIRED = "expired"
    APPEAL_CLOSED = "appeal_closed"


class Notice(NamedTuple):
    id: str
    decision: int
    restriction: int
    time: int
    kind: str
    cause: str | None
    failure_count: int


class Notices:
    def __init__(self, db: Connection) -> None:
        self._db = db

    def __len__(self) -> int:
        return self._db.execute("SELECT count(*) FROM notices").fetchall()[0][0]

    @property
    def are_wanted(self) -> bool:
        return bool(fact(self._db, _WANTED))

    def want(self, are_wanted: bool) -> None:
        set_fact(self._db, _WANTED, are_wanted)

    def add(self, case_id: int, restriction: int, kind: Kind, cause: str | None, now: int) -> None:
        """Queue a notice, if notices are wanted. Nobody is told about a post that is erased."""
        if self.are_wanted:
            statement = """INSERT INTO notices SELECT NULL, ?, id, ?, ?, ?, ?, 0, ? FROM decisions
                WHERE id = ? AND post_id IS NOT NULL"""
            self._db.execute(statement, (secrets.token_hex(16), restriction, now, kind, cause, now, case_id))

    def next_due(self, now: int) -> Notice | None:
        """Return the notice that has been due longest. It is never one with an earlier notice about the same post."""
        query = f"""SELECT {", ".join(Notice._fields)} FROM notices AS own WHERE due <= ?
            AND number = (SELECT min(number) FROM notices WHERE decision = own.decision) ORDER BY due LIMIT 1"""
        return next(map(Notice._make, self._db.execute(query, (now,)).fetchall()), None)

    def has_failures(self) -> bool:
        return bool(self._db.execute("SELECT 1 FROM notices WHERE failure_count LIMIT 1").fetchall())

    def remove(self, notice: Notice) -> None:
        self._db.execute("DELETE FROM notices WHERE decision = ? AND id = ?", (notice.decision, notice.id))

    def put_off(self, notice: Notice, due: int) -> None:
        statement = "UPDATE notices SET failure_count = failure_count + 1, due = ? WHERE decision = ? AND id = ?"
        self._db.execute(statement, (due, notice.decision, notice.id))

    def forget(self, case_id: int) -> None:
        self._db.execute("DELETE FROM notices WHERE decision = ?", (case_id,))
