"""A logistic regression that starts from the default's logit, and leaves it only as far as the labels demand."""

from typing import NamedTuple

import numpy as np
from scipy import optimize

from sparseshield.detect.adapting.sample import Sample
from sparseshield.detect.scores import Floats, Mask, sigmoid

# The standard deviation that each kind of weight is expected to have, for features of length 1.
_SLOPE_SPREAD, _BIAS_SPREAD, _REREAD_SPREAD = 0.5, 10.0, 0.5
_SUMMARY_SPREADS = (0.7, 1.5)  # the screen's, the reader's
_NGRAM_SPREAD = 2.0
_MOST_STEPS = 100


class Weights(NamedTuple):
    dense: Floats
    ngrams: Floats

    def scores(self, sample: Sample) -> Floats:
        return sigmoid(sample.worst(sample.dense @ self.dense + sample.ngrams @ self.ngrams))


def unchanged(sample: Sample) -> Weights:
    """The weights that give the default's own scores."""
    dense = np.zeros(sample.dense.shape[1])
    dense[0] = 1
    return Weights(dense, np.zeros(sample.ngrams.shape[1]))


def fit(sample: Sample, is_used: Mask, summary_sizes: tuple[int, int]) -> Weights:
    """Each post is stood for by the stretch that the default finds worst."""
    owners = sample.owners
    rows = np.lexsort((-sample.dense[:, 0], owners))[sample.firsts][is_used]
    labels = sample.labels[is_used]
    default_logits = sample.dense[rows, 0]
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
    found = optimize.minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options={"maxiter": _MOST_STEPS}).x
    weights = unchanged(sample)
    weights.dense[:] += basis @ found[:width]
    weights.ngrams[columns] = _NGRAM_SPREAD * found[width:]
    return weights


def _basis(dense: Floats, summary_sizes: tuple[int, int]) -> Floats:
    """A matrix that centres the columns of `describe` and scales them, so that each weight is expected near 1."""
    one, is_reread = 1, 2
    basis = np.zeros((dense.shape[1],) * 2)
    basis[0, 0] = _SLOPE_SPREAD
    basis[one, 0] = -_SLOPE_SPREAD * dense[:, 0].mean()
    basis[one, one] = _BIAS_SPREAD
    basis[is_reread, is_reread] = _REREAD_SPREAD
    first = 3
    for size, spread, marker in zip(summary_sizes, _SUMMARY_SPREADS, (one, is_reread), strict=True):
        columns = np.arange(first, first + size)
        summaries = dense[dense[:, marker] == 1][:, columns]
        if len(summaries) > 1:
            scale = spread / max(np.sqrt(summaries.var(axis=0).sum()), 1e-3)
            basis[columns, columns] = scale
            basis[marker, columns] = -scale * summaries.mean(axis=0)
        first += size
    return basis
