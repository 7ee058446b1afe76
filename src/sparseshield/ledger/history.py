"""Each case's reports, verdicts and appeals, in the order in which they came."""

from sqlite3 import Connection
from typing import NamedTuple

from sparseshield.engine.history import Entry

_COLUMNS = ", ".join(Entry._fields)


class NumberedEntry(NamedTuple):
    number: int
    post_id: str
    entry: Entry


class CaseHistories:
    def __init__(self, db: Connection) -> None:
        self._db = db

    def add(self, entry: Entry) -> None:
        self._db.execute(f"INSERT INTO history ({_COLUMNS}) VALUES (?, ?, ?, ?, ?)", entry)

    def of(self, case_id: int) -> list[Entry]:
        rows = self._db.execute(f"SELECT {_COLUMNS} FROM history WHERE decision = ? ORDER BY number", (case_id,))
        return list(map(Entry._make, rows.fetchall()))

    def following(self, number: int, limit: int) -> list[NumberedEntry]:
        """Return the entries of all cases that come after this number."""
        rows = "history JOIN decisions ON decision = id WHERE number > ? ORDER BY number LIMIT ?"
        found = self._db.execute(f"SELECT number, post_id, {_COLUMNS} FROM {rows}", (number, limit)).fetchall()
        return [NumberedEntry(own_number, post_id, Entry(*cells)) for own_number, post_id, *cells in found]

    def forget(self, case_id: int) -> None:
        self._db.execute("DELETE FROM history WHERE decision = ?", (case_id,))
