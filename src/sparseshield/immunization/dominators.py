"""Immediate dominators, by Lengauer and Tarjan's algorithm with path compression: O(m log n), without recursion."""

from typing import NamedTuple

import numpy as np
from numba import uint64

from sparseshield.graph.user_ids import Users
from sparseshield.jit import inline, kernel


class DominatorSpace(NamedTuple):
    """Scratch space for graphs up to a size."""

    nodes: Users
    edges: Users

    @classmethod
    def up_to(cls, node_count: int, edge_count: int) -> "DominatorSpace":
        return cls(np.empty(12 * (node_count + 1), np.int32), np.empty(2 * edge_count, np.int32))


@kernel
def find_dominators(count: int, root_count: int, edges: Users, space: DominatorSpace, dominators: Users) -> None:
    """Fill `dominators` for nodes 0 to `count - 1`, given rows of (tail, head).

    Every path starts at one of the first `root_count` nodes. A node that no other node dominates gets -1,
    and one that no path reaches gets -2.
    """
    table = space.nodes[: 12 * (count + 1)].reshape(12, count + 1)
    last_out, first_in, number, bucket = table[0], table[1], table[2], table[3]
    # The rest are indexed by depth-first number. Number 0 is a root above all the roots.
    node_at, parent, semi, ancestor, best = table[4], table[5], table[6], table[7], table[8]
    next_in_bucket, above, stack = table[9], table[10], table[11]
    earlier_out, tails_in = space.edges[: len(edges)], space.edges[len(edges) :]

    for node in range(count + 1):
        last_out[node] = bucket[node] = -1
        first_in[node] = number[node] = 0
    for edge in range(len(edges)):
        tail, head = uint64(edges[edge, 0]), uint64(edges[edge, 1])
        if head >= root_count:
            earlier_out[edge], last_out[tail] = last_out[tail], edge
            first_in[head] += 1
    for node in range(count):
        first_in[node + 1] += first_in[node]

    numbered = 0
    for root in range(root_count):
        numbered += 1
        number[root], node_at[numbered], parent[numbered] = numbered, root, 0
        current, edge = numbered, last_out[root]
        while current:
            if edge < 0:
                edge, current = above[uint64(current)], parent[uint64(current)]
                continue
            head, edge = uint64(edges[uint64(edge), 1]), earlier_out[uint64(edge)]
            if not number[head]:
                numbered += 1
                number[head], node_at[uint64(numbered)], parent[uint64(numbered)] = numbered, head, current
                above[uint64(numbered)] = edge  # where the parent goes on
                current, edge = numbered, last_out[head]

    for edge in range(len(edges)):  # edges come grouped by tail, but a list through those of one head misses the cache
        head = uint64(edges[edge, 1])
        if head >= root_count:
            first_in[head] -= 1
            tails_in[uint64(first_in[head])] = number[uint64(edges[edge, 0])]

    for current in range(numbered, 0, -1):
        lowest, node = parent[uint64(current)], node_at[uint64(current)]
        for slot in range(first_in[uint64(node)], first_in[uint64(node + 1)]):
            other = tails_in[uint64(slot)]
            if other > current:
                lowest = min(lowest, semi[uint64(_lowest_on_path(other, current, semi, ancestor, best, stack))])
            elif other:
                lowest = min(lowest, other)
            if lowest <= (root_count == 1):  # none can be lower, which in a dense graph shows early
                break
        semi[uint64(current)], best[uint64(current)] = lowest, current
        ancestor[uint64(current)] = up = parent[uint64(current)]
        if lowest == up:
            above[uint64(current)] = up
        else:
            next_in_bucket[uint64(current)], bucket[uint64(lowest)] = bucket[uint64(lowest)], current
        waiting, bucket[uint64(up)] = bucket[uint64(up)], -1
        while waiting >= 0:
            other = _lowest_on_path(waiting, current - 1, semi, ancestor, best, stack)
            above[uint64(waiting)] = other if semi[uint64(other)] < semi[uint64(waiting)] else up
            waiting = next_in_bucket[uint64(waiting)]

    dominators[:count] = -2
    node_at[0] = -1
    for current in range(1, numbered + 1):
        if above[current] != semi[current]:
            above[current] = above[uint64(above[current])]
        dominators[uint64(node_at[current])] = node_at[uint64(above[current])]


@inline
def _lowest_on_path(node: int, done_above: int, semi: Users, ancestor: Users, best: Users, stack: Users) -> int:
    """Among a node and its ancestors numbered above `done_above`, the one of lowest semidominator."""
    depth, top = 0, node
    while ancestor[uint64(top)] > done_above:
        stack[uint64(depth)], top = top, ancestor[uint64(top)]
        depth += 1
    while depth:
        depth -= 1
        below = stack[uint64(depth)]
        if semi[uint64(best[uint64(top)])] < semi[uint64(best[uint64(below)])]:
            best[uint64(below)] = best[uint64(top)]
        ancestor[uint64(below)] = ancestor[uint64(top)]
        top = below
    return best[uint64(node)]
