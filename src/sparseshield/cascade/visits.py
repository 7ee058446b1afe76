"""In how many worlds each user was reached. The cost follows the users reached, not the graph."""

from typing import NamedTuple

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from sparseshield.graph.network import Offsets
from sparseshield.graph.user_ids import Users
from sparseshield.jit import inline


class Visits(NamedTuple):
    """The users who were reached at all, each once."""

    users: Users
    counts: NDArray[np.int32]


class VisitCounter(NamedTuple):
    """One thread's scratch space."""

    counts: NDArray[np.int32]  # for every user
    listed: Users  # those whose count is above 0
    length: Offsets  # of that list, as the only item

    @classmethod
    def up_to(cls, size: int) -> "VisitCounter":
        return cls(np.zeros(size, np.int32), np.empty(size, np.int32), np.zeros(1, np.int64))

    def add(self, visits: Visits) -> None:
        new = visits.users[self.counts[visits.users] == 0]
        self.listed[self.length[0] : self.length[0] + len(new)] = new
        self.length[0] += len(new)
        self.counts[visits.users] += visits.counts

    def take(self) -> Visits:
        """Return the counts so far, and start again from 0."""
        users = self.listed[: self.length[0]].copy()
        visits = Visits(users, self.counts[users])
        self.counts[users] = 0
        self.length[0] = 0
        return visits


NO_COUNTER = VisitCounter.up_to(0)  # kernels count nothing in it


@inline
def count_visits(counter: VisitCounter, user: int, worlds: int) -> None:
    if worlds and not counter.counts[uint64(user)]:
        counter.listed[counter.length[0]] = user
        counter.length[0] += 1
    counter.counts[uint64(user)] += worlds
