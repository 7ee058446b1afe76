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


class UserIndex(NamedTuple):
    """Every user in a forest, in order of appearance, with a linked list of their rows."""

    users: Users
    sizes: Offsets  # of their subtrees, in all the worlds together
    last_rows: Users  # their last row
    earlier_rows: Users  # for each row, the same user's row before it, or -1
    owners: Users  # for each row, its user's place in `users`


class GreedyPicks(NamedTuple):
    users: Users
    gains: Offsets  # what each adds to those before it, in all the worlds together
    left: Offsets  # what each user in the index would add to them all


class Pool:
    """The trees of some worlds without shields."""

    def __init__(self, forest: Forest, user_count: int) -> None:
        self._rows = forest.rows
        self.size = len(forest.offsets) - 1
        earlier_rows, owners = np.empty((2, len(forest.rows)), np.int32)
        users, sizes, last_rows = _index_users(forest.rows, np.zeros(user_count, np.int32), earlier_rows, owners)
        self.index = UserIndex(users, sizes, last_rows, earlier_rows, owners)

    @classmethod
    def sampled(cls, trees: TreeSampler, worlds: int) -> "Pool":
        """Sample a pool of dominator trees."""
        forest = trees.sample(trees.sampler.key("pool"), range(worlds), TreeSettings()).forest
        return cls(forest, trees.sampler.network.size)

    def pick(self, budget: float, forbidden: Mask, costs: Floats | None = None) -> GreedyPicks:
        """Pick greedily, by the users whom their subtrees add for their cost.

        In dominator trees, a gain after the first is a lower bound: a pick can turn others into dominators.
        """
        users = self.index.users
        gains = np.where(forbidden[users], 0, self.index.sizes)
        prices = np.ones(len(users)) if costs is None else costs[users]
        places, saved = _pick(self._rows, self.index, gains, prices, budget * WITH_ROUNDING)
        return GreedyPicks(users[places], saved, np.maximum(gains, 0))


@kernel
def _index_users(rows: Users, places: Users, earlier_rows: Users, owners: Users) -> tuple[Users, Offsets, Users]:
    capacity = min(len(places), len(rows))
    users = np.empty(capacity, np.int32)
    last_rows = np.empty(capacity, np.int32)
    sizes = np.empty(capacity, np.int64)
    count = 0
    for row in range(len(rows)):
        user = uint64(rows[row, USER])
        if not places[user]:
            users[count] = user
            sizes[count] = 0
            last_rows[count] = -1
            count += 1
            places[user] = count
        place = uint64(places[user] - 1)
        owners[row] = place
        sizes[place] += rows[row, SIZE]
        earlier_rows[row] = last_rows[place]
        last_rows[place] = row
    return users[:count], sizes[:count], last_rows[:count]


@kernel
def _pick(rows: Users, index: UserIndex, gains: Offsets, costs: Floats, budget: float) -> tuple[Offsets, Offsets]:
    """Return the picks' places in the index, and what each saved. `gains` is left with what each user would add."""
    lost = np.zeros(len(rows), np.int32)  # of each row's subtree, to earlier picks
    places = np.empty(len(gains), np.int64)
    saved = np.empty(len(gains), np.int64)
    for turn in range(len(gains)):
        best = -1
        best_rate = 0.0
        for place in range(len(gains)):
            if gains[place] > best_rate * costs[place] and costs[place] <= budget:
                best = place
                best_rate = gains[place] / costs[place] * _BEYOND_ROUNDING
        if best < 0:
            return places[:turn], saved[:turn]
        places[turn] = best
        saved[turn] = gains[best]
        budget -= costs[best]
        row = index.last_rows[best]
        while row >= 0:
            size = rows[row, SIZE] - lost[row]
            above = row
            below = row
            # The pick's subtree no longer counts for the users above it, nor for those inside it.
            while size and rows[above, PARENT]:
                above -= rows[above, PARENT]
                lost[above] += size
                gains[index.owners[above]] -= size
            while size and below < len(rows) and (below == row or 0 < rows[below, PARENT] <= below - row):
                gains[index.owners[below]] -= rows[below, SIZE] - lost[below]
                lost[below] = rows[below, SIZE]
                below += 1
            row = index.earlier_rows[row]
    return places, saved
