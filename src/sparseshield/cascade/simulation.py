"""How far a post spreads, with and without a plan."""

import time
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from sparseshield import __version__, progress
from sparseshield.cascade.lanes import LANES, LaneWalker, walk_lanes
from sparseshield.cascade.sampler import Pilot, Sampler
from sparseshield.cascade.walk import Origins
from sparseshield.errors import InputError, whole_number
from sparseshield.execution import Executor, Scheduler, connect, in_order
from sparseshield.graph.core import Graph, check_graph
from sparseshield.graph.network import NO_USERS, Floats, Network, Offsets, distinct
from sparseshield.graph.user_ids import Users
from sparseshield.parallel import parallel_map, split
from sparseshield.results import Result

if TYPE_CHECKING:
    import polars as pl

    from sparseshield.report import Chart

MAX_RUNS = 100_000_000
_WORK_BETWEEN_REPORTS = 30_000_000
_TASKS_PER_SLOT = 8  # for each plan: enough to even out the workers' loads


class HasUsers(Protocol):
    @property
    def users(self) -> list[str]: ...


@dataclass(frozen=True)
class Spread(Result):
    """Means over the runs. Reach includes the sources, and intervals are 95% intervals of the mean."""

    reach: float  # with the plan, if there is one
    reach_without_plan: float
    saved: float
    interval: tuple[float, float]  # of `saved` if there is a plan, else of `reach`
    reach_interval: tuple[float, float]
    feeds_touched: int
    reach_by_step: list[float] = field(repr=False)
    reach_by_step_without_plan: list[float] = field(repr=False)
    runs: int
    efficacy: float
    seed: int
    seconds: float = field(compare=False)
    graph: dict[str, Any] = field(repr=False)
    version: str = field(default=__version__, repr=False)

    @property
    def reduction(self) -> float:
        """Users saved, as a share of the reach without the plan."""
        return self.saved / self.reach_without_plan

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"reduction": self.reduction, "probability": self.graph["probability"]}

    def to_polars(self) -> "pl.DataFrame":
        """The mean users reached by the end of each `step`."""
        import polars as pl

        curves = {"reach": self.reach_by_step, "reach_without_plan": self.reach_by_step_without_plan}
        return pl.DataFrame(curves).with_row_index("step")

    def _caption(self) -> str:
        saving = f", where it would reach {self.reach_without_plan:,.1f} without the plan" if self.feeds_touched else ""
        return f"In the mean of {self.runs:,} runs the post reaches {self.reach:,.1f} users{saving}."

    def _figures(self) -> dict[str, str]:
        return {title: drawn.image for title, drawn in self.charts()} if self.feeds_touched else {}

    def charts(self) -> "list[tuple[str, Chart]]":
        from sparseshield.report.cascades import spread_curves

        return [("Users reached", spread_curves(self.reach_by_step_without_plan, self.reach_by_step))]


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
    runs: int = 1000,
    efficacy: float = 1.0,
    seed: int = 0,
    threads: int | None = None,
    scheduler: Scheduler = None,
) -> Spread:
    """Run Independent Cascade from the sources, on the same cascades with and without the plan.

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
    source_numbers = np.sort(graph.users.numbers(sources, "source"))
    if not len(source_numbers):
        raise InputError("a simulation needs at least one source")
    users: Any = getattr(plan, "users", plan)
    shielded = NO_USERS if plan is None else graph.users.numbers(users, "shielded user")
    plans = [NO_USERS, shielded] if len(shielded) else [NO_USERS]
    with connect(scheduler, threads) as executor:
        sampler = Sampler(graph.network, Origins(source_numbers), seed, executor.threads)
        found = _run_plans(executor, _Runner(sampler, runs), plans, efficacy)
    free, planned = found[0], found[-1]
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
        runs=runs,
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


class _Runner:
    """Runs any stretch of a simulation's worlds that starts at a multiple of `step`."""

    def __init__(self, sampler: Sampler, runs: int) -> None:
        self.sampler, self.runs = sampler, runs
        self._in_lanes = runs >= LANES // 4 and not sampler.origins.draws and _lanes_pay(sampler)
        self.step = LANES if self._in_lanes else 1
        self._walkers: dict[int, LaneWalker] = {}

    def run(self, shielded: Users, efficacy: float, worlds: range) -> list[tuple[Offsets, Offsets]]:
        sampler, network, key = self.sampler, self.sampler.network, self.sampler.key("simulate")
        if not self._in_lanes:
            return sampler.walk(key, worlds, shielded, float(efficacy))

        def run_lanes(numbered: tuple[int, range]) -> tuple[Offsets, Offsets]:
            thread, firsts = numbered
            if thread not in self._walkers:
                self._walkers[thread] = LaneWalker.over(network)
            reach = np.empty(min(firsts[-1] + LANES, self.runs) - firsts[0], np.int64)
            by_step = np.zeros(network.size + 1, np.int64)
            settings = (sampler.origins.users, shielded, float(efficacy), key, firsts[0])
            return reach, by_step[: walk_lanes(network, *settings, self._walkers[thread], reach, by_step)].copy()

        return parallel_map(run_lanes, list(enumerate(split(worlds[::LANES], sampler.threads))), sampler.threads)

    def stretches(self, slots: int) -> list[range]:
        """For one slot, as long as a progress bar can wait."""
        if slots == 1:
            length = LANES * self.sampler.threads * (1 + int(_WORK_BETWEEN_REPORTS / self.sampler.pilot.work) // LANES)
        else:
            length = self.step * -(-self.runs // (self.step * slots * _TASKS_PER_SLOT))
        return [range(first, min(first + length, self.runs)) for first in range(0, self.runs, length)]


def _run_plans(executor: Executor, runner: _Runner, plans: list[Users], efficacy: float) -> list[Cascades]:
    sampler, stretches = runner.sampler, runner.stretches(executor.slots)
    tasks = [(plan, worlds) for plan in range(len(plans)) for worlds in stretches]
    setup = partial(_simulator, sampler.network, sampler.origins, sampler.seed, sampler.pilot, runner.runs, efficacy)
    parts: list[list[tuple[Offsets, Offsets]]] = [[] for _ in plans]
    with executor.crew(setup) as crew, progress.task("Simulating", runner.runs * len(plans)) as advance:
        results = in_order(crew((plans[plan], worlds) for plan, worlds in tasks))
        for (plan, worlds), found in zip(tasks, results, strict=True):
            parts[plan] += found
            advance(len(worlds))
    return [Cascades.joining(found) for found in parts]


def _simulator(
    network: Network, origins: Origins, seed: int, pilot: Pilot, runs: int, efficacy: float, threads: int
) -> Callable[[tuple[Users, range]], list[tuple[Offsets, Offsets]]]:
    sampler = Sampler(network, origins, seed, threads)
    sampler.pilot = pilot
    runner = _Runner(sampler, runs)
    return lambda task: runner.run(task[0], efficacy if len(task[0]) else 1.0, task[1])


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
