"""Scoring posts as they are read."""

import threading
from dataclasses import replace

import numpy as np
import polars as pl

from sparseshield.detect import Detector
from sparseshield.graph.user_ids import number_keys
from sparseshield.posts import PostBatch

_REMEMBERED = 1 << 21


class Screen:
    """Scores each text once, although every retweet carries its original again. Threads may share it."""

    def __init__(self, detector: Detector, threads: int) -> None:
        self._detector, self._threads = detector, threads
        self._keys = np.zeros(_REMEMBERED, np.uint64)  # a new text evicts the one in its slot, which bounds memory
        self._scores = np.zeros((_REMEMBERED, 3))
        self._lock = threading.Lock()

    def __call__(self, batch: PostBatch) -> PostBatch:
        """Score the posts, and keep only flagged text."""
        batch = self.scored(batch)
        return replace(batch, posts=batch.posts.with_columns(text=pl.when("flagged").then("text")))

    def scored(self, batch: PostBatch) -> PostBatch:
        """Add `hate`, `offensive` and `flagged` to the posts."""
        texts = batch.posts["text"].to_list()
        keys = np.fromiter(map(hash, texts), np.int64, len(texts)).view(np.uint64) << np.uint64(1) | np.uint64(1)
        copies, first_rows = number_keys(keys)
        keys = keys[first_rows]
        slots = (keys >> np.uint64(1)) % np.uint64(_REMEMBERED)
        with self._lock:
            scores, is_new = self._scores[slots], self._keys[slots] != keys
        if is_new.any():
            found = self._detector.score([texts[row] for row in first_rows[is_new].tolist()], threads=self._threads)
            scores[is_new] = np.column_stack([found.hate, found.offensive, found.flagged])
            with self._lock:
                self._keys[slots], self._scores[slots] = keys, scores
        hate, offensive, flagged = scores[copies].T
        columns = [pl.Series("hate", hate, nan_to_null=True), pl.Series("offensive", offensive, nan_to_null=True)]
        return replace(batch, posts=batch.posts.hstack([*columns, pl.Series("flagged", flagged > 0)]))
