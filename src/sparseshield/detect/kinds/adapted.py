"""The default detector with a small correction that `adapt_detector` learnt from a community's labels."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from sparseshield.detect.detector import Detector
from sparseshield.detect.folder import MODELS, Manifest, read_arrays, read_manifest
from sparseshield.detect.kinds import screened
from sparseshield.detect.scores import Floats, sigmoid
from sparseshield.detect.text.features import FEATURE_COUNT, linear_logits
from sparseshield.errors import InputError

BASE = MODELS / "default"
# The columns of `dense_features`. The networks' summaries follow from the last.
LOGIT_COLUMN, CONSTANT_COLUMN, REREAD_COLUMN, FIRST_SUMMARY_COLUMN = range(4)


class Settings(msgspec.Struct, frozen=True):
    base_checksums: dict[str, int]
    # The labels say nothing about posts to which the default gives less than this, so those are never flagged.
    least_base_score: float = msgspec.field(name="reach")


class Correction(NamedTuple):
    """Weights for the columns of `dense_features`, and for hashed n-grams in the first of two columns."""

    dense: Floats
    ngrams: NDArray[np.float32]


@dataclass(eq=False, kw_only=True)
class AdaptedDetector(Detector):
    base: screened.ScreenedDetector
    correction: Correction
    least_base_score: float
    # Scores must not change with the thresholds in use, so those of the folder are kept apart.
    saved_threshold: float
    saved_review_threshold: float

    batch_size = 1024

    def _probabilities(self, texts: pl.Series, threads: int) -> Floats:
        reading = self.base.read(texts, threads)
        stretches = reading.stretches
        found = sigmoid(stretches.worst(reading.logits))
        if not len(reading.screened):
            return found
        logits = np.full((len(reading.logits), 1), np.nan)
        ngram_logits = linear_logits(stretches.text.data, stretches.spans[reading.screened], self.correction.ngrams)
        dense_logits = (dense_features(reading, self.base.summary_sizes) * self.correction.dense).sum(axis=1)
        logits[reading.screened, 0] = dense_logits + ngram_logits[:, 0]
        corrected = sigmoid(stretches.worst(logits)[:, 0])
        found[:, 0] = np.where(found[:, 0] >= self.least_base_score, corrected, self._uncorrected(found[:, 0]))
        return found

    def _uncorrected(self, scores: Floats) -> Floats:
        """Move the default's scores just enough that the same posts are suspected as before, and none is flagged."""
        suspected = np.clip(scores, self.saved_review_threshold, np.nextafter(self.saved_threshold, 0))
        passed = np.minimum(scores, np.nextafter(self.saved_review_threshold, 0))
        return np.where(scores >= (self.base.review_threshold or 1), suspected, passed)


def dense_features(reading: screened.Reading, summary_sizes: tuple[int, int]) -> Floats:
    """Give each screened stretch its logit, a 1, whether it was reread, and each network's summary of it or zeros."""
    screen_size, reader_size = summary_sizes
    first_of_reader = FIRST_SUMMARY_COLUMN + screen_size
    columns = np.zeros((len(reading.screened), first_of_reader + reader_size))
    columns[:, LOGIT_COLUMN] = reading.logits[reading.screened, 0]
    columns[:, CONSTANT_COLUMN] = 1
    columns[:, FIRST_SUMMARY_COLUMN:first_of_reader] = reading.screen_outputs[:, screened.LOGIT_COUNT :]
    if len(reading.reread):
        rows = reading.screened.searchsorted(reading.reread)
        columns[rows, REREAD_COLUMN] = 1
        columns[rows, first_of_reader:] = reading.reader_outputs[:, screened.LOGIT_COUNT :]
    return columns


def load(folder: Path, manifest: Manifest, name: str) -> AdaptedDetector:
    settings = msgspec.convert(manifest.settings, Settings)
    base_manifest = read_manifest(BASE)
    if base_manifest.checksums != settings.base_checksums:
        cause = "this was adapted from another version of the default detector"
        raise InputError(f"{cause}; run `detector adapt` on your labels again", file=folder)
    base = screened.load(BASE, base_manifest, "default")
    base.review_threshold = base_manifest.review_threshold
    arrays = read_arrays(folder)
    ngrams = np.zeros((FEATURE_COUNT, 2), np.float32)
    ngrams[:, 0] = arrays["ngrams"] * arrays["scale"]
    correction = Correction(arrays["dense"].reshape(FIRST_SUMMARY_COLUMN + sum(base.summary_sizes)), ngrams)
    return AdaptedDetector(
        name,
        manifest.threshold,
        base=base,
        correction=correction,
        least_base_score=settings.least_base_score,
        saved_threshold=manifest.threshold,
        saved_review_threshold=manifest.review_threshold or manifest.threshold,
    )
