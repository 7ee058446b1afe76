"""The Bluesky feed's two tables: the posts that its rule chose, and who has read it."""

from collections.abc import Iterable, Sequence
from sqlite3 import Connection

from sparseshield.ledger.database import Database
from sparseshield.ledger.sql import LISTED, LOG_HOLDS_ERASED, column, json_cells, listed, set_fact

MAX_VIEWERS = 1_000_000
_AT_ONCE = 2000  # rows dropped in each transaction, so that events keep coming in

# An edit keeps a post's place, or a viewer who is scrolling would meet it twice.
# `WHERE true` keeps SQLite from reading `ON CONFLICT` as part of a join.
_KEEP = f"""
INSERT INTO feed_posts (post_id, author, time, seen)
SELECT {", ".join(json_cells(4))} FROM json_each(?) WHERE true
ON CONFLICT (post_id) DO UPDATE SET seen = max(seen, excluded.seen)
"""


class FeedReaders:
    """Tells the engine which posts and users are in the feed."""

    def __init__(self, db: Connection) -> None:
        self._db = db

    def carries(self, post: str) -> bool:
        return bool(self._db.execute("SELECT 1 FROM feed_posts WHERE post_id = ?", (post,)).fetchall())

    def read_by(self, users: Iterable[str]) -> set[str]:
        return set(column(self._db, "user", f"viewers WHERE user IN {LISTED}", listed(users)))


def keep_posts(db: Connection, posts: Sequence[tuple[str, str, int, int]]) -> None:
    """Store posts that the feed's rule chose. Each is an id, an author, a date, and when it was seen."""
    db.execute(_KEEP, (listed(posts),))


def post_count(db: Connection) -> int:
    return db.execute("SELECT count(*) FROM feed_posts").fetchone()[0]


def last_number(db: Connection) -> int:
    return db.execute("SELECT coalesce(max(number), 0) FROM feed_posts").fetchone()[0]


def numbered(db: Connection, numbers: Sequence[int]) -> dict[int, str]:
    """Return the id of each of these posts that is still in the feed, by its number."""
    return dict(column(db, "json_array(number, post_id)", f"feed_posts WHERE number IN {LISTED}", listed(numbers)))


def following(db: Connection, newest: int, place: tuple[int, int], count: int) -> list[tuple[int, int, str]]:
    """Return the time, number and id of the next posts, newest first, of those up to number `newest`.

    `place` is the time and number of the post before them.
    """
    rest = (
        "(SELECT time, number, post_id FROM feed_posts WHERE (time, number) < (?, ?) AND +number <= ?"
        " ORDER BY time DESC, number DESC LIMIT ?)"
    )
    return sorted(column(db, "json_array(time, number, post_id)", rest, *place, newest, count), reverse=True)


def note_viewers(db: Connection, viewers: Sequence[str], now: int) -> None:
    db.execute("INSERT OR REPLACE INTO viewers SELECT value, ? FROM json_each(?)", (now, listed(viewers)))


def is_recent_viewer(db: Connection, viewer: str, since: int) -> bool:
    return bool(db.execute("SELECT 1 FROM viewers WHERE user = ? AND viewed_at >= ?", (viewer, since)).fetchall())


def prune(database: Database, start: int, most_posts: int) -> None:
    """Drop the posts that were seen before `start`, whatever date they claim, and whatever is over a limit."""
    while _drop(database, "feed_posts", "number", "WHERE time < ?1 AND seen < ?1 LIMIT ?2", start, _AT_ONCE):
        pass
    _drop_surplus(database, "feed_posts", key="number", order="time, number", most=most_posts)
    _drop_surplus(database, "viewers", key="user", order="viewed_at", most=MAX_VIEWERS)


def _drop_surplus(database: Database, table: str, *, key: str, order: str, most: int) -> None:
    surplus = database.reader.execute(f"SELECT count(*) FROM {table}").fetchone()[0] - most
    for left in range(surplus, 0, -_AT_ONCE):
        _drop(database, table, key, f"ORDER BY {order} LIMIT ?", min(left, _AT_ONCE))


def _drop(database: Database, table: str, key: str, which: str, *parameters: int) -> int:
    """Delete the rows that the clause `which` selects, and return their number. Without any, nothing is written."""
    if keys := column(database.reader, key, f"(SELECT {key} FROM {table} {which})", *parameters):
        with database.writing() as db:
            db.execute(f"DELETE FROM {table} WHERE {key} IN {LISTED}", (listed(keys),))
            set_fact(db, LOG_HOLDS_ERASED, True)
    return len(keys)
