"""The posts that rank last in every feed, and their reposts."""

from collections.abc import Sequence
from sqlite3 import Connection

import msgspec
import numpy as np

from sparseshield.engine.store import Repost
from sparseshield.ledger.sql import column, listed
from sparseshield.posts.events.keys import LastingKeys, signed

_EACH_OF_FEED = """
SELECT json_group_array(json_extract(feed.value, '$[0]')) FROM json_each(?2) AS feed WHERE EXISTS (
    SELECT 1 FROM decisions WHERE +everyone AND +expires_at > ?1 AND id IN (
        SELECT id FROM decisions WHERE post_id = json_extract(feed.value, '$[0]')
        UNION ALL
        SELECT decision FROM reposts WHERE reposts.key = json_extract(feed.value, '$[1]')
    )
)"""


class Sieve:
    """Spares most feeds a second read. It may hold too much, never too little, and the ledger has the last word.

    Only whoever holds the transaction that writes may change it.
    """

    def __init__(self) -> None:
        self._cases: set[int] = set()
        self._ids: set[str] = set()
        self._keys: set[int] = set()  # of reposts that came before their post's flag, whose ids are unknown

    def load(self, db: Connection, now: int) -> None:
        """Start afresh, without what has ended."""
        fresh = Sieve()
        for case_id, post in column(db, "json_array(id, post_id)", "decisions WHERE everyone AND expires_at > ?", now):
            fresh.add(db, case_id, post)
        self._cases = fresh._cases
        self._ids = fresh._ids
        self._keys = fresh._keys

    def add(self, db: Connection, case_id: int, post: str) -> None:
        self._cases.add(case_id)
        self._ids.add(post)
        rows = db.execute("SELECT decision, key, id, user FROM reposts WHERE decision = ?", (case_id,)).fetchall()
        self.add_reposts([Repost(case, key % (1 << 64), name, user) for case, key, name, user in rows])

    def add_reposts(self, reposts: Sequence[Repost]) -> None:
        for repost in reposts:
            if repost.case not in self._cases:
                continue
            if repost.id is None:
                self._keys.add(signed(repost.key))
            else:
                self._ids.add(repost.id)

    def demoted(self, db: Connection, keys: LastingKeys, posts: Sequence[str], now: int) -> set[str]:
        """Those of the posts that rank last for everyone."""
        if not self._cases:
            return set()
        caught = list(self._ids.intersection(posts))
        if self._keys:
            by_key = dict(zip(keys(posts, "post").view(np.int64).tolist(), posts, strict=True))
            caught += map(by_key.__getitem__, self._keys.intersection(by_key))
        if not caught:
            return set()
        feed = listed(zip(caught, keys(caught, "post").view(np.int64).tolist(), strict=True))
        return set(msgspec.json.decode(db.execute(_EACH_OF_FEED, (now, feed)).fetchone()[0]))
