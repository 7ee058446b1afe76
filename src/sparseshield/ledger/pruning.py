"""Dropping what is too old, and what does not fit."""

import time
from collections import Counter
from sqlite3 import Connection
from typing import NamedTuple

from sparseshield.ledger import chunks
from sparseshield.ledger.database import LISTED, Database, column, fact, listed, set_fact
from sparseshield.ledger.erasure import LOG_HOLDS_ERASED, erase_records
from sparseshield.ledger.shields import DAY

_AT_ONCE = 2000  # records for each transaction, so that events keep coming in
_TOMBSTONES = 1_000_000
_VIEWER_DAYS = 30
_RUN_OUT_UNTIL = "shields dropped until"


class Allowance(NamedTuple):
    text_days: float
    decision_days: float
    events: int
    decisions: int
    disk_bytes: float


def prune_by_age(database: Database, allowance: Allowance) -> None:
    now = time.time()
    with database.writing() as db:
        young = "(SELECT number FROM texts WHERE stored_at >= ? ORDER BY number LIMIT 1)"
        if db.execute(
            f"DELETE FROM texts WHERE number < coalesce({young}, 1 << 62)", (now - allowance.text_days * DAY,)
        ).rowcount:
            set_fact(db, LOG_HOLDS_ERASED, True)
        db.execute("DELETE FROM viewers WHERE viewed_at < ?", (now - _VIEWER_DAYS * DAY,))
        db.execute("DELETE FROM tombstones WHERE number <= (SELECT max(number) FROM tombstones) - ?", (_TOMBSTONES,))
        # A day's grace, because the daily cap counts shields that have run out too.
        run_out = "SELECT id FROM decisions WHERE expires_at BETWEEN ? AND ?"
        span = fact(db, _RUN_OUT_UNTIL, 0), now - DAY
        for table in "shields", "engagements":
            db.execute(f"DELETE FROM {table} WHERE decision IN ({run_out})", span)
        set_fact(db, _RUN_OUT_UNTIL, span[1])
    while _drop_decisions(database, now - allowance.decision_days * DAY):
        pass


def evict(database: Database, allowance: Allowance) -> Counter[str]:
    """Keep within the caps, and return what that cost.

    For room on disk, expired decisions go first, then events, then the decisions nearest to expiry: oldest first.
    """
    evicted: Counter[str] = Counter()
    surplus = database.reader.execute("SELECT count(*) FROM decisions").fetchone()[0] - allowance.decisions
    while evicted["decisions"] < surplus:
        evicted["decisions"] += _drop_decisions(database, float("inf"), surplus - evicted["decisions"]) or surplus
    listing = chunks.listing(database.reader)
    rows = sum(chunk.row_count for chunk in listing)
    while (is_full := database.used_bytes > allowance.disk_bytes) or rows > allowance.events:
        if is_full and (dropped := _drop_decisions(database, time.time())):
            evicted["decisions"] += dropped
        elif listing:
            oldest = listing.pop(0)
            with database.writing() as db:
                chunks.replace(db, [oldest.number], None)
            rows, evicted["events"] = rows - oldest.row_count, evicted["events"] + oldest.row_count
        elif dropped := _drop_decisions(database, float("inf"), _AT_ONCE // 20):
            evicted["decisions"] += dropped
        else:
            break
    return evicted


def _drop_decisions(database: Database, expired_before: float, most: int = _AT_ONCE) -> int:
    rest = "(SELECT id FROM decisions WHERE expires_at < ? ORDER BY expires_at LIMIT ?)"
    with database.writing() as db:
        record_ids = column(db, "id", rest, expired_before, min(most, _AT_ONCE))
        erase_records(db, record_ids)
        db.execute(f"DELETE FROM decisions WHERE id IN {LISTED}", (listed(record_ids),))
        _drop_leading_blanks(db)
    return len(record_ids)


def _drop_leading_blanks(db: Connection) -> None:
    first = "(SELECT number FROM texts WHERE text != zeroblob(length(text)) ORDER BY number LIMIT 1)"
    db.execute(f"DELETE FROM texts WHERE number < coalesce({first}, 1 << 62)")
