"""Labelled posts as the default detector sees them."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from sparseshield.detect.kinds.adapted import LOGIT_COLUMN, dense_features
from sparseshield.detect.kinds.screened import ScreenedDetector
from sparseshield.detect.scores import Floats, Mask, Rows, sigmoid
from sparseshield.detect.text.cleaning import Bytes, Offsets
from sparseshield.detect.text.features import FEATURE_COUNT, FEATURES_PER_BYTE, feature_buffer, hash_features
from sparseshield.jit import kernel
from sparseshield.progress import task

# These keep adapting under a minute on one core. Past either, the earlier rows are left out.
MAX_TEXT_BYTES = 1_500_000
MAX_REREAD_BYTES = 500_000
_POSTS_AT_ONCE = 50


@dataclass(frozen=True)
class Sample:
    """Labelled posts. `dense` and `ngrams` have a row for each stretch, and those of post i start at `firsts[i]`."""

    labels: Mask
    dense: Floats
    ngrams: sparse.csr_array
    firsts: Rows

    @property
    def default_scores(self) -> Floats:
        return sigmoid(self.worst(self.dense[:, LOGIT_COLUMN]))

    @property
    def owners(self) -> Rows:
        """The post of each stretch."""
        return np.repeat(np.arange(len(self.labels)), np.diff(self.firsts, append=len(self.dense)))

    def worst(self, logits: Floats) -> Floats:
        return np.maximum.reduceat(logits, self.firsts)

    def only(self, is_kept: Mask) -> "Sample":
        rows = np.flatnonzero(is_kept[self.owners])
        firsts = np.flatnonzero(np.diff(self.owners[rows], prepend=-1))
        return Sample(self.labels[is_kept], self.dense[rows], self.ngrams[rows], firsts)


def read_sample(detector: ScreenedDetector, texts: pl.Series, labels: Mask, threads: int) -> Sample | None:
    """Read the posts that the detector can score, in order until a limit is reached. Return None if there are none."""
    owners = []
    dense = []
    ngrams = []
    text_bytes = reread_bytes = 0
    with task("Reading", len(texts)) as advance:
        for first in range(0, len(texts), _POSTS_AT_ONCE):
            reading = detector.read(texts[first : first + _POSTS_AT_ONCE], threads)
            stretches = reading.stretches
            spans = stretches.spans[reading.screened]
            if len(spans):
                owners.append(first + stretches.posts[reading.screened])
                dense.append(dense_features(reading, detector.summary_sizes))
                ngrams.append(_ngram_matrix(stretches.text.data, spans))
            advance(_POSTS_AT_ONCE)
            text_bytes += int(np.diff(spans).sum())
            reread_bytes += int(np.diff(stretches.spans[reading.reread]).sum())
            if text_bytes > MAX_TEXT_BYTES or reread_bytes > MAX_REREAD_BYTES:
                break
    if not owners:
        return None
    posts, firsts = np.unique(np.concatenate(owners), return_index=True)
    return Sample(labels[posts], np.concatenate(dense), sparse.vstack(ngrams, format="csr"), firsts)


def _ngram_matrix(data: Bytes, spans: Offsets) -> sparse.csr_array:
    """Build the matrix whose product with some weights is what `linear_logits` gives for them."""
    features, starts = _hashed(data, spans)
    counts = np.diff(starts)
    values = np.repeat(1 / np.sqrt(np.maximum(counts, 1)), counts)
    matrix = sparse.csr_array((values, features, starts), shape=(len(spans), FEATURE_COUNT))
    matrix.sum_duplicates()
    return matrix


@kernel
def _hashed(data: Bytes, spans: Offsets) -> tuple[NDArray[np.int32], Offsets]:
    buffer = feature_buffer(spans)
    features = np.empty(FEATURES_PER_BYTE * (spans[:, 1] - spans[:, 0]).sum(), np.int32)
    starts = np.zeros(len(spans) + 1, np.int64)
    for row in range(len(spans)):
        count = hash_features(data[spans[row, 0] : spans[row, 1]], buffer)
        for index in range(count):
            features[starts[row] + index] = buffer[index]
        starts[row + 1] = starts[row] + count
    return features[: starts[-1]], starts
