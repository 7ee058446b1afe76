"""A graph, features and labels, joined on the user and checked."""

import logging
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sparseshield.errors import InputError
from sparseshield.graph.core import Graph
from sparseshield.graph.network import Mask
from sparseshield.tables import Table, shown
from sparseshield.users.reposts import GraphSource, as_graph, indices_in
from sparseshield.users.risk.neighbours import Matrix, Neighbours
from sparseshield.users.user_tables import UserTable, name_of, read_features_and_labels

Rows = NDArray[np.int64]

FEATURE_SETS = ("all", "user+glove", "glove", "user")
_TOO_MANY_FOR_CHANCE = 20  # a column that equals so many labels is taken for their copy
_ROWS_AT_ONCE = 1 << 13
_log = logging.getLogger(__name__)


class ClassCounts(NamedTuple):
    harmful: int
    normal: int


@dataclass(frozen=True)
class Labelled:
    """Some users, in ascending order, and whether each is harmful. A model is given nothing else about labels."""

    rows: Rows
    harmful: Mask

    def __getitem__(self, chosen: Mask) -> "Labelled":
        return Labelled(self.rows[chosen], self.harmful[chosen])

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def counts(self) -> ClassCounts:
        harmful_count = int(self.harmful.sum())
        return ClassCounts(harmful_count, len(self) - harmful_count)

    @property
    def log_odds(self) -> float:
        return float(np.log(np.divide(*self.counts)))


@dataclass(frozen=True)
class Dataset:
    """A graph and its users' features, without any label.

    The graph's users come first, in its order, and then those who only have features.
    """

    graph: Graph
    users: pl.Series
    names: list[str]
    values: Matrix  # NaN where missing
    file: str  # of the features, for messages

    def neighbours(self, direction: str) -> Neighbours:
        """Return each user's `audience`, their `influencers`, or `both`."""
        return self._neighbours[direction]

    @property
    def is_directed(self) -> bool:
        return self.neighbours("both") is not self.neighbours("audience")

    @cached_property
    def _neighbours(self) -> dict[str, Neighbours]:
        size = len(self.users)
        tails = self.graph.tails
        heads = self.graph.heads
        audience = Neighbours(np.pad(self.graph.offsets, (0, size - self.graph.node_count), "edge"), heads)
        influencers = Neighbours.from_pairs(size, heads, tails)
        if np.array_equal(audience.offsets, influencers.offsets) and np.array_equal(heads, influencers.members):
            both = audience
        else:
            both = Neighbours.from_pairs(size, np.concatenate([tails, heads]), np.concatenate([heads, tails]))
        return {"audience": audience, "influencers": influencers, "both": both}

    def with_features(self, names: list[str]) -> "Dataset":
        """Keep only these features, in this order."""
        indices = {name: index for index, name in enumerate(self.names)}
        if missing := [name for name in names if name not in indices]:
            others = f", and {len(missing) - 1} more" if len(missing) > 1 else ""
            raise InputError(f"the model needs the column {shown(missing[0])}{others}", file=self.file)
        if names == self.names:
            return self
        return replace(self, names=names, values=self.values.take([indices[name] for name in names], axis=1))

    def with_feature_set(self, name: str) -> "Dataset":
        """Keep one of `FEATURE_SETS`.

        `user` is every feature but word vectors, Empath categories and the paper's `c_` averages over neighbours.
        """
        if name not in FEATURE_SETS:
            raise InputError(f"unknown feature set {name!r}; choose from {', '.join(FEATURE_SETS)}")
        if name == "all":
            return self
        wanted = set(name.split("+"))
        averages = {f"c_{column}" for column in self.names}
        own = [column for column in self.names if column not in averages and not column.endswith("_empath")]
        kinds = {column: "glove" if column.endswith("_glove") else "user" for column in own}
        if absent := wanted - set(kinds.values()):
            cause = "no column's name ends in _glove" if "glove" in absent else "all columns describe words"
            raise InputError(f"there is no feature set {name}: {cause}", file=self.file)
        return self.with_features([column for column in own if kinds[column] in wanted])


def join(
    graph: GraphSource, features: UserTable, labels: UserTable, label_column: str | None = None
) -> tuple[Dataset, Labelled]:
    """Read the three inputs, and join them on the user. Features and labels may each be None."""
    graph = as_graph(graph)
    frame, label_table = read_features_and_labels(features, labels, label_column)
    data = _dataset(graph, frame, name_of(features, "features"))
    if label_table is None:
        return data, Labelled(np.empty(0, np.int64), np.empty(0, np.bool_))
    labelled = _labelled(data.users, label_table)
    return _without_copies_of_the_label(data, labelled, label_table.frame.columns[1]), labelled


def check_classes(labelled: Labelled, least: int, need: str, file: str | None = None) -> None:
    """Refuse labels with fewer than `least` users in either class. `need` says why, for the message."""
    harmful, normal = labelled.counts
    if not len(labelled):
        raise InputError("no user is labelled", file=file)
    if not harmful or not normal:
        cause = f"the labels hold one class only: all {len(labelled):,} are {'harmful' if harmful else 'normal'}"
        raise InputError(f"{cause}; label users of both kinds", file=file)
    if min(harmful, normal) < least:
        kind = "positives (harmful users)" if harmful < least else "negatives (normal users)"
        raise InputError(f"too few {kind}: {min(harmful, normal)}, where {need}", file=file)


def _dataset(graph: Graph, features: pl.DataFrame | None, file: str) -> Dataset:
    users = graph.users.to_series().alias("user")
    if features is None:
        return Dataset(graph, users, [], np.empty((len(users), 0), np.float32), file)
    in_graph = features["user"].is_in(users.implode())
    if not in_graph.any():
        examples = f"ids look like {shown(features[0, 0])} here, {shown(users[0])} there"
        cause = f"none of these users is in the graph: {examples}"
        raise InputError(f"{cause}; the first column must be the user id", file=file)
    if missing_count := len(users) - int(in_graph.sum()):
        message = "%s: %d of the graph's %d users have no row; their features are missing"
        _log.warning(message, file, missing_count, len(users))
    users = pl.concat([users, features["user"].filter(~in_graph).sort()])
    values = np.full((len(users), features.width - 1), np.nan, np.float32)
    rows = indices_in(users, features["user"]).to_numpy()
    for start in range(0, len(features), _ROWS_AT_ONCE):
        part = slice(start, start + _ROWS_AT_ONCE)
        values[rows[part]] = features[part, 1:].to_numpy()
    return Dataset(graph, users, features.columns[1:], values, file)


def _labelled(users: pl.Series, table: Table) -> Labelled:
    rows = indices_in(users, table.frame["user"])
    others = f", nor are {rows.null_count() - 1:,} more" if rows.null_count() > 1 else ""
    table.reject(rows.is_null(), "user", f"is an unknown user: not in the graph or the features{others}")
    order = rows.arg_sort()
    return Labelled(rows.gather(order).to_numpy(), table.frame.to_series(1).gather(order).to_numpy())


def _without_copies_of_the_label(data: Dataset, labelled: Labelled, label_column: str) -> Dataset:
    """Drop the features that equal the label or its opposite, since one table often holds both.

    A column with the label's name stays if it is not binary: it may be a detector's score.
    """
    values = data.values[labelled.rows]
    is_missing = np.isnan(values)
    is_binary = (is_missing | np.isin(values, (0, 1))).all(axis=0)
    is_copy = np.array([name == label_column for name in data.names], np.bool_) & is_binary
    if min(labelled.counts) > 1 and len(labelled) >= _TOO_MANY_FOR_CHANCE:
        for copy in labelled.harmful[:, None], ~labelled.harmful[:, None]:
            is_copy |= ((values == copy) | (is_missing & ~copy)).all(axis=0)  # a flag is often left empty for no
    for name in compress(data.names, is_copy):
        _log.warning("%s: the column %s gives the label away, so it is not used as a feature", data.file, shown(name))
    return data.with_features(list(compress(data.names, ~is_copy)))
