"""Immediate dominators, by Lengauer and Tarjan's algorithm with path compression: O(m log n), without recursion.

Indices are wrapped in `uint64`, which spares Numba's test for a negative one.
"""

from typing import NamedTuple

import numpy as np
from numba import uint64

from sparseshield.graph.user_ids import Users
from sparseshield.jit import inline, kernel

NO_DOMINATOR = -1
UNREACHED = -2
_COLUMNS = 12  # arrays with an entry for each node


class DominatorSpace(NamedTuple):
    """Scratch space for graphs up to a size."""

    nodes: Users
    edges: Users

    @classmethod
    def up_to(cls, node_count: int, edge_count: int) -> "DominatorSpace":
        return cls(np.empty(_COLUMNS * (node_count + 1), np.int32), np.empty(2 * edge_count, np.int32))


@kernel
def find_dominators(count: int, root_count: int, edges: Users, space: DominatorSpace, dominators: Users) -> None:
    """Fill `dominators` for nodes 0 to `count - 1`, given rows of (tail, head).

    Every path starts at one of the first `root_count` nodes. A node that no other node dominates gets `NO_DOMINATOR`,
    and one that no path reaches gets `UNREACHED`.
    """
    table = space.nodes[: _COLUMNS * (count + 1)].reshape(_COLUMNS, count + 1)
    last_out = table[0]  # a node's last outgoing edge; `earlier_out` chains the others
    first_in = table[1]  # where a node's incoming edges start in `tails_in`
    number = table[2]  # a node's depth-first number, or 0 if it has not been reached
    # The rest are indexed by depth-first number. Number 0 is a root above all the roots.
    bucket = table[3]  # the first node that has this one as its semidominator
    node_at = table[4]
    parent = table[5]
    semi = table[6]  # the semidominator
    ancestor = table[7]  # in the forest whose paths are compressed
    best = table[8]  # the node of lowest semidominator on the compressed path
    next_in_bucket = table[9]
    above = table[10]  # in the end, the immediate dominator
    stack = table[11]
    earlier_out = space.edges[: len(edges)]
    tails_in = space.edges[len(edges) :]

    for node in range(count + 1):
        last_out[node] = bucket[node] = -1
        first_in[node] = number[node] = 0
    for edge in range(len(edges)):
        tail = uint64(edges[edge, 0])
        head = uint64(edges[edge, 1])
        if head >= root_count:
            earlier_out[edge] = last_out[tail]
            last_out[tail] = edge
            first_in[head] += 1
    for node in range(count):
        first_in[node + 1] += first_in[node]

    # Number the nodes depth first.
    numbered = 0
    for root in range(root_count):
        numbered += 1
        number[root] = numbered
        node_at[numbered] = root
        parent[numbered] = 0
        current = numbered
        edge = last_out[root]
        while current:
            if edge < 0:
                edge = above[uint64(current)]
                current = parent[uint64(current)]
                continue
            head = uint64(edges[uint64(edge), 1])
            edge = earlier_out[uint64(edge)]
            if not number[head]:
                numbered += 1
                number[head] = numbered
                node_at[uint64(numbered)] = head
                parent[uint64(numbered)] = current
                above[uint64(numbered)] = edge  # where the parent goes on
                current = numbered
                edge = last_out[head]

    # Group the edges by head. A linked list through those of one head would miss the cache.
    for edge in range(len(edges)):
        head = uint64(edges[edge, 1])
        if head >= root_count:
            first_in[head] -= 1
            tails_in[uint64(first_in[head])] = number[uint64(edges[edge, 0])]

    # Find the semidominators, and from them each node's dominator or a node that has the same one.
    lowest_possible = 1 if root_count == 1 else 0
    for current in range(numbered, 0, -1):
        lowest = parent[uint64(current)]
        node = node_at[uint64(current)]
        for slot in range(first_in[uint64(node)], first_in[uint64(node + 1)]):
            other = tails_in[uint64(slot)]
            if other > current:
                lowest = min(lowest, semi[uint64(_lowest_on_path(other, current, semi, ancestor, best, stack))])
            elif other:
                lowest = min(lowest, other)
            if lowest <= lowest_possible:  # in a dense graph this happens early
                break
        semi[uint64(current)] = lowest
        best[uint64(current)] = current
        ancestor[uint64(current)] = up = parent[uint64(current)]
        if lowest == up:
            above[uint64(current)] = up
        else:
            next_in_bucket[uint64(current)] = bucket[uint64(lowest)]
            bucket[uint64(lowest)] = current
        waiting = bucket[uint64(up)]
        bucket[uint64(up)] = -1
        while waiting >= 0:
            other = _lowest_on_path(waiting, current - 1, semi, ancestor, best, stack)
            above[uint64(waiting)] = other if semi[uint64(other)] < semi[uint64(waiting)] else up
            waiting = next_in_bucket[uint64(waiting)]

    dominators[:count] = UNREACHED
    node_at[0] = NO_DOMINATOR
    for current in range(1, numbered + 1):
        if above[current] != semi[current]:
            above[current] = above[uint64(above[current])]
        dominators[uint64(node_at[current])] = node_at[uint64(above[current])]


@inline
def _lowest_on_path(node: int, done_above: int, semi: Users, ancestor: Users, best: Users, stack: Users) -> int:
    """Among a node and its ancestors numbered above `done_above`, return the one of lowest semidominator."""
    depth = 0
    top = node
    while ancestor[uint64(top)] > done_above:
        stack[uint64(depth)] = top
        top = ancestor[uint64(top)]
        depth += 1
    while depth:
        depth -= 1
        below = stack[uint64(depth)]
        if semi[uint64(best[uint64(top)])] < semi[uint64(best[uint64(below)])]:
            best[uint64(below)] = best[uint64(top)]
        ancestor[uint64(below)] = ancestor[uint64(top)]
        top = below
    return best[uint64(node)]
