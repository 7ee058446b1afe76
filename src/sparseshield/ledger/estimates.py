"""The store that checks estimates against hindsight.

For the latest posts on which no shield acted, it holds what was estimated and what the plans would have prevented.
"""

from sqlite3 import Connection

from sparseshield.ledger.sql import column

_POSTS_KEPT = 500  # of those that are settled
_SETTLED_AT_ONCE = 20


class Estimates:
    def __init__(self, db: Connection) -> None:
        self._db = db

    def add(self, case_id: int, due: int, estimated: float) -> None:
        statement = """INSERT INTO estimates VALUES (?, ?, ?, NULL) ON CONFLICT DO UPDATE
            SET estimated = estimated + excluded.estimated WHERE seen IS NULL"""
        self._db.execute(statement, (case_id, due, estimated))

    def due(self, now: int) -> list[int]:
        waiting = "SELECT decision FROM estimates WHERE seen IS NULL AND due <= ? ORDER BY due LIMIT ?"
        return column(self._db, "decision", f"({waiting})", now, _SETTLED_AT_ONCE)

    def settle(self, case_id: int, seen: int | None) -> None:
        """Record what really happened. With None, the case is dropped."""
        if seen is None:
            self._db.execute("DELETE FROM estimates WHERE decision = ?", (case_id,))
            return
        self._db.execute("UPDATE estimates SET seen = ? WHERE decision = ?", (seen, case_id))
        older = f"SELECT decision FROM estimates WHERE seen IS NOT NULL ORDER BY due DESC LIMIT -1 OFFSET {_POSTS_KEPT}"
        self._db.execute(f"DELETE FROM estimates WHERE decision IN ({older})")

    def totals(self) -> tuple[float, float]:
        """Return the sums of what was estimated and of what was seen, over the settled cases."""
        return self._db.execute("SELECT total(estimated), total(seen) FROM estimates WHERE seen IS NOT NULL").fetchone()
