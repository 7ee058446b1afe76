"""Scoring posts as they are read."""

import threading
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sparseshield.detect import Detector
from sparseshield.graph.user_ids import number_keys
from sparseshield.posts import PostBatch
from sparseshield.posts.batch import SENDERS_HATE, with_fresh_texts

_CACHE_SIZE = 1 << 21
_HARMLESS, _FLAGGED, _SUSPECTED, _PENDING = range(4)  # the findings; a pending post counts as suspected too
_FINDING = 2  # its column in a row of scores, after hate and offence


class Screen:
    """Scores each text once, although every retweet carries its original again. Threads may share it."""

    def __init__(self, detector: Detector, threads: int) -> None:
        self._detector = detector
        self._threads = threads
        self._keys = np.zeros(_CACHE_SIZE, np.uint64)  # a new text evicts the one in its slot, which bounds memory
        self._scores = np.zeros((_CACHE_SIZE, 3))  # hate, offence, and the finding
        self._lock = threading.Lock()

    def __call__(self, batch: PostBatch) -> PostBatch:
        """Score an archive's posts: add `hate`, `offensive` and `flagged`, and keep only flagged text."""
        posts = self.scored(batch, wait=True).posts.drop("suspected", "pending")
        return replace(batch, posts=with_fresh_texts(posts.with_columns(text=pl.when("flagged").then("text"))))

    def scored(self, batch: PostBatch, *, wait: bool = False) -> PostBatch:
        """Add `suspected` and `pending` too, and keep every text. Only with `wait` is a remote detector asked."""
        return replace(batch, posts=batch.posts.hstack(self._columns(batch.posts, wait=wait)))

    def _columns(self, posts: pl.DataFrame, *, wait: bool) -> list[pl.Series]:
        """Return the columns of scores and findings. A post that brings its sender's score is not read."""
        if SENDERS_HATE in posts:
            posts = posts.with_columns(text=pl.when(pl.col(SENDERS_HATE).is_null()).then("text"))
        languages = posts["language"].to_list() if self._detector.reads_languages and "language" in posts else None
        hate, offensive, finding = self._cached_scores(posts["text"].to_list(), languages, wait=wait).T
        if SENDERS_HATE in posts:
            given = posts[SENDERS_HATE].to_numpy()
            is_given = ~np.isnan(given)
            hate[is_given] = given[is_given]
            finding[is_given] = self._findings(given[is_given])
        return [
            pl.Series("hate", hate, nan_to_null=True),
            pl.Series("offensive", offensive, nan_to_null=True),
            pl.Series("flagged", finding == _FLAGGED),
            pl.Series("suspected", finding >= _SUSPECTED),
            pl.Series("pending", finding == _PENDING),
        ]

    def _cached_scores(
        self, texts: list[str | None], languages: list[str | None] | None, *, wait: bool
    ) -> NDArray[np.float64]:
        """Return a row of scores for each text, and ask the detector only about those that the cache lacks."""
        inputs = texts if languages is None else zip(texts, languages, strict=True)
        hashes = np.fromiter(map(hash, inputs), np.int64, len(texts)).view(np.uint64)
        keys = hashes << np.uint64(1) | np.uint64(1)  # never 0, which marks an empty slot
        copies, first_rows = number_keys(keys)
        keys = keys[first_rows]
        slots = (keys >> np.uint64(1)) % np.uint64(_CACHE_SIZE)
        with self._lock:
            scores = self._scores[slots]
            is_new = self._keys[slots] != keys
        if is_new.any():
            rows = first_rows[is_new].tolist()
            codes = None if languages is None else [languages[row] for row in rows]
            scores[is_new] = self._ask([texts[row] for row in rows], codes, wait=wait)
            keys[scores[:, _FINDING] == _PENDING] = 0  # not cached, since the remote detector may answer next time
            with self._lock:
                self._keys[slots] = keys
                self._scores[slots] = scores
        return scores[copies]

    def _findings(self, hate: NDArray[np.float64]) -> NDArray[np.int64]:
        threshold = self._detector.threshold
        review_threshold = self._detector.review_threshold
        least = threshold if review_threshold is None else review_threshold
        return np.select([hate >= threshold, hate >= least], [_FLAGGED, _SUSPECTED], _HARMLESS)

    def _ask(self, texts: list[str | None], languages: list[str | None] | None, *, wait: bool) -> NDArray[np.float64]:
        ask = self._detector.score if wait else self._detector.first_opinion
        found = ask(texts, languages=languages, threads=self._threads)
        findings = np.where(found.flagged, _FLAGGED, _HARMLESS)
        findings[found.suspected] = _SUSPECTED
        findings[found.pending] = _PENDING
        return np.column_stack([found.hate, found.offensive, findings])
