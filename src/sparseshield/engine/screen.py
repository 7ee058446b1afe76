"""Scoring posts as they are read."""

from dataclasses import replace

import numpy as np
import polars as pl

from sparseshield.detect import Detector
from sparseshield.graph.user_ids import number_keys
from sparseshield.posts import PostBatch

_REMEMBERED = 1 << 21


class Screen:
    """Scores each text once, although every retweet carries its original again, and keeps only flagged text."""

    def __init__(self, detector: Detector, threads: int) -> None:
        self._detector, self._threads = detector, threads
        self._keys = np.zeros(_REMEMBERED, np.uint64)  # a new text evicts the one in its slot, which bounds memory
        self._scores = np.zeros((_REMEMBERED, 3))

    def __call__(self, batch: PostBatch) -> PostBatch:
        """Add `hate`, `offensive` and `flagged` to the posts."""
        texts = batch.posts["text"]
        keys = texts.hash().to_numpy() | np.uint64(1)
        copies, first_rows = number_keys(keys)
        keys = keys[first_rows]
        slots = (keys >> np.uint64(1)) % np.uint64(_REMEMBERED)
        scores, new = self._scores[slots], self._keys[slots] != keys
        found = self._detector.score(texts.gather(first_rows[new]), threads=self._threads)
        scores[new] = np.column_stack([found.hate, found.offensive, found.flagged])
        self._keys[slots], self._scores[slots] = keys, scores
        hate, offensive, flagged = scores[copies].T
        columns = pl.DataFrame({"hate": hate, "offensive": offensive, "flagged": flagged > 0}, nan_to_null=True)
        return replace(batch, posts=batch.posts.hstack(columns).with_columns(text=pl.when("flagged").then("text")))
