"""Who follows or blocks whom. Of two events about one pair, the later by date stands, whichever arrives first."""

from collections.abc import Sequence
from itertools import groupby
from sqlite3 import Connection

import numpy as np

from sparseshield.engine.store import Followers, FollowEvent
from sparseshield.ledger.sql import LISTED, column, json_cells, listed
from sparseshield.posts.events.keys import Hashes

_USER, _SOURCE, _IS_BLOCK, _ID, _NAME, _SINCE, _UNDONE_AT = json_cells(len(FollowEvent._fields))
# An event is passed over if it was undone by its id before it came, if it is older than the stored one, or if it
# changes nothing.
_UPSERT = f"""
INSERT INTO follows SELECT {_USER}, {_SOURCE}, {_IS_BLOCK}, {_ID}, {_NAME}, {_SINCE}, {_UNDONE_AT} FROM json_each(?)
WHERE {_UNDONE_AT} IS NOT NULL OR NOT EXISTS (
    SELECT 1 FROM follows WHERE follows.id = {_ID} AND +source IS NULL AND since > {_SINCE}
)
ON CONFLICT (user, is_block, source) DO UPDATE
SET id = coalesce(excluded.id, id), name = excluded.name, since = excluded.since, undone_at = excluded.undone_at
WHERE excluded.since >= since
    AND (excluded.name IS NOT name OR excluded.id IS NOT id AND excluded.id IS NOT NULL OR excluded.since > since)"""
_UNDO_BY_ID = "UPDATE follows SET name = NULL, since = ?, undone_at = ? WHERE id = ? AND +is_block = ? AND since <= ?"


class Follows:
    """The table of follows, where users and ids stand as their keys. To write, the caller holds the transaction."""

    def __init__(self, db: Connection) -> None:
        self._db = db

    def __bool__(self) -> bool:
        return bool(self._db.execute("SELECT 1 FROM follows LIMIT 1").fetchall())

    def newest_number(self) -> int:
        return self._db.execute("SELECT coalesce(max(rowid), 0) FROM follows").fetchall()[0][0]

    def count(self) -> int:
        """Count exactly, by a pass over all rows."""
        return self._db.execute("SELECT count(*) FROM follows").fetchall()[0][0]

    def take(self, events: Sequence[FollowEvent]) -> int:
        """Apply the events in order, and return how many changed nothing."""
        changes_before = self._db.total_changes
        for names_pair, run in groupby(events, lambda event: event.source is not None):
            if names_pair:
                self._db.execute(_UPSERT, (listed(run),))
            else:
                for event in run:
                    self._undo_by_id(event)
        return max(len(events) - (self._db.total_changes - changes_before), 0)

    def kinds_with_id(self, key: int) -> list[bool]:
        """Say of each follow or block that has had this id whether it is a block."""
        return list(map(bool, column(self._db, "is_block", "follows WHERE id = ?", key)))

    def followers(self, source: int, most: int) -> Followers:
        """Return at most so many of the user's followers, the latest first."""
        latest = "follows WHERE source = ? AND is_block = 0 AND name IS NOT NULL ORDER BY rowid DESC LIMIT ?"
        rows = column(self._db, "json_array(user, since, name)", f"(SELECT * FROM {latest})", source, most)
        keys, since, names = zip(*rows, strict=True) if rows else ((), (), ())
        return Followers(np.array(keys, np.int64).view(np.uint64), np.array(since, np.int64), names)

    def blocks_with(self, user: int) -> Hashes:
        """Return those who block this user, or whom the user blocks."""
        in_force = "is_block = 1 AND name IS NOT NULL"
        others = f"""(
            SELECT user AS other FROM follows WHERE source = ?1 AND {in_force}
            UNION SELECT source FROM follows WHERE user = ?1 AND {in_force}
        )"""
        return np.array(column(self._db, "other", others, user), np.int64).view(np.uint64)

    def count_of(self, user: int) -> int:
        return self._db.execute("SELECT count(*) FROM follows WHERE user = ?1 OR source = ?1", (user,)).fetchone()[0]

    def forget_user(self, user: int) -> None:
        self._db.execute("DELETE FROM follows WHERE user = ?1 OR source = ?1", (user,))

    def drop_undone(self, before: int) -> None:
        self._db.execute("DELETE FROM follows WHERE undone_at < ?", (before,))

    def drop_oldest(self, count: int) -> int:
        oldest = column(self._db, "number", "(SELECT rowid AS number FROM follows ORDER BY rowid LIMIT ?)", count)
        return self._db.execute(f"DELETE FROM follows WHERE rowid IN {LISTED}", (listed(oldest),)).rowcount

    def _undo_by_id(self, event: FollowEvent) -> None:
        """An undoing of something unknown is stored, in case that comes late."""
        db = self._db
        db.execute(_UNDO_BY_ID, (event.since, event.undone_at, event.id, event.is_block, event.since))
        if event.id is not None and event.is_block not in self.kinds_with_id(event.id):
            db.execute("INSERT INTO follows VALUES (?, ?, ?, ?, ?, ?, ?)", event)
