"""DAVA's view of a problem: the dominator tree of the whole graph, weighted by the likeliest paths."""

from typing import NamedTuple

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from sparseshield.graph.network import Floats, Mask, Network, Offsets
from sparseshield.graph.user_ids import Users
from sparseshield.immunization.dominators import DominatorSpace, find_dominators
from sparseshield.immunization.problem import WITH_ROUNDING, Problem, affordable, highest
from sparseshield.jit import kernel

_SCORE_DECIMALS = 9  # of the logarithm: rounding error must not break a tie

_Edges = NDArray[np.int32]  # rows of (tail, head), grouped by tail


class RootedGraph(NamedTuple):
    """A graph whose node 0 stands for all the sources. The other nodes are in the order of their users."""

    users: Users
    allowed: Mask
    weights: Floats  # the users that a node stands for, each by the chance of the likeliest path from it
    edges: _Edges
    lengths: Floats  # -log p

    @classmethod
    def from_problem(cls, problem: Problem) -> "RootedGraph":
        users = np.arange(-1, problem.network.size, dtype=np.int32)
        allowed = np.concatenate([[False], ~problem.forbidden])
        return cls(users, allowed, np.ones(len(users)), *_merge_sources(problem.network, problem.sources))

    def tree(self) -> "Tree":
        count = len(self.users)
        offsets = np.searchsorted(self.edges[:, 0], np.arange(count + 1, dtype=np.int32))
        nodes, root_count, open_edges = _settle_top_layer(offsets, self.edges)
        found, dominators = np.empty((2, count), np.int32)
        find_dominators(count, root_count, open_edges, DominatorSpace.up_to(count, len(open_edges)), found)
        dominators[nodes] = nodes[np.maximum(found, 0)]
        distances, order = _shortest_paths(offsets, self.edges, self.lengths)
        return Tree(self, distances, *_gather_subtrees(order, dominators, distances, self.allowed, self.weights))


class Tree(NamedTuple):
    """A dominator tree, cut into subtrees. A node's leader is its highest dominator that may be picked, or itself."""

    graph: RootedGraph
    distances: Floats
    leaders: Users  # -1 where no path leads
    weights: Floats  # of a leader's whole subtree

    def best(self, problem: Problem, budget: float, most: int) -> Users:
        """Return the leaders with the highest score for their cost, as far as the budget goes.

        A score is the sum, over the subtree, of the likeliest path's probability.
        """
        leaders = np.flatnonzero(self.graph.allowed & (self.weights > 0)).astype(np.int32)
        costs = problem.costs_of(self.graph.users[leaders])
        log_rates = np.round(np.log(self.weights[leaders] / costs) - self.distances[leaders], _SCORE_DECIMALS)
        ranked = highest(np.where(costs <= budget * WITH_ROUNDING, log_rates, -np.inf), most)
        return leaders[affordable(ranked, budget, costs)]

    def pruned(self, without: int) -> RootedGraph:
        """Remove a leader's subtree, and contract each other one into its leader.

        Every path into a subtree passes its leader, so no later removal changes anything inside it.
        """
        kept = self.weights > 0
        kept[without] = False
        edges, lengths = _contract(self.graph.edges, self.graph.lengths, self.leaders, self.distances, kept)
        return RootedGraph(self.graph.users[kept], self.graph.allowed[kept], self.weights[kept], edges, lengths)


@kernel
def _merge_sources(network: Network, sources: Users) -> tuple[Users, Floats]:
    """Return the edges and lengths of a `RootedGraph`. The root reaches a user if any source does."""
    size = len(network.starts)
    is_source = np.zeros(size, np.bool_)
    log_missed = np.zeros(size)
    for source in sources:
        is_source[source] = True
        for edge in range(network.starts[source], network.ends[source]):
            log_missed[network.heads[edge]] += np.log1p(-network.probabilities[edge])
    edges = np.empty((len(network.heads), 2), np.int32)
    lengths = np.empty(len(network.heads))
    count = 0
    for user in range(size):
        if log_missed[user] and not is_source[user]:
            edges[count, 0] = 0
            edges[count, 1] = user + 1
            lengths[count] = -np.log(-np.expm1(log_missed[user]))
            count += 1
    for user in range(size):
        for edge in range(network.starts[user], network.ends[user]):
            head = network.heads[edge]
            probability = network.probabilities[edge]
            if probability and not is_source[user] and not is_source[head]:
                edges[count, 0] = user + 1
                edges[count, 1] = head + 1
                lengths[count] = -np.log(probability)
                count += 1
    return edges[:count], lengths[:count]


@kernel
def _settle_top_layer(offsets: Offsets, edges: _Edges) -> tuple[Users, int, Users]:
    """Find children of the root cheaply: nodes with an edge from it, or from two of its children. Most nodes are.

    Returns the nodes with these first, how many they are, and the edges into the others, by place in that order.
    """
    count = len(offsets) - 1
    nodes = np.zeros(count, np.int32)
    places = np.full(count, -1, np.int32)
    witnesses = np.zeros(count, np.int32)
    places[0] = 0
    done = 0
    placed = 1
    while done < placed:
        tail = nodes[done]
        done += 1
        for edge in range(offsets[tail], offsets[tail + 1]):
            head = uint64(edges[uint64(edge), 1])
            if places[head] < 0:
                if not tail or (witnesses[head] and witnesses[head] != tail):
                    nodes[placed] = head
                    places[head] = placed
                    placed += 1
                witnesses[head] = tail
    for node in range(count):
        if places[node] < 0:
            nodes[placed] = node
            places[node] = placed
            placed += 1
    open_edges = np.empty_like(edges)
    kept = 0
    for edge in range(len(edges)):
        if places[uint64(edges[edge, 1])] >= done:
            open_edges[kept, 0] = places[edges[edge, 0]]
            open_edges[kept, 1] = places[edges[edge, 1]]
            kept += 1
    return nodes, done, open_edges[:kept]


@kernel
def _shortest_paths(offsets: Offsets, edges: _Edges, lengths: Floats) -> tuple[Floats, Users]:
    """Run Dijkstra's algorithm from node 0. Returns the distances, and the nodes reached, each after its dominators."""
    count = len(offsets) - 1
    distances = np.full(count, np.inf)
    order = np.empty(count, np.int32)
    settled = 0
    # A binary heap of nodes by distance, from slot 1.
    keys = np.empty(len(edges) + 2)
    nodes = np.empty(len(edges) + 2, np.int32)
    size = 1
    distances[0] = keys[1] = nodes[1] = 0
    while size:
        distance = keys[1]
        node = uint64(nodes[1])
        last_key = keys[uint64(size)]
        last_node = nodes[uint64(size)]
        slot = 2
        size -= 1
        while slot <= size:
            slot += keys[uint64(slot + 1)] < keys[uint64(slot)]  # the smaller child, without a branch
            if keys[uint64(slot)] >= last_key:
                break
            keys[uint64(slot >> 1)] = keys[uint64(slot)]
            nodes[uint64(slot >> 1)] = nodes[uint64(slot)]
            slot *= 2
        keys[uint64(slot >> 1)] = last_key
        nodes[uint64(slot >> 1)] = last_node
        if distance > distances[node]:
            continue
        order[settled] = node
        settled += 1
        for edge in range(offsets[node], offsets[node + uint64(1)]):
            head = uint64(edges[uint64(edge), 1])
            further = distance + lengths[uint64(edge)]
            if further < distances[head]:
                distances[head] = further
                size += 1
                slot = size
                while slot > 1 and keys[uint64(slot >> 1)] > further:
                    keys[uint64(slot)] = keys[uint64(slot >> 1)]
                    nodes[uint64(slot)] = nodes[uint64(slot >> 1)]
                    slot >>= 1
                keys[uint64(slot)] = further
                nodes[uint64(slot)] = head
    return distances, order[:settled]


@kernel
def _gather_subtrees(
    order: Users, dominators: Users, distances: Floats, allowed: Mask, weights: Floats
) -> tuple[Users, Floats]:
    """Return each node's leader, and the weight of each leader's subtree."""
    leaders = np.full(len(weights), -1, np.int32)
    totals = np.zeros(len(weights))
    for node in order:
        leader = leaders[dominators[node]] if node and allowed[leaders[dominators[node]]] else node
        leaders[node] = leader
        totals[leader] += weights[node] * (np.exp(distances[leader] - distances[node]) if leader != node else 1.0)
    return leaders, totals


@kernel
def _contract(edges: _Edges, lengths: Floats, leaders: Users, distances: Floats, kept: Mask) -> tuple[_Edges, Floats]:
    """Return the edges and lengths among the kept leaders. An edge out of a subtree now starts at its leader."""
    places = np.full(len(kept) + 1, -1, np.int32)  # the extra place answers for the leader -1
    count = 0
    for node in range(len(kept)):
        if kept[node]:
            places[node] = count
            count += 1
    offsets: Offsets = np.zeros(count + 1, np.int64)
    for edge in range(len(edges)):
        tail = places[leaders[uint64(edges[edge, 0])]]
        head = places[uint64(edges[edge, 1])]
        offsets[uint64(tail + 1)] += (tail >= 0) & (head >= 0) & (tail != head)  # counted without a branch
    for node in range(count):
        offsets[node + 1] += offsets[node]
    new_edges = np.empty((offsets[-1], 2), np.int32)
    new_lengths = np.empty(offsets[-1])
    for edge in range(len(edges)):
        inner = uint64(edges[edge, 0])
        tail = places[leaders[inner]]
        head = places[uint64(edges[edge, 1])]
        if tail >= 0 and head >= 0 and tail != head:
            slot = uint64(offsets[uint64(tail)])
            offsets[uint64(tail)] += 1
            new_edges[slot, 0] = tail
            new_edges[slot, 1] = head
            new_lengths[slot] = lengths[edge] + (distances[inner] - distances[uint64(leaders[inner])])
    return new_edges, new_lengths
