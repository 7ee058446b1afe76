"""For whom each post ranks last."""

import time
from collections.abc import Iterator, Sequence
from sqlite3 import Connection

from sparseshield.ledger import records
from sparseshield.ledger.database import LISTED, column, listed

DAY = 86_400
_PAGE = 2000
_DEMOTED = """json_each(?) WHERE EXISTS (
    SELECT 1 FROM shields WHERE user = ? AND expires_at > ? AND decision = coalesce(
        (SELECT id FROM decisions WHERE post_id = value),
        (SELECT decision FROM engagements WHERE engagements.id = value AND is_repost)
    )
)"""


def demoted(db: Connection, viewer: str, posts: Sequence[str]) -> set[str]:
    """Those of the posts from which the viewer is shielded, or that are reposts of such a one."""
    return {posts[row] for row in column(db, "key", _DEMOTED, listed(posts), viewer, time.time())} if posts else set()


def demotable(db: Connection) -> Iterator[list[str]]:
    """Every id that `demoted` could return for anyone, and some more, a page at a time."""
    first, last = db.execute("SELECT (SELECT min(id) FROM decisions), max(id) FROM decisions").fetchone()
    now = time.time()
    for start in range(first or 0, (last or 0) + 1, _PAGE):
        span = start, start + _PAGE - 1
        yield column(
            db, "post_id", "decisions WHERE id BETWEEN ? AND ? AND +expires_at > ? AND post_id NOTNULL", *span, now
        )
        yield column(db, "id", "engagements WHERE decision BETWEEN ? AND ? AND is_repost", *span)


def add(db: Connection, record: records.Record, users: Sequence[str]) -> None:
    statement = "INSERT OR IGNORE INTO shields SELECT value, ?, ?, ? FROM json_each(?)"
    db.execute(statement, (record.expires_at, record.id, time.time(), listed(users)))


def at_cap(db: Connection, daily_cap: int, users: Sequence[str] | None = None) -> dict[str, float]:
    """Who, of these users or of all, was shielded that often in the last day, and when each falls below it again."""
    scope, parameters = ("", ()) if users is None else (f"AND user IN {LISTED}", (listed(users),))
    busy = f"(SELECT user AS busy FROM shields WHERE shielded_at > ?2 {scope} GROUP BY user HAVING count(*) >= ?1)"
    oldest = "SELECT shielded_at FROM shields WHERE user = busy ORDER BY shielded_at DESC LIMIT 1 OFFSET ?1 - 1"
    return dict(column(db, f"json_array(busy, ({oldest}) + {DAY})", busy, daily_cap, time.time() - DAY, *parameters))


def most_shielded(db: Connection, count: int) -> list[tuple[str, int]]:
    """The users who were shielded most often in the last day."""
    query = "SELECT user, count(*) AS times FROM shields WHERE shielded_at > ? GROUP BY user ORDER BY times DESC, user"
    return db.execute(f"{query} LIMIT ?", (time.time() - DAY, count)).fetchall()


def start_enforcing(db: Connection) -> None:
    """Decisions from shadow mode that have not run out take effect now."""
    now = time.time()
    for record_id in column(db, "id", "decisions WHERE expires_at > ? AND enforced_at IS NULL AND ending IS NULL", now):
        records.update(db, record_id, enforced_at=now)
