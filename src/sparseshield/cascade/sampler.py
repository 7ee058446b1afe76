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
from sparseshield.graph.network import Floats, Network, Offsets, distinct
from sparseshield.graph.user_ids import Users
from sparseshield.parallel import parallel_map, split

_Result = TypeVar("_Result")
_WORK_FOR_A_THREAD = 30_000  # about a millisecond; less is not worth starting one


class Pilot(NamedTuple):
    """What a few worlds without shields looked like."""

    work: float  # users met plus live edges, in one world
    live_share: float  # of the edges that leave reached users
    seconds: float  # for one world; only a time limit may depend on it


class Releases(NamedTuple):
    costs: Floats  # for each shield, summed over the worlds
    reach: Floats  # for each world, with every shield
    released: Floats  # for each world, summed over the shields
    work: int


class Sampler:
    """Worlds of one network and one set of origins. No result depends on the number of threads."""

    def __init__(self, network: Network, origins: Origins, seed: int, threads: int) -> None:
        self.network, self.origins, self.seed, self.threads = network, origins, seed, threads
        self._walkers: dict[int, Walker] = {}
        self._by_step: dict[int, Offsets] = {}

    def moved(self, origins: Origins, seed: int) -> "Sampler":
        """For other origins on the same arrays, which may have changed. The scratch space is shared."""
        other = Sampler(self.network, origins, seed, self.threads)
        other._walkers, other._by_step = self._walkers, self._by_step
        return other

    def key(self, purpose: str) -> Key:
        return stream_key(self.seed, purpose)

    @cached_property
    def pilot(self) -> Pilot:
        key, reach, walker = self.key("pilot"), np.empty(1, np.int64), self._walker(0)
        met = live = examined = worlds = 0
        settings, by_step = (self.network, self.origins, 1.0, key), self._steps(0)
        walk_worlds(*settings, 0, walker, reach[:0], by_step, NO_COUNTER)  # loads the kernel
        started = time.perf_counter()
        while worlds < 16 and live < 5000:
            steps, edges = walk_worlds(*settings, worlds, walker, reach, by_step, NO_COUNTER)
            by_step[:steps] = 0
            examined += int(self.network.out_degrees(walker.queue[: reach[0]]).sum())
            met, live, worlds = met + int(reach[0]), live + edges, worlds + 1
        return Pilot((met + live) / worlds, live / max(examined, 1), (time.perf_counter() - started) / worlds)

    def affordable(self, work: float, fewest: int, most: int) -> range:
        """As many worlds as take about this much work."""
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
    ) -> list[tuple[Offsets, Offsets]]:
        """For each part of the worlds, the reach of each world and the users reached at each step.

        With `counters`, each thread counts in its own who is reached.
        """

        def job(thread: int, walker: Walker, part: range) -> tuple[Offsets, Offsets]:
            reach, by_step = np.empty(len(part), np.int64), self._steps(thread)
            counter = NO_COUNTER if counters is None else counters[thread]
            settings = (self.network, self.origins, efficacy, key, part.start)
            steps, _ = walk_worlds(*settings, walker, reach, by_step, counter)
            totals, by_step[:steps] = by_step[:steps].copy(), 0
            return reach, totals

        return self.map(job, worlds, shielded)

    def reach(self, key: Key, worlds: range, shielded: Users) -> Offsets:
        return np.concatenate([reach for reach, _ in self.walk(key, worlds, shielded)])

    def region(self, key: Key, worlds: range, shielded: Users) -> Users:
        """Everyone whom the post reaches in any of the worlds, in ascending order."""

        def job(thread: int, walker: Walker, part: range) -> Users:
            return meet_users(self.network, self.origins, key, part.start, len(part), walker)

        return np.setdiff1d(distinct(np.concatenate(self.map(job, worlds, shielded))), shielded, assume_unique=True)

    def trace(self, key: Key, world: int, shielded: Users) -> tuple[Users, Users]:
        """See `trace_world`."""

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
        """See `release_worlds`."""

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
