"""A small neural network from a row of features to rates, and its training.

Every output is the logarithm of a rate, and is learnt from a count and the exposure in which it was seen. So a post
that is still young teaches as much as has been seen of it, and no more.

Boosted trees caught less on real histories, took twice as long to fit, and cannot go on from a shipped prior.
"""

from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparseshield.forecast.candidates import Weights
from sparseshield.forecast.features import FEATURE_COUNT
from sparseshield.graph.network import Floats, Mask
from sparseshield.jit import inline, vector_kernel
from sparseshield.times import DAY, HOUR, MINUTE

PRIOR_FILE = Path(__file__).with_name("prior.npy")

# The first outputs are for passing the post on within each span of the time ahead.
SPAN_ENDS = np.array([10 * MINUTE, HOUR, 6 * HOUR, 2 * DAY, 14 * DAY])
SPANS = len(SPAN_ENDS)
ONWARD = SPANS  # the further passes that are seen to come through a user who passes it on
FIRST_HAND = SPANS + 1  # passing it on at any time, other than through someone who has yet to pass it on
SPAN_SHARES = np.array([0.2, 0.3, 0.3, 0.15, 0.05])  # about how much of that lies in each span
OUTPUTS = 8  # one is unused, which fills the processor's vectors

_WIDTHS = (FEATURE_COUNT, 48, 32, OUTPUTS)
_LOG_ENDS = np.log1p(np.append(0, SPAN_ENDS) / MINUTE)
_BATCH = 128
_DECAY = 0.05
_CLUMPING = 0.25  # counts vary more than Poisson's, so one viral post must not outweigh the rest


class Examples(NamedTuple):
    features: Weights
    counts: Weights
    exposures: Weights
    weights: Weights
    is_user: Mask  # false for a row of everyone else


class Layers(NamedTuple):
    """Views of one vector. The last row of each is its bias."""

    first: Weights
    second: Weights
    last: Weights


def exposures_for(durations: NDArray[np.int64]) -> Floats:
    """The share of each span that lies within each duration. Interest fades, so the shares go by logarithms."""
    within = np.log1p(np.maximum(durations, 0) / MINUTE)[:, None] - _LOG_ENDS[:-1]
    return np.minimum(np.maximum(within / (_LOG_ENDS[1:] - _LOG_ENDS[:-1]), 0), 1)


class Model:
    def __init__(self, parameters: Weights) -> None:
        self.parameters = parameters
        self._layers = _layers(parameters)

    @classmethod
    def untrained(cls, random: np.random.Generator) -> "Model":
        shapes = pairwise(_WIDTHS)
        first, second, last = (random.normal(0, width**-0.5, (width + 1, next_width)) for width, next_width in shapes)
        last /= 10
        last[-1] = -5
        return cls(np.concatenate([first, second, last], axis=None, dtype=np.float32))

    def rates(self, features: Weights) -> Weights:
        outputs = np.empty((len(features), OUTPUTS), np.float32)
        _predict(self._layers, features, _scratch(), outputs)
        return np.exp(np.minimum(outputs, 10))

    def trained(self, examples: Examples, row_count: int, step_size: float, random: np.random.Generator) -> "Model":
        """A copy that has gone on by Adam, over so many rows drawn at random, with steps that shrink to nothing."""
        parameters = self.parameters.copy()
        gradient, mean, square = np.zeros((3, len(parameters)), np.float32)
        layers, gradients, scratch, errors = _layers(parameters), _layers(gradient), _scratch(), _scratch()
        step_count = max(row_count // _BATCH, 1)
        for step in range(1, step_count + 1):
            _add_gradients(
                layers, examples, random.integers(len(examples.weights), size=_BATCH), scratch, errors, gradients
            )
            _descend(parameters, gradient, mean, square, step, step_size * min(step / 30, 1 - step / step_count))
        return Model(parameters)


@cache
def prior() -> Model:
    """What a young community starts from. It was trained on generated streams alone, by `recipe/train_forecast.py`."""
    return Model(np.load(PRIOR_FILE))


def _layers(parameters: Weights) -> Layers:
    layers, start = [], 0
    for width, next_width in pairwise(_WIDTHS):
        end = start + (width + 1) * next_width
        layers.append(parameters[start:end].reshape(width + 1, next_width))
        start = end
    return Layers(*layers)


def _scratch() -> Layers:
    """A vector for what comes out of each layer."""
    return Layers(*(np.zeros(width, np.float32) for width in _WIDTHS[1:]))


@inline
def _apply(layer: Weights, inputs: Weights, outputs: Weights, width: int) -> None:
    """Inputs of zero or less count as zero, which is the rectifier. `width` is a constant, so the loops unroll."""
    for column in range(width):
        outputs[column] = layer[len(inputs), column]
    for row in range(len(inputs)):
        value = inputs[row]
        if value > 0:
            for column in range(width):
                outputs[column] += value * layer[row, column]


@inline
def _forward(layers: Layers, features: Weights, values: Layers) -> None:
    _apply(layers.first, features, values.first, _WIDTHS[1])
    _apply(layers.second, values.first, values.second, _WIDTHS[2])
    _apply(layers.last, values.second, values.last, _WIDTHS[3])


@inline
def _learn(gradient: Weights, inputs: Weights, errors: Weights, width: int) -> None:
    for column in range(width):
        gradient[len(inputs), column] += errors[column]
    for row in range(len(inputs)):
        value = inputs[row]
        if value > 0:
            for column in range(width):
                gradient[row, column] += value * errors[column]


@inline
def _blame(layer: Weights, inputs: Weights, errors: Weights, input_errors: Weights, width: int) -> None:
    for row in range(len(inputs)):
        total = np.float32(0)
        if inputs[row] > 0:
            for column in range(width):
                total += layer[row, column] * errors[column]
        input_errors[row] = total


@vector_kernel
def _predict(layers: Layers, features: Weights, values: Layers, outputs: Weights) -> None:
    for row in range(len(features)):
        _forward(layers, features[row], values)
        for column in range(OUTPUTS):
            outputs[row, column] = values.last[column]


@vector_kernel
def _add_gradients(
    layers: Layers, examples: Examples, rows: NDArray[np.int64], values: Layers, errors: Layers, gradients: Layers
) -> None:
    """Of Poisson's loss for one user's pass, and of the negative binomial's for counts of many."""
    for row in rows:
        features = examples.features[row]
        _forward(layers, features, values)
        for column in range(OUTPUTS):
            expected = np.exp(min(values.last[column], np.float32(10))) * examples.exposures[row, column]
            surplus = expected - examples.counts[row, column]
            if column == ONWARD or not examples.is_user[row]:
                surplus /= 1 + _CLUMPING * expected
            errors.last[column] = examples.weights[row] * surplus
        _learn(gradients.last, values.second, errors.last, _WIDTHS[3])
        _blame(layers.last, values.second, errors.last, errors.second, _WIDTHS[3])
        _learn(gradients.second, values.first, errors.second, _WIDTHS[2])
        _blame(layers.second, values.first, errors.second, errors.first, _WIDTHS[2])
        _learn(gradients.first, features, errors.first, _WIDTHS[1])


@vector_kernel
def _descend(parameters: Weights, gradient: Weights, mean: Weights, square: Weights, step: int, size: float) -> None:
    memory = np.float32(max(0.01, 1 / step))
    for place in range(len(parameters)):
        mean[place] += np.float32(0.1) * (gradient[place] - mean[place])
        square[place] += memory * (gradient[place] ** 2 - square[place])
        pull = mean[place] / (np.sqrt(square[place]) + np.float32(1e-6)) + np.float32(_DECAY) * parameters[place]
        parameters[place] -= np.float32(size) * pull
        gradient[place] = 0
