"""Fit the compact detector's weights, and calibrate scores."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparseshield.detect.scores import Floats, sigmoid
from sparseshield.detect.text.cleaning import Bytes, CleanText, Offsets
from sparseshield.detect.text.features import (
    FEATURE_COUNT,
    feature_buffer,
    hash_features,
    linear_logits,
    quantised,
    weigh,
)
from sparseshield.jit import kernel
from sparseshield.progress import task

Weights = NDArray[np.float32]

_INITIAL_SQUARES = 1e-3  # AdaGrad's running total, which it divides by
_BIAS_PULL = 0.01  # towards 0 in calibration, where each weight is pulled with strength 1
_NEWTON_STEPS = 30


def fit_linear(
    text: CleanText,
    targets: Floats,
    held_out: NDArray[np.bool_],
    *,
    importance: Floats | None = None,
    epochs: int = 4,
    learning_rate: float = 0.3,
    seed: int = 0,
) -> dict[str, NDArray[Any]]:
    """Fit a logistic regression by AdaGrad, calibrate it on the held-out posts, and return a compact detector's arrays.

    `targets` has a row of hate and offensive for each post, NaN where unknown. Features are hashed as they are
    needed, so memory is that of the text.
    """
    spans = np.column_stack((text.starts[:-1], text.starts[1:]))
    random = np.random.default_rng(seed)
    importance = np.ones(len(spans)) if importance is None else importance
    weights = np.zeros((FEATURE_COUNT + 1, 2), np.float32)  # the last row is the bias
    squares = np.full_like(weights, _INITIAL_SQUARES)
    with task("Training", epochs) as advance:
        for _ in range(epochs):
            order = random.permutation(np.flatnonzero(~held_out))
            _adagrad_epoch(text.data, spans, targets, importance, order, learning_rate, weights, squares)
            advance(1)
    logits = linear_logits(text.data, spans[held_out], weights)
    slope, bias = np.transpose([calibrate(logits[:, [head]], targets[held_out, head]) for head in range(2)])
    rounded, step = quantised(weights[:-1])
    return {"weights": rounded, "scale": step * slope, "bias": bias}


def calibrate(logits: Floats, targets: Floats) -> Floats:
    """Fit a weight for each column and then a bias, which together turn logits into probabilities (Platt 1999).

    The weights lean towards a plain average, which decides when there are few posts.
    """
    known = ~np.isnan(targets)
    column_count = logits.shape[1]
    inputs = np.c_[logits[known], np.ones(known.sum())]
    prior = np.r_[np.full(column_count, 1 / column_count), 0]
    pull = np.diag(np.r_[np.ones(column_count), _BIAS_PULL])
    weights = np.zeros_like(prior)
    for _ in range(_NEWTON_STEPS):
        chances = sigmoid(inputs @ weights)
        gradient = inputs.T @ (chances - targets[known]) + pull @ (weights - prior)
        hessian = (inputs.T * chances * (1 - chances)) @ inputs + pull
        weights -= np.linalg.solve(hessian, gradient)
    return weights


@kernel
def _adagrad_epoch(
    data: Bytes,
    spans: Offsets,
    targets: Floats,
    importance: Floats,
    order: Offsets,
    rate: float,
    weights: Weights,
    squares: Weights,
) -> None:
    buffer = feature_buffer(spans)
    for row in order:
        features = buffer[: hash_features(data[spans[row, 0] : spans[row, 1]], buffer)]
        for head, logit in enumerate(weigh(features, weights)):
            chance = 1 / (1 + np.exp(-logit - weights[-1, head]))
            error = importance[row] * (chance - targets[row, head])
            if np.isnan(error) or len(features) == 0:
                continue
            squares[-1, head] += error * error
            weights[-1, head] -= rate * error / np.sqrt(squares[-1, head])
            gradient = np.float32(error / np.sqrt(len(features)))
            step = np.float32(rate * gradient)
            for feature in features:
                squares[feature, head] += gradient * gradient
                weights[feature, head] -= step / np.sqrt(squares[feature, head])
