"""Running many cascades: in lanes or one by one, on threads or on workers."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from sparseshield import progress
from sparseshield.cascade.lanes import LANES, LaneWalker, walk_lanes
from sparseshield.cascade.sampler import Pilot, Sampler
from sparseshield.cascade.visits import NO_COUNTER, VisitCounter, Visits
from sparseshield.cascade.walk import Origins
from sparseshield.execution import Executor, in_order
from sparseshield.graph.network import Floats, Network, Offsets
from sparseshield.graph.user_ids import Users
from sparseshield.parallel import parallel_map, split

_WORK_BETWEEN_REPORTS = 30_000_000
_TASKS_PER_SLOT = 8  # for each plan: enough to even out the workers' loads


class Cascades(NamedTuple):
    reach: Offsets  # of each run
    by_step: Floats  # mean users reached by the end of each step

    @classmethod
    def joining(cls, parts: list[tuple[Offsets, Offsets]]) -> "Cascades":
        """From what `Sampler.walk` returns."""
        reach = np.concatenate([reach for reach, _ in parts])
        arrivals = np.zeros(max(len(by_step) for _, by_step in parts), np.int64)
        for _, by_step in parts:
            arrivals[: len(by_step)] += by_step
        return cls(reach, np.cumsum(np.trim_zeros(arrivals, "b")) / len(reach))


def run_cascades(sampler: Sampler, shielded: Users, runs: int, efficacy: float = 1.0) -> Cascades:
    """The same `runs` worlds on every call with one sampler, whoever is shielded."""
    return Cascades.joining(_Runner(sampler, runs).run(shielded, efficacy, range(runs)))


class _Stretch(NamedTuple):
    """What some consecutive worlds gave."""

    parts: list[tuple[Offsets, Offsets]]  # as from `Sampler.walk`
    visits: list[Visits]  # of each thread


class _Runner:
    """Runs any stretch of a simulation's worlds that starts at a multiple of `step`."""

    def __init__(self, sampler: Sampler, runs: int) -> None:
        self.sampler, self.runs = sampler, runs
        fits_lanes = runs >= LANES // 4 and not sampler.origins.draws and not sampler.network.has_thresholds
        self._in_lanes = fits_lanes and _lanes_pay(sampler)
        self.step = LANES if self._in_lanes else 1
        self._walkers: dict[int, LaneWalker] = {}
        self._counters: dict[int, VisitCounter] = defaultdict(partial(VisitCounter.up_to, sampler.network.size))

    def run_and_count(self, shielded: Users, efficacy: float, worlds: range) -> _Stretch:
        parts = self.run(shielded, efficacy, worlds, self._counters)
        return _Stretch(parts, [counter.take() for counter in self._counters.values()])

    def run(
        self, shielded: Users, efficacy: float, worlds: range, counters: dict[int, VisitCounter] | None = None
    ) -> list[tuple[Offsets, Offsets]]:
        sampler, network, key = self.sampler, self.sampler.network, self.sampler.key("simulate")
        if not self._in_lanes:
            return sampler.walk(key, worlds, shielded, float(efficacy), counters)

        def run_lanes(numbered: tuple[int, range]) -> tuple[Offsets, Offsets]:
            thread, firsts = numbered
            if thread not in self._walkers:
                self._walkers[thread] = LaneWalker.over(network)
            reach = np.empty(min(firsts[-1] + LANES, self.runs) - firsts[0], np.int64)
            by_step = np.zeros(network.size + 1, np.int64)
            settings = (sampler.origins.users, shielded, float(efficacy), key, firsts[0])
            counter = NO_COUNTER if counters is None else counters[thread]
            steps = walk_lanes(network, *settings, self._walkers[thread], reach, by_step, counter)
            return reach, by_step[:steps].copy()

        return parallel_map(run_lanes, list(enumerate(split(worlds[::LANES], sampler.threads))), sampler.threads)

    def stretches(self, slots: int) -> list[range]:
        """For one slot, as long as a progress bar can wait."""
        if slots == 1:
            length = LANES * self.sampler.threads * (1 + int(_WORK_BETWEEN_REPORTS / self.sampler.pilot.work) // LANES)
        else:
            length = self.step * -(-self.runs // (self.step * slots * _TASKS_PER_SLOT))
        return [range(first, min(first + length, self.runs)) for first in range(0, self.runs, length)]


def run_plans(
    executor: Executor, sampler: Sampler, plans: list[Users], runs: int, efficacy: float
) -> tuple[list[Cascades], list[Visits]]:
    """Each plan in the same worlds."""
    stretches = _Runner(sampler, runs).stretches(executor.slots)
    tasks = [(plan, worlds) for plan in range(len(plans)) for worlds in stretches]
    setup = partial(_simulator, sampler.network, sampler.origins, sampler.seed, sampler.pilot, runs, efficacy)
    parts: list[list[tuple[Offsets, Offsets]]] = [[] for _ in plans]
    counters = [VisitCounter.up_to(sampler.network.size) for _ in plans]
    with executor.crew(setup) as crew, progress.task("Simulating", runs * len(plans)) as advance:
        results = in_order(crew((plans[plan], worlds) for plan, worlds in tasks))
        for (plan, worlds), stretch in zip(tasks, results, strict=True):
            parts[plan] += stretch.parts
            for visits in stretch.visits:
                counters[plan].add(visits)
            advance(len(worlds))
    return [Cascades.joining(found) for found in parts], [counter.take() for counter in counters]


def _simulator(
    network: Network, origins: Origins, seed: int, pilot: Pilot, runs: int, efficacy: float, threads: int
) -> Callable[[tuple[Users, range]], _Stretch]:
    sampler = Sampler(network, origins, seed, threads)
    sampler.pilot = pilot
    runner = _Runner(sampler, runs)
    return lambda task: runner.run_and_count(task[0], efficacy if len(task[0]) else 1.0, task[1])


def _lanes_pay(sampler: Sampler) -> bool:
    """Trying every edge in 64 worlds beats skipping to the live ones if most are live, or worlds cover the graph."""
    work, live_share, _ = sampler.pilot
    return live_share > 0.35 or live_share * work > 0.05 * sampler.network.size
