"""Cascades, one world at a time.

The cost of a world follows its live edges, not the graph; under Linear Threshold, the edges out of the users reached.

The hot loops write an item and then add a comparison to the count, since a branch on a random coin would often be
mispredicted. Indices are wrapped in `uint64`, which spares Numba's test for a negative one.
"""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64
from numpy.typing import NDArray

from sparseshield.cascade.coins import SHIELD_COIN, THRESHOLD_COINS, Key, child, uniform
from sparseshield.cascade.visits import VisitCounter, count_visits
from sparseshield.graph.network import Floats, Network, Offsets
from sparseshield.graph.user_ids import Users
from sparseshield.jit import inline, kernel, lean_kernel

# The bits of `Walker.marks`.
SEEN = 1
SHIELDED = 2
SOURCE = 4
_LISTED = 8

_FLIP_ABOVE = 0.1  # mean hazard of a row from which a coin for each edge is cheaper than skipping
_BLOCK = 256  # rows that skip together
_ROW = np.dtype(  # one user's edges, while they are being skipped along
    [
        ("key", "u8"),  # of the user's coins
        ("passed", "f8"),  # the hazard that has been skipped
        ("total", "f8"),  # the hazard of all the edges
        ("start", "i4"),  # the first edge
        ("span", "i4"),  # the number of edges
        ("place", "i4"),  # the user's, in the queue
        ("last", "i4"),  # the latest live edge
    ]
)


class Origins(NamedTuple):
    """Where cascades start: at all of `users`, or at `draws` of them, drawn anew for each world."""

    users: Users
    cumulative_weights: Floats = np.empty(0)
    draws: int = 0


class Walker(NamedTuple):
    """One thread's scratch space. Memory that no cascade touches is never really allocated."""

    marks: NDArray[np.uint8]
    queue: Users  # the users met, in order; a released user stands twice
    live: Users  # the live edges: the tail's place in the queue, and the head
    rows: NDArray[np.void]

    @classmethod
    def over(cls, network: Network) -> "Walker":
        queue = np.empty(2 * network.size + 1, np.int32)
        live = np.empty((len(network.heads) + 1, 2), np.int32)
        return cls(np.zeros(network.size, np.uint8), queue, live, np.empty(_BLOCK, _ROW))


@inline
def place_sources(origins: Origins, world: Key, walker: Walker) -> int:
    """Start the queue with a world's sources, and return how many there are."""
    count = 0
    for index in range(origins.draws or len(origins.users)):
        if origins.draws:
            goal = uniform(world, -1 - index) * origins.cumulative_weights[-1]
            index = _first_above(origins.cumulative_weights, 0, len(origins.users), goal)
        user = origins.users[index]
        if not walker.marks[user] & SEEN:
            walker.marks[user] |= SEEN | SOURCE
            walker.queue[count] = user
            count += 1
    return count


@inline
def forget(walker: Walker, start: int, end: int) -> None:
    """Clear all marks but the shields, for the users in `queue[start:end]`."""
    for place in range(start, end):
        walker.marks[uint64(walker.queue[uint64(place)])] &= SHIELDED


@inline
def _first_above(ascending: Floats, start: int, span: int, goal: float) -> int:
    """Return the first place in a span whose value is above `goal`, by a binary search without branches."""
    while span > 1:
        half = span >> 1
        start += half & -(ascending[uint64(start + half - 1)] <= goal)
        span -= half
    return start


@lean_kernel
def spread_step(
    network: Network, world: Key, walker: Walker, start: int, end: int, live_count: int, efficacy: float
) -> tuple[int, int, int]:
    """Let `queue[start:end]` pass the post on, adding to `live` from `live_count` on.

    Returns the new ends of the queue and of `live`, and how many of these users a shield stopped.
    """
    starts, ends, heads, probabilities, hazards, has_thresholds = network
    marks, queue, live, rows = walker
    first_live = live_count
    stopped = 0
    for block in range(start, end, _BLOCK):
        row_count = 0
        for place in range(block, min(block + _BLOCK, end)):
            user = uint64(queue[uint64(place)])
            first = starts[user]
            span = ends[user] - starts[user]
            key = child(world, user)
            if marks[user] & SHIELDED and uniform(key, SHIELD_COIN) < efficacy:
                stopped += 1
            elif has_thresholds:
                # The weights into a user lie end to end between 0 and 1, and the edge under their coin is live.
                # Edges into sources are left out, so that a world is a forest, and its own dominator tree.
                coins = child(world, THRESHOLD_COINS)
                floors = hazards
                for edge in range(first, first + span):
                    head = uint64(heads[uint64(edge)])
                    height = uniform(coins, head) - floors[uint64(edge)]
                    is_picked = (height >= 0) & (height < probabilities[uint64(edge)])
                    live[uint64(live_count), 0] = place
                    live[uint64(live_count), 1] = head
                    live_count += is_picked & (marks[head] & SOURCE == 0)
            elif span and hazards[uint64(first + span - 1)] > _FLIP_ABOVE * span:
                for edge in range(first, first + span):
                    live[uint64(live_count), 0] = place
                    live[uint64(live_count), 1] = heads[uint64(edge)]
                    live_count += uniform(key, edge - first) < probabilities[uint64(edge)]
            elif span:
                row = rows[uint64(row_count)]
                row.key = key
                row.passed = 0.0
                row.total = hazards[uint64(first + span - 1)]
                row.start = first
                row.span = span
                row.place = place
                row.last = -1
                row_count += 1

        # Points fall along a row's hazard as a Poisson process, and an edge with a point on it is live.
        # All rows take one point a turn, in loops without branches, so that their latencies overlap.
        turn = 0
        while row_count:
            for slot in range(row_count):
                rows[uint64(slot)].passed -= np.log(1 - uniform(rows[uint64(slot)].key, turn))
            kept = 0
            for slot in range(row_count):
                within = rows[uint64(slot)].passed < rows[uint64(slot)].total
                rows[uint64(kept)] = rows[uint64(slot)]
                kept += within
            for slot in range(kept):
                row = rows[uint64(slot)]
                edge = _first_above(hazards, int64(row.start), int64(row.span), row.passed)
                live[uint64(live_count), 0] = row.place
                live[uint64(live_count), 1] = heads[uint64(edge)]
                live_count += edge != row.last
                row.last = edge
            row_count = kept
            turn = turn + 1

    # Queue the heads of the new live edges, unless they have been seen.
    for slot in range(first_live, live_count):
        head = uint64(live[uint64(slot), 1])
        mark = marks[head]
        marks[head] = mark | SEEN
        queue[uint64(end)] = head
        end += ~mark & SEEN
    return end, live_count, stopped


@lean_kernel
def spread_fully(network: Network, world: Key, walker: Walker, source_count: int) -> tuple[int, int]:
    """Run a cascade from the sources in the queue, with shields that hold. Returns the ends of the queue and `live`."""
    start = int64(0)
    end = source_count
    live_count = int64(0)
    while start < end:
        new_end, live_count, _ = spread_step(network, world, walker, start, end, live_count, 1.0)
        start = end
        end = new_end
    return end, live_count


@lean_kernel
def walk_worlds(
    network: Network,
    origins: Origins,
    efficacy: float,
    key: Key,
    first: int,
    walker: Walker,
    reach: Offsets,
    by_step: Offsets,
    counter: VisitCounter,
) -> tuple[int, int]:
    """Fill `reach` for the worlds from `first` on, and add the users reached to `by_step` and the `counter`.

    Returns the most steps that a world took, and the live edges of all of them.
    """
    most_steps = 0
    all_live = 0
    for run in range(len(reach)):
        world = child(key, first + run)
        start = int64(0)
        end = place_sources(origins, world, walker)
        step = 0
        reach[run] = 0
        while start < end:
            new_end, live_count, stopped = spread_step(network, world, walker, start, end, int64(0), efficacy)
            reached = end - start - (stopped if step else 0)  # a shielded source still counts
            reach[run] += reached
            by_step[step] += reached
            all_live += live_count
            start = end
            end = new_end
            step = step + 1
        most_steps = max(most_steps, step)
        if len(counter.counts):
            for place in range(end):
                user = uint64(walker.queue[uint64(place)])
                if walker.marks[user] != SEEN | SHIELDED or uniform(child(world, user), SHIELD_COIN) >= efficacy:
                    count_visits(counter, user, 1)
        forget(walker, 0, end)
    return most_steps, all_live


@kernel
def trace_world(network: Network, origins: Origins, key: Key, index: int, walker: Walker) -> tuple[Users, Users]:
    """Return the users met in one world, and its live edges as in `Walker.live`."""
    world = child(key, index)
    met, live_count = spread_fully(network, world, walker, place_sources(origins, world, walker))
    forget(walker, 0, met)
    return walker.queue[:met].copy(), walker.live[:live_count].copy()


@kernel
def meet_users(network: Network, origins: Origins, key: Key, first: int, count: int, walker: Walker) -> Users:
    """Return everyone who is met in any of `count` worlds from `first` on."""
    found = np.empty(len(walker.marks) + 1, np.int32)
    total = 0
    for index in range(first, first + count):
        world = child(key, index)
        met, _ = spread_fully(network, world, walker, place_sources(origins, world, walker))
        for user in walker.queue[:met]:
            found[total] = user
            total += not walker.marks[user] & _LISTED
            walker.marks[user] = walker.marks[user] & SHIELDED | _LISTED
    for user in found[:total]:
        walker.marks[user] &= SHIELDED
    return found[:total].copy()
