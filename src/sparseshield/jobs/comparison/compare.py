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
from sparseshield.execution import Crew, Local, Scheduler, connect, in_order
from sparseshield.graph.core import Graph, check_graph
from sparseshield.graph.network import NO_USERS
from sparseshield.graph.user_ids import Users
from sparseshield.immunization.costs import FEEDS, Costs, costs_name, user_costs
from sparseshield.immunization.planning import check_budget
from sparseshield.jobs.comparison.contenders import Methods, contenders
from sparseshield.jobs.comparison.ranking import Entry, ranked_rows
from sparseshield.jobs.comparison.result import Comparison, Trial
from sparseshield.jobs.comparison.sources import SourceSets, source_sets
from sparseshield.jobs.comparison.tasks import Bench, Judging, Selecting, Task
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

    A method is a name, or a function of `(graph, budget, sources)` that returns user ids or a plan; a dictionary
    names them. Those in `preventive` plan once, without the sources. By default all but dense NetShield take part.

    Without `sources`, there are `draws` sets of `source_count`, from the `hubs` users of highest out-degree or else
    from everyone with an audience. Draw i is planned and simulated with `seed + i`, under the `diffusion`.
    With `costs`, as in `immunize`, a budget is what a plan's users may cost together.
    Measuring `memory` takes one more selection for each method and budget. `out` is a folder for `Comparison.save`.
    `scheduler`, an address or a client, spreads the selections and simulations over a Dask cluster.

    >>> graph = Graph.from_edges([("a", "b", 1.0), ("a", "c", 1.0), ("c", "d", 1.0)])
    >>> result = compare(graph, {"mine": lambda graph, budget, sources: ["b"], "dava": "dava"}, 1, ["a"])
    >>> [(row.method, row.saved) for row in result.rows]
    [('dava', 2.0), ('mine', 1.0)]
    """
    check_graph(graph)
    runs, seed = whole_number(runs, "runs"), whole_number(seed, "the seed")
    check_settings(runs, efficacy)
    diffusion = diffusion_name(diffusion)
    network_under(graph, diffusion)  # weights that do not fit are refused before any worker starts
    check_folder(out)
    sizes = checked_budgets(budgets)
    entered = contenders(methods, preventive)
    entries = [Entry(contender, budget) for contender in entered for budget in sizes]
    drawn = source_sets(graph, sources, source_count, hubs, draws, seed)
    excluded = np.zeros(graph.node_count, np.bool_)
    excluded[graph.users.known(exclude, "excluded user")] = True
    never_picked = excluded.copy()
    if len(drawn.sets) == 1 and not any(contender.blind for contender in entered):
        never_picked[drawn.sets[0]] = True
    # A blind method makes one plan for all draws, so in feeds it pays for a source of any of them as for a source.
    prices = user_costs(graph, costs, np.concatenate(drawn.sets), never_picked)
    counts_feeds = costs_name(costs) == FEEDS
    with connect(scheduler, threads) as executor:
        is_here = isinstance(executor, Local)
        sent = graph if is_here else replace(graph)  # without what it has cached
        bench = partial(Bench, sent, diffusion, entered, drawn, excluded, prices, counts_feeds, runs, efficacy, seed)
        with executor.crew(bench) as crew:
            _select(crew, entries, len(drawn.sets), memory)
            reaches = _judge(crew, [entry for entry in entries if not entry.refused], graph, drawn)
    result = Comparison(
        rows=ranked_rows(entries, float(np.mean(reaches)), len(drawn.sets[0]), graph.node_count),
        trials=[trial for entry in entries if not entry.refused for trial in entry.trials],
        sources=[graph.users.named(origins) for origins in drawn.sets],
        source_description=drawn.description,
        reach_without_plan=float(np.mean(reaches)),
        runs=runs,
        diffusion=diffusion,
        costs=costs_name(costs),
        efficacy=efficacy,
        seed=seed,
        threads=executor.threads if is_here else 1,
        graph=graph.describe(),
    )
    if out is not None:
        result.save(out)
    return result


def checked_budgets(budgets: int | Iterable[int]) -> list[int]:
    listed = list(budgets) if isinstance(budgets, Iterable) and not isinstance(budgets, str) else [budgets]
    for budget in listed:
        check_budget(budget)
    if not listed:
        raise InputError("name at least one budget")
    return sorted({int(budget) for budget in listed})


def _select(crew: Crew[Task, Any], entries: list[Entry], draws: int, memory: bool) -> None:
    """Fill in each entry's choices, or its first refusal. A blind method makes one choice for all draws."""
    cells = [(entry, draw) for draw in range(draws) for entry in entries if not (draw and entry.contender.blind)]
    asked: deque[Entry] = deque()

    def tasks() -> Iterator[Selecting]:
        for entry, draw in cells:
            if not entry.refused:
                asked.append(entry)
                yield Selecting(entry.contender.name, entry.budget, draw, memory and not draw)

    with progress.task("Choosing users", len(cells)) as advance:
        for selected in in_order(crew(tasks())):
            entry = asked.popleft()
            if isinstance(selected, str):
                entry.refused = entry.refused or selected
            else:
                entry.choices.append(selected[0])
                entry.peak_mb = selected[1] if entry.peak_mb is None else entry.peak_mb
            advance(1)


def _judge(crew: Crew[Task, Any], entries: list[Entry], graph: Graph, drawn: SourceSets) -> list[float]:
    """Fill in each entry's trials. Returns each draw's reach without a plan."""

    def plans_of(draw: int) -> list[Users]:
        return [entry.choices[0 if entry.contender.blind else draw].users for entry in entries]

    def different(draw: int) -> dict[bytes, Users]:
        """Methods often agree on a plan. The empty one comes first."""
        return {np.sort(plan).tobytes(): plan for plan in (NO_USERS, *plans_of(draw))}

    draws, reaches = range(len(drawn.sets)), []
    results = in_order(crew(Judging(draw, plan) for draw in draws for plan in different(draw).values()))
    with progress.task("Simulating", len(draws)) as advance:
        for draw, origins in enumerate(drawn.sets):
            reach = {}
            for key in (keys := different(draw)):
                reach[key] = next(results)
                advance(1 / len(keys))
            reaches.append(reach[b""].mean())
            savings = {key: (reach[b""] - planned).astype(np.float64) for key, planned in reach.items()}
            for entry, plan in zip(entries, plans_of(draw), strict=True):
                entry.saved_by_run = savings[np.sort(plan).tobytes()]
                users = entry.trials[0].users if draw and entry.contender.blind else graph.users.named(plan)
                saved, feeds = float(entry.saved_by_run.mean()), len(feeds_touched(graph.network, origins, plan))
                entry.trials.append(Trial(entry.contender.name, entry.budget, draw, users, saved, feeds))
    return reaches
