"""The arrays that kernels walk: a graph without its ids."""

from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from sparseshield.graph.user_ids import Users
from sparseshield.jit import kernel
from sparseshield.sorting import distinct

Floats = NDArray[np.float64]
Offsets = NDArray[np.int64]
Mask = NDArray[np.bool_]
_Array = TypeVar("_Array", bound=NDArray[Any])

NO_USERS: Users = np.empty(0, np.int32)
CERTAIN_HAZARD = 40.0  # stands for the infinite hazard of p = 1: no exponential draw from 53 bits is this large


class Network(NamedTuple):
    """User u influences `heads[starts[u]:ends[u]]`. Rows have their own ends so that a live graph can grow them."""

    starts: Offsets
    ends: Offsets
    heads: Users
    probabilities: Floats
    hazards: Floats  # the running sum of -log(1 - p) within each row, for skipping to the next live edge
    has_thresholds: bool = False  # worlds follow Linear Threshold; see `with_thresholds`

    @classmethod
    def viewing(cls, *arrays: NDArray[Any]) -> "Network":
        """Make a network of read-only views of the five arrays, in the order of the fields."""
        starts, ends, heads, probabilities, hazards = map(frozen, arrays)
        return cls(starts, ends, heads, probabilities, hazards)

    @classmethod
    def from_rows(cls, offsets: Offsets, heads: Users, probabilities: Floats) -> "Network":
        hazards = np.empty(len(heads))
        network = cls.viewing(offsets[:-1], offsets[1:], heads, probabilities, hazards)
        sum_hazards(network, np.flatnonzero(np.diff(offsets)), hazards)
        return network

    @classmethod
    def from_edges(cls, size: int, tails: Users, heads: Users, probabilities: Floats) -> "Network":
        """Make a network from edges in any order. Each of its rows is in ascending order."""
        order = np.argsort(pair_keys(tails, heads), kind="stable")  # nearly sorted already, as a rule
        return cls.from_rows(row_offsets(size, tails), heads[order], probabilities[order])

    @property
    def size(self) -> int:
        return len(self.starts)

    def out_degrees(self, users: Users | slice = slice(None)) -> Offsets:
        return self.ends[users] - self.starts[users]

    def edges_from(self, users: Users) -> Offsets:
        """Return the positions of the users' edges, row after row."""
        degrees = self.out_degrees(users)
        return np.repeat(self.ends[users] - np.cumsum(degrees), degrees) + np.arange(degrees.sum())

    def audience(self, users: Users) -> Users:
        """Return everyone to whom one of the users can pass a post directly, in ascending order."""
        edges = self.edges_from(users)
        return distinct(self.heads[edges[self.probabilities[edges] > 0]])

    def reversed(self) -> "Network":
        """Turn every edge round. The result is under Independent Cascade, as its weights may sum to anything."""
        users = np.arange(self.size, dtype=np.int32)
        edges = self.edges_from(users)
        tails = np.repeat(users, self.out_degrees())
        return Network.from_edges(self.size, self.heads[edges], tails, self.probabilities[edges])

    def among(self, users: Users) -> "Network":
        """Keep the edges between these users whose probability is above 0. Users are renumbered in the order given."""
        places = np.zeros(self.size, np.int32)  # each user's new number plus one, or 0
        places[users] = np.arange(1, len(users) + 1)
        tails, heads, probabilities = _edges_among(self, users, places)
        part = Network.from_edges(len(users), tails, heads, probabilities)
        return part.with_thresholds() if self.has_thresholds else part

    def with_thresholds(self) -> "Network":
        """Return the same edges under Linear Threshold. The weights into each user must sum to at most 1.

        In place of its hazard, each edge gets its floor: the weight of the earlier edges into the same head. A further
        array in every network would slow down every call of a kernel.
        """
        floors = np.zeros(len(self.heads))
        _stack_weights(self, np.zeros(self.size), floors)
        return self._replace(hazards=frozen(floors), has_thresholds=True)


def frozen(array: _Array) -> _Array:
    """Return a read-only view. Numba would compile every kernel again for writable arrays."""
    view = array.view()
    view.flags.writeable = False
    return view


def pair_keys(first: NDArray[Any], second: NDArray[Any]) -> Offsets:
    """Pack two columns of 32-bit numbers into one that sorts by the first and then by the second."""
    keys = first.astype(np.int64)
    keys <<= 32
    keys |= second
    return keys


def row_offsets(size: int, tails: Users) -> Offsets:
    return np.concatenate([[0], np.cumsum(np.bincount(tails, minlength=size))])


def group_by_tail(size: int, tails: Users) -> tuple[Offsets, Offsets]:
    """Return the row offsets, and the stable order that sorts edges into those rows."""
    order = pair_keys(tails, np.arange(len(tails)))  # sorting values is quicker than a stable argsort
    order.sort()
    order &= 0xFFFFFFFF
    return row_offsets(size, tails), order


@kernel
def sum_hazards(network: Network, users: Offsets, hazards: Floats) -> None:
    """Fill in the hazards of these users' rows. The logarithm is taken once for a run of equal probabilities."""
    for user in users:
        total = hazard = previous = 0.0
        for edge in range(network.starts[user], network.ends[user]):
            if network.probabilities[edge] != previous:
                previous = network.probabilities[edge]
                hazard = min(-np.log1p(-previous), CERTAIN_HAZARD)
            total += hazard
            hazards[edge] = total


@kernel
def _stack_weights(network: Network, totals: Floats, floors: Floats) -> None:
    for user in range(len(network.starts)):
        for edge in range(network.starts[user], network.ends[user]):
            floors[edge] = totals[network.heads[edge]]
            totals[network.heads[edge]] += network.probabilities[edge]


@kernel
def _edges_among(network: Network, users: Users, places: Users) -> tuple[Users, Users, Floats]:
    capacity = kept = 0
    for user in users:
        capacity += network.ends[user] - network.starts[user]
    tails = np.empty(capacity, np.int32)
    heads = np.empty(capacity, np.int32)
    probabilities = np.empty(capacity)
    for place, user in enumerate(users):
        for edge in range(network.starts[user], network.ends[user]):
            # Every edge is written, and the next overwrites it unless it is kept: a branch here is hard to predict.
            tails[kept] = place
            heads[kept] = places[network.heads[edge]] - 1
            probabilities[kept] = network.probabilities[edge]
            kept += (heads[kept] >= 0) & (probabilities[kept] > 0)
    return tails[:kept], heads[:kept], probabilities[:kept]
