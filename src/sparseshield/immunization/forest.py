"""Dominator trees of sampled worlds. In one world, shielding a user saves exactly that user's subtree."""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from sparseshield.cascade.coins import Key, child
from sparseshield.cascade.walk import SHIELDED, Origins, Walker, forget, place_sources, spread_fully
from sparseshield.graph.network import Network, Offsets
from sparseshield.graph.user_ids import Users
from sparseshield.immunization.dominators import DominatorSpace, find_dominators
from sparseshield.jit import kernel

USER, SIZE, PARENT = 0, 1, 2


class Forest(NamedTuple):
    """A row for each user reached in each world, in preorder: the user, how many users shielding them would save,
    and how many rows back their parent is (0 at the top). Fixed sources have no row."""

    rows: Users
    offsets: Offsets  # where each world starts

    @classmethod
    def joining(cls, parts: list["Forest"]) -> "Forest":
        if len(parts) == 1:
            return parts[0]
        lengths = np.concatenate([[0], *(np.diff(part.offsets) for part in parts)])
        return cls(np.concatenate([part.rows for part in parts]), np.cumsum(lengths))


EMPTY_FOREST = Forest(np.empty((0, 3), np.int32), np.zeros(1, np.int64))


class TreeSpace(NamedTuple):
    """One thread's scratch space."""

    dominator_space: DominatorSpace
    places: Users
    parents: Users
    sizes: Users
    cursors: Users

    @classmethod
    def over(cls, network: Network) -> "TreeSpace":
        return cls(DominatorSpace.up_to(network.size, len(network.heads)), *np.empty((4, network.size), np.int32))


@kernel
def grow_forest(
    network: Network,
    origins: Origins,
    key: Key,
    first: int,
    count: int,
    old: Forest,
    capacity: int,
    walker: Walker,
    space: TreeSpace,
) -> tuple[Users, Offsets, int]:
    """The trees of `count` worlds, and the work done. A world of `old` that met none of the shields is copied."""
    rows, offsets = np.empty((capacity, 3), np.int32), np.zeros(count + 1, np.int64)
    used = work = 0
    for run in range(count):
        index = first + run
        reusable = index < len(old.offsets) - 1
        start, stop = (old.offsets[index], old.offsets[index + 1]) if reusable else (0, 0)
        for row in range(start, stop):
            if walker.marks[uint64(old.rows[uint64(row), USER])] & SHIELDED:
                reusable = False
                break
        met = source_count = live_count = 0
        if not reusable:
            world = child(key, index)
            source_count = place_sources(origins, world, walker)
            met, live_count = spread_fully(network, world, walker, source_count)
            work += met + live_count
        if used + max(met, stop - start) > len(rows):
            larger = np.empty((2 * used + max(met, stop - start), 3), np.int32)
            _copy_rows(rows, int64(0), used, larger, int64(0))
            rows = larger
        if reusable:
            used = _copy_rows(old.rows, start, stop, rows, used)
        else:
            _find_parents(walker, source_count, met, live_count, space)
            used = _append_trees(walker, source_count, origins.draws > 0, met, space, rows, used)
            forget(walker, 0, met)
        offsets[run + 1] = used
    return rows[:used], offsets, work


@kernel
def _copy_rows(rows: Users, start: int, stop: int, into: Users, used: int) -> int:
    for row in range(start, stop):
        for column in range(3):
            into[uint64(used), column] = rows[uint64(row), column]
        used += 1
    return used


@kernel
def _find_parents(walker: Walker, source_count: int, met: int, live_count: int, space: TreeSpace) -> None:
    """Immediate dominators, by place in the queue."""
    if live_count == met - source_count:  # every live edge found a new user, so the cascade is its own tree
        for place in range(met):
            space.parents[place] = walker.live[place - source_count, 0] if place >= source_count else -1
        return
    for place in range(met):
        space.places[uint64(walker.queue[place])] = place
    for slot in range(live_count):
        walker.live[slot, 1] = space.places[uint64(walker.live[slot, 1])]
    find_dominators(met, source_count, walker.live[:live_count], space.dominator_space, space.parents)


@kernel
def _append_trees(
    walker: Walker, source_count: int, with_sources: bool, met: int, space: TreeSpace, rows: Users, used: int
) -> int:
    _, positions, parents, sizes, cursors = space
    first = 0 if with_sources else source_count
    for place in range(met):
        sizes[place] = not walker.marks[uint64(walker.queue[place])] & SHIELDED
    for place in range(met - 1, source_count - 1, -1):  # a dominator is met before those below it
        if parents[place] >= 0:
            sizes[uint64(parents[place])] += sizes[place]
    for place in range(first, met):
        size, parent = sizes[place], parents[place]
        if not size:
            continue
        if parent >= first:
            row = cursors[uint64(parent)]
            cursors[uint64(parent)] += size
            rows[uint64(row), PARENT] = row - positions[uint64(parent)]
        else:
            row, used = used, used + size
            rows[uint64(row), PARENT] = 0
        positions[place], cursors[place] = row, row + 1
        rows[uint64(row), USER] = walker.queue[place]
        rows[uint64(row), SIZE] = size - (place < source_count)  # a shielded source is still reached
    return used
