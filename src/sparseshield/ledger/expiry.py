"""Telling of expiry. Time alone ends a decision, so nothing else would move it to the end of the list of changes."""

from sqlite3 import Connection

from sparseshield.engine.case import Status
from sparseshield.ledger.database import Database
from sparseshield.ledger.restrictions import Restrictions
from sparseshield.ledger.sql import fact, set_fact

_AT_ONCE = 2000  # cases for each transaction, so that events keep coming in
_LAST_TIME, _LAST_CASE = "expiry told until", "expiry told up to decision"


def tell_of_expired(database: Database, now: int) -> None:
    """Give a new revision to the cases that have expired since the last call. Many take several calls."""
    if not _untold(database.reader, now) and not Restrictions(database.reader).run_out(now):
        return
    with database.writing() as db:
        restrictions = Restrictions(db)
        for restriction in restrictions.run_out(now):
            restrictions.end(restriction, Status.EXPIRED, now)
        untold = _untold(db, now)
        revision = fact(db, "revision", 0)
        for _, case_id, ending in untold:
            if ending != Status.SUSPECTED:  # it sinks in the queue, unless a confirmation could still act on it
                db.execute("UPDATE decisions SET harm = 0, among_strangers = 0 WHERE id = ?", (case_id,))
            if ending is None:  # else its status stays as it is
                revision += 1
                db.execute("UPDATE decisions SET revision = ? WHERE id = ?", (revision, case_id))
        set_fact(db, "revision", revision)
        if untold:
            expires_at, case_id, _ = untold[-1]
            set_fact(db, _LAST_TIME, expires_at)
            set_fact(db, _LAST_CASE, case_id)


def _untold(db: Connection, now: int) -> list[tuple[int, int, str | None]]:
    query = """
        SELECT expires_at, id, ending FROM decisions WHERE (expires_at, id) > (?, ?) AND expires_at <= ?
        ORDER BY expires_at, id LIMIT ?"""
    return db.execute(query, (fact(db, _LAST_TIME, 0), fact(db, _LAST_CASE, 0), now, _AT_ONCE)).fetchall()
