"""The base class of every kind of user model."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from sparseshield.graph.network import Floats
from sparseshield.users.risk.dataset import Dataset, Labelled, Rows
from sparseshield.users.risk.neighbours import Matrix
from sparseshield.users.risk.reasons import Topic
from sparseshield.users.risk.scaling import Arrays, Scaling

_CELLS_AT_ONCE = 1 << 22


class Explained(NamedTuple):
    """The scores of some users, and what led to them."""

    margins: Floats  # log odds, at the share of harmful users among those trained on
    contributions: Matrix  # what each column added to them
    levels: Matrix  # above zero where a column's value is high
    topics: list[Topic]  # of each column


class Base(ABC):
    """A data set, prepared for one kind of model. Preparing it takes no label, so every fold can share it.

    `preprocessing` holds what was learned from the features alone. Pass it back in to prepare another data set in the
    same way.
    """

    is_transductive = False  # whether `fit` learns things that hold in this graph only, unless told to be inductive
    matrix: Matrix  # a row for each user

    def __init__(self, data: Dataset, seed: int, preprocessing: Arrays | None = None) -> None:
        self.data = data
        self.seed = seed
        if not preprocessing:
            preprocessing = Scaling.fit(data.values)._asdict() | {"directed": np.array(data.is_directed)}
        self.preprocessing = preprocessing
        self.directed = bool(preprocessing["directed"])
        scaling = restore(Scaling, preprocessing)
        self.prepare(scaling.topics(data.names), scaling.apply(data.values))

    @abstractmethod
    def prepare(self, topics: list[Topic], scaled: Matrix) -> None:
        """Set `matrix` from the scaled features, which have a topic for each column."""

    @abstractmethod
    def fit(self, labelled: Labelled, threads: int, *, inductive: bool = False) -> Arrays:
        """Train, and return what was learned. Folds call this side by side, so it must not store its result."""

    @abstractmethod
    def explain(self, fitted: Arrays, batches: list[Rows]) -> Iterator[Explained]:
        """Score each batch of users with what `fit` returned."""

    def explain_in_batches(self, fitted: Arrays, rows: Rows) -> Iterator[Explained]:
        batch_count = len(rows) * self.matrix.shape[1] // _CELLS_AT_ONCE + 1
        return self.explain(fitted, np.array_split(rows, batch_count))

    def margins(self, fitted: Arrays, rows: Rows) -> Floats:
        return np.concatenate([batch.margins for batch in self.explain_in_batches(fitted, rows)])


def restore(record_type: Any, arrays: Arrays) -> Any:
    """Make a named tuple of arrays from a dictionary that holds its fields, among others."""
    return record_type(*(arrays[name] for name in record_type._fields))
