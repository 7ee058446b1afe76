"""How far a post spreads, with and without a plan."""

import time
from collections.abc import Iterable
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from sparseshield.cascade.diffusions import INDEPENDENT_CASCADE, diffusion_name, network_under
from sparseshield.cascade.runner import run_plans
from sparseshield.cascade.sampler import Sampler
from sparseshield.cascade.spread import Reached, Spread
from sparseshield.cascade.walk import Origins
from sparseshield.errors import InputError, whole_number
from sparseshield.execution import Scheduler, connect
from sparseshield.graph.core import Graph, check_graph
from sparseshield.graph.network import NO_USERS, Floats, Network
from sparseshield.graph.user_ids import Users
from sparseshield.sorting import distinct

MAX_RUNS = 100_000_000
Z_95 = 1.96  # the standard errors on each side of a normal 95% interval


class HasUsers(Protocol):
    @property
    def users(self) -> list[str]: ...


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
    """Estimate how far a post spreads, by running the same random cascades with and without a plan.

    A shielded user is neither reached nor passes the post on. A shielded source counts as reached, and is silent.
    The cost is `runs` times the size of a cascade, and hardly depends on the size of the graph.

    Args:
        graph: The influence graph. Its own probabilities are used, whichever ones the plan was made with.
        sources: The users who already have the post.
        plan: A plan from `immunize`, or the ids of the users to shield.
        diffusion: `independent-cascade` or `linear-threshold`. The default is the one that the plan was made for,
            and else the first.
        runs: The number of cascades, up to 100 million.
        efficacy: The chance that a shield holds in one run.
        seed: The random seed. It gives the same result on any number of threads or workers.
        threads: The threads to use; by default, one for each core.
        scheduler: The address or client of a Dask cluster, over which the runs are spread.

    Returns:
        The mean reach and saving, with each run's size (`by_run`) and each user's chance (`by_user`).

    Raises:
        InputError: If there is no source, a user is not in the graph, or a setting is out of range.

    Examples:
        >>> graph = Graph.from_edges([("a", "b", 1.0), ("b", "c", 1.0)])
        >>> spread = simulate(graph, sources=["a"], plan=["b"])
        >>> spread.reach, spread.saved, spread.feeds_touched
        (1.0, 2.0, 1)
    """
    started = time.perf_counter()
    check_graph(graph)
    runs = whole_number(runs, "runs")
    seed = whole_number(seed, "the seed")
    check_settings(runs, efficacy)
    plans_diffusion = getattr(plan, "diffusion", INDEPENDENT_CASCADE)
    diffusion = diffusion_name(plans_diffusion if diffusion is None else diffusion)
    network = network_under(graph, diffusion)
    source_numbers = np.sort(graph.users.numbers(sources, "source"))
    if not len(source_numbers):
        raise InputError("a simulation needs at least one source")
    users: Any = getattr(plan, "users", plan)
    shielded = NO_USERS if plan is None else graph.users.numbers(users, "shielded user")
    plans = [NO_USERS, shielded] if len(shielded) else [NO_USERS]
    with connect(scheduler, threads) as executor:
        sampler = Sampler(network, Origins(source_numbers), seed, executor.threads)
        cascades, visits = run_plans(executor, sampler, plans, runs, efficacy)
    unplanned = cascades[0]
    planned = cascades[-1]
    saved = unplanned.reach - planned.reach
    return Spread(
        reach=float(planned.reach.mean()),
        reach_without_plan=float(unplanned.reach.mean()),
        saved=float(saved.mean()),
        interval=mean_interval(planned.reach if plan is None else saved),
        reach_interval=mean_interval(planned.reach),
        feeds_touched=len(feeds_touched(graph.network, source_numbers, shielded)),
        reach_by_step=padded(planned.by_step, len(unplanned.by_step)).tolist(),
        reach_by_step_without_plan=padded(unplanned.by_step, len(planned.by_step)).tolist(),
        sizes=planned.reach,
        sizes_without_plan=unplanned.reach,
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


def feeds_touched(network: Network, sources: Users, shielded: Users) -> Users:
    """Return the feeds that a plan changes: a shielded user's own, and those of a shielded source's audience."""
    is_source = np.isin(shielded, sources)
    return distinct(np.concatenate([shielded[~is_source], network.audience(shielded[is_source])]))


def mean_interval(values: NDArray[Any]) -> tuple[float, float]:
    """Return the normal 95% interval of the mean of values that cannot be negative."""
    margin = Z_95 * values.std(ddof=1) / np.sqrt(len(values)) if len(values) > 1 else 0
    return float(max(values.mean() - margin, 0)), float(values.mean() + margin)


def padded(curve: Floats, length: int) -> Floats:
    """Lengthen a curve of reach by step. A cascade that has ended keeps its last reach."""
    return np.concatenate([curve, np.full(max(length - len(curve), 0), curve[-1])])
