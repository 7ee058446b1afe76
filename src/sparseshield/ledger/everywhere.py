"""The posts that rank last in every feed, and their reposts."""

from collections.abc import Sequence
from sqlite3 import Connection

import msgspec

from sparseshield.engine.store import Repost
from sparseshield.ledger.demotions import signed_keys, with_keys
from sparseshield.ledger.sql import column, unsigned
from sparseshield.posts.events.keys import LastingKeys, signed

# Those of a feed's posts, each given as an id and a key, that rank last for everyone.
_EACH_OF_FEED = """
SELECT json_group_array(json_extract(feed.value, '$[0]')) FROM json_each(?2) AS feed WHERE EXISTS (
    SELECT 1 FROM decisions WHERE +everyone AND +expires_at > ?1 AND id IN (
        SELECT id FROM decisions WHERE post_id = json_extract(feed.value, '$[0]')
        UNION ALL
        SELECT decision FROM reposts WHERE reposts.key = json_extract(feed.value, '$[1]')
    )
)"""


class Prefilter:
    """A filter in memory that spares most feeds a second query. The ledger is asked about every post that it passes.

    It may pass too many posts, but never too few. Only whoever holds the transaction that writes may change it.
    """

    def __init__(self) -> None:
        self._cases: set[int] = set()
        self._ids: set[str] = set()
        self._keys: set[int] = set()  # of reposts that came before their post's flag, whose ids are unknown

    def load(self, db: Connection, now: int) -> None:
        """Start afresh, without what has ended."""
        fresh = Prefilter()
        for case_id, post in column(db, "json_array(id, post_id)", "decisions WHERE everyone AND expires_at > ?", now):
            fresh.add(db, case_id, post)
        self._cases = fresh._cases
        self._ids = fresh._ids
        self._keys = fresh._keys

    def add(self, db: Connection, case_id: int, post: str) -> None:
        self._cases.add(case_id)
        self._ids.add(post)
        rows = db.execute("SELECT decision, key, id, user FROM reposts WHERE decision = ?", (case_id,)).fetchall()
        self.add_reposts([Repost(case, unsigned(key), name, user) for case, key, name, user in rows])

    def add_reposts(self, reposts: Sequence[Repost]) -> None:
        for repost in reposts:
            if repost.case not in self._cases:
                continue
            if repost.id is None:
                self._keys.add(signed(repost.key))
            else:
                self._ids.add(repost.id)

    def demoted(self, db: Connection, keys: LastingKeys, posts: Sequence[str], now: int) -> set[str]:
        """Return those of the posts that rank last for everyone."""
        if not self._cases:
            return set()
        candidates = list(self._ids.intersection(posts))
        if self._keys:
            by_key = dict(zip(signed_keys(posts, keys), posts, strict=True))
            candidates += [by_key[key] for key in self._keys.intersection(by_key)]
        if not candidates:
            return set()
        (found,) = db.execute(_EACH_OF_FEED, (now, with_keys(candidates, keys))).fetchone()
        return set(msgspec.json.decode(found))
