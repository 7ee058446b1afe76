"""The smallest budget that reaches a wanted reduction."""

import math
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from sparseshield import progress
from sparseshield.cascade.simulation import simulate
from sparseshield.cascade.spread import Spread
from sparseshield.errors import InputError
from sparseshield.graph.core import Graph
from sparseshield.immunization.own_methods import OwnMethod
from sparseshield.immunization.planning import Plan, check_budget, immunize

DEFAULT_MAX_BUDGET = 1000


def smallest_budget(
    graph: Graph,
    reduction: float,
    sources: Iterable[str],
    method: str | OwnMethod | None = None,
    *,
    max_budget: int = DEFAULT_MAX_BUDGET,
    runs: int = 1000,
    efficacy: float = 1.0,
    seed: int = 0,
    threads: int | None = None,
    **options: Any,
) -> Plan:
    """Find the smallest budget whose plan saves a given share of the reach.

    It doubles the budget and then bisects, so it calls `immunize` and `simulate` about twice log₂(budget) times.
    Every plan is judged on the same cascades.

    Args:
        graph: The influence graph.
        reduction: The share of the reach to save, above 0 and below 1. The reach includes the sources, who cannot
            be saved.
        sources: The users who already have the post.
        method: The method, as for `immunize`.
        max_budget: The largest budget to try.
        runs: The cascades on which each plan is judged.
        efficacy: The chance that a shield holds in one of those cascades.
        seed: The random seed.
        threads: The threads to use; by default, one for each core.
        **options: Further arguments for `immunize`, such as `costs` or `exclude`.

    Returns:
        The plan of that budget. Its `saved`, `interval` and `reach_without_plan` come from those cascades.

    Raises:
        InputError: If no budget up to `max_budget` is enough.

    Examples:
        >>> graph = Graph.from_edges([("a", "b", 1.0), ("a", "c", 1.0), ("c", "d", 1.0)])
        >>> smallest_budget(graph, 0.5, sources=["a"]).users
        ['c']
    """
    started = time.perf_counter()
    check_budget(max_budget)
    if not 0 < reduction < 1:
        raise InputError(f"the reduction is a share of the reach, above 0 and below 1, such as 0.5; not {reduction}")
    sources = graph.users.named(graph.users.numbers(sources, "source"))
    has_costs = options.get("costs") is not None
    enough_for_all = math.inf if has_costs else graph.node_count - len(sources)
    max_budget = int(min(max_budget, enough_for_all))
    for name in ("exclude", "candidates"):
        if isinstance(options.get(name), Iterator):  # every attempt reads them
            options[name] = list(options[name])
    too_few = 0  # the largest budget that has failed
    enough: Plan | None = None  # the smallest plan that has succeeded
    budget = min(1, max_budget)
    with progress.task("Trying budgets") as advance:
        while enough is None or enough.budget > too_few + 1:
            plan = immunize(graph, budget, sources, method, seed=seed, threads=threads, **options)
            spread = simulate(graph, sources, plan, runs=runs, efficacy=efficacy, seed=seed, threads=threads)
            # With costs, a plan that stops short may just find the next pick too dear.
            is_complete = spread.reach <= len(sources) if has_costs else len(plan.users) < budget
            if spread.reduction >= reduction:
                enough = _as_simulated(plan, spread)
            elif enough is None and (budget == max_budget or is_complete):
                cause = f"shielding {len(plan.users)} users reduces the reach by {spread.reduction:.1%}"
                remedy = "no further pick helps" if is_complete or budget == enough_for_all else "raise the budget"
                raise InputError(f"a reduction of {reduction:.1%} is out of reach: {cause}; {remedy}")
            else:
                too_few = budget
            budget = min(2 * budget, max_budget) if enough is None else (too_few + enough.budget) // 2
            advance(1)
    return replace(enough, seconds=time.perf_counter() - started)


def _as_simulated(plan: Plan, spread: Spread) -> Plan:
    """Give the plan the simulation's figures, and only as much budget as it uses."""
    return replace(
        plan,
        budget=min(math.ceil(plan.cost), plan.budget),
        saved=spread.saved,
        interval=spread.interval,
        reach_without_plan=spread.reach_without_plan,
        upper_bound=None if plan.upper_bound is None else max(plan.upper_bound, spread.interval[1]),
    )
