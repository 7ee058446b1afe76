"""What a graph consists of. Readers and writers work on this, and `Graph` gives users its methods."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sparseshield.errors import InputError
from sparseshield.graph.network import Floats, Network, Offsets, frozen
from sparseshield.graph.user_ids import UserIds, Users

if TYPE_CHECKING:
    import polars as pl

_ROUNDING = 0.001  # by which weights that are meant to sum to 1 may pass it


@dataclass(frozen=True, eq=False, repr=False)
class GraphArrays:
    """A graph as compressed sparse rows: user u influences `heads[offsets[u]:offsets[u + 1]]`.

    Attributes:
        users: The ids, as a sequence. A user's number is their position in it.
        offsets: Where each user's edges start, followed by the number of edges.
        heads: For each edge, the number of the user who is influenced.
        probabilities: For each edge, the chance that a post crosses it.
        probability: The name of the model that gave the probabilities.
        counts: For each edge, its interactions in all (`count`) and by kind, where the input had them.
    """

    users: UserIds
    offsets: Offsets
    heads: Users
    probabilities: Floats
    probability: str
    counts: Mapping[str, NDArray[Any]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in ("offsets", "heads", "probabilities"):
            object.__setattr__(self, name, frozen(getattr(self, name)))

    @property
    def node_count(self) -> int:
        """The number of users."""
        return len(self.users)

    @property
    def edge_count(self) -> int:
        """The number of edges."""
        return len(self.heads)

    @property
    def tails(self) -> Users:
        """For each edge, the number of the user who influences. The array is made anew on each use."""
        return np.repeat(np.arange(self.node_count, dtype=np.int32), np.diff(self.offsets))

    @cached_property
    def network(self) -> Network:
        """The arrays that kernels walk, under Independent Cascade."""
        return Network.from_rows(self.offsets, self.heads, self.probabilities)

    @cached_property
    def threshold_network(self) -> Network:
        """The network under Linear Threshold, which takes the probabilities for weights."""
        totals = self.in_weights()
        if excess_count := np.count_nonzero(totals > 1 + _ROUNDING):
            heaviest = int(totals.argmax())
            raise InputError(
                "under linear-threshold the probabilities into a user must sum to at most 1, but they sum to more for "
                f"{excess_count:,} of the {self.node_count:,} users, and to {totals[heaviest]:.4g} for "
                f"{self.users[heaviest]!r}; scale those down with --normalize (in Python, graph.normalized()), "
                "or choose the probability model weighted-cascade"
            )
        return self.network.with_thresholds()

    def in_weights(self) -> Floats:
        """Sum the probabilities of the edges into each user."""
        return np.bincount(self.heads, self.probabilities, self.node_count).astype(np.float64, copy=False)

    @cached_property
    def fingerprint(self) -> str:
        """A hash that is equal for graphs with the same users, edges and probabilities."""
        digest = hashlib.sha256()
        for array in (self.users.text, self.offsets, self.heads, self.probabilities):
            digest.update(array.data)
        return digest.hexdigest()[:16]

    def describe(self) -> dict[str, Any]:
        """Return what every result records about its graph: its size, probability model and fingerprint."""
        return {
            "node_count": self.node_count,
            "edge_count": self.edge_count,
            "probability": self.probability,
            "fingerprint": self.fingerprint,
        }

    def to_polars(self) -> "pl.DataFrame":
        """Make a data frame with one row for each edge: `source`, `target`, `probability`, and any counts."""
        import polars as pl

        ids = self.users.to_series()
        ends = {"source": ids.gather(self.tails), "target": ids.gather(self.heads)}
        return pl.DataFrame({**ends, "probability": self.probabilities, **self.counts})
