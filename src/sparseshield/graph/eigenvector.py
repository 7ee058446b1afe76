"""The leading eigenpair of a graph's undirected, unweighted adjacency matrix."""

from typing import NamedTuple

import numpy as np
from numba import uint64
from numpy.typing import NDArray
from scipy.linalg import eigh_tridiagonal

from sparseshield.graph.network import Floats, Mask, Network, Offsets
from sparseshield.graph.user_ids import Users
from sparseshield.intrinsics import prefetch
from sparseshield.jit import kernel

TOLERANCE = 1e-6  # on the residual, as a share of the eigenvalue
_BASIS_SIZE = 48
_CURRENT, _NEXT = range(2)  # the columns of the two vectors that a Lanczos step works on
_LARGEST_DEGREE = 255  # for ordering users, which needs only a byte for each
_EDGES_AHEAD = 16  # how far ahead memory is prefetched
_LINKS_AHEAD = 32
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
        """Keep the links between these users, who are renumbered in the order given."""
        outside = np.ones(self.size, np.bool_)
        outside[users] = False
        places = np.empty(self.size, np.int32)
        places[users] = np.arange(len(users))
        _, first, second = self.without(outside)
        return Links(len(users), places[first], places[second])

    def degrees(self) -> Offsets:
        return np.bincount(self.first, minlength=self.size) + np.bincount(self.second, minlength=self.size)


def undirected_links(network: Network) -> Links:
    """List each pair of neighbours once. Each row of the network must be in ascending order."""
    return Links(network.size, *_list_links(network))


def leading_eigenpair(links: Links) -> tuple[float, Floats]:
    """Find the largest algebraic eigenvalue and its non-negative unit vector, by restarted Lanczos iteration.

    The start is the degree vector, so components that tie share the vector in the same way on every run.
    A step costs one pass over the links, and social graphs need about 30.
    """
    folded, vector, nodes, shares = _fold(links)
    basis = np.empty((_BASIS_SIZE, len(vector)), np.float32)
    pair = np.empty((len(vector), 2))
    diagonal = np.empty(_BASIS_SIZE)
    off_diagonal = np.empty(_BASIS_SIZE)
    for _ in range(_RESTARTS):
        pair[:, _CURRENT] = _unit(vector)
        pair[:, _NEXT] = 0
        for step in range(_BASIS_SIZE):
            diagonal[step], off_diagonal[step] = _step(folded, pair, basis[step])
            # A dense solver would start BLAS's threads, which wait for each other on a busy machine.
            values, vectors = eigh_tridiagonal(
                diagonal[: step + 1], off_diagonal[:step], select="i", select_range=(step, step)
            )
            converged = off_diagonal[step] * abs(vectors[-1, -1]) <= TOLERANCE * values[-1]
            if converged:
                break
        vector = _combine(basis, vectors[:, -1].copy())
        if converged:
            break
    return values[-1], np.abs(_unit(vector))[nodes] * shares


def _unit(vector: Floats) -> Floats:
    return vector / np.sqrt(np.square(vector).sum())  # BLAS would sum differently on each thread count


class _Folded(NamedTuple):
    """A smaller matrix with the same leading eigenpair, laid out for the cache.

    A hub's k leaves have equal entries, so one node on a link of weight √k stands for them; these nodes come last.
    The others go by falling degree, and links by their later node: one end is read in order, the other is often hot.
    """

    links: NDArray[np.uint32]  # rows of two nodes
    hubs: Users
    leaf_weights: Floats


class _Folding(NamedTuple):
    matrix: _Folded
    start_vector: Floats
    nodes: Users  # for each user, the node that stands for them
    shares: Floats  # for each user, their share of that node's entry


def _fold(links: Links) -> _Folding:
    degrees = links.degrees()
    small_degrees = np.minimum(degrees, _LARGEST_DEGREE).astype(np.uint8)
    by_degree = np.argsort(~small_degrees, kind="stable").astype(np.int32)
    nodes = np.zeros(links.size, np.int32)
    keys = np.empty(len(links.first), np.uint64)
    users, hubs, leaf_counts, kept = _place_users(links.first, links.second, small_degrees, by_degree, nodes, keys)
    keys[:kept].sort()
    leaf_weights = np.sqrt(leaf_counts)
    shares = np.concatenate([np.ones(len(users)), 1 / leaf_weights])[nodes]
    shares[small_degrees == 0] = 0
    folded = _Folded(keys[:kept].view(np.uint32).reshape(-1, 2), hubs, leaf_weights)
    return _Folding(folded, np.concatenate([degrees[users], leaf_weights]), nodes, shares)


@kernel
def _list_links(network: Network) -> tuple[Users, Users]:
    first = np.empty(len(network.heads), np.int32)
    second = np.empty(len(network.heads), np.int32)
    cursors = network.starts.copy()  # tails ascend, so one cursor into each row finds every opposite edge
    count = 0
    for tail in range(len(cursors)):
        for edge in range(network.starts[tail], network.ends[tail]):
            head = network.heads[edge]
            coming = network.heads[min(edge + _EDGES_AHEAD, len(network.heads) - 1)]
            prefetch(cursors, coming)
            prefetch(network.ends, coming)
            if head < tail:
                cursor = cursors[head]
                end = network.ends[head]
                while cursor < end and network.heads[cursor] < tail:
                    cursor += 1
                cursors[head] = cursor
                if cursor < end and network.heads[cursor] == tail:
                    continue
            first[count] = tail
            second[count] = head
            count += 1
    return first[:count], second[:count]


@kernel
def _place_users(
    first: Users, second: Users, degrees: NDArray[np.uint8], by_degree: Users, nodes: Users, keys: NDArray[np.uint64]
) -> tuple[Users, Users, Users, int]:
    """Fill `nodes`, and `keys` with the links between non-leaves. Of two users with one link, the first is the hub.

    Returns the user of each plain node, the hub and the size of each leaf node, and the number of keys.
    """
    count = 0
    while count < len(by_degree) and degrees[by_degree[count]] > 1:
        nodes[by_degree[count]] = count
        count += 1
    users = by_degree.copy()
    leaf_counts = np.zeros(len(nodes), np.int32)
    kept = 0
    for link in range(len(first)):
        hub = uint64(first[link])
        leaf = uint64(second[link])
        if degrees[leaf] > 1:
            hub, leaf = leaf, hub
        if degrees[leaf] > 1:  # neither end is a leaf
            keys[kept] = uint64(max(nodes[hub], nodes[leaf])) << uint64(32) | uint64(min(nodes[hub], nodes[leaf]))
            kept += 1
            continue
        if degrees[hub] == 1:
            nodes[hub] = count
            users[count] = hub
            count += 1
        leaf_counts[nodes[hub]] += 1
        nodes[leaf] = ~nodes[hub]  # negative, until the leaf nodes have their numbers
    hubs = np.empty(count, np.int32)
    leaf_nodes = np.empty(count, np.int32)
    hub_count = 0
    for node in range(count):
        if leaf_counts[node]:
            hubs[hub_count] = node
            leaf_counts[hub_count] = leaf_counts[node]
            leaf_nodes[node] = count + hub_count
            hub_count += 1
    for user in range(len(nodes)):
        if nodes[user] < 0:
            nodes[user] = leaf_nodes[~nodes[user]]
    return users[:count], hubs[:hub_count], leaf_counts[:hub_count], kept


@kernel
def _step(folded: _Folded, pair: Floats, record: NDArray[np.float32]) -> tuple[float, float]:
    """Take one Lanczos step, and return its alpha and beta. The current vector is stored in `record`.

    `pair` holds the current vector, and -beta times the one before it.
    """
    links, hubs, leaf_weights = folded
    for link in range(len(links)):
        prefetch(pair, 2 * np.int64(links[min(link + _LINKS_AHEAD, len(links) - 1), 0]))
        a, b = links[link, 0], links[link, 1]
        pair[a, _NEXT] += pair[b, _CURRENT]
        pair[b, _NEXT] += pair[a, _CURRENT]
    for index in range(len(hubs)):
        hub = uint64(hubs[index])
        leaf = uint64(len(pair) - len(hubs) + index)
        pair[hub, _NEXT] += leaf_weights[index] * pair[leaf, _CURRENT]
        pair[leaf, _NEXT] += leaf_weights[index] * pair[hub, _CURRENT]
    alpha = squares = 0.0
    for node in range(len(pair)):
        alpha += pair[node, _NEXT] * pair[node, _CURRENT]
        squares += pair[node, _NEXT] * pair[node, _NEXT]
    beta = np.sqrt(max(squares - alpha * alpha, 0.0))
    scale = 1 / beta if beta else 0.0
    for node in range(len(pair)):
        current = pair[node, _CURRENT]
        record[node] = current
        pair[node, _CURRENT] = (pair[node, _NEXT] - alpha * current) * scale
        pair[node, _NEXT] = -beta * current
    return alpha, beta


@kernel
def _combine(basis: NDArray[np.float32], weights: Floats) -> Floats:
    vector = np.zeros(basis.shape[1])
    for step in range(len(weights)):
        for node in range(len(vector)):
            vector[node] += weights[step] * basis[step, node]
    return vector
