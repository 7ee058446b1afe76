"""A graph, features and labels, joined on the user and checked."""

import logging
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sparseshield.errors import InputError
from sparseshield.graph.core import Graph
from sparseshield.graph.network import Mask
from sparseshield.tables import Table, shown
from sparseshield.users.reposts import GraphSource, as_graph, places_in
from sparseshield.users.risk.neighbours import Matrix, Neighbours
from sparseshield.users.user_tables import UserTable, name_of, read_features_and_labels

Rows = NDArray[np.int64]

FEATURE_SETS = ("all", "user+glove", "glove", "user")
_TOO_MANY_FOR_CHANCE = 20
_log = logging.getLogger(__name__)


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
    def counts(self) -> tuple[int, int]:
        """Of harmful users, and of normal ones."""
        return int(self.harmful.sum()), int((~self.harmful).sum())

    @property
    def log_odds(self) -> float:
        return float(np.log(np.divide(*self.counts)))


@dataclass(frozen=True)
class Dataset:
    """The graph's users in its order, then those who only have features. It holds no label."""

    graph: Graph
    users: pl.Series
    names: list[str]
    values: Matrix  # NaN where missing
    file: str  # of the features, for messages

    def side(self, name: str) -> Neighbours:
        """Each user's `audience`, their `influencers`, or `both`."""
        return self._sides[name]

    @property
    def is_directed(self) -> bool:
        return self.side("both") is not self.side("audience")

    @cached_property
    def _sides(self) -> dict[str, Neighbours]:
        size, tails, heads = len(self.users), self.graph.tails, self.graph.heads
        audience = Neighbours(np.pad(self.graph.offsets, (0, size - self.graph.node_count), "edge"), heads)
        influencers, both = Neighbours.from_pairs(size, heads, tails), audience
        if not (np.array_equal(audience.offsets, influencers.offsets) and np.array_equal(heads, influencers.members)):
            both = Neighbours.from_pairs(size, np.concatenate([tails, heads]), np.concatenate([heads, tails]))
        return {"audience": audience, "influencers": influencers, "both": both}

    def with_features(self, names: list[str]) -> "Dataset":
        places = {name: place for place, name in enumerate(self.names)}
        if missing := [name for name in names if name not in places]:
            others = f", and {len(missing) - 1} more" * (len(missing) > 1)
            raise InputError(f"the model needs the column {shown(missing[0])}{others}", file=self.file)
        if names == self.names:
            return self
        return replace(self, names=names, values=self.values.take([places[name] for name in names], axis=1))

    def with_feature_set(self, name: str) -> "Dataset":
        """`user` is all but word vectors, Empath categories and the paper's `c_` averages over neighbours."""
        if name not in FEATURE_SETS:
            raise InputError(f"unknown feature set {name!r}; choose from {', '.join(FEATURE_SETS)}")
        if name == "all":
            return self
        averages = {f"c_{column}" for column in self.names}
        own = [column for column in self.names if column not in averages and not column.endswith("_empath")]
        kinds = {column: "glove" if column.endswith("_glove") else "user" for column in own}
        if absent := set(name.split("+")) - set(kinds.values()):
            cause = "no column's name ends in _glove" if "glove" in absent else "all columns describe words"
            raise InputError(f"there is no feature set {name}: {cause}", file=self.file)
        return self.with_features([column for column in own if kinds[column] in name.split("+")])


def join(
    graph: GraphSource, features: UserTable, labels: UserTable, label_column: str | None = None
) -> tuple[Dataset, Labelled]:
    """Features and labels may each be None."""
    graph = as_graph(graph)
    frame, table = read_features_and_labels(features, labels, label_column)
    users, file = graph.users.to_series().alias("user"), name_of(features, "features")
    if frame is None:
        frame = users.to_frame()
    in_graph = frame["user"].is_in(users.implode())
    if not in_graph.any():
        cause = f"none of these users is in the graph: ids look like {shown(frame[0, 0])} here, {shown(users[0])} there"
        raise InputError(f"{cause}; the first column must be the user id", file=file)
    if bare := len(users) - int(in_graph.sum()):
        _log.warning("%s: %d of the graph's %d users have no row; their features are missing", file, bare, len(users))
    users = pl.concat([users, frame["user"].filter(~in_graph).sort()])
    values = np.full((len(users), frame.width - 1), np.nan, np.float32)
    rows = places_in(users, frame["user"]).to_numpy()
    for start in range(0, len(frame) * (frame.width > 1), 1 << 13):
        values[rows[start : start + (1 << 13)]] = frame[start : start + (1 << 13), 1:].to_numpy()
    data = Dataset(graph, users, frame.columns[1:], values, file)
    if table is None:
        return data, Labelled(np.empty(0, np.int64), np.empty(0, np.bool_))
    labelled = _labelled(users, table)
    return _without_the_label(data, labelled, table.frame.columns[1]), labelled


def check_classes(labelled: Labelled, least: int, need: str, file: str | None = None) -> None:
    harmful, normal = labelled.counts
    if not len(labelled):
        raise InputError("no user is labelled", file=file)
    if not harmful or not normal:
        cause = f"the labels hold one class only: all {len(labelled):,} are {'harmful' if harmful else 'normal'}"
        raise InputError(f"{cause}; label users of both kinds", file=file)
    if min(harmful, normal) < least:
        kind = "positives (harmful users)" if harmful < least else "negatives (normal users)"
        raise InputError(f"too few {kind}: {min(harmful, normal)}, where {need}", file=file)


def _labelled(users: pl.Series, table: Table) -> Labelled:
    rows = places_in(users, table.frame["user"])
    others = f", nor are {rows.null_count() - 1:,} more" * (rows.null_count() > 1)
    table.reject(rows.is_null(), "user", f"is an unknown user: not in the graph or the features{others}")
    order = rows.arg_sort()
    return Labelled(rows.gather(order).to_numpy(), table.frame.to_series(1).gather(order).to_numpy())


def _without_the_label(data: Dataset, labelled: Labelled, column: str) -> Dataset:
    """One table often holds both, or a copy under another name. A detector's score may share the label's name."""
    values = data.values[labelled.rows]
    is_gap = np.isnan(values)
    is_copy = np.array([name == column for name in data.names], np.bool_) & (is_gap | np.isin(values, (0, 1))).all(0)
    if min(labelled.counts) > 1 and len(labelled) >= _TOO_MANY_FOR_CHANCE:
        for copy in labelled.harmful[:, None], ~labelled.harmful[:, None]:
            is_copy |= ((values == copy) | (is_gap & ~copy)).all(axis=0)  # a flag is often left empty for no
    for name in compress(data.names, is_copy):
        _log.warning("%s: the column %s gives the label away, so it is not used as a feature", data.file, shown(name))
    return data.with_features(list(compress(data.names, ~is_copy)))
