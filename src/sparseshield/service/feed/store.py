"""The feed's two tables: the posts that its rule chose, and who has read it."""

import math
import time
from collections.abc import Mapping
from sqlite3 import Connection

import polars as pl

from sparseshield.ledger.database import LISTED, Database, column, fact, insert_rows, listed, set_fact
from sparseshield.ledger.erasure import LOG_HOLDS_ERASED, digest, tombstone_times, was_deleted

MOST_VIEWERS = 1_000_000
_AT_ONCE = 2000  # rows dropped in each transaction, so that events keep coming in

# An edit keeps a post's place, or a viewer who is scrolling would meet it twice.
_KEEP = """
INSERT INTO feed_posts (post_id, author, time, seen)
SELECT json_extract(value, '$[0]'), json_extract(value, '$[1]'),
    json_extract(value, '$[2]'), json_extract(value, '$[3]')
FROM json_each(?) WHERE true
ON CONFLICT (post_id) DO UPDATE SET seen = max(seen, excluded.seen)
"""


def note_posts(db: Connection, posts: pl.DataFrame, rule: pl.Expr, start: int) -> None:
    """Keep the chosen posts that were seen from `start` on, and drop those that an edit takes out of the rule."""
    latest = (
        posts.with_columns(arrival=pl.coalesce("seen", "edited", "shown"))
        .filter(pl.col.arrival >= start, pl.col.text.is_not_null())  # a history comes without text, so unscreened
        .sort("arrival", maintain_order=True)
        .unique("id", keep="last", maintain_order=True)
        .select("id", "author", "time", "seen", "edited", "arrival", is_chosen=rule)
    )
    salt = fact(db, "salt")
    for post, seen in latest.filter(~pl.col.is_chosen, pl.col.edited.is_not_null()).select("id", "arrival").rows():
        db.execute("DELETE FROM feed_posts WHERE post_id = ? AND seen <= ?", (post, seen))
        insert_rows(db, "tombstones (digest, time)", [(_departure(salt, post), seen)])
    if not (chosen := latest.filter("is_chosen").to_dicts()):
        return
    marks = [
        (_departure(salt, post["id"]), digest(salt, post["id"], None), digest(salt, None, post["author"]))
        for post in chosen
    ]
    ended = tombstone_times(db, (mark for own in marks for mark in own))
    standing = [
        (post["id"], post["author"], post["time"], post["arrival"])
        for post, (departure, *deletions) in zip(chosen, marks, strict=True)
        if ended.get(departure, -math.inf) < post["arrival"]
        and not (ended.keys() & deletions and was_deleted(db, post))
    ]
    db.execute(_KEEP, (listed(standing),))


def carries(db: Connection, post: str) -> bool:
    return bool(db.execute("SELECT 1 FROM feed_posts WHERE post_id = ?", (post,)).fetchall())


def note_viewers(db: Connection, views: Mapping[str, int]) -> None:
    """`views` has the stream's time of each, so that a view from before an erasure does not bring its viewer back."""
    viewers = [
        viewer for viewer, seen in views.items() if not was_deleted(db, {"id": "", "author": viewer, "seen": seen})
    ]
    db.execute("INSERT OR REPLACE INTO viewers SELECT value, ? FROM json_each(?)", (time.time(), listed(viewers)))


def is_recent_viewer(db: Connection, viewer: str, since: float) -> bool:
    return bool(db.execute("SELECT 1 FROM viewers WHERE user = ? AND viewed_at >= ?", (viewer, since)).fetchall())


def prune(database: Database, start: int, most_posts: int) -> None:
    """Posts go when they were seen before `start`, whatever date they claim. Past a cap, the feed's last ones go."""
    while _drop(database, "feed_posts", "number", "WHERE time < ?1 AND seen < ?1 LIMIT ?2", start, _AT_ONCE):
        pass
    for table, key, order, most in (
        ("feed_posts", "number", "time, number", most_posts),
        ("viewers", "user", "viewed_at", MOST_VIEWERS),
    ):
        surplus = database.reader.execute(f"SELECT count(*) FROM {table}").fetchone()[0] - most
        for left in range(surplus, 0, -_AT_ONCE):
            _drop(database, table, key, f"ORDER BY {order} LIMIT ?", min(left, _AT_ONCE))


def _drop(database: Database, table: str, key: str, which: str, *parameters: int) -> int:
    if keys := column(database.reader, key, f"(SELECT {key} FROM {table} {which})", *parameters):
        with database.writing() as db:
            db.execute(f"DELETE FROM {table} WHERE {key} IN {LISTED}", (listed(keys),))
            set_fact(db, LOG_HOLDS_ERASED, True)
    return len(keys)


def _departure(salt: str, post: str) -> int:
    """The tombstone of a post that an edit took out of the feed, and that is otherwise still there."""
    return digest(salt, f"in the feed: {post}", None)
