"""Telling which events have come before."""

from collections.abc import Callable
from sqlite3 import Connection

import numpy as np
import polars as pl

from sparseshield.graph.user_ids import number_keys
from sparseshield.ledger import chunks
from sparseshield.posts import PostBatch

_SLOTS = 1 << 22
_RECALLED_ROWS = 200_000  # a source that resumes goes back a few seconds


class Repeats:
    """A new event takes the slot of an old one, which bounds memory. The graph drops any repeat that gets past."""

    def __init__(self) -> None:
        self._keys = np.zeros(_SLOTS, np.uint64)

    def recall(self, db: Connection) -> None:
        """Remember the latest stored events."""
        rows = 0
        for chunk in reversed(chunks.listing(db)):
            self.sift(chunks.read(db, chunk.number))[2]()
            if (rows := rows + chunk.row_count) >= _RECALLED_ROWS:
                break

    def sift(self, events: PostBatch) -> tuple[pl.Series, pl.Series, Callable[[], None]]:
        """Which posts and which interactions are new, and a function that remembers them once they are stored."""
        posts, interactions = events.posts, events.interactions
        identities = posts.select("id", "edited", "seen"), interactions.select("id", "kind", "source", "target", "time")
        keys = np.concatenate([frame.hash_rows().to_numpy() for frame in identities]) | np.uint64(1)
        slots = (keys >> np.uint64(1)) % np.uint64(_SLOTS)
        is_new = np.zeros(len(keys), np.bool_)
        is_new[number_keys(keys)[1]] = True
        is_new &= self._keys[slots] != keys
        is_nameless = interactions["id"].is_null()  # nothing shows that such a row is a repeat
        new = pl.Series(is_new)
        return (
            new[: posts.height],
            new[posts.height :] | is_nameless,
            lambda: self._keys.put(slots.view(np.int64), keys),
        )
