"""How far a post spreads, with and without a plan."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from sparseshield import progress
from sparseshield.cascade.diffusions import INDEPENDENT_CASCADE, diffusion_name, network_under
from sparseshield.cascade.lanes import LANES, LaneWalker, walk_lanes
from sparseshield.cascade.sampler import Pilot, Sampler
from sparseshield.cascade.spread import Reached, Spread
from sparseshield.cascade.visits import NO_COUNTER, VisitCounter, Visits
from sparseshield.cascade.walk import Origins
from sparseshield.errors import InputError, whole_number
from sparseshield.execution import Executor, Scheduler, connect, in_order
from sparseshield.graph.core import Graph, check_graph
from sparseshield.graph.network import NO_USERS, Floats, Network, Offsets, distinct
from sparseshield.graph.user_ids import Users
from sparseshield.parallel import parallel_map, split

MAX_RUNS = 100_000_000
_WORK_BETWEEN_REPORTS = 30_000_000
_TASKS_PER_SLOT = 8  # for each plan: enough to even out the workers' loads


class HasUsers(Protocol):
    @property
    def users(self) -> list[str]: ...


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


def simulate(
    graph: Graph,
    sources: Iterable[str],
    plan: HasUsers | Iterable[str] | None = None,
    *,
    diffusion: str | None = None,
    runs: int = 1000,
    efficacy: float = 1.0,
    seed: int = 0,
    threads: int | None = None,
    scheduler: Scheduler = None,
) -> Spread:
    """Run cascades from the sources, in the same worlds with and without the plan.

    `diffusion` is `independent-cascade` or `linear-threshold`: by default the one that the plan was made for, and else
    the first. The result also has each run's size (`by_run`) and each user's chance of being reached (`by_user`).

    A shielded user is neither reached nor passes the post on; a shielded source counts as reached, and is silent.
    In each run a shield holds with probability `efficacy`. The cost follows the cascades, not the graph.
    `scheduler`, an address or a client, spreads the runs over a Dask cluster.

    >>> graph = Graph.from_edges([("a", "b", 1.0), ("b", "c", 1.0)])
    >>> spread = simulate(graph, sources=["a"], plan=["b"])
    >>> spread.reach, spread.saved, spread.feeds_touched
    (1.0, 2.0, 1)
    """
    started = time.perf_counter()
    check_graph(graph)
    runs, seed = whole_number(runs, "runs"), whole_number(seed, "the seed")
    check_settings(runs, efficacy)
    diffusion = diffusion_name(getattr(plan, "diffusion", INDEPENDENT_CASCADE) if diffusion is None else diffusion)
    network = network_under(graph, diffusion)
    source_numbers = np.sort(graph.users.numbers(sources, "source"))
    if not len(source_numbers):
        raise InputError("a simulation needs at least one source")
    users: Any = getattr(plan, "users", plan)
    shielded = NO_USERS if plan is None else graph.users.numbers(users, "shielded user")
    plans = [NO_USERS, shielded] if len(shielded) else [NO_USERS]
    with connect(scheduler, threads) as executor:
        sampler = Sampler(network, Origins(source_numbers), seed, executor.threads)
        cascades, visits = _run_plans(executor, _Runner(sampler, runs), plans, efficacy)
    free, planned = cascades[0], cascades[-1]
    saved = free.reach - planned.reach
    return Spread(
        reach=float(planned.reach.mean()),
        reach_without_plan=float(free.reach.mean()),
        saved=float(saved.mean()),
        interval=mean_interval(planned.reach if plan is None else saved),
        reach_interval=mean_interval(planned.reach),
        feeds_touched=len(feeds_touched(graph.network, source_numbers, shielded)),
        reach_by_step=padded(planned.by_step, len(free.by_step)).tolist(),
        reach_by_step_without_plan=padded(free.by_step, len(planned.by_step)).tolist(),
        sizes=planned.reach,
        sizes_without_plan=free.reach,
        _reached=Reached(graph.users, source_numbers, shielded, with_plan=visits[-1], without_plan=visits[0]),
        runs=runs,
        diffusion=diffusion,
        efficacy=float(efficacy),
        seed=seed,
        graph=graph.describe(),
        seconds=time.perf_counter() - started,
    )


def check_settings(runs: int, efficacy: float) -> None:
    if not 1 <= runs <= MAX_RUNS:
        raise InputError(f"runs must be from 1 to {MAX_RUNS:,}, not {runs}")
    if not 0 <= efficacy <= 1:
        raise InputError(f"efficacy {efficacy} is outside 0 to 1")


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


def _run_plans(
    executor: Executor, runner: _Runner, plans: list[Users], efficacy: float
) -> tuple[list[Cascades], list[Visits]]:
    sampler, stretches = runner.sampler, runner.stretches(executor.slots)
    tasks = [(plan, worlds) for plan in range(len(plans)) for worlds in stretches]
    setup = partial(_simulator, sampler.network, sampler.origins, sampler.seed, sampler.pilot, runner.runs, efficacy)
    parts: list[list[tuple[Offsets, Offsets]]] = [[] for _ in plans]
    counters = [VisitCounter.up_to(sampler.network.size) for _ in plans]
    with executor.crew(setup) as crew, progress.task("Simulating", runner.runs * len(plans)) as advance:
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


def feeds_touched(network: Network, sources: Users, shielded: Users) -> Users:
    """The feeds that a plan changes: a shielded user's own, and those of a shielded source's whole audience."""
    is_source = np.isin(shielded, sources)
    return distinct(np.concatenate([shielded[~is_source], network.audience(shielded[is_source])]))


def mean_interval(values: NDArray[Any]) -> tuple[float, float]:
    """The normal 95% interval of the mean of values that cannot be negative."""
    margin = 1.96 * values.std(ddof=1) / np.sqrt(len(values)) if len(values) > 1 else 0
    return float(max(values.mean() - margin, 0)), float(values.mean() + margin)


def padded(curve: Floats, length: int) -> Floats:
    """A cascade that has ended keeps its last reach."""
    return np.concatenate([curve, np.full(max(length - len(curve), 0), curve[-1])])
