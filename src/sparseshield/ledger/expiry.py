"""Recording expiries. Time alone ends a decision, so nothing else would move it to the end of the list of changes."""

from sqlite3 import Connection
from typing import NamedTuple

from sparseshield.engine.case import Status
from sparseshield.ledger.database import Database
from sparseshield.ledger.restrictions import Restrictions
from sparseshield.ledger.sql import fact, set_fact

_AT_ONCE = 2000  # cases for each transaction, so that events keep coming in
# Names in `facts`, of the last expiry that was recorded.
_LAST_TIME = "expiry told until"
_LAST_CASE = "expiry told up to decision"


class _Expiry(NamedTuple):
    time: int
    case_id: int
    ending: str | None  # if the case had ended before


def record_expiries(database: Database, now: int) -> None:
    """Give a new revision to the cases that have expired since the last call. Many take several calls."""
    if not _unrecorded(database.reader, now) and not Restrictions(database.reader).overdue(now):
        return
    with database.writing() as db:
        restrictions = Restrictions(db)
        for restriction in restrictions.overdue(now):
            restrictions.end(restriction, Status.EXPIRED, now)
        expiries = _unrecorded(db, now)
        revision = fact(db, "revision", 0)
        for expiry in expiries:
            if expiry.ending != Status.SUSPECTED:  # it sinks in the queue, unless a confirmation could still act on it
                db.execute("UPDATE decisions SET harm = 0, among_strangers = 0 WHERE id = ?", (expiry.case_id,))
            if expiry.ending is None:  # else its status stays as it is
                revision += 1
                db.execute("UPDATE decisions SET revision = ? WHERE id = ?", (revision, expiry.case_id))
        set_fact(db, "revision", revision)
        if expiries:
            set_fact(db, _LAST_TIME, expiries[-1].time)
            set_fact(db, _LAST_CASE, expiries[-1].case_id)


def _unrecorded(db: Connection, now: int) -> list[_Expiry]:
    query = """
        SELECT expires_at, id, ending FROM decisions WHERE (expires_at, id) > (?, ?) AND expires_at <= ?
        ORDER BY expires_at, id LIMIT ?"""
    rows = db.execute(query, (fact(db, _LAST_TIME, 0), fact(db, _LAST_CASE, 0), now, _AT_ONCE)).fetchall()
    return [_Expiry(*row) for row in rows]
