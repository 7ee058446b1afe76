"""The compact detector: a linear model on hashed n-grams."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from sparseshield.detect.detector import Detector
from sparseshield.detect.folder import Manifest, read_arrays
from sparseshield.detect.scores import Floats, sigmoid
from sparseshield.detect.text.cleaning import Bytes, clean
from sparseshield.detect.text.features import FEATURE_COUNT, linear_logits
from sparseshield.detect.text.language import is_english
from sparseshield.detect.text.passages import LengthPenalty, Passages, split_sentence_pairs
from sparseshield.parallel import parallel_map, split

_PART_SIZE = 8192  # posts for one thread at a time


class Settings(msgspec.Struct, frozen=True):
    any_script: bool
    # It is off for a user's own model, from which it would take words.
    neutralise: bool = msgspec.field(default=False, name="level")
    length_penalty: LengthPenalty = LengthPenalty()


@dataclass(eq=False)
class CompactDetector(Detector):
    weights: NDArray[np.float32]
    bias: Floats
    languages: Bytes | None  # with it, passages in other languages than English are unscored
    settings: Settings

    batch_size = 16 * _PART_SIZE

    def read(self, texts: pl.Series) -> tuple[Passages, Floats]:
        """Return the passages of these posts, and the logits of each."""
        text = clean(texts, any_script=self.settings.any_script, neutralise=self.settings.neutralise)
        passages = split_sentence_pairs(text)
        logits = self.logits(passages)
        logits[:, 0] -= self.settings.length_penalty.of(passages)
        return passages, logits

    def logits(self, passages: Passages) -> Floats:
        logits = linear_logits(passages.text.data, passages.spans, self.weights) + self.bias
        if self.languages is not None:
            logits[~is_english(passages, self.languages)] = np.nan
        return logits

    def _probabilities(self, texts: pl.Series, threads: int) -> Floats:
        def score(part: pl.Series) -> Floats:
            passages, logits = self.read(part)
            return sigmoid(passages.worst(logits))

        if len(texts) <= _PART_SIZE:
            return score(texts)
        part_count = math.ceil(len(texts) / _PART_SIZE)
        parts = [texts[rows.start : rows.stop] for rows in split(range(len(texts)), part_count)]
        return np.concatenate(parallel_map(score, parts, threads))


def load(folder: Path, manifest: Manifest, name: str) -> CompactDetector:
    return from_arrays(read_arrays(folder), name, manifest.threshold, msgspec.convert(manifest.settings, Settings))


def from_arrays(arrays: Mapping[str, NDArray[Any]], name: str, threshold: float, settings: Settings) -> CompactDetector:
    # Kernels do not check bounds, so the shapes are enforced here.
    weights = (arrays["weights"] * arrays["scale"]).astype(np.float32).reshape(FEATURE_COUNT, 2)
    languages = arrays["languages"].astype(np.uint8).reshape(FEATURE_COUNT) if "languages" in arrays else None
    return CompactDetector(name, threshold, weights, arrays["bias"].reshape(2), languages, settings)
