"""Runs kernels over ranges of worlds, on several threads that each keep their scratch space."""

import time
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from sparseshield.cascade.coins import Key, stream_key
from sparseshield.cascade.release import release_worlds
from sparseshield.cascade.visits import NO_COUNTER, VisitCounter
from sparseshield.cascade.walk import SHIELDED, Origins, Walker, meet_users, trace_world, walk_worlds
from sparseshield.graph.network import Floats, Network, Offsets
from sparseshield.graph.user_ids import Users
from sparseshield.parallel import parallel_map, split
from sparseshield.sorting import distinct

_Result = TypeVar("_Result")
_WORK_FOR_A_THREAD = 30_000  # about a millisecond; less is not worth starting one
# The pilot ends after so many worlds, or so many live edges.
_PILOT_WORLDS = 16
_PILOT_EDGES = 5000


class Pilot(NamedTuple):
    """What a few worlds without shields looked like."""

    work: float  # users met plus live edges, in one world
    live_share: float  # of the edges that leave reached users
    seconds: float  # for one world; only a time limit may depend on it


class Walked(NamedTuple):
    """The cascades of some consecutive worlds."""

    reach: Offsets  # for each world
    arrivals: Offsets  # the users reached at each step, summed over the worlds


class Releases(NamedTuple):
    """What lifting the shields showed in some worlds."""

    costs: Floats  # the users that each shield held back, summed over the worlds
    reach: Floats  # for each world, with every shield
    released: Floats  # for each world, summed over the shields
    work: int


class Sampler:
    """Worlds of one network and one set of origins. No result depends on the number of threads."""

    def __init__(self, network: Network, origins: Origins, seed: int, threads: int) -> None:
        self.network = network
        self.origins = origins
        self.seed = seed
        self.threads = threads
        self._walkers: dict[int, Walker] = {}
        self._by_step: dict[int, Offsets] = {}

    def moved(self, origins: Origins, seed: int) -> "Sampler":
        """Return a sampler for other origins on the same arrays, which may have changed. Scratch space is shared."""
        other = Sampler(self.network, origins, seed, self.threads)
        other._walkers = self._walkers
        other._by_step = self._by_step
        return other

    def key(self, purpose: str) -> Key:
        return stream_key(self.seed, purpose)

    @cached_property
    def pilot(self) -> Pilot:
        key = self.key("pilot")
        walker = self._walker(0)
        by_step = self._steps(0)
        reach = np.empty(1, np.int64)
        # A call for no worlds loads the kernel, which must not be timed.
        walk_worlds(self.network, self.origins, 1.0, key, 0, walker, reach[:0], by_step, NO_COUNTER)
        met = live = examined = worlds = 0
        started = time.perf_counter()
        while worlds < _PILOT_WORLDS and live < _PILOT_EDGES:
            steps, edges = walk_worlds(self.network, self.origins, 1.0, key, worlds, walker, reach, by_step, NO_COUNTER)
            by_step[:steps] = 0
            examined += int(self.network.out_degrees(walker.queue[: reach[0]]).sum())
            met += int(reach[0])
            live += edges
            worlds += 1
        seconds = time.perf_counter() - started
        return Pilot(work=(met + live) / worlds, live_share=live / max(examined, 1), seconds=seconds / worlds)

    def affordable(self, work: float, fewest: int, most: int) -> range:
        """Return as many worlds as take about this much work, within these bounds."""
        return range(int(np.clip(work / self.pilot.work, fewest, most)))

    def map(self, job: Callable[[int, Walker, range], _Result], worlds: range, shielded: Users) -> list[_Result]:
        """Call `job(thread, walker, part)` on consecutive parts of the worlds, with the shields in place."""

        def run(numbered: tuple[int, range]) -> _Result:
            thread, part = numbered
            walker = self._walker(thread)
            walker.marks[shielded] = SHIELDED
            result = job(thread, walker, part)
            walker.marks[shielded] = 0
            return result

        threads = min(self.threads, 1 + int(len(worlds) * self.pilot.work) // _WORK_FOR_A_THREAD)
        return parallel_map(run, list(enumerate(split(worlds, threads))), threads)

    def walk(
        self,
        key: Key,
        worlds: range,
        shielded: Users,
        efficacy: float = 1.0,
        counters: Mapping[int, VisitCounter] | None = None,
    ) -> list[Walked]:
        """Run the worlds' cascades, and return each thread's part of them.

        With `counters`, each thread counts in its own who is reached.
        """

        def job(thread: int, walker: Walker, part: range) -> Walked:
            reach = np.empty(len(part), np.int64)
            by_step = self._steps(thread)
            counter = NO_COUNTER if counters is None else counters[thread]
            steps, _ = walk_worlds(
                self.network, self.origins, efficacy, key, part.start, walker, reach, by_step, counter
            )
            arrivals = by_step[:steps].copy()
            by_step[:steps] = 0
            return Walked(reach, arrivals)

        return self.map(job, worlds, shielded)

    def reach(self, key: Key, worlds: range, shielded: Users) -> Offsets:
        return np.concatenate([part.reach for part in self.walk(key, worlds, shielded)])

    def region(self, key: Key, worlds: range, shielded: Users) -> Users:
        """Return everyone whom the post reaches in any of the worlds, in ascending order."""

        def job(thread: int, walker: Walker, part: range) -> Users:
            return meet_users(self.network, self.origins, key, part.start, len(part), walker)

        return np.setdiff1d(distinct(np.concatenate(self.map(job, worlds, shielded))), shielded, assume_unique=True)

    def trace(self, key: Key, world: int, shielded: Users) -> tuple[Users, Users]:
        """Return the users met in one world, and its live edges as in `Walker.live`."""

        def job(thread: int, walker: Walker, part: range) -> tuple[Users, Users]:
            return trace_world(self.network, self.origins, key, part.start, walker)

        return self.map(job, range(world, world + 1), shielded)[0]

    def release(
        self,
        key: Key,
        worlds: range,
        shielded: Users,
        *,
        fixed: int = 0,
        in_turn: bool = False,
        follow_up_to: float = np.inf,
    ) -> Releases:
        """Measure what each shield holds back by lifting it, as `release_worlds` describes."""

        def job(thread: int, walker: Walker, part: range) -> Releases:
            reach, released = np.empty((2, len(part)))
            settings = (shielded, fixed, in_turn, float(follow_up_to), key, part.start)
            costs, work = release_worlds(self.network, self.origins, *settings, walker, reach, released)
            return Releases(costs, reach, released, work)

        costs, reach, released, work = zip(*self.map(job, worlds, shielded), strict=True)
        return Releases(np.sum(costs, axis=0), np.concatenate(reach), np.concatenate(released), sum(work))

    def _walker(self, thread: int) -> Walker:
        if thread not in self._walkers:
            self._walkers[thread] = Walker.over(self.network)
        return self._walkers[thread]

    def _steps(self, thread: int) -> Offsets:
        if thread not in self._by_step:
            self._by_step[thread] = np.zeros(self.network.size + 1, np.int64)
        return self._by_step[thread]
