"""A pool of sampled trees, and greedy picks from it."""

from typing import NamedTuple

import numpy as np
from numba import uint64

from sparseshield.graph.network import Floats, Mask, Offsets
from sparseshield.graph.user_ids import Users
from sparseshield.immunization.forest import PARENT, SIZE, USER, Forest, TreeSampler, TreeSettings
from sparseshield.immunization.problem import WITH_ROUNDING
from sparseshield.jit import kernel

_BEYOND_ROUNDING = 1 + 1e-14  # so that a tie goes to the earlier user


class Tally(NamedTuple):
    """Every user in a forest, in order of appearance."""

    users: Users
    sizes: Offsets  # of their subtrees, in all the worlds together
    last_rows: Users  # their last row
    earlier_rows: Users  # for each row, the same user's row before it, or -1
    owners: Users  # for each row, its user's place in `users`


class Picks(NamedTuple):
    users: Users
    gains: Offsets  # what each adds to those before it, in all the worlds together
    left: Offsets  # what each user of the tally would add to them all


class Pool:
    """The trees of some worlds without shields."""

    def __init__(self, forest: Forest, user_count: int) -> None:
        self._rows = forest.rows
        self.size = len(forest.offsets) - 1
        earlier_rows, owners = np.empty((2, len(forest.rows)), np.int32)
        users, sizes, last_rows = _tally(forest.rows, np.zeros(user_count, np.int32), earlier_rows, owners)
        self.tally = Tally(users, sizes, last_rows, earlier_rows, owners)

    @classmethod
    def sampled(cls, trees: TreeSampler, worlds: int) -> "Pool":
        """Of dominator trees."""
        forest = trees.sample(trees.sampler.key("pool"), range(worlds), TreeSettings()).forest
        return cls(forest, trees.sampler.network.size)

    def pick(self, budget: float, forbidden: Mask, costs: Floats | None = None) -> Picks:
        """Greedy picks, by the users whom their subtrees add for their cost.

        In dominator trees, a gain after the first is a lower bound: a pick can turn others into dominators.
        """
        users = self.tally.users
        gains = np.where(forbidden[users], 0, self.tally.sizes)
        prices = np.ones(len(users)) if costs is None else costs[users]
        places, saved = _pick(self._rows, self.tally, gains, prices, budget * WITH_ROUNDING)
        return Picks(users[places], saved, np.maximum(gains, 0))


@kernel
def _tally(rows: Users, places: Users, earlier_rows: Users, owners: Users) -> tuple[Users, Offsets, Users]:
    capacity = min(len(places), len(rows))
    users, last_rows = np.empty(capacity, np.int32), np.empty(capacity, np.int32)
    sizes = np.empty(capacity, np.int64)
    count = 0
    for row in range(len(rows)):
        user = uint64(rows[row, USER])
        if not places[user]:
            users[count], sizes[count], last_rows[count] = user, 0, -1
            count += 1
            places[user] = count
        owners[row] = place = uint64(places[user] - 1)
        sizes[place] += rows[row, SIZE]
        earlier_rows[row], last_rows[place] = last_rows[place], row
    return users[:count], sizes[:count], last_rows[:count]


@kernel
def _pick(rows: Users, tally: Tally, gains: Offsets, costs: Floats, budget: float) -> tuple[Offsets, Offsets]:
    lost = np.zeros(len(rows), np.int32)  # of each row's subtree, to earlier picks
    places, saved = np.empty(len(gains), np.int64), np.empty(len(gains), np.int64)
    for turn in range(len(gains)):
        best = -1
        best_rate = 0.0
        for place in range(len(gains)):
            if gains[place] > best_rate * costs[place] and costs[place] <= budget:
                best = place
                best_rate = gains[place] / costs[place] * _BEYOND_ROUNDING
        if best < 0:
            return places[:turn], saved[:turn]
        places[turn], saved[turn] = best, gains[best]
        budget -= costs[best]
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
