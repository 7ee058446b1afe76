"""`compare`: every method at every budget, judged on the same cascades."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any

import numpy as np

from sparseshield import progress
from sparseshield.cascade.diffusions import INDEPENDENT_CASCADE, diffusion_name, network_under
from sparseshield.cascade.simulation import check_settings, feeds_touched
from sparseshield.errors import InputError, whole_number
from sparseshield.execution import Local, Scheduler, WorkerPool, connect, in_order
from sparseshield.graph.core import Graph, check_graph
from sparseshield.graph.network import NO_USERS
from sparseshield.graph.user_ids import Users
from sparseshield.immunization.costs import FEEDS, Costs, costs_name, user_costs
from sparseshield.immunization.planning import check_budget
from sparseshield.jobs.comparison.contenders import Methods, contenders
from sparseshield.jobs.comparison.ranking import Baseline, Entrant, ranked_rows
from sparseshield.jobs.comparison.result import Comparison, JudgedPlan
from sparseshield.jobs.comparison.sources import SourceSets, source_sets
from sparseshield.jobs.comparison.tasks import ComparisonWorker, Conditions, Judging, Selecting, Task
from sparseshield.outputs import check_folder

DEFAULT_BUDGETS = (10, 25, 50)


def compare(
    graph: Graph,
    methods: Methods | None = None,
    budgets: int | Iterable[int] = DEFAULT_BUDGETS,
    sources: Iterable[str] | None = None,
    *,
    preventive: Methods | None = None,
    diffusion: str = INDEPENDENT_CASCADE,
    costs: Costs | None = None,
    source_count: int | None = None,
    hubs: int | None = None,
    draws: int | None = None,
    runs: int = 1000,
    efficacy: float = 1.0,
    exclude: Iterable[str] = (),
    memory: bool = True,
    out: str | PathLike[str] | None = None,
    seed: int = 0,
    threads: int | None = None,
    scheduler: Scheduler = None,
) -> Comparison:
    """Judge methods against budgets on the same cascades, which had no part in choosing any plan.

    It makes one selection for each method, budget and draw, and simulates `runs` cascades for each distinct plan.

    Args:
        graph: The influence graph.
        methods: Names of methods, or functions of `(graph, budget, sources)` that return user ids or a plan. A
            dictionary gives them names. By default all but dense NetShield take part.
        budgets: The budgets, each of which is planned on its own.
        sources: One fixed set of sources. By default, sets are drawn at random.
        preventive: Methods that plan once, without the sources.
        diffusion: `independent-cascade` or `linear-threshold`, for planning and judging alike.
        costs: What a budget counts in the place of users, as in `immunize`.
        source_count: The sources in each draw. By default 10, or fewer on a small graph.
        hubs: Draw the sources from this many users of highest out-degree, and not from everyone with an audience.
        draws: How many sets of sources to draw. By default 5.
        runs: The cascades to simulate for each draw.
        efficacy: The chance that a shield holds when a plan is judged.
        exclude: The users whom no method may pick.
        memory: Measure peak memory, which takes one more selection for each method and budget.
        out: A folder for `comparison.csv` and `comparison.html`.
        seed: The random seed. Draw i is planned and simulated with `seed + i`.
        threads: How many threads to use. By default it is all cores.
        scheduler: The address or client of a Dask cluster, over which the selections and simulations are spread.

    Returns:
        A row for each method and budget, and every plan.

    Examples:
        >>> graph = Graph.from_edges([("a", "b", 1.0), ("a", "c", 1.0), ("c", "d", 1.0)])
        >>> result = compare(graph, {"mine": lambda graph, budget, sources: ["b"], "dava": "dava"}, 1, ["a"])
        >>> [(row.method, row.saved) for row in result.rows]
        [('dava', 2.0), ('mine', 1.0)]
    """
    check_graph(graph)
    runs = whole_number(runs, "runs")
    seed = whole_number(seed, "the seed")
    check_settings(runs, efficacy)
    diffusion = diffusion_name(diffusion)
    network_under(graph, diffusion)  # weights that do not fit are refused before any worker starts
    check_folder(out)
    sizes = checked_budgets(budgets)
    entered = contenders(methods, preventive)
    entries = [Entrant(contender, budget) for contender in entered for budget in sizes]
    drawn = source_sets(graph, sources, source_count, hubs, draws, seed)
    excluded = np.zeros(graph.node_count, np.bool_)
    excluded[graph.users.known(exclude, "excluded user")] = True
    never_picked = excluded.copy()
    if len(drawn.sets) == 1 and not any(contender.blind for contender in entered):
        never_picked[drawn.sets[0]] = True
    # A blind method makes one plan for all draws, so in feeds it pays for a source of any of them as for a source.
    prices = user_costs(graph, costs, np.concatenate(drawn.sets), never_picked)
    with connect(scheduler, threads) as executor:
        is_local = isinstance(executor, Local)
        conditions = Conditions(
            graph=graph if is_local else replace(graph),  # a copy travels without what the graph has cached
            diffusion=diffusion,
            contenders=entered,
            sources=drawn,
            excluded=excluded,
            costs=prices,
            counts_feeds=costs_name(costs) == FEEDS,
            runs=runs,
            efficacy=efficacy,
            seed=seed,
        )
        with executor.worker_pool(partial(ComparisonWorker, conditions)) as workers:
            _select(workers, entries, len(drawn.sets), memory)
            reach_without_plan = _judge(workers, [entry for entry in entries if not entry.refused], graph, drawn)
    result = Comparison(
        rows=ranked_rows(entries, Baseline(reach_without_plan, len(drawn.sets[0]), graph.node_count)),
        trials=[trial for entry in entries if not entry.refused for trial in entry.trials],
        sources=[graph.users.named(origins) for origins in drawn.sets],
        source_description=drawn.description,
        reach_without_plan=reach_without_plan,
        runs=runs,
        diffusion=diffusion,
        costs=costs_name(costs),
        efficacy=efficacy,
        seed=seed,
        threads=executor.threads if is_local else 1,
        graph=graph.describe(),
    )
    if out is not None:
        result.save(out)
    return result


def checked_budgets(budgets: int | Iterable[int]) -> list[int]:
    """Return the budgets in rising order, each once."""
    listed = list(budgets) if isinstance(budgets, Iterable) and not isinstance(budgets, str) else [budgets]
    for budget in listed:
        check_budget(budget)
    if not listed:
        raise InputError("name at least one budget")
    return sorted({int(budget) for budget in listed})


def _select(workers: WorkerPool[Task, Any], entries: list[Entrant], draws: int, memory: bool) -> None:
    """Fill in each entry's choices, or its first refusal. A blind method makes one choice for all draws."""
    wanted = [(entry, draw) for draw in range(draws) for entry in entries if draw == 0 or not entry.contender.blind]
    asked: deque[Entrant] = deque()

    def tasks() -> Iterator[Selecting]:
        for entry, draw in wanted:
            if not entry.refused:
                asked.append(entry)
                yield Selecting(entry.contender.name, entry.budget, draw, measures_memory=memory and draw == 0)

    with progress.task("Choosing users", len(wanted)) as advance:
        for selected in in_order(workers(tasks())):
            entry = asked.popleft()
            if selected.choice is None:
                entry.refused = entry.refused or selected.refusal
            else:
                entry.choices.append(selected.choice)
            if selected.peak_mb is not None:
                entry.peak_mb = selected.peak_mb
            advance(1)


def _judge(workers: WorkerPool[Task, Any], entries: list[Entrant], graph: Graph, drawn: SourceSets) -> float:
    """Fill in each entry's trials, and return the mean reach without a plan."""

    def plans_of(draw: int) -> list[Users]:
        return [entry.choices[0 if entry.contender.blind else draw].users for entry in entries]

    def distinct_plans(draw: int) -> dict[bytes, Users]:
        """Methods often agree on a plan, which is then simulated once. The empty plan comes first."""
        return {_key(plan): plan for plan in (NO_USERS, *plans_of(draw))}

    draws = range(len(drawn.sets))
    results = in_order(workers(Judging(draw, plan) for draw in draws for plan in distinct_plans(draw).values()))
    mean_reaches = []
    with progress.task("Simulating", len(draws)) as advance:
        for draw, sources in enumerate(drawn.sets):
            keys = distinct_plans(draw)
            reaches = {}
            for key in keys:
                reaches[key] = next(results)
                advance(1 / len(keys))
            without_plan = reaches[_key(NO_USERS)]
            mean_reaches.append(without_plan.mean())
            savings = {key: (without_plan - reach).astype(np.float64) for key, reach in reaches.items()}
            for entry, plan in zip(entries, plans_of(draw), strict=True):
                entry.saved_by_run = savings[_key(plan)]
                is_repeated = draw > 0 and entry.contender.blind
                trial = JudgedPlan(
                    method=entry.contender.name,
                    budget=entry.budget,
                    draw=draw,
                    users=entry.trials[0].users if is_repeated else graph.users.named(plan),
                    saved=float(entry.saved_by_run.mean()),
                    feeds_touched=len(feeds_touched(graph.network, sources, plan)),
                )
                entry.trials.append(trial)
    return float(np.mean(mean_reaches))


def _key(plan: Users) -> bytes:
    return np.sort(plan).tobytes()
