"""A filter in memory that spares the ledger the question about nearly every post of a feed."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from sparseshield.ledger import shields
from sparseshield.ledger.database import Database

_BYTES = 1 << 24  # with two million ids, one stranger in seventy gets past
_TRIGGERS = (
    "shield AFTER INSERT ON shields BEGIN SELECT watch(post_id) FROM decisions WHERE id = new.decision; END",
    "repost AFTER INSERT ON engagements WHEN new.is_repost BEGIN SELECT watch(new.id); END",
)


class Watchlist:
    """A bit for the hash of each post with a shield, and of each repost of a flagged post. It never misses one."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._bits: NDArray[np.uint8] | None = None  # until it is first loaded, every post gets past
        self._next = np.zeros(0, np.uint8)

    def suspects(self, posts: Sequence[str]) -> Sequence[str]:
        if self._bits is None:
            return posts
        places, marks = _positions(posts)
        return [posts[row] for row in (self._bits[places] & marks).nonzero()[0].tolist()]

    def reload(self) -> None:
        """Start afresh, which drops what has run out."""
        with self._database.writing() as db:  # so that each id is either read below or met by a trigger
            self._next = np.zeros(_BYTES, np.uint8)
            db.create_function("watch", 1, self._watch)
            for trigger in _TRIGGERS:
                db.execute(f"CREATE TEMP TRIGGER IF NOT EXISTS watch_{trigger}")
        for posts in shields.demotable(self._database.reader):
            with self._database.writing():
                np.bitwise_or.at(self._next, *_positions(posts))
        self._bits = self._next

    def _watch(self, post: str) -> None:
        (place,), (mark,) = _positions([post])
        for bits in self._bits, self._next:
            if bits is not None:
                bits[place] |= mark


def _positions(posts: Sequence[str]) -> tuple[NDArray[np.integer], NDArray[np.integer]]:
    hashes = np.fromiter(map(hash, posts), np.int64, len(posts))
    return hashes & _BYTES - 1, 1 << (hashes.view(np.uint8)[4::8] & 7)
