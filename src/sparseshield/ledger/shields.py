"""For whom each post ranks last."""

import time
from collections.abc import Sequence
from sqlite3 import Connection

import msgspec

from sparseshield.ledger import records
from sparseshield.ledger.database import LISTED, column, listed

DAY = 86_400

# One step for both kinds, and no look at the reposts for a viewer without shields.
_DEMOTED = """
WITH own AS MATERIALIZED (SELECT decision FROM shields WHERE user = ?1 AND expires_at > ?2)
SELECT
    (SELECT json_group_array(post_id) FROM own JOIN decisions ON id = decision),
    CASE WHEN EXISTS (SELECT 1 FROM own CROSS JOIN engagements USING (decision) WHERE is_repost) THEN (
        SELECT json_group_array(value) FROM json_each(?3) CROSS JOIN engagements ON engagements.id = value
        WHERE is_repost AND +decision IN own
    ) ELSE '[]' END
"""


def demoted(db: Connection, viewer: str, posts: Sequence[str]) -> set[str]:
    """Every post from which the viewer is shielded, and those of `posts` that are reposts of one."""
    originals, reposts = db.execute(_DEMOTED, (viewer, time.time(), listed(posts))).fetchone()
    return {*msgspec.json.decode(originals), *msgspec.json.decode(reposts)}


def add(db: Connection, record: records.Record, users: Sequence[str]) -> None:
    statement = "INSERT OR IGNORE INTO shields SELECT value, ?, ?, ? FROM json_each(?)"
    db.execute(statement, (record.expires_at, record.id, time.time(), listed(users)))


def at_cap(db: Connection, daily_cap: int, users: Sequence[str] | None = None) -> dict[str, float]:
    """Who, of these users or of all, was shielded that often in the last day, and when each falls below it again."""
    scope, parameters = ("", ()) if users is None else (f"AND user IN {LISTED}", (listed(users),))
    places = "SELECT user, shielded_at, row_number() OVER (PARTITION BY user ORDER BY shielded_at DESC) AS place"
    rest = f"({places} FROM shields WHERE shielded_at > ? {scope}) WHERE place = ?"
    return dict(column(db, f"json_array(user, shielded_at + {DAY})", rest, time.time() - DAY, *parameters, daily_cap))


def most_shielded(db: Connection, count: int) -> list[tuple[str, int]]:
    """The users who were shielded most often in the last day."""
    query = "SELECT user, count(*) AS times FROM shields WHERE shielded_at > ? GROUP BY user ORDER BY times DESC, user"
    return db.execute(f"{query} LIMIT ?", (time.time() - DAY, count)).fetchall()


def start_enforcing(db: Connection) -> None:
    """Decisions from shadow mode that have not run out take effect now."""
    now = time.time()
    for record_id in column(db, "id", "decisions WHERE expires_at > ? AND enforced_at IS NULL AND ending IS NULL", now):
        records.update(db, record_id, enforced_at=now)
