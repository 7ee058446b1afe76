"""Running many cascades: in lanes or one by one, on threads or on workers."""

import math
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from sparseshield import progress
from sparseshield.cascade.lanes import LANES, LaneWalker, walk_lanes
from sparseshield.cascade.sampler import Pilot, Sampler, Walked
from sparseshield.cascade.visits import NO_COUNTER, VisitCounter, Visits
from sparseshield.cascade.walk import Origins
from sparseshield.execution import Executor, in_order
from sparseshield.graph.network import Floats, Network, Offsets
from sparseshield.graph.user_ids import Users
from sparseshield.parallel import parallel_map, split

_WORK_BETWEEN_REPORTS = 30_000_000
_TASKS_PER_SLOT = 8  # for each plan: enough to even out the workers' loads
_MIN_RUNS_IN_LANES = LANES // 4
_LANES_LIVE_SHARE = 0.35  # of the edges out of reached users
_LANES_COVERAGE = 0.05  # of the graph


class Cascades(NamedTuple):
    """The sizes of some simulated cascades."""

    reach: Offsets  # of each run
    by_step: Floats  # mean users reached by the end of each step

    @classmethod
    def joining(cls, parts: list[Walked]) -> "Cascades":
        reach = np.concatenate([part.reach for part in parts])
        arrivals = np.zeros(max(len(part.arrivals) for part in parts), np.int64)
        for part in parts:
            arrivals[: len(part.arrivals)] += part.arrivals
        return cls(reach, np.cumsum(np.trim_zeros(arrivals, "b")) / len(reach))


def run_cascades(sampler: Sampler, shielded: Users, runs: int, efficacy: float = 1.0) -> Cascades:
    """Run cascades with these shields. Every call with one sampler uses the same `runs` worlds."""
    return Cascades.joining(_Runner(sampler, runs).run(shielded, efficacy, range(runs)))


class _Stretch(NamedTuple):
    """What some consecutive worlds gave."""

    parts: list[Walked]
    visits: list[Visits]  # of each thread


class _Runner:
    """Runs any stretch of a simulation's worlds that starts at a multiple of `step`."""

    def __init__(self, sampler: Sampler, runs: int) -> None:
        self.sampler = sampler
        self.runs = runs
        fits_lanes = runs >= _MIN_RUNS_IN_LANES and not sampler.origins.draws and not sampler.network.has_thresholds
        self._in_lanes = fits_lanes and _lanes_pay(sampler)
        self.step = LANES if self._in_lanes else 1
        self._walkers: dict[int, LaneWalker] = {}
        self._counters: dict[int, VisitCounter] = defaultdict(partial(VisitCounter.up_to, sampler.network.size))

    def run_and_count(self, shielded: Users, efficacy: float, worlds: range) -> _Stretch:
        parts = self.run(shielded, efficacy, worlds, self._counters)
        return _Stretch(parts, [counter.take() for counter in self._counters.values()])

    def run(
        self, shielded: Users, efficacy: float, worlds: range, counters: dict[int, VisitCounter] | None = None
    ) -> list[Walked]:
        sampler = self.sampler
        network = self.sampler.network
        key = self.sampler.key("simulate")
        if not self._in_lanes:
            return sampler.walk(key, worlds, shielded, float(efficacy), counters)

        def run_lanes(numbered: tuple[int, range]) -> Walked:
            thread, firsts = numbered
            if thread not in self._walkers:
                self._walkers[thread] = LaneWalker.over(network)
            reach = np.empty(min(firsts[-1] + LANES, self.runs) - firsts[0], np.int64)
            by_step = np.zeros(network.size + 1, np.int64)
            counter = NO_COUNTER if counters is None else counters[thread]
            sources = sampler.origins.users
            walker = self._walkers[thread]
            steps = walk_lanes(
                network, sources, shielded, float(efficacy), key, firsts[0], walker, reach, by_step, counter
            )
            return Walked(reach, by_step[:steps].copy())

        return parallel_map(run_lanes, list(enumerate(split(worlds[::LANES], sampler.threads))), sampler.threads)

    def stretches(self, slots: int) -> list[range]:
        """Split the runs into tasks: several for each slot or, for one slot, as long as a progress bar can wait."""
        if slots == 1:
            worlds_between_reports = int(_WORK_BETWEEN_REPORTS / self.sampler.pilot.work)
            length = LANES * self.sampler.threads * (1 + worlds_between_reports // LANES)
        else:
            length = self.step * math.ceil(self.runs / (self.step * slots * _TASKS_PER_SLOT))
        return [range(first, min(first + length, self.runs)) for first in range(0, self.runs, length)]


def run_plans(
    executor: Executor, sampler: Sampler, plans: list[Users], runs: int, efficacy: float
) -> tuple[list[Cascades], list[Visits]]:
    """Run each plan in the same worlds. Returns each plan's cascades, and whom they reached how often."""
    stretches = _Runner(sampler, runs).stretches(executor.slots)
    tasks = [(plan, worlds) for plan in range(len(plans)) for worlds in stretches]
    setup = partial(_simulator, sampler.network, sampler.origins, sampler.seed, sampler.pilot, runs, efficacy)
    parts: list[list[Walked]] = [[] for _ in plans]
    counters = [VisitCounter.up_to(sampler.network.size) for _ in plans]
    with executor.worker_pool(setup) as worker_pool, progress.task("Simulating", runs * len(plans)) as advance:
        results = in_order(worker_pool((plans[plan], worlds) for plan, worlds in tasks))
        for (plan, worlds), stretch in zip(tasks, results, strict=True):
            parts[plan] += stretch.parts
            for visits in stretch.visits:
                counters[plan].add(visits)
            advance(len(worlds))
    return [Cascades.joining(found) for found in parts], [counter.take() for counter in counters]


def _simulator(
    network: Network, origins: Origins, seed: int, pilot: Pilot, runs: int, efficacy: float, threads: int
) -> Callable[[tuple[Users, range]], _Stretch]:
    """Set up a worker, and return its function for one plan and stretch of worlds."""
    sampler = Sampler(network, origins, seed, threads)
    sampler.pilot = pilot
    runner = _Runner(sampler, runs)

    def run_task(task: tuple[Users, range]) -> _Stretch:
        shielded, worlds = task
        return runner.run_and_count(shielded, efficacy if len(shielded) else 1.0, worlds)

    return run_task


def _lanes_pay(sampler: Sampler) -> bool:
    """Trying every edge in 64 worlds beats skipping to the live ones if most are live, or worlds cover the graph."""
    work, live_share, _ = sampler.pilot
    return live_share > _LANES_LIVE_SHARE or live_share * work > _LANES_COVERAGE * sampler.network.size
