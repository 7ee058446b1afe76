"""Limits how many worlds `min-spread` samples.

Work is counted in users met plus live edges, never in seconds, so that a seed gives one plan on any machine.
The problem's `effort` multiplies every amount of work. Only a time limit looks at the clock.
"""

import time
from collections.abc import Iterator

import numpy as np

from sparseshield.cascade.sampler import Sampler

MIN_WORLDS = 16
MIN_TO_EXPLORE = 32  # where fewer worlds are affordable, greedy picks make better use of them
MAX_WORLDS = 1 << 18
TREE_PASSES = 6  # a world's tree takes at most about this many plain cascades
_MIN_WORK = 200_000  # with less, a rare large cascade is easily missed
_MAX_WORK = 100_000_000
# More candidates take more work to tell apart. Between these numbers of users reached, the work is interpolated.
_USERS_REACHED = (100, 600, 4000, 33_000)
_WORK = (2_000_000, 12_000_000, 12_000_000, _MAX_WORK)
_EXPLORING_WORK = (250_000, 1_500_000, 9_000_000, 22_000_000)  # the rest is spent only on a plan that is in doubt
_RESERVE = 7  # times the work; it is spent only on a plan that is in great doubt
_EXPLORING_WORLDS = 300  # at the least, unless they are very large
_MAX_FIRST_WORLDS = 4096
# Where `_MIN_WORK` buys fewer than so many worlds, a first look may take this many times as much.
_ENOUGH_FIRST_WORLDS = 256
_FIRST_LOOK_STRETCH = 4


class WorkLimit:
    """The work and the time that one search may spend."""

    def __init__(self, sampler: Sampler, effort: float, deadline: float) -> None:
        self._sampler = sampler
        self.effort = effort
        self.deadline = deadline
        self.timed_out = False
        self.fit(users_reached=0)

    def fit(self, users_reached: int) -> None:
        """Set the search's `work` by how many users the post can reach. Other steps get shares of it."""
        self.work = self.effort * float(np.interp(users_reached, _USERS_REACHED, _WORK))
        self.reserve = min(_RESERVE * self.work, self.effort * _MAX_WORK - self.work)
        self._exploring = self.effort * float(np.interp(users_reached, _USERS_REACHED, _EXPLORING_WORK))

    def exploring_work(self, starts: int = 1) -> float:
        """Return the work for exploring from each of so many starts."""
        fewest_worlds = max(self.effort * _EXPLORING_WORLDS, MIN_TO_EXPLORE)
        least_work = min(fewest_worlds * self._sampler.pilot.work, self.effort * _MAX_WORK / 3)
        return max(self._exploring / starts, least_work)

    def first_worlds(self) -> int:
        """Return how many worlds are enough for a first look."""
        work = self.effort * _MIN_WORK
        fewest = len(self._sampler.affordable(_FIRST_LOOK_STRETCH * work, MIN_WORLDS, _ENOUGH_FIRST_WORLDS))
        return len(self._sampler.affordable(work, fewest, _MAX_FIRST_WORLDS))

    def out_of_time(self) -> bool:
        self.timed_out |= time.perf_counter() > self.deadline
        return self.timed_out

    def in_time(self, worlds: int, passes: float) -> int:
        """Return how many of these worlds the time allows, if each costs `passes` plain cascades; two at the least."""
        room = (self.deadline - time.perf_counter()) / (passes * self._sampler.pilot.seconds)
        self.timed_out |= room < worlds
        return int(np.clip(room, 2, max(worlds, 2)))

    def batches(self, first: int, most: float, passes: float) -> Iterator[range]:
        """Yield ranges of worlds, each adding half to the total, while time allows. There is always a first."""
        last = int(min(most, MAX_WORLDS))
        worlds = range(self.in_time(first, passes))
        yield worlds
        while last - worlds.stop > 1 and not self.out_of_time():
            count = self.in_time(min(worlds.stop // 2, last - worlds.stop), passes)
            worlds = range(worlds.stop, worlds.stop + count)
            yield worlds
