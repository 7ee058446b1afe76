"""Independent Cascade in 64 worlds at once. Each world is a *lane*: one bit of a word.

This is quickest where the worlds reach the same users. The hot loops write an item and then add a comparison to the
count, since a branch on a random coin would often be mispredicted.
"""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64
from numpy.typing import NDArray

from sparseshield.cascade.coins import SHIELD_COIN, Key, child
from sparseshield.cascade.visits import VisitCounter, count_visits
from sparseshield.graph.network import Network, Offsets
from sparseshield.graph.user_ids import Users
from sparseshield.intrinsics import count_bits, prefetch
from sparseshield.jit import inline, kernel

LANES = 64
Words = NDArray[np.uint64]
_ALL = np.uint64(2**64 - 1)
_CLOSED, _FRESH = range(2)  # the columns of `LaneWalker.state`
_BLOCK = 1024  # edges listed before any is tried: flat loops over them let cache misses overlap
_AHEAD = 8  # users of the frontier, whose rows are prefetched


class LaneWalker(NamedTuple):
    """One thread's scratch space."""

    state: Words  # for each user, the worlds where they are reached or shielded, and those reached in this step
    touched: Users  # the users whose state must be cleared afterwards
    arrivals: Users  # the users whom this step has reached in some lane
    frontier: Users  # the users who pass the post on in this step
    frontier_lanes: Words  # the lanes in which each of them does
    block: Users  # pairs of a place in the frontier and an edge

    @classmethod
    def over(cls, network: Network) -> "LaneWalker":
        touched, arrivals, frontier = np.empty((3, network.size + 1), np.int32)
        state = np.zeros((network.size, 2), np.uint64)
        block = np.empty((network.size + _BLOCK, 2), np.int32)
        return cls(state, touched, arrivals, frontier, np.empty(network.size + 1, np.uint64), block)


@inline
def lanes_below(key: Key, probability: float, lanes: Key) -> Key:
    """Return those of the lanes whose uniform number is below the probability.

    Each hash gives one more binary digit of all 64 numbers, and settles half of the lanes that still tie.
    """
    if probability >= 1:
        return lanes
    digits = uint64(np.int64(probability * 2.0**63)) << uint64(1)
    below = uint64(0)
    digit = 0
    while True:
        for _ in range(8):
            bits = child(key, digit)
            ones = uint64(np.int64(digits) >> 63)
            differing = lanes & (bits ^ ones)
            below |= differing & ones
            lanes ^= differing
            digits <<= uint64(1)
            digit += 1
        if not lanes or not digits:
            return below


@kernel
def walk_lanes(
    network: Network,
    sources: Users,
    shielded: Users,
    efficacy: float,
    key: Key,
    first: int,
    walker: LaneWalker,
    reach: Offsets,
    by_step: Offsets,
    counter: VisitCounter,
) -> int:
    """Do what `walk_worlds` does, for a `first` that is a multiple of 64. Returns the most steps that a world took."""
    state = walker.state
    touched = walker.touched
    held = np.empty(len(shielded), np.uint64)
    most_steps = 0
    for offset in range(0, len(reach), LANES):
        worlds = child(key, first + offset)
        width = min(LANES, len(reach) - offset)
        lanes = _ALL >> uint64(LANES - width)
        for place, user in enumerate(shielded):
            held[place] = lanes_below(child(child(worlds, user), SHIELD_COIN), efficacy, lanes)
            state[user, _CLOSED] = held[place]
        for place, user in enumerate(sources):
            walker.frontier[place] = user
            walker.frontier_lanes[place] = lanes & ~state[user, _CLOSED]
            state[user, _CLOSED] = lanes

        frontier_count = len(sources)
        touched_count = int64(0)
        step = 1
        by_step[0] += width * len(sources)
        while frontier_count:
            arrival_count, touched_count = _pass_on(network, worlds, walker, frontier_count, touched_count)
            frontier_count, reached = _next_frontier(network, walker, arrival_count)
            by_step[step] += reached
            step += 1
        most_steps = max(most_steps, step)

        for user in sources:
            state[user, _CLOSED] = 0
        for place, user in enumerate(shielded):
            if held[place]:  # closed from the start, and so not yet listed
                state[user, _CLOSED] &= ~held[place]
                touched[touched_count] = user
                touched_count += 1
        if len(counter.counts):
            for user in sources:
                count_visits(counter, user, width)
            for place in range(touched_count):
                count_visits(counter, touched[place], count_bits(state[uint64(touched[place]), _CLOSED]))
        reach[offset : offset + width] = len(sources)
        _count_and_clear(state, touched[:touched_count], reach[offset : offset + width])
    return most_steps


@kernel
def _pass_on(network: Network, worlds: Key, walker: LaneWalker, count: int, touched_count: int) -> tuple[int, int]:
    """Take one step from the frontier. Returns how many users it reached in some lane, and how many all steps have."""
    starts, ends, heads, probabilities, _, _ = network
    state, touched, arrivals, frontier, frontier_lanes, block = walker
    place = 0
    arrival_count = 0
    while place < count:
        # List a block of edges, keep those whose head is still open in some lane, and toss their coins.
        listed = 0
        while place < count and listed < _BLOCK:
            if place + 2 * _AHEAD < count:
                prefetch(starts, frontier[uint64(place + 2 * _AHEAD)])
                coming = starts[uint64(frontier[uint64(place + _AHEAD)])]
                prefetch(heads, coming)
                prefetch(probabilities, coming)
            user = uint64(frontier[uint64(place)])
            for edge in range(starts[user], ends[user]):
                block[uint64(listed), 0] = place
                block[uint64(listed), 1] = edge
                listed += 1
            place += 1
        open_count = 0
        for slot in range(listed):
            origin = block[uint64(slot), 0]
            edge = block[uint64(slot), 1]
            block[uint64(open_count), 0] = origin
            block[uint64(open_count), 1] = edge
            open_count += (frontier_lanes[uint64(origin)] & ~state[uint64(heads[uint64(edge)]), _CLOSED]) != 0
        for slot in range(open_count):
            origin = uint64(block[uint64(slot), 0])
            edge = block[uint64(slot), 1]
            user = frontier[origin]
            head = uint64(heads[uint64(edge)])
            closed = state[head, _CLOSED]
            fresh = state[head, _FRESH]
            coin = child(child(worlds, user), edge - starts[uint64(user)])
            gained = lanes_below(coin, probabilities[uint64(edge)], frontier_lanes[origin] & ~closed)
            state[head, _CLOSED] = closed | gained
            state[head, _FRESH] = fresh | gained
            touched[uint64(touched_count)] = arrivals[uint64(arrival_count)] = head
            touched_count += (gained != 0) & (closed == 0)
            arrival_count += (gained != 0) & (fresh == 0)
    return arrival_count, touched_count


@kernel
def _next_frontier(network: Network, walker: LaneWalker, arrival_count: int) -> tuple[int, int]:
    """Make the arrivals the frontier. Returns its size, and the users just reached, summed over the lanes."""
    state, _, arrivals, frontier, frontier_lanes, _ = walker
    count = reached = 0
    for place in range(arrival_count):
        user = uint64(arrivals[uint64(place)])
        frontier[uint64(count)] = user
        frontier_lanes[uint64(count)] = state[user, _FRESH]
        count += network.ends[user] > network.starts[user]
        reached += count_bits(state[user, _FRESH])
        state[user, _FRESH] = 0
    return count, reached


@kernel
def _count_and_clear(state: Words, users: Users, reach: Offsets) -> None:
    """Add to each lane's `reach` how many of these users it reached, and clear their state."""
    counters = np.empty(8, np.uint64)  # a byte for each lane, emptied before it can overflow
    for start in range(0, len(users), 255):
        counters[:] = 0
        for place in range(start, min(start + 255, len(users))):
            user = uint64(users[uint64(place)])
            closed = state[user, _CLOSED]
            state[user, _CLOSED] = 0
            for bit in range(8):
                counters[bit] += (closed >> uint64(bit)) & uint64(0x0101010101010101)
        for lane in range(len(reach)):
            reach[lane] += np.int64((counters[lane & 7] >> uint64(lane & 56)) & uint64(255))
