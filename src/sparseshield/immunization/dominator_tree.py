"""DAVA's view of a problem: the dominator tree of the whole graph, weighted by the likeliest paths."""

from typing import NamedTuple

import numpy as np
from numba import uint64

from sparseshield.graph.network import Floats, Mask, Network, Offsets
from sparseshield.graph.user_ids import Users
from sparseshield.immunization.dominators import DominatorSpace, find_dominators
from sparseshield.immunization.problem import WITH_ROUNDING, Problem, affordable, highest
from sparseshield.jit import kernel

_SCORE_DECIMALS = 9  # of the logarithm: rounding error must not break a tie


class RootedGraph(NamedTuple):
    """Node 0 stands for all the sources. The others are in the order of their users."""

    users: Users
    allowed: Mask
    weights: Floats  # the users that a node stands for, each by the chance of the likeliest path from it
    edges: Users  # rows of (tail, head), grouped by tail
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
    """Each reached node is led by the highest of its dominators that may be picked, or else by itself."""

    graph: RootedGraph
    distances: Floats
    leaders: Users  # -1 where no path leads
    weights: Floats  # of a leader's whole subtree

    def best(self, problem: Problem, budget: float, most: int) -> Users:
        """The leaders with the highest score for their cost, as far as the budget goes.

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
    size = len(network.starts)
    is_source, log_missed = np.zeros(size, np.bool_), np.zeros(size)
    for source in sources:
        is_source[source] = True
        for edge in range(network.starts[source], network.ends[source]):
            log_missed[network.heads[edge]] += np.log1p(-network.probabilities[edge])
    edges, lengths, count = np.empty((len(network.heads), 2), np.int32), np.empty(len(network.heads)), 0
    for user in range(size):
        if log_missed[user] and not is_source[user]:
            edges[count, 0], edges[count, 1], lengths[count] = 0, user + 1, -np.log(-np.expm1(log_missed[user]))
            count += 1
    for user in range(size):
        for edge in range(network.starts[user], network.ends[user]):
            head, probability = network.heads[edge], network.probabilities[edge]
            if probability and not is_source[user] and not is_source[head]:
                edges[count, 0], edges[count, 1], lengths[count] = user + 1, head + 1, -np.log(probability)
                count += 1
    return edges[:count], lengths[:count]


@kernel
def _settle_top_layer(offsets: Offsets, edges: Users) -> tuple[Users, int, Users]:
    """A node hangs from the root if the root leads to it, or two nodes that hang from it do. Most nodes do.

    Returns the nodes with these first, how many they are, and the edges into the others, by place in that order.
    """
    count = len(offsets) - 1
    nodes, places, witnesses = np.zeros(count, np.int32), np.full(count, -1, np.int32), np.zeros(count, np.int32)
    places[0], done, placed = 0, 0, 1
    while done < placed:
        tail = nodes[done]
        done += 1
        for edge in range(offsets[tail], offsets[tail + 1]):
            head = uint64(edges[uint64(edge), 1])
            if places[head] < 0:
                if not tail or (witnesses[head] and witnesses[head] != tail):
                    nodes[placed], places[head] = head, placed
                    placed += 1
                witnesses[head] = tail
    for node in range(count):
        if places[node] < 0:
            nodes[placed], places[node] = node, placed
            placed += 1
    open_edges, kept = np.empty_like(edges), 0
    for edge in range(len(edges)):
        if places[uint64(edges[edge, 1])] >= done:
            open_edges[kept, 0], open_edges[kept, 1] = places[edges[edge, 0]], places[edges[edge, 1]]
            kept += 1
    return nodes, done, open_edges[:kept]


@kernel
def _shortest_paths(offsets: Offsets, edges: Users, lengths: Floats) -> tuple[Floats, Users]:
    """Dijkstra from node 0. Also returns the nodes reached, each after all its dominators."""
    count = len(offsets) - 1
    distances, order, settled = np.full(count, np.inf), np.empty(count, np.int32), 0
    keys, nodes, size = np.empty(len(edges) + 2), np.empty(len(edges) + 2, np.int32), 1  # a binary heap, from slot 1
    distances[0] = keys[1] = nodes[1] = 0
    while size:
        distance, node = keys[1], uint64(nodes[1])
        last_key, last_node, slot = keys[uint64(size)], nodes[uint64(size)], 2
        size -= 1
        while slot <= size:
            slot += keys[uint64(slot + 1)] < keys[uint64(slot)]
            if keys[uint64(slot)] >= last_key:
                break
            keys[uint64(slot >> 1)], nodes[uint64(slot >> 1)] = keys[uint64(slot)], nodes[uint64(slot)]
            slot *= 2
        keys[uint64(slot >> 1)], nodes[uint64(slot >> 1)] = last_key, last_node
        if distance > distances[node]:
            continue
        order[settled] = node
        settled += 1
        for edge in range(offsets[node], offsets[node + uint64(1)]):
            head, further = uint64(edges[uint64(edge), 1]), distance + lengths[uint64(edge)]
            if further < distances[head]:
                distances[head] = further
                slot = size = size + 1
                while slot > 1 and keys[uint64(slot >> 1)] > further:
                    keys[uint64(slot)], nodes[uint64(slot)] = keys[uint64(slot >> 1)], nodes[uint64(slot >> 1)]
                    slot >>= 1
                keys[uint64(slot)], nodes[uint64(slot)] = further, head
    return distances, order[:settled]


@kernel
def _gather_subtrees(
    order: Users, dominators: Users, distances: Floats, allowed: Mask, weights: Floats
) -> tuple[Users, Floats]:
    leaders, totals = np.full(len(weights), -1, np.int32), np.zeros(len(weights))
    for node in order:
        leader = leaders[dominators[node]] if node and allowed[leaders[dominators[node]]] else node
        leaders[node] = leader
        totals[leader] += weights[node] * (np.exp(distances[leader] - distances[node]) if leader != node else 1.0)
    return leaders, totals


@kernel
def _contract(edges: Users, lengths: Floats, leaders: Users, distances: Floats, kept: Mask) -> tuple[Users, Floats]:
    places = np.full(len(kept) + 1, -1, np.int32)  # the extra place answers for the leader -1
    count = 0
    for node in range(len(kept)):
        if kept[node]:
            places[node] = count
            count += 1
    offsets: Offsets = np.zeros(count + 1, np.int64)
    for edge in range(len(edges)):
        tail, head = places[leaders[uint64(edges[edge, 0])]], places[uint64(edges[edge, 1])]
        offsets[uint64(tail + 1)] += (tail >= 0) & (head >= 0) & (tail != head)
    for node in range(count):
        offsets[node + 1] += offsets[node]
    new_edges, new_lengths = np.empty((offsets[-1], 2), np.int32), np.empty(offsets[-1])
    for edge in range(len(edges)):
        inner = uint64(edges[edge, 0])
        tail, head = places[leaders[inner]], places[uint64(edges[edge, 1])]
        if tail >= 0 and head >= 0 and tail != head:
            slot = uint64(offsets[uint64(tail)])
            offsets[uint64(tail)] += 1
            new_edges[slot, 0], new_edges[slot, 1] = tail, head
            new_lengths[slot] = lengths[edge] + (distances[inner] - distances[uint64(leaders[inner])])
    return new_edges, new_lengths
