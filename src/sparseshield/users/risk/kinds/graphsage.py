"""GraphSAGE (Hamilton, Ying and Leskovec 2017): two layers of mean aggregation, with sampled neighbours.

The first layer's inputs never change, so their means over all neighbours are taken once. A step of training then
touches only its batch and the neighbours sampled for the second layer. Scoring uses every neighbour.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from sparseshield.graph.network import Mask
from sparseshield.jit import kernel
from sparseshield.users.risk.aggregates import degree_columns
from sparseshield.users.risk.dataset import Labelled, Rows
from sparseshield.users.risk.folds import stratified
from sparseshield.users.risk.kinds.base import Base, Explained, restore
from sparseshield.users.risk.neighbours import Matrix
from sparseshield.users.risk.reasons import Topic
from sparseshield.users.risk.scaling import Arrays

HIDDEN, SAMPLED, BATCH, RATE, DROPOUT, DECAY = 64, 16, 256, 0.01, 0.2, 0.05
_CHECK_STEPS, _PATIENCE, _MOST_CHECKS, _MOST_HELD_OUT = 20, 8, 100, 2000
_HELD_OUT_PARTS = 10
_AVERAGING = 0.02


class Weights(NamedTuple):
    first: Matrix  # from a user's inputs, their neighbours' mean and a constant
    own: Matrix
    around: Matrix
    bias: Matrix
    last: Matrix
    last_bias: Matrix


class Batch(NamedTuple):
    inputs: Matrix  # of the users, then of their first sampled neighbours, their second, and so on
    shares: Matrix  # each sampled neighbour's part in the mean: zero for a user without neighbours


class Model(Base):
    def prepare(self, topics: list[Topic], scaled: Matrix) -> None:
        degree_topics, degrees = degree_columns(self.data, directed=self.directed)
        self.recipe.setdefault("usual_degrees", degrees.mean(axis=0))
        own, topics = np.hstack([scaled, degrees - self.recipe["usual_degrees"]]), topics + degree_topics
        self.neighbours = self.data.side("both")
        self.matrix = np.hstack([own, self.neighbours.mean(own), np.ones((len(own), 1), np.float32)])
        self.topics = topics + [topic.within("{} among neighbours") for topic in topics]

    def fit(self, labelled: Labelled, threads: int, *, portable: bool = False) -> Arrays:
        """Keeps the weights that did best on a tenth of the users, and stops once they no longer improve."""
        random = np.random.default_rng(self.seed)
        parts = max(min(_HELD_OUT_PARTS, min(labelled.counts)), len(labelled) // _MOST_HELD_OUT)
        train, held = stratified(labelled, parts, self.seed)[0] if min(labelled.counts) > 1 else (labelled, labelled)
        batch, best, least, waited = self.sample(held.rows, random), None, np.inf, 0
        for _, weights in zip(range(_MOST_CHECKS), self.training(train, random), strict=False):
            margins = forward(weights, batch)[0]
            loss = float((np.logaddexp(0, margins) - held.harmful * margins) @ class_weights(held.harmful, labelled))
            best, least, waited = (weights, loss, 0) if best is None or loss < least else (best, least, waited + 1)
            if waited == _PATIENCE:
                break
        assert best is not None
        return best._asdict() | {"offset": np.array(labelled.log_odds)}

    def training(self, labelled: Labelled, random: np.random.Generator) -> Iterator[Weights]:
        """AdamW without end. Every few steps it yields a running average of the weights, which is steadier."""
        width = self.matrix.shape[1]
        shapes = [(width, HIDDEN), (HIDDEN, HIDDEN), (HIDDEN, HIDDEN), (HIDDEN,), (HIDDEN,), (1,)]
        ends = np.cumsum([np.prod(shape) for shape in shapes])

        def shaped(flat: Matrix) -> Weights:
            return Weights(*map(np.reshape, np.split(flat, ends[:-1]), shapes))

        state = np.zeros((4, ends[-1]), np.float32)  # the weights, Adam's two moments, and the running average
        weights, step = shaped(state[0]), 0
        for array in (weights.first, weights.own, weights.around, weights.last):
            array[:] = random.uniform(-1, 1, array.shape) / np.sqrt(len(array))
        rate = RATE * min(1, np.sqrt(32 / width))
        while True:
            for chosen in np.array_split(random.permutation(len(labelled)), -(-len(labelled) // BATCH)):
                harmful, step = labelled.harmful[chosen], step + 1
                kept = (random.random((len(chosen), HIDDEN), np.float32) >= DROPOUT) * np.float32(1 / (1 - DROPOUT))
                batch = self.sample(labelled.rows[chosen], random)
                slopes = gradients(weights, batch, harmful, class_weights(harmful, labelled), kept)
                _adam(state, np.concatenate(slopes, axis=None), step, rate, DECAY, max(_AVERAGING, 4 / (step + 3)))
                if step % min(_CHECK_STEPS, 2 * -(-len(labelled) // BATCH)) == 0:
                    yield shaped(state[3].copy())

    def sample(self, rows: Rows, random: np.random.Generator) -> Batch:
        """Evenly spaced neighbours from a random start, so that each is as likely as any other."""
        offsets, members = self.neighbours
        degrees = offsets[rows + 1] - offsets[rows]
        steps = (np.arange(SAMPLED)[:, None] * degrees + random.integers(np.maximum(degrees, 1))) // SAMPLED
        sampled = members.take(offsets[rows] + steps, mode="clip")
        shares = (degrees[:, None] > 0) * np.float32(1 / SAMPLED)
        return Batch(self.matrix.take(np.concatenate([rows, sampled.ravel()]), axis=0), shares)

    def explain(self, fitted: Arrays, parts: list[Rows]) -> Iterator[Explained]:
        """A contribution is the gradient times the input. The second layer's neighbours count as one topic."""
        weights = restore(Weights, fitted)
        hidden = np.maximum(self.matrix @ weights.first, 0)
        around = self.neighbours.mean(hidden) @ weights.around
        usual, topics = around.mean(axis=0), [*self.topics, Topic("the wider circle", False)]
        for rows in parts:
            second = np.maximum(hidden[rows] @ weights.own + around[rows] + weights.bias, 0)
            slopes, values = (second > 0) * weights.last, self.matrix[rows]
            contributions = (slopes @ weights.own.T * (hidden[rows] > 0)) @ weights.first.T * values
            contributions[:, -1] = (slopes * (around[rows] - usual)).sum(axis=1)
            yield Explained(second @ weights.last + weights.last_bias + fitted["offset"], contributions, values, topics)


def class_weights(harmful: Mask, labelled: Labelled) -> Matrix:
    """For a mean in which the two classes count alike."""
    shares = np.array(labelled.counts[::-1], np.float32) / len(labelled)
    return 1 / (2 * len(harmful) * shares[harmful.astype(np.intp)])


def forward(weights: Weights, batch: Batch, kept: Matrix | float = 1.0) -> tuple[Matrix, Matrix, Matrix, Matrix]:
    """The margins, both layers' outputs, and the neighbours' mean of the first."""
    hidden = (batch.inputs @ weights.first).reshape(-1, len(batch.shares), HIDDEN)
    np.maximum(hidden, 0, out=hidden)
    around = hidden[1:].sum(axis=0) * batch.shares
    second = np.maximum(hidden[0] @ weights.own + around @ weights.around + weights.bias, 0) * kept
    return second @ weights.last + weights.last_bias, hidden, second, around


def gradients(weights: Weights, batch: Batch, harmful: Mask, importance: Matrix, kept: Matrix) -> Weights:
    """Of the weighted cross-entropy."""
    margins, hidden, second, around = forward(weights, batch, kept)
    errors = (expit(margins) - harmful) * importance
    slopes = errors[:, None] * weights.last * kept * (second > 0)
    own = hidden[0].T @ slopes
    _pass_back(hidden, slopes @ weights.own.T, slopes @ weights.around.T * batch.shares)
    first = batch.inputs.T @ hidden.reshape(-1, HIDDEN)
    return Weights(first, own, around.T @ slopes, slopes.sum(axis=0), errors @ second, errors.sum(keepdims=True))


@kernel
def _pass_back(hidden: Matrix, own: Matrix, around: Matrix) -> None:
    """Replace the first layer's outputs by their gradients."""
    for sample in range(len(hidden)):
        outputs, slopes = hidden[sample].ravel(), (around if sample else own).ravel()
        for place in range(len(slopes)):
            outputs[place] = slopes[place] * np.float32(outputs[place] > 0)


@kernel
def _adam(state: Matrix, slopes: Matrix, step: int, rate: float, decay: float, averaging: float) -> None:
    weights, means, squares, averages = state[0], state[1], state[2], state[3]
    size = rate * np.sqrt(1 - 0.99**step) / (1 - 0.9**step)
    for place, slope in enumerate(slopes):
        # The tiny terms keep a dead unit's moments from sinking into denormal numbers, which are slow.
        means[place] += 0.1 * (slope - means[place]) + 1e-20
        squares[place] += 0.01 * (slope * slope - squares[place]) + 1e-20
        weights[place] -= size * means[place] / (np.sqrt(squares[place]) + 1e-8) + rate * decay * weights[place]
        averages[place] += averaging * (weights[place] - averages[place])
