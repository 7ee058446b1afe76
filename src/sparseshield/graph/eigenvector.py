"""The leading eigenpair of a graph's undirected, unweighted adjacency matrix."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparseshield.graph.network import Floats, Mask, Network, Offsets
from sparseshield.graph.user_ids import Users
from sparseshield.jit import kernel

TOLERANCE = 1e-7  # on the residual, as a share of the eigenvalue
_BASIS_SIZE = 48
_RESTARTS = 6  # chains and grids have almost no spectral gap; there, the best vector by then is as good as any


class Links(NamedTuple):
    """Each pair of neighbours, once."""

    size: int
    first: Users
    second: Users

    def without(self, removed: Mask) -> "Links":
        kept = ~(removed[self.first] | removed[self.second])
        return Links(self.size, self.first[kept], self.second[kept])

    def among(self, users: Users) -> "Links":
        """Renumbered in the order given."""
        outside, places = np.ones(self.size, np.bool_), np.empty(self.size, np.int32)
        outside[users], places[users] = False, np.arange(len(users))
        _, first, second = self.without(outside)
        return Links(len(users), places[first], places[second])

    def degrees(self) -> Offsets:
        return np.bincount(self.first, minlength=self.size) + np.bincount(self.second, minlength=self.size)


def undirected_links(network: Network) -> Links:
    """Each row of the network must be in ascending order."""
    return Links(network.size, *_list_links(network))


def leading_eigenpair(links: Links) -> tuple[float, Floats]:
    """The largest algebraic eigenvalue and its non-negative unit vector, by restarted Lanczos iteration.

    The start is the degree vector, so components that tie share the vector in the same way on every run.
    A step costs one pass over the links, and social graphs need about 30.
    """
    folding = _fold_leaves(*links, links.degrees())
    first, second, hubs, leaf_weights, vector, places, shares = folding
    basis = np.empty((_BASIS_SIZE, len(vector)), np.float32)
    diagonal, off_diagonal = np.empty(_BASIS_SIZE), np.empty(_BASIS_SIZE)
    for _ in range(_RESTARTS):
        current, previous = vector / np.sqrt(np.square(vector).sum()), np.zeros(len(vector))
        for step in range(_BASIS_SIZE):
            diagonal[step], off_diagonal[step] = _step(
                first, second, hubs, leaf_weights, current, previous, basis[step]
            )
            current, previous = previous, current
            values, vectors = np.linalg.eigh(np.diag(diagonal[: step + 1]) + np.diag(off_diagonal[:step], -1))
            converged = off_diagonal[step] * abs(vectors[-1, -1]) <= TOLERANCE * values[-1]
            if converged:
                break
        vector = _combine(basis, vectors[:, -1].copy())
        if converged:
            break
    return values[-1], np.abs(vector / np.sqrt(np.square(vector).sum()))[places] * shares


@kernel
def _list_links(network: Network) -> tuple[Users, Users]:
    first, second = np.empty(len(network.heads), np.int32), np.empty(len(network.heads), np.int32)
    cursors = network.starts.copy()  # tails ascend, so one cursor into each row finds every opposite edge
    count = 0
    for tail in range(len(cursors)):
        for edge in range(network.starts[tail], network.ends[tail]):
            head = network.heads[edge]
            if head < tail:
                cursor, end = cursors[head], network.ends[head]
                while cursor < end and network.heads[cursor] < tail:
                    cursor += 1
                cursors[head] = cursor
                if cursor < end and network.heads[cursor] == tail:
                    continue
            first[count], second[count] = tail, head
            count += 1
    return first[:count], second[:count]


@kernel
def _fold_leaves(
    size: int, first: Users, second: Users, degrees: Offsets
) -> tuple[Users, Users, Users, Floats, Floats, Users, Floats]:
    """A hub's k leaves have equal entries, so one node on a link of weight √k stands for them exactly.

    Returns the other links, renumbered; each hub and the weight of its leaf node (these nodes come last);
    the start vector; and for each user a node and the share of its entry.
    """
    places, shares = np.zeros(size, np.int32), np.zeros(size)
    hub_of, leaf_counts = np.full(size, -1, np.int32), np.zeros(size, np.int32)
    for link in range(len(first)):
        hub, leaf = first[link], second[link]
        if degrees[leaf] > 1:
            hub, leaf = leaf, hub
        if degrees[leaf] == 1:
            hub_of[leaf] = hub
            leaf_counts[hub] += 1
    start, count = np.empty(size), 0
    for user in range(size):
        if degrees[user] and hub_of[user] < 0:
            places[user], shares[user], start[count] = count, 1.0, degrees[user]
            count += 1
    hubs, weights, leaf_places, hub_count = np.empty(size, np.int32), np.empty(size), np.empty(size, np.int32), 0
    for user in range(size):
        if leaf_counts[user]:
            hubs[hub_count], leaf_places[user] = places[user], count + hub_count
            weights[hub_count] = start[count + hub_count] = np.sqrt(leaf_counts[user])
            hub_count += 1
    kept_first, kept_second, kept = np.empty_like(first), np.empty_like(second), 0
    for link in range(len(first)):
        if hub_of[first[link]] < 0 and hub_of[second[link]] < 0:
            kept_first[kept], kept_second[kept] = places[first[link]], places[second[link]]
            kept += 1
    for user in range(size):
        if hub_of[user] >= 0:
            places[user] = leaf_places[hub_of[user]]
            shares[user] = 1 / start[places[user]]
    nodes = count + hub_count
    return kept_first[:kept], kept_second[:kept], hubs[:hub_count], weights[:hub_count], start[:nodes], places, shares


@kernel
def _step(
    first: Users,
    second: Users,
    hubs: Users,
    leaf_weights: Floats,
    current: Floats,
    following: Floats,
    record: NDArray[np.float32],
) -> tuple[float, float]:
    """`following` comes as -β times the previous vector and leaves as the next. `current` is then scaled by -β."""
    for link in range(len(first)):
        a, b = np.uint32(first[link]), np.uint32(second[link])
        following[a] += current[b]
        following[b] += current[a]
    for index, hub in enumerate(hubs):
        leaf = len(current) - len(hubs) + index
        following[hub] += leaf_weights[index] * current[leaf]
        following[leaf] += leaf_weights[index] * current[hub]
    alpha = squares = 0.0
    for node in range(len(current)):
        alpha += following[node] * current[node]
        record[node] = current[node]
    for node in range(len(current)):
        following[node] -= alpha * current[node]
        squares += following[node] ** 2
    beta = np.sqrt(squares)
    scale = 1 / beta if beta else 0.0
    for node in range(len(current)):
        following[node] *= scale
        current[node] *= -beta
    return alpha, beta


@kernel
def _combine(basis: NDArray[np.float32], weights: Floats) -> Floats:
    vector = np.zeros(basis.shape[1])
    for step in range(len(weights)):
        for node in range(len(vector)):
            vector[node] += weights[step] * basis[step, node]
    return vector
