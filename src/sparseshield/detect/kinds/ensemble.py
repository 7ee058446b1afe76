"""The paper's voting and stacking ensembles of an SVM, trees and logistic regression, scored from plain arrays."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from sparseshield.detect.folder import Manifest, read_arrays
from sparseshield.detect.scores import Floats, sigmoid
from sparseshield.detect.text.vocabulary import Vocabulary
from sparseshield.detect.windowed import WindowedDetector

Arrays = Mapping[str, NDArray[Any]]


@dataclass(eq=False)
class EnsembleDetector(WindowedDetector):
    vocabulary: Vocabulary
    arrays: Arrays

    def _score_windows(self, texts: list[str], threads: int) -> Floats:
        logits = member_logits(tf_idf(word_presence(texts, self.vocabulary), self.arrays["idf"]), self.arrays)
        if "blender" in self.arrays:
            return sigmoid(logits @ self.arrays["blender"][:-1] + self.arrays["blender"][-1])[:, None]
        slope, bias = self.arrays["calibration"]
        return (sigmoid(logits * slope + bias) @ self.arrays["votes"])[:, None]


def word_presence(texts: list[str], vocabulary: Vocabulary) -> csr_array:
    """Build a matrix with a row for each text, and a 1 for each word that it holds."""
    rows = [sorted(set(vocabulary.encode(text))) for text in texts]
    columns = np.fromiter(chain(*rows), np.int32)
    starts = np.cumsum([0, *map(len, rows)], dtype=np.int32)
    return csr_array((np.ones(len(columns), np.float32), columns, starts), (len(rows), len(vocabulary)))


def tf_idf(presence: csr_array, idf: Floats) -> csr_array:
    """Weigh each word by its inverse document frequency, and scale each row to length 1."""
    values = idf[presence.indices]
    lengths = np.sqrt(np.add.reduceat(values**2, presence.indptr[:-1]))
    values = (values / np.repeat(lengths, np.diff(presence.indptr))).astype(np.float32)
    return csr_array((values, presence.indices, presence.indptr), presence.shape)


def member_logits(features: csr_array, arrays: Arrays) -> Floats:
    """Return a column of logits for each of the SVM, the trees and the regression."""
    svm, regression = (features @ arrays["linear"][:-1] + arrays["linear"][-1]).T
    return np.column_stack((svm, _tree_logits(features, arrays), regression))


def _tree_logits(features: csr_array, arrays: Arrays) -> Floats:
    """Walk all posts down all trees at once. A leaf is its own child.

    scikit-learn can save its trees only as a pickle, and a detector's folder holds none.
    """
    used, columns = np.unique(arrays["tree_words"], return_inverse=True)
    values = features[:, used].toarray()
    posts = np.arange(features.shape[0])[:, None]
    nodes = np.tile(arrays["tree_roots"], (len(posts), 1))
    for _ in range(int(arrays["tree_depth"])):
        goes_right = values[posts, columns[nodes]] > arrays["tree_limits"][nodes]
        nodes = arrays["tree_children"][nodes, goes_right.astype(np.intp)]
    return arrays["tree_values"][nodes].sum(axis=1)


def load(folder: Path, manifest: Manifest, name: str) -> EnsembleDetector:
    arrays = read_arrays(folder)
    return EnsembleDetector(name, manifest.threshold, Vocabulary.from_array(arrays["words"]), arrays)
