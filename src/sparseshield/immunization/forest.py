"""Trees of the users whom sampled worlds reach. There are two kinds.

In a *dominator tree*, a user's subtree is exactly whom shielding that user alone would save. In a *route tree*, each
user hangs from one who passed the post to them. A plan saves a user only if it cuts that route, so the subtrees of a
plan's users hold everyone whom it saves, and usually more.
"""

from typing import NamedTuple, cast

import numpy as np
from numba import uint64

from sparseshield.cascade.coins import Key, child
from sparseshield.cascade.release import SHIELDS_PER_WORK, lift_shields
from sparseshield.cascade.sampler import Sampler
from sparseshield.cascade.walk import SHIELDED, Origins, Walker, forget, place_sources, spread_fully
from sparseshield.graph.network import NO_USERS, Floats, Mask, Network, Offsets
from sparseshield.graph.user_ids import Users
from sparseshield.immunization.dominators import UNREACHED, DominatorSpace, find_dominators
from sparseshield.jit import kernel, lean_kernel

USER, SIZE, PARENT = range(3)  # the columns of a forest's rows
NOBODY: Mask = np.empty(0, np.bool_)
_ALONE = cast(bool, np.False_)  # a literal False would compile `lift_shields` a second time


class Forest(NamedTuple):
    """The trees of some worlds, with a row for each user reached in each, in preorder. Fixed sources have no row.

    A row holds the user, the size of their subtree, and how many rows back their parent is (0 at the top).
    """

    rows: Users
    offsets: Offsets  # where each world starts

    @classmethod
    def joining(cls, parts: list["Forest"]) -> "Forest":
        if len(parts) == 1:
            return parts[0]
        lengths = np.concatenate([[0], *(np.diff(part.offsets) for part in parts)])
        return cls(np.concatenate([part.rows for part in parts]), np.cumsum(lengths))


class TreeSettings(NamedTuple):
    shielded: Users = NO_USERS
    follow_up_to: float = np.inf  # see `lift_shields`
    routes_below: int = 0  # the worlds numbered below this get route trees, and the others dominator trees
    avoided: Mask = NOBODY  # routes go round these users where they can


class TreeSample(NamedTuple):
    """The trees of some worlds, and what else growing them showed."""

    forest: Forest
    held_back: Floats  # by each shield, summed over the worlds
    work: int


class TreeSpace(NamedTuple):
    """One thread's scratch space. Its arrays number the users by their place in the queue."""

    dominator_space: DominatorSpace
    places: Users
    parents: Users
    sizes: Users
    cursors: Users
    order: Users  # parents come before their children

    @classmethod
    def over(cls, network: Network) -> "TreeSpace":
        return cls(DominatorSpace.up_to(network.size, len(network.heads)), *np.empty((5, network.size), np.int32))


class TreeSampler:
    """Grows the trees of a sampler's worlds, on its threads."""

    def __init__(self, sampler: Sampler) -> None:
        self.sampler = sampler
        self._spaces: dict[int, TreeSpace] = {}

    def sample(self, key: Key, worlds: range, settings: TreeSettings) -> TreeSample:
        network = self.sampler.network
        origins = self.sampler.origins

        def job(thread: int, walker: Walker, part: range) -> tuple[Users, Offsets, Floats, int]:
            if thread not in self._spaces:
                self._spaces[thread] = TreeSpace.over(network)
            capacity = int(self.sampler.pilot.work * len(part))
            space = self._spaces[thread]
            return _grow_forest(network, origins, key, part.start, len(part), settings, capacity, walker, space)

        rows, offsets, held_back, work = zip(*self.sampler.map(job, worlds, settings.shielded), strict=True)
        return TreeSample(Forest.joining(list(map(Forest, rows, offsets))), np.sum(held_back, axis=0), sum(work))


@kernel
def _grow_forest(
    network: Network,
    origins: Origins,
    key: Key,
    first: int,
    count: int,
    settings: TreeSettings,
    capacity: int,
    walker: Walker,
    space: TreeSpace,
) -> tuple[Users, Offsets, Floats, int]:
    """Grow the trees of `count` worlds from `first` on. Returns the rows, offsets, `held_back` and work."""
    shielded = settings.shielded
    rows = np.empty((capacity, 3), np.int32)
    offsets = np.zeros(count + 1, np.int64)
    held_back = np.zeros(len(shielded))
    work = 0
    for run in range(count):
        world = child(key, first + run)
        source_count = place_sources(origins, world, walker)
        met, live_count = spread_fully(network, world, walker, source_count)
        if first + run < settings.routes_below:
            _find_routes(walker, source_count, met, live_count, settings.avoided, space)
        else:
            _find_dominators(walker, source_count, met, live_count, space)
        used = offsets[run]
        if used + met > len(rows):
            rows = _enlarged(rows, used, 2 * used + met)
        offsets[run + 1] = _append_trees(walker, source_count, origins.draws > 0, met, space, rows, used)
        _, _, lifting_work = lift_shields(
            network, world, walker, met, shielded, _ALONE, settings.follow_up_to, held_back
        )
        forget(walker, 0, met)
        work += met + live_count + lifting_work + len(shielded) // SHIELDS_PER_WORK
    return rows[: offsets[count]], offsets, held_back, work


@kernel
def _enlarged(rows: Users, used: int, capacity: int) -> Users:
    larger = np.empty((capacity, 3), np.int32)
    for row in range(used):
        for column in range(3):
            larger[row, column] = rows[row, column]
    return larger


@lean_kernel
def _number_heads(walker: Walker, met: int, live_count: int, space: TreeSpace) -> None:
    """Name the heads of the live edges, like their tails, by place in the queue."""
    for place in range(met):
        space.places[uint64(walker.queue[place])] = place
    for slot in range(live_count):
        walker.live[slot, 1] = space.places[uint64(walker.live[slot, 1])]


@lean_kernel
def _find_routes(walker: Walker, source_count: int, met: int, live_count: int, avoided: Mask, space: TreeSpace) -> None:
    """Make each user's parent the one before them on a route that passes the fewest `avoided` users."""
    _number_heads(walker, met, live_count, space)
    live = walker.live
    parents = space.parents
    order = space.order
    # Arrays that are free at this point serve as lists of each user's edges, and as the queue of avoided users.
    last_out = space.cursors
    earlier_out = space.dominator_space.edges
    waiting = space.sizes
    for place in range(met):
        last_out[place] = -1
        parents[place] = -1 if place < source_count else UNREACHED
        order[place] = place
    for slot in range(live_count):
        tail = uint64(live[slot, 0])
        earlier_out[slot] = last_out[tail]
        last_out[tail] = slot

    # A breadth-first search, in which avoided users wait until nobody else is left to go on from.
    found = source_count
    turn = 0
    waiting_count = 0
    served = 0
    while found < met:
        if turn < found:
            place = order[uint64(turn)]
            turn += 1
            if len(avoided) and avoided[uint64(walker.queue[uint64(place)])]:
                waiting[uint64(waiting_count)] = place
                waiting_count += 1
                continue
        else:
            place = waiting[uint64(served)]
            served += 1
        slot = last_out[uint64(place)]
        while slot >= 0:
            head = uint64(live[uint64(slot), 1])
            if parents[head] == UNREACHED:
                parents[head] = place
                order[uint64(found)] = head
                found += 1
            slot = earlier_out[uint64(slot)]


@kernel
def _find_dominators(walker: Walker, source_count: int, met: int, live_count: int, space: TreeSpace) -> None:
    """Make each user's immediate dominator their parent."""
    for place in range(met):
        space.order[place] = place  # a dominator is met before those below it
    if live_count == met - source_count:  # every live edge found a new user, so the cascade is its own tree
        for place in range(met):
            space.parents[place] = walker.live[place - source_count, 0] if place >= source_count else -1
        return
    _number_heads(walker, met, live_count, space)
    find_dominators(met, source_count, walker.live[:live_count], space.dominator_space, space.parents)


@lean_kernel
def _append_trees(
    walker: Walker, source_count: int, with_sources: bool, met: int, space: TreeSpace, rows: Users, used: int
) -> int:
    """Write one world's trees into `rows` from `used` on, and return the new end. Shielded users get no row."""
    _, positions, parents, sizes, cursors, order = space
    first = 0 if with_sources else source_count
    for place in range(met):
        sizes[place] = not walker.marks[uint64(walker.queue[place])] & SHIELDED
    for turn in range(met - 1, source_count - 1, -1):
        place = uint64(order[turn])
        if parents[place] >= 0:
            sizes[uint64(parents[place])] += sizes[place]
    for turn in range(first, met):
        place = uint64(order[turn])
        size = sizes[place]
        parent = parents[place]
        if not size:
            continue
        if parent >= first:
            row = cursors[uint64(parent)]
            cursors[uint64(parent)] += size
            rows[uint64(row), PARENT] = row - positions[uint64(parent)]
        else:
            row = used
            used = used + size
            rows[uint64(row), PARENT] = 0
        positions[place] = row
        cursors[place] = row + 1
        rows[uint64(row), USER] = walker.queue[place]
        rows[uint64(row), SIZE] = size - (turn < source_count)  # a shielded source is still reached
    return used
