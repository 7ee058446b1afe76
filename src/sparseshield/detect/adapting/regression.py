"""A logistic regression that starts from the default's logit, and leaves it only as far as the labels demand."""

from typing import NamedTuple

import numpy as np
from scipy import optimize

from sparseshield.detect.adapting.sample import Sample
from sparseshield.detect.kinds.adapted import CONSTANT_COLUMN, FIRST_SUMMARY_COLUMN, LOGIT_COLUMN, REREAD_COLUMN
from sparseshield.detect.scores import Floats, Mask, sigmoid

# The standard deviation that each kind of weight is expected to have, for features of length 1.
_SLOPE_SPREAD = 0.5
_BIAS_SPREAD = 10.0
_REREAD_SPREAD = 0.5
_SUMMARY_SPREADS = (0.7, 1.5)  # the screen's, the reader's
_NGRAM_SPREAD = 2.0
_MAX_STEPS = 100


class Weights(NamedTuple):
    dense: Floats
    ngrams: Floats

    def scores(self, sample: Sample) -> Floats:
        return sigmoid(sample.worst(sample.dense @ self.dense + sample.ngrams @ self.ngrams))


def unchanged(sample: Sample) -> Weights:
    """Return the weights that give the default's own scores."""
    dense = np.zeros(sample.dense.shape[1])
    dense[LOGIT_COLUMN] = 1
    return Weights(dense, np.zeros(sample.ngrams.shape[1]))


def fit(sample: Sample, is_used: Mask, summary_sizes: tuple[int, int]) -> Weights:
    """Fit the weights to the posts that `is_used` marks. The stretch that the default finds worst stands for each."""
    worst_first = np.lexsort((-sample.dense[:, LOGIT_COLUMN], sample.owners))
    rows = worst_first[sample.firsts][is_used]
    labels = sample.labels[is_used]
    default_logits = sample.dense[rows, LOGIT_COLUMN]
    basis = _basis(sample.dense[rows], summary_sizes)
    dense = sample.dense[rows] @ basis
    columns = np.unique(sample.ngrams[rows].indices)
    ngrams = sample.ngrams[rows][:, columns] * _NGRAM_SPREAD
    width = dense.shape[1]

    def loss_and_gradient(weights: Floats) -> tuple[float, Floats]:
        logits = default_logits + dense @ weights[:width] + ngrams @ weights[width:]
        errors = sigmoid(logits) - labels
        loss = np.sum(np.logaddexp(0, logits) - labels * logits) + weights @ weights / 2
        return loss, np.concatenate([errors @ dense, errors @ ngrams]) + weights

    start = np.zeros(width + len(columns))
    found = optimize.minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options={"maxiter": _MAX_STEPS}).x
    weights = unchanged(sample)
    weights.dense[:] += basis @ found[:width]
    weights.ngrams[columns] = _NGRAM_SPREAD * found[width:]
    return weights


def _basis(dense: Floats, summary_sizes: tuple[int, int]) -> Floats:
    """Build a matrix that centres and scales the dense features, so that each weight is expected to be of size 1."""
    basis = np.zeros((dense.shape[1], dense.shape[1]))
    basis[LOGIT_COLUMN, LOGIT_COLUMN] = _SLOPE_SPREAD
    basis[CONSTANT_COLUMN, LOGIT_COLUMN] = -_SLOPE_SPREAD * dense[:, LOGIT_COLUMN].mean()
    basis[CONSTANT_COLUMN, CONSTANT_COLUMN] = _BIAS_SPREAD
    basis[REREAD_COLUMN, REREAD_COLUMN] = _REREAD_SPREAD
    first = FIRST_SUMMARY_COLUMN
    markers = (CONSTANT_COLUMN, REREAD_COLUMN)  # each is 1 in the rows that have that network's summary
    for size, spread, marker in zip(summary_sizes, _SUMMARY_SPREADS, markers, strict=True):
        columns = np.arange(first, first + size)
        summaries = dense[dense[:, marker] == 1][:, columns]
        if len(summaries) > 1:
            scale = spread / max(np.sqrt(summaries.var(axis=0).sum()), 1e-3)
            basis[columns, columns] = scale
            basis[marker, columns] = -scale * summaries.mean(axis=0)
        first += size
    return basis
