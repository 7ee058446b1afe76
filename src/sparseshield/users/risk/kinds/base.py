"""What every kind of user model does."""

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
    margins: Floats  # log odds, at the share of harmful users among those trained on
    contributions: Matrix  # what each column added to them
    levels: Matrix  # above zero where a column's value is high
    topics: list[Topic]


class Base(ABC):
    """A data set as one kind of model sees it. Making it takes no label, so every fold can share it.

    `recipe` holds what was learned from the features alone; given back, it reads another data set in the same way.
    """

    learns_places = False  # whether `fit` learns things that hold in this graph only, unless asked to be portable
    matrix: Matrix  # a row for each user

    def __init__(self, data: Dataset, seed: int, recipe: Arrays | None = None) -> None:
        self.data, self.seed = data, seed
        self.recipe = recipe or Scaling.fit(data.values)._asdict() | {"directed": np.array(data.is_directed)}
        self.directed = bool(self.recipe["directed"])
        scaling = restore(Scaling, self.recipe)
        self.prepare(scaling.topics(data.names), scaling.apply(data.values))

    @abstractmethod
    def prepare(self, topics: list[Topic], scaled: Matrix) -> None: ...

    @abstractmethod
    def fit(self, labelled: Labelled, threads: int, *, portable: bool = False) -> Arrays: ...

    @abstractmethod
    def explain(self, fitted: Arrays, parts: list[Rows]) -> Iterator[Explained]: ...

    def in_parts(self, fitted: Arrays, rows: Rows) -> Iterator[Explained]:
        return self.explain(fitted, np.array_split(rows, len(rows) * self.matrix.shape[1] // _CELLS_AT_ONCE + 1))

    def margins(self, fitted: Arrays, rows: Rows) -> Floats:
        return np.concatenate([part.margins for part in self.in_parts(fitted, rows)])


def restore(kind: Any, arrays: Arrays) -> Any:
    """A named tuple of arrays, from a dictionary that holds its fields among others."""
    return kind(*(arrays[name] for name in kind._fields))
