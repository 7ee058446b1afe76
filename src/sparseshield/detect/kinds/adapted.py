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


class Settings(msgspec.Struct, frozen=True):
    base_checksums: dict[str, int]
    # The labels say nothing about posts to which the default gives less than this, so those are never flagged.
    reach: float


class Correction(NamedTuple):
    """Weights for the columns of `describe`, and for hashed n-grams in the first of two columns."""

    dense: Floats
    ngrams: NDArray[np.float32]


@dataclass(eq=False, kw_only=True)
class AdaptedDetector(Detector):
    base: screened.ScreenedDetector
    correction: Correction
    reach: float
    lines: tuple[float, float]  # the review threshold and the threshold that it was saved with

    batch_size = 1024

    def _probabilities(self, texts: pl.Series, threads: int) -> Floats:
        reading = self.base.read(texts, threads)
        stretches = reading.stretches
        found = sigmoid(stretches.worst(reading.logits))
        if not len(reading.screened):
            return found
        logits = np.full((len(reading.logits), 1), np.nan)
        ngram_logits = linear_logits(stretches.text.data, stretches.spans[reading.screened], self.correction.ngrams)
        dense_logits = (describe(reading, self.base.summary_sizes) * self.correction.dense).sum(axis=1)
        logits[reading.screened, 0] = dense_logits + ngram_logits[:, 0]
        corrected = sigmoid(stretches.worst(logits)[:, 0])
        found[:, 0] = np.where(found[:, 0] >= self.reach, corrected, self._beyond_reach(found[:, 0]))
        return found

    def _beyond_reach(self, scores: Floats) -> Floats:
        """The default's scores, moved as little as keeps its word on what is suspected."""
        review_threshold, threshold = self.lines
        suspected = np.clip(scores, review_threshold, np.nextafter(threshold, 0))
        passed = np.minimum(scores, np.nextafter(review_threshold, 0))
        return np.where(scores >= (self.base.review_threshold or 1), suspected, passed)


def describe(reading: screened.Reading, summary_sizes: tuple[int, int]) -> Floats:
    """For each screened stretch: its logit, a 1, whether it was reread, and the summary of each network or zeros."""
    screen_size, reader_size = summary_sizes
    columns = np.zeros((len(reading.screened), 3 + screen_size + reader_size))
    columns[:, 0] = reading.logits[reading.screened, 0]
    columns[:, 1] = 1
    columns[:, 3 : 3 + screen_size] = reading.screen_outputs[:, screened.LOGIT_COUNT :]
    if len(reading.reread):
        rows = reading.screened.searchsorted(reading.reread)
        columns[rows, 2] = 1
        columns[rows, 3 + screen_size :] = reading.reader_outputs[:, screened.LOGIT_COUNT :]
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
    correction = Correction(arrays["dense"].reshape(3 + sum(base.summary_sizes)), ngrams)
    lines = (manifest.review_threshold or manifest.threshold, manifest.threshold)
    return AdaptedDetector(
        name, manifest.threshold, base=base, correction=correction, reach=settings.reach, lines=lines
    )
