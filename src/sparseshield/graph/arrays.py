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
    """User u influences `heads[offsets[u]:offsets[u + 1]]`."""

    users: UserIds
    offsets: Offsets
    heads: Users
    probabilities: Floats
    probability: str  # the model that gave them
    counts: Mapping[str, NDArray[Any]] = field(default_factory=dict)  # interactions on each edge, in all and by kind

    def __post_init__(self) -> None:
        for name in ("offsets", "heads", "probabilities"):
            object.__setattr__(self, name, frozen(getattr(self, name)))

    @property
    def node_count(self) -> int:
        return len(self.users)

    @property
    def edge_count(self) -> int:
        return len(self.heads)

    @property
    def tails(self) -> Users:
        return np.repeat(np.arange(self.node_count, dtype=np.int32), np.diff(self.offsets))

    @cached_property
    def network(self) -> Network:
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
        """For each user, the sum of the probabilities of the edges into them."""
        return np.bincount(self.heads, self.probabilities, self.node_count).astype(np.float64, copy=False)

    @cached_property
    def fingerprint(self) -> str:
        """Equal for graphs with the same users, edges and probabilities."""
        digest = hashlib.sha256()
        for array in (self.users.text, self.offsets, self.heads, self.probabilities):
            digest.update(array.data)
        return digest.hexdigest()[:16]

    def describe(self) -> dict[str, Any]:
        """What every result records about its graph."""
        return {
            "node_count": self.node_count,
            "edge_count": self.edge_count,
            "probability": self.probability,
            "fingerprint": self.fingerprint,
        }

    def to_polars(self) -> "pl.DataFrame":
        """One row for each edge: `source`, `target`, `probability`, and any counts."""
        import polars as pl

        ids = self.users.to_series()
        ends = {"source": ids.gather(self.tails), "target": ids.gather(self.heads)}
        return pl.DataFrame({**ends, "probability": self.probabilities, **self.counts})
