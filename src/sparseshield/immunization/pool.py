"""A pool of sampled worlds that is kept from pick to pick, and greedy picks from it."""

from typing import NamedTuple

import numpy as np
from numba import uint64

from sparseshield.cascade.sampler import Sampler
from sparseshield.cascade.walk import Walker
from sparseshield.graph.network import NO_USERS, Mask, Offsets
from sparseshield.graph.user_ids import Users
from sparseshield.immunization.forest import EMPTY_FOREST, PARENT, SIZE, USER, Forest, TreeSpace, grow_forest
from sparseshield.jit import kernel


class Tally(NamedTuple):
    """Every user in a forest, in order of appearance."""

    users: Users
    halves: Offsets  # for each of them, the users that they would save in the even worlds and in the odd ones
    last_rows: Users  # their last row
    earlier_rows: Users  # for each row, the same user's row before it, or -1
    owners: Users  # for each row, its user's place in `users`


_NO_TALLY = Tally(NO_USERS, np.empty((0, 2), np.int64), NO_USERS, NO_USERS, NO_USERS)


class Pool:
    """The dominator trees of the first `size` worlds of a series, under the shields given so far."""

    def __init__(self, sampler: Sampler) -> None:
        self._sampler = sampler
        self._spaces: dict[int, TreeSpace] = {}
        self._places = np.zeros(sampler.network.size, np.int32)
        self.restart("pool", NO_USERS)

    def restart(self, purpose: str, shielded: Users) -> None:
        """Drop every world, and turn to another series."""
        self._key, self.shielded, self.work = self._sampler.key(purpose), shielded, 0
        self.free()

    def free(self) -> None:
        """Drop every world. On a large graph they take more memory than anything else."""
        self._forest, self.tally, self.size = EMPTY_FOREST, _NO_TALLY, 0

    def grow(self, size: int) -> None:
        parts, work = self._sample(range(self.size, size))
        self.size, self.work = size, self.work + work
        parts.insert(0, self._forest)
        self._keep(parts)

    def shield(self, users: Users) -> int:
        """Add shields, and sample again the worlds that meet one. Returns the work done."""
        self.shielded = np.concatenate([self.shielded, users])
        parts, work = self._sample(range(self.size))
        self._keep(parts)
        return work

    def pick(self, count: int, forbidden: Mask) -> tuple[Users, Offsets]:
        """Greedy picks from the trees as they are, and what each saves in all the worlds together.

        After the first, a gain is a lower bound: a pick can turn others into dominators, which `shield` then finds.
        """
        gains = np.where(forbidden[self.tally.users], 0, self.tally.halves[:, 0] + self.tally.halves[:, 1])
        places, saved = _pick(self._forest.rows, self.tally, gains, count)
        return self.tally.users[places], saved

    def _sample(self, worlds: range) -> tuple[list[Forest], int]:
        network, origins, old, self.tally = self._sampler.network, self._sampler.origins, self._forest, _NO_TALLY
        rows_for_a_world = len(old.rows) / self.size if self.size else self._sampler.pilot.work

        def job(thread: int, walker: Walker, part: range) -> tuple[Users, Offsets, int]:
            if thread not in self._spaces:
                self._spaces[thread] = TreeSpace.over(network)
            capacity = int(1.5 * rows_for_a_world * len(part))
            return grow_forest(
                network, origins, self._key, part.start, len(part), old, capacity, walker, self._spaces[thread]
            )

        parts = self._sampler.map(job, worlds, self.shielded)
        return [Forest(rows, offsets) for rows, offsets, _ in parts], sum(work for _, _, work in parts)

    def _keep(self, parts: list[Forest]) -> None:
        self._forest = EMPTY_FOREST  # frees the old rows first
        self._forest = Forest.joining(parts)
        parts.clear()
        earlier_rows, owners = np.empty((2, len(self._forest.rows)), np.int32)
        users, halves, last_rows = _tally(self._forest, self._places, earlier_rows, owners)
        self.tally = Tally(users, halves, last_rows, earlier_rows, owners)


@kernel
def _tally(forest: Forest, places: Users, earlier_rows: Users, owners: Users) -> tuple[Users, Offsets, Users]:
    capacity, count = min(len(places), len(owners)), 0
    users, halves, last_rows = (
        np.empty(capacity, np.int32),
        np.empty((capacity, 2), np.int64),
        np.empty(capacity, np.int32),
    )
    for world in range(len(forest.offsets) - 1):
        for row in range(forest.offsets[world], forest.offsets[world + 1]):
            user = uint64(forest.rows[uint64(row), USER])
            if not places[user]:
                users[count], halves[count, 0], halves[count, 1], last_rows[count] = user, 0, 0, -1
                places[user] = count = count + 1
            owners[uint64(row)] = place = uint64(places[user] - 1)
            halves[place, world & 1] += forest.rows[uint64(row), SIZE]
            earlier_rows[uint64(row)], last_rows[place] = last_rows[place], row
    for place in range(count):
        places[users[place]] = 0
    return users[:count], halves[:count], last_rows[:count]


@kernel
def _pick(rows: Users, tally: Tally, gains: Offsets, count: int) -> tuple[Offsets, Offsets]:
    lost = np.zeros(len(rows), np.int32)  # of each row's subtree, to earlier picks
    places, saved = np.empty(count, np.int64), np.empty(count, np.int64)
    for turn in range(count):
        best = most = 0
        for place in range(len(gains)):
            if gains[place] > most:
                best, most = place, gains[place]
        if not most:
            return places[:turn], saved[:turn]
        places[turn], saved[turn] = best, most
        row = tally.last_rows[best]
        while row >= 0:
            size, above, below = rows[row, SIZE] - lost[row], row, row
            while size and rows[above, PARENT]:
                above -= rows[above, PARENT]
                lost[above] += size
                gains[tally.owners[above]] -= size
            while size and below < len(rows) and (below == row or 0 < rows[below, PARENT] <= below - row):
                gains[tally.owners[below]] -= rows[below, SIZE] - lost[below]
                lost[below] = rows[below, SIZE]
                below += 1
            row = tally.earlier_rows[row]
    return places, saved
