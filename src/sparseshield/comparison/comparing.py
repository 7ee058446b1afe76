"""`compare`: every method at every budget, judged on the same cascades."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from os import PathLike

import numpy as np

from sparseshield import progress
from sparseshield.cascade.sampler import Sampler
from sparseshield.cascade.simulation import check_settings, feeds_touched, run_cascades
from sparseshield.cascade.walk import Origins
from sparseshield.comparison.contenders import BrokenPlanError, Methods, contenders
from sparseshield.comparison.measuring import peak_megabytes, timed
from sparseshield.comparison.ranking import Entry, ranked_rows
from sparseshield.comparison.result import Comparison, Trial
from sparseshield.comparison.sources import source_sets
from sparseshield.errors import InputError, whole_number
from sparseshield.graph.core import Graph, check_graph
from sparseshield.graph.network import NO_USERS
from sparseshield.immunization.planning import check_budget
from sparseshield.immunization.problem import Problem
from sparseshield.outputs import check_folder
from sparseshield.parallel import thread_count

DEFAULT_BUDGETS = (10, 25, 50)


def compare(
    graph: Graph,
    methods: Methods | None = None,
    budgets: int | Iterable[int] = DEFAULT_BUDGETS,
    sources: Iterable[str] | None = None,
    *,
    preventive: Methods | None = None,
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
) -> Comparison:
    """Judge methods against budgets on the same cascades, which had no part in choosing any plan.

    A method is a name, or a function of `(graph, budget, sources)` that returns user ids or a plan; a dictionary
    names them. Those in `preventive` plan once, without the sources. By default all but dense NetShield take part.

    Without `sources`, there are `draws` sets of `source_count`, from the `hubs` users of highest out-degree or else
    from everyone with an audience. Draw i is planned and simulated with `seed + i`.
    Measuring `memory` takes one more selection for each method and budget. `out` is a folder for `Comparison.save`.

    >>> graph = Graph.from_edges([("a", "b", 1.0), ("a", "c", 1.0), ("c", "d", 1.0)])
    >>> result = compare(graph, {"mine": lambda graph, budget, sources: ["b"], "dava": "dava"}, 1, ["a"])
    >>> [(row.method, row.saved) for row in result.rows]
    [('dava', 2.0), ('mine', 1.0)]
    """
    check_graph(graph)
    runs, seed = whole_number(runs, "runs"), whole_number(seed, "the seed")
    check_settings(runs, efficacy)
    check_folder(out)
    threads, sizes = thread_count(threads), checked_budgets(budgets)
    entries = [Entry(contender, budget) for contender in contenders(methods, preventive) for budget in sizes]
    drawn = source_sets(graph, sources, source_count, hubs, draws, seed)
    excluded = np.zeros(graph.node_count, np.bool_)
    excluded[graph.users.known(exclude, "excluded user")] = True
    common = Problem(
        graph.network,
        0,
        NO_USERS,
        excluded,
        threads=threads,
        source_weights=drawn.weights,
        source_count=len(drawn.sets[0]),
    )
    sampler, reaches = Sampler(graph.network, Origins(NO_USERS), seed, threads), []
    with progress.task("Comparing", len(drawn.sets) * len(entries)) as advance:
        for draw, origins in enumerate(drawn.sets):
            sampler = sampler.moved(Origins(origins), seed + draw)
            free = run_cascades(sampler, NO_USERS, runs).reach
            reaches.append(free.mean())
            savings = {b"": np.zeros(runs)}  # methods often agree on a plan
            for entry in entries:
                _choose(entry, graph, replace(common, budget=entry.budget, sources=origins, seed=seed + draw), memory)
                if not entry.refused:
                    plan = entry.choices[-1].users
                    if (key := np.sort(plan).tobytes()) not in savings:
                        savings[key] = (free - run_cascades(sampler, plan, runs, efficacy).reach).astype(np.float64)
                    entry.saved_by_run = savings[key]
                    users = entry.trials[0].users if draw and entry.contender.blind else graph.users.named(plan)
                    saved, feeds = float(savings[key].mean()), len(feeds_touched(graph.network, origins, plan))
                    entry.trials.append(Trial(entry.contender.name, entry.budget, draw, users, saved, feeds))
                advance(1)
    result = Comparison(
        rows=ranked_rows(entries, float(np.mean(reaches)), graph.node_count),
        trials=[trial for entry in entries if not entry.refused for trial in entry.trials],
        sources=[graph.users.named(origins) for origins in drawn.sets],
        source_description=drawn.description,
        reach_without_plan=float(np.mean(reaches)),
        runs=runs,
        efficacy=efficacy,
        seed=seed,
        threads=threads,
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


def _choose(entry: Entry, graph: Graph, problem: Problem, memory: bool) -> None:
    if entry.refused or (entry.choices and entry.contender.blind):
        return
    choose = partial(entry.contender.choose, graph, problem)
    try:
        entry.choices.append(timed(choose, calls=1 if entry.choices else 3))
        if memory and entry.peak_mb is None:
            entry.peak_mb = peak_megabytes(choose)
    except BrokenPlanError:
        raise
    except InputError as error:
        entry.refused = str(error)
