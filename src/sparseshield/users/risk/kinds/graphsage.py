"""GraphSAGE (Hamilton, Ying and Leskovec 2017): two layers of mean aggregation, with sampled neighbours.

The first layer's inputs never change, so their means over all neighbours are taken once. A step of training then
touches only its batch and the neighbours sampled for the second layer. Scoring uses every neighbour.
"""

import math
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from sparseshield.graph.network import Mask
from sparseshield.jit import kernel
from sparseshield.users.risk.aggregates import degree_columns
from sparseshield.users.risk.dataset import Labelled, Rows
from sparseshield.users.risk.folds import Split, stratified
from sparseshield.users.risk.kinds.base import Base, Explained, restore
from sparseshield.users.risk.neighbours import Matrix
from sparseshield.users.risk.reasons import Topic
from sparseshield.users.risk.scaling import Arrays

HIDDEN_UNITS = 64
LEARNING_RATE = 0.01
DROPOUT = 0.2
WEIGHT_DECAY = 0.05
_SAMPLED_NEIGHBOURS = 16
_BATCH_SIZE = 256
_FULL_RATE_WIDTH = 32  # with more inputs than this, the learning rate falls with their square root
_AVERAGING = 0.02  # the share of each step in the running average of the weights; it is higher at first

_STEPS_PER_CHECK = 20  # or two epochs, if those are fewer
_MAX_CHECKS = 100
_PATIENCE = 8  # checks without a better validation loss
_VALIDATION_FOLDS = 10  # one of these is used for validation
_MAX_VALIDATED = 2000


class Weights(NamedTuple):
    """A saved model's arrays go by these names."""

    first: Matrix  # the first layer, on a user's inputs, their neighbours' mean and a constant
    own: Matrix  # the second layer, on the user's output of the first
    around: Matrix  # the second layer, on the neighbours' mean output of the first
    bias: Matrix
    last: Matrix  # from the second layer to the margin
    last_bias: Matrix


class Batch(NamedTuple):
    inputs: Matrix  # of the users, then of their first sampled neighbours, their second, and so on
    shares: Matrix  # each sampled neighbour's part in the mean: zero for a user without neighbours


class Activations(NamedTuple):
    first: Matrix  # the first layer's outputs for the users, then for each round of sampled neighbours
    neighbour_mean: Matrix  # of the first layer's outputs
    second: Matrix
    margins: Matrix


class _AdamState(NamedTuple):
    """Flat arrays, with an entry for each weight."""

    weights: Matrix
    first_moments: Matrix
    second_moments: Matrix
    averages: Matrix


class Model(Base):
    def prepare(self, topics: list[Topic], scaled: Matrix) -> None:
        degrees = degree_columns(self.data, directed=self.directed)
        usual_degrees = self.preprocessing.setdefault("usual_degrees", degrees.values.mean(axis=0))
        own = np.hstack([scaled, degrees.values - usual_degrees])
        own_topics = topics + degrees.topics
        self.neighbours = self.data.neighbours("both")
        self.matrix = np.hstack([own, self.neighbours.mean(own), np.ones((len(own), 1), np.float32)])
        self.topics = own_topics + [topic.within("{} among neighbours") for topic in own_topics]

    def fit(self, labelled: Labelled, threads: int, *, inductive: bool = False) -> Arrays:
        """Keep the weights that did best on the validation users, and stop once they no longer improve."""
        random = np.random.default_rng(self.seed)
        train, validation = _validation_split(labelled, self.seed)
        batch = self.sample(validation.rows, random)
        importance = class_weights(validation.harmful, labelled)
        best = None
        best_loss = np.inf
        best_check = 0
        for check, weights in enumerate(islice(self.training(train, random), _MAX_CHECKS)):
            margins = forward(weights, batch).margins
            loss = float((np.logaddexp(0, margins) - validation.harmful * margins) @ importance)
            if best is None or loss < best_loss:
                best = weights
                best_loss = loss
                best_check = check
            elif check - best_check == _PATIENCE:
                break
        assert best is not None
        return best._asdict() | {"offset": np.array(labelled.log_odds)}

    def training(self, labelled: Labelled, random: np.random.Generator) -> Iterator[Weights]:
        """Run AdamW without end. Every few steps, yield a running average of the weights, which is steadier."""
        width = self.matrix.shape[1]
        hidden = HIDDEN_UNITS
        shapes = [(width, hidden), (hidden, hidden), (hidden, hidden), (hidden,), (hidden,), (1,)]
        ends = np.cumsum([np.prod(shape) for shape in shapes])

        def as_weights(flat: Matrix) -> Weights:
            return Weights(*map(np.reshape, np.split(flat, ends[:-1]), shapes))

        state = _AdamState._make(np.zeros(ends[-1], np.float32) for _ in _AdamState._fields)
        weights = as_weights(state.weights)  # views, so they follow the state
        for array in (weights.first, weights.own, weights.around, weights.last):
            array[:] = random.uniform(-1, 1, array.shape) / np.sqrt(len(array))
        learning_rate = LEARNING_RATE * min(1, np.sqrt(_FULL_RATE_WIDTH / width))
        steps_per_epoch = math.ceil(len(labelled) / _BATCH_SIZE)
        steps_per_check = min(_STEPS_PER_CHECK, 2 * steps_per_epoch)
        step = 0
        while True:
            for chosen in np.array_split(random.permutation(len(labelled)), steps_per_epoch):
                step += 1
                harmful = labelled.harmful[chosen]
                is_kept = random.random((len(chosen), hidden), np.float32) >= DROPOUT
                dropout_mask = is_kept * np.float32(1 / (1 - DROPOUT))
                batch = self.sample(labelled.rows[chosen], random)
                slopes = gradients(weights, batch, harmful, class_weights(harmful, labelled), dropout_mask)
                averaging = max(_AVERAGING, 4 / (step + 3))
                _adam_step(state, np.concatenate(slopes, axis=None), step, learning_rate, averaging)
                if step % steps_per_check == 0:
                    yield as_weights(state.averages.copy())

    def sample(self, rows: Rows, random: np.random.Generator) -> Batch:
        """Take evenly spaced neighbours from a random start, so that each is as likely as any other."""
        offsets, members = self.neighbours
        degrees = offsets[rows + 1] - offsets[rows]
        starts = random.integers(np.maximum(degrees, 1))
        picks = (np.arange(_SAMPLED_NEIGHBOURS)[:, None] * degrees + starts) // _SAMPLED_NEIGHBOURS
        sampled = members.take(offsets[rows] + picks, mode="clip")
        shares = np.where(degrees[:, None] > 0, np.float32(1 / _SAMPLED_NEIGHBOURS), np.float32(0))
        return Batch(self.matrix.take(np.concatenate([rows, sampled.ravel()]), axis=0), shares)

    def explain(self, fitted: Arrays, batches: list[Rows]) -> Iterator[Explained]:
        """A contribution is the gradient times the input. The second layer's neighbours count as one topic."""
        weights = restore(Weights, fitted)
        first = np.maximum(self.matrix @ weights.first, 0)
        from_neighbours = self.neighbours.mean(first) @ weights.around
        usual = from_neighbours.mean(axis=0)
        topics = [*self.topics, Topic("the wider circle", has_level=False)]  # in the place of the constant input
        for rows in batches:
            values = self.matrix[rows]
            second = np.maximum(first[rows] @ weights.own + from_neighbours[rows] + weights.bias, 0)
            slopes = (second > 0) * weights.last
            contributions = (slopes @ weights.own.T * (first[rows] > 0)) @ weights.first.T * values
            contributions[:, -1] = (slopes * (from_neighbours[rows] - usual)).sum(axis=1)
            yield Explained(second @ weights.last + weights.last_bias + fitted["offset"], contributions, values, topics)


def class_weights(harmful: Mask, labelled: Labelled) -> Matrix:
    """Return each user's weight in a mean in which the two classes of `labelled` count alike."""
    counts = labelled.counts
    shares = np.where(harmful, counts.harmful, counts.normal).astype(np.float32) / len(labelled)
    return 1 / (2 * len(harmful) * shares)


def forward(weights: Weights, batch: Batch, dropout_mask: Matrix | float = 1.0) -> Activations:
    first = (batch.inputs @ weights.first).reshape(-1, len(batch.shares), HIDDEN_UNITS)
    np.maximum(first, 0, out=first)
    neighbour_mean = first[1:].sum(axis=0) * batch.shares
    second = np.maximum(first[0] @ weights.own + neighbour_mean @ weights.around + weights.bias, 0) * dropout_mask
    return Activations(first, neighbour_mean, second, margins=second @ weights.last + weights.last_bias)


def gradients(weights: Weights, batch: Batch, harmful: Mask, importance: Matrix, dropout_mask: Matrix) -> Weights:
    """Return the gradients of the cross-entropy, in which each user counts by their `importance`."""
    first, neighbour_mean, second, margins = forward(weights, batch, dropout_mask)
    errors = (expit(margins) - harmful) * importance
    slopes = errors[:, None] * weights.last * dropout_mask * (second > 0)
    own = first[0].T @ slopes  # before `first` is overwritten
    _backpropagate(first, slopes @ weights.own.T, slopes @ weights.around.T * batch.shares)
    return Weights(
        first=batch.inputs.T @ first.reshape(-1, HIDDEN_UNITS),
        own=own,
        around=neighbour_mean.T @ slopes,
        bias=slopes.sum(axis=0),
        last=errors @ second,
        last_bias=errors.sum(keepdims=True),
    )


def _validation_split(labelled: Labelled, seed: int) -> Split:
    rarer_count = min(labelled.counts)
    if rarer_count < 2:  # that class cannot be on both sides
        return Split(labelled, labelled)
    fold_count = max(min(_VALIDATION_FOLDS, rarer_count), len(labelled) // _MAX_VALIDATED)
    return stratified(labelled, fold_count, seed)[0]


@kernel
def _backpropagate(first: Matrix, user_slopes: Matrix, neighbour_slopes: Matrix) -> None:
    """Replace the first layer's outputs by their gradients."""
    for sample in range(len(first)):
        outputs = first[sample].ravel()
        slopes = (neighbour_slopes if sample else user_slopes).ravel()
        for index in range(len(slopes)):
            outputs[index] = slopes[index] * np.float32(outputs[index] > 0)  # without a branch, it is vectorised


@kernel
def _adam_step(state: _AdamState, slopes: Matrix, step: int, rate: float, averaging: float) -> None:
    """Take a step of AdamW, with betas of 0.9 and 0.99, and move the running average."""
    weights, means, squares, averages = state
    size = rate * np.sqrt(1 - 0.99**step) / (1 - 0.9**step)
    for index, slope in enumerate(slopes):
        # The tiny terms keep a dead unit's moments from sinking into denormal numbers, which are slow.
        means[index] += 0.1 * (slope - means[index]) + 1e-20
        squares[index] += 0.01 * (slope * slope - squares[index]) + 1e-20
        weights[index] -= size * means[index] / (np.sqrt(squares[index]) + 1e-8) + rate * WEIGHT_DECAY * weights[index]
        averages[index] += averaging * (weights[index] - averages[index])
