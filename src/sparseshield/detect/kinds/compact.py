"""The compact detector: a linear model on hashed n-grams."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sparseshield.detect.cleaning import Bytes, clean
from sparseshield.detect.detector import Detector, Floats, sigmoid
from sparseshield.detect.features import FEATURE_COUNT, linear_logits
from sparseshield.detect.folder import Manifest, read_arrays
from sparseshield.detect.language import is_english
from sparseshield.detect.passages import Passages, split_passages
from sparseshield.parallel import parallel_map, split

_PART_SIZE = 8192  # posts for one thread at a time


@dataclass(eq=False)
class CompactDetector(Detector):
    weights: NDArray[np.float32]
    bias: Floats
    languages: Bytes | None = None  # with it, passages in other languages than English are unscored
    any_script: bool = False

    batch_size = 16 * _PART_SIZE

    def read(self, texts: pl.Series) -> tuple[Passages, Floats]:
        """The passages of these posts, and the logits of each."""
        passages = split_passages(clean(texts, any_script=self.any_script))
        logits = linear_logits(passages.text.data, passages.spans, self.weights) + self.bias
        if self.languages is not None:
            logits[~is_english(passages, self.languages)] = np.nan
        return passages, logits

    def _probabilities(self, texts: pl.Series, threads: int) -> Floats:
        def score(part: range) -> Floats:
            passages, logits = self.read(texts[part.start : part.stop])
            return sigmoid(passages.worst(logits))

        part_count = -(-len(texts) // _PART_SIZE)
        return np.concatenate(parallel_map(score, split(range(len(texts)), part_count), threads))


def load(folder: Path, manifest: Manifest, name: str) -> CompactDetector:
    arrays = read_arrays(folder)
    # Kernels do not check bounds, so the shapes are enforced here.
    weights = (arrays["weights"] * arrays["scale"]).astype(np.float32).reshape(FEATURE_COUNT, 2)
    languages = arrays["languages"].astype(np.uint8).reshape(FEATURE_COUNT) if "languages" in arrays else None
    bias = arrays["bias"].reshape(2)
    return CompactDetector(name, manifest.threshold, weights, bias, languages, bool(manifest.settings["any_script"]))
