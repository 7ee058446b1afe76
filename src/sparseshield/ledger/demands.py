"""The allowance's store: how many feeds each case would take at each price, and the allowance's balance."""

from sqlite3 import Connection

import numpy as np

from sparseshield.engine.allowance import POSTS_KEPT, Balance, Demand
from sparseshield.ledger.sql import fact, set_fact

# Names in `facts`.
_ALLOWANCE = "allowance"
_DEBT = "allowance's debt"


class Demands:
    def __init__(self, db: Connection) -> None:
        self._db = db

    def latest(self) -> list[tuple[int, Demand]]:
        query = f"SELECT decision, curves FROM demands ORDER BY decision DESC LIMIT {POSTS_KEPT}"
        return [(case_id, _decoded(curves)) for case_id, curves in reversed(self._db.execute(query).fetchall())]

    def get(self, case_id: int) -> Demand | None:
        rows = self._db.execute("SELECT curves FROM demands WHERE decision = ?", (case_id,)).fetchall()
        return _decoded(rows[0][0]) if rows else None

    def account(self) -> Balance | None:
        allowance = fact(self._db, _ALLOWANCE)
        return None if allowance is None else Balance(allowance, fact(self._db, _DEBT))

    def save(self, case_id: int, demand: Demand, account: Balance, kept_until: int, now: int) -> None:
        """Store a demand and the balance. Also drop the oldest two, if they are neither open nor among the latest."""
        db = self._db
        curves = np.array(demand, "<f4").tobytes()
        db.execute("INSERT OR REPLACE INTO demands VALUES (?, ?, ?)", (case_id, kept_until, curves))
        oldest = "SELECT decision FROM demands ORDER BY decision LIMIT 2"
        statement = f"DELETE FROM demands WHERE decision IN ({oldest}) AND +decision <= ? AND kept_until <= ?"
        db.execute(statement, (case_id - POSTS_KEPT, now))
        set_fact(db, _ALLOWANCE, account.feeds_per_post)
        set_fact(db, _DEBT, account.debt)


def _decoded(curves: bytes) -> Demand:
    return Demand(*np.frombuffer(curves, "<f4").reshape(len(Demand._fields), -1).astype(np.float64))
