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

from sparseshield.forecast.candidates import Float32s
from sparseshield.forecast.features import FEATURE_COUNT
from sparseshield.graph.network import Floats, Mask
from sparseshield.jit import helper, lean_kernel
from sparseshield.times import DAY, HOUR, MINUTE

PRIOR_FILE = Path(__file__).with_name("prior.npy")

# The first outputs are for passing the post on within each span of the time ahead.
SPAN_ENDS = np.array([10 * MINUTE, HOUR, 6 * HOUR, 2 * DAY, 14 * DAY])
SPANS = len(SPAN_ENDS)
ONWARD = SPANS  # the further passes that are seen to come through a user who passes it on
FIRST_HAND = SPANS + 1  # passing it on at any time, other than through someone who has yet to pass it on
SPAN_SHARES = np.array([0.2, 0.3, 0.3, 0.15, 0.05])  # about how much of that lies in each span
OUTPUTS = 8  # the last is unused

_WIDTHS = (FEATURE_COUNT, 48, 32, OUTPUTS)
_LOG_ENDS = np.log1p(np.append(0, SPAN_ENDS) / MINUTE)
_BATCH = 128
_WEIGHT_DECAY = 0.05
_WARM_UP_STEPS = 30
_MEAN_RATE = 0.1  # Adam's 1 - β₁
_SQUARE_RATE = 0.01  # Adam's 1 - β₂
_EPSILON = 1e-6
_FIRST_LOG_RATE = -5  # of an untrained model: passes are rare
_MAX_LOG_RATE = 10
_OVERDISPERSION = 0.25  # counts vary more than Poisson's, so one viral post must not outweigh the rest


class Examples(NamedTuple):
    """Rows to train on. For each output, a row has the count that was seen and the exposure in which it was."""

    features: Float32s
    counts: Float32s
    exposures: Float32s
    weights: Float32s
    is_user: Mask  # false for a row of everyone else


class Layers(NamedTuple):
    """An array for each layer. For parameters they are views of one vector, and the last row of each is its bias."""

    first: Float32s
    second: Float32s
    last: Float32s


class _Batch(NamedTuple):
    """The inputs, and each layer's outputs. Each has a column for each example, so that inner loops are long."""

    features: Float32s
    first: Float32s
    second: Float32s
    last: Float32s


class _Scratch(NamedTuple):
    """What a step of training writes to."""

    values: _Batch
    errors: _Batch
    errors_by_example: Layers


def exposures_for(durations: NDArray[np.int64]) -> Floats:
    """Return the share of each span that lies within each duration. Interest fades, so shares go by logarithms."""
    within = np.log1p(np.maximum(durations, 0) / MINUTE)[:, None] - _LOG_ENDS[:-1]
    return np.minimum(np.maximum(within / (_LOG_ENDS[1:] - _LOG_ENDS[:-1]), 0), 1)


class Model:
    """The network's parameters. It is never changed, so one thread may train a copy while another predicts."""

    def __init__(self, parameters: Float32s) -> None:
        self.parameters = parameters
        self._layers = _layers(parameters)

    @classmethod
    def untrained(cls, random: np.random.Generator) -> "Model":
        shapes = pairwise(_WIDTHS)
        first, second, last = (random.normal(0, width**-0.5, (width + 1, next_width)) for width, next_width in shapes)
        last /= 10
        last[-1] = _FIRST_LOG_RATE
        return cls(np.concatenate([first, second, last], axis=None, dtype=np.float32))

    def rates(self, features: Float32s) -> Float32s:
        outputs = np.empty((len(features), OUTPUTS), np.float32)
        _predict(self._layers, features, _new_batch(), outputs)
        return np.exp(np.minimum(outputs, _MAX_LOG_RATE))

    def trained(self, examples: Examples, row_count: int, step_size: float, random: np.random.Generator) -> "Model":
        """Return a copy trained further by Adam, on so many rows drawn at random, with steps that shrink to nothing."""
        parameters = self.parameters.copy()
        gradient, mean, square = np.zeros((3, len(parameters)), np.float32)
        layers = _layers(parameters)
        gradients = _layers(gradient)
        scratch = _new_scratch()
        step_count = max(row_count // _BATCH, 1)
        for step in range(1, step_count + 1):
            rows = random.integers(len(examples.weights), size=_BATCH)
            _add_gradients(layers, examples, rows, scratch, gradients)
            size = step_size * min(step / _WARM_UP_STEPS, 1 - step / step_count)
            _adam_step(parameters, gradient, mean, square, step, size)
        return Model(parameters)


@cache
def prior() -> Model:
    """Load the model that a young community starts from. `recipe/train_forecast.py` trains it on generated streams."""
    return Model(np.load(PRIOR_FILE))


def _layers(parameters: Float32s) -> Layers:
    layers = []
    start = 0
    for width, next_width in pairwise(_WIDTHS):
        end = start + (width + 1) * next_width
        layers.append(parameters[start:end].reshape(width + 1, next_width))
        start = end
    return Layers(*layers)


def _new_batch() -> _Batch:
    return _Batch(*(np.zeros((width, _BATCH), np.float32) for width in _WIDTHS))


def _new_scratch() -> _Scratch:
    by_example = Layers(*(np.zeros((_BATCH, width), np.float32) for width in _WIDTHS[1:]))
    return _Scratch(_new_batch(), _new_batch(), by_example)


@helper
def _add_product(left: Float32s, right: Float32s, total: Float32s) -> None:
    """Add a product of matrices. BLAS is not used, since it may start threads and round by how many there are."""
    in_fours = len(right) - len(right) % 4  # four terms at a time spare three in four loads and stores of `total`
    for row in range(len(total)):
        for term in range(0, in_fours, 4):
            first, second, third, fourth = (
                left[row, term],
                left[row, term + 1],
                left[row, term + 2],
                left[row, term + 3],
            )
            for column in range(total.shape[1]):
                early = first * right[term, column] + second * right[term + 1, column]
                late = third * right[term + 2, column] + fourth * right[term + 3, column]
                total[row, column] += early + late
        for term in range(in_fours, len(right)):
            for column in range(total.shape[1]):
                total[row, column] += left[row, term] * right[term, column]


@helper
def _apply_layer(layer: Float32s, inputs: Float32s, outputs: Float32s) -> None:
    """Inputs below zero are set to zero first, which is the rectifier."""
    for unit in range(len(inputs)):
        for column in range(_BATCH):
            inputs[unit, column] = max(inputs[unit, column], np.float32(0))
    for unit in range(len(outputs)):
        for column in range(_BATCH):
            outputs[unit, column] = layer[-1, unit]
    _add_product(layer.T, inputs, outputs)


@helper
def _forward(layers: Layers, values: _Batch) -> None:
    _apply_layer(layers.first, values.features, values.first)
    _apply_layer(layers.second, values.first, values.second)
    _apply_layer(layers.last, values.second, values.last)


@helper
def _add_layer_gradient(gradient: Float32s, inputs: Float32s, errors: Float32s, by_example: Float32s) -> None:
    """The errors are transposed into `by_example`, since a sum along a row cannot use vector instructions."""
    for column in range(_BATCH):
        for output in range(len(errors)):
            by_example[column, output] = errors[output, column]
        for output in range(len(errors)):
            gradient[-1, output] += by_example[column, output]
    _add_product(inputs, by_example, gradient[:-1])


@helper
def _backpropagate(layer: Float32s, inputs: Float32s, errors: Float32s, input_errors: Float32s) -> None:
    input_errors[:] = 0
    _add_product(layer, errors, input_errors)
    for unit in range(len(inputs)):
        for column in range(_BATCH):
            input_errors[unit, column] *= inputs[unit, column] > 0


@lean_kernel
def _predict(layers: Layers, features: Float32s, values: _Batch, outputs: Float32s) -> None:
    for first in range(0, len(features), _BATCH):
        size = min(_BATCH, len(features) - first)
        for column in range(size):
            for unit in range(FEATURE_COUNT):
                values.features[unit, column] = features[first + column, unit]
        _forward(layers, values)
        for column in range(size):
            for unit in range(OUTPUTS):
                outputs[first + column, unit] = values.last[unit, column]


@lean_kernel
def _add_gradients(
    layers: Layers, examples: Examples, rows: NDArray[np.int64], scratch: _Scratch, gradients: Layers
) -> None:
    """Add the gradients of Poisson's loss for one user's pass, and of the negative binomial's for counts of many.

    There are `_BATCH` rows.
    """
    values, errors, by_example = scratch
    for column, row in enumerate(rows):
        for unit in range(FEATURE_COUNT):
            values.features[unit, column] = examples.features[row, unit]
    _forward(layers, values)
    for column, row in enumerate(rows):
        for unit in range(OUTPUTS):
            expected = np.exp(min(values.last[unit, column], np.float32(_MAX_LOG_RATE))) * examples.exposures[row, unit]
            residual = expected - examples.counts[row, unit]
            if unit == ONWARD or not examples.is_user[row]:
                residual /= 1 + _OVERDISPERSION * expected
            errors.last[unit, column] = examples.weights[row] * residual
    _add_layer_gradient(gradients.last, values.second, errors.last, by_example.last)
    _backpropagate(layers.last, values.second, errors.last, errors.second)
    _add_layer_gradient(gradients.second, values.first, errors.second, by_example.second)
    _backpropagate(layers.second, values.first, errors.second, errors.first)
    _add_layer_gradient(gradients.first, values.features, errors.first, by_example.first)


@lean_kernel
def _adam_step(
    parameters: Float32s, gradient: Float32s, mean: Float32s, square: Float32s, step: int, size: float
) -> None:
    square_rate = np.float32(max(_SQUARE_RATE, 1 / step))
    for place in range(len(parameters)):
        mean[place] += np.float32(_MEAN_RATE) * (gradient[place] - mean[place])
        square[place] += square_rate * (gradient[place] * gradient[place] - square[place])
        update = (
            mean[place] / (np.sqrt(square[place]) + np.float32(_EPSILON))
            + np.float32(_WEIGHT_DECAY) * parameters[place]
        )
        parameters[place] -= np.float32(size) * update
        gradient[place] = 0
