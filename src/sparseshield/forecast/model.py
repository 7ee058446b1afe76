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
        _predict(self._layers, features, _layer_vectors(), outputs)
        return np.exp(np.minimum(outputs, _MAX_LOG_RATE))

    def trained(self, examples: Examples, row_count: int, step_size: float, random: np.random.Generator) -> "Model":
        """Return a copy trained further by Adam, on so many rows drawn at random, with steps that shrink to nothing."""
        parameters = self.parameters.copy()
        gradient, mean, square = np.zeros((3, len(parameters)), np.float32)
        layers = _layers(parameters)
        gradients = _layers(gradient)
        values = _layer_vectors()
        errors = _layer_vectors()
        step_count = max(row_count // _BATCH, 1)
        for step in range(1, step_count + 1):
            rows = random.integers(len(examples.weights), size=_BATCH)
            _add_gradients(layers, examples, rows, values, errors, gradients)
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


def _layer_vectors() -> Layers:
    """Make a vector for the outputs of each layer."""
    return Layers(*(np.zeros(width, np.float32) for width in _WIDTHS[1:]))


@inline
def _apply_layer(layer: Float32s, inputs: Float32s, outputs: Float32s, width: int) -> None:
    """Inputs of zero or less count as zero, which is the rectifier. `width` is a constant, so the loops unroll."""
    for column in range(width):
        outputs[column] = layer[len(inputs), column]
    for row in range(len(inputs)):
        value = inputs[row]
        if value > 0:
            for column in range(width):
                outputs[column] += value * layer[row, column]


@inline
def _forward(layers: Layers, features: Float32s, values: Layers) -> None:
    _apply_layer(layers.first, features, values.first, _WIDTHS[1])
    _apply_layer(layers.second, values.first, values.second, _WIDTHS[2])
    _apply_layer(layers.last, values.second, values.last, _WIDTHS[3])


@inline
def _add_layer_gradient(gradient: Float32s, inputs: Float32s, errors: Float32s, width: int) -> None:
    for column in range(width):
        gradient[len(inputs), column] += errors[column]
    for row in range(len(inputs)):
        value = inputs[row]
        if value > 0:
            for column in range(width):
                gradient[row, column] += value * errors[column]


@inline
def _backpropagate(layer: Float32s, inputs: Float32s, errors: Float32s, input_errors: Float32s, width: int) -> None:
    for row in range(len(inputs)):
        total = np.float32(0)
        if inputs[row] > 0:
            for column in range(width):
                total += layer[row, column] * errors[column]
        input_errors[row] = total


@vector_kernel
def _predict(layers: Layers, features: Float32s, values: Layers, outputs: Float32s) -> None:
    for row in range(len(features)):
        _forward(layers, features[row], values)
        for column in range(OUTPUTS):
            outputs[row, column] = values.last[column]


@vector_kernel
def _add_gradients(
    layers: Layers, examples: Examples, rows: NDArray[np.int64], values: Layers, errors: Layers, gradients: Layers
) -> None:
    """Add the gradients of Poisson's loss for one user's pass, and of the negative binomial's for counts of many."""
    for row in rows:
        features = examples.features[row]
        _forward(layers, features, values)
        for column in range(OUTPUTS):
            expected = np.exp(min(values.last[column], np.float32(_MAX_LOG_RATE))) * examples.exposures[row, column]
            residual = expected - examples.counts[row, column]
            if column == ONWARD or not examples.is_user[row]:
                residual /= 1 + _OVERDISPERSION * expected
            errors.last[column] = examples.weights[row] * residual
        _add_layer_gradient(gradients.last, values.second, errors.last, _WIDTHS[3])
        _backpropagate(layers.last, values.second, errors.last, errors.second, _WIDTHS[3])
        _add_layer_gradient(gradients.second, values.first, errors.second, _WIDTHS[2])
        _backpropagate(layers.second, values.first, errors.second, errors.first, _WIDTHS[2])
        _add_layer_gradient(gradients.first, features, errors.first, _WIDTHS[1])


@vector_kernel
def _adam_step(
    parameters: Float32s, gradient: Float32s, mean: Float32s, square: Float32s, step: int, size: float
) -> None:
    square_rate = np.float32(max(_SQUARE_RATE, 1 / step))
    for place in range(len(parameters)):
        mean[place] += np.float32(_MEAN_RATE) * (gradient[place] - mean[place])
        # Not `** 2`: Numba compiles that once in a process, with the flags of whichever kernel needs it first. The
        # rounding, and so every seeded plan, would then depend on the order in which the kernels were compiled.
        square[place] += square_rate * (gradient[place] * gradient[place] - square[place])
        update = (
            mean[place] / (np.sqrt(square[place]) + np.float32(_EPSILON))
            + np.float32(_WEIGHT_DECAY) * parameters[place]
        )
        parameters[place] -= np.float32(size) * update
        gradient[place] = 0
