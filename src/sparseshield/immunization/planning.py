"""`immunize`: check the request, run a method, and name its picks."""

import logging
import time
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any, Protocol, cast

import numpy as np

from sparseshield import __version__
from sparseshield.cascade.diffusions import INDEPENDENT_CASCADE, diffusion_name, network_under
from sparseshield.cascade.simulation import feeds_touched
from sparseshield.errors import InputError, whole_number
from sparseshield.graph.core import Graph, check_graph
from sparseshield.graph.network import NO_USERS, Floats
from sparseshield.graph.user_ids import Risks
from sparseshield.immunization.costs import Costs, costs_name, user_costs
from sparseshield.immunization.methods import Method, Sources, load_method, method_name
from sparseshield.immunization.own_methods import FunctionMethod, OwnMethod, name_of
from sparseshield.immunization.problem import Problem, Selection
from sparseshield.parallel import thread_count
from sparseshield.plurals import counted
from sparseshield.results import Result

if TYPE_CHECKING:
    import polars as pl

DEFAULT_BUDGET = 50
MAX_EFFORT = 10
NAMED_WEIGHTS = ("uniform", "activity")
_log = logging.getLogger(__name__)


class HasRisks(Protocol):
    """Such as the result of `users.rank`."""

    @property
    def risks(self) -> Risks: ...


@dataclass(frozen=True)
class Plan(Result):
    """The users to shield, best first. The estimates come from `min-spread` alone; `simulate` judges any plan."""

    users: list[str]
    nodes: list[Any] = field(repr=False, compare=False)  # the same users, as the caller's own objects
    method: str
    diffusion: str
    budget: int
    costs: str | None  # what the budget counts: feeds, audience or given; or else users
    cost: float  # of the users, out of the budget
    sources: list[str]
    feeds_touched: int
    gains: list[float] | None = field(repr=False)  # the users that each pick saves, given the picks before it
    saved: float | None
    interval: tuple[float, float] | None
    reach_without_plan: float | None
    upper_bound: float | None  # with 95% confidence, no plan within the budget saves more
    timed_out: bool
    seed: int
    seconds: float = field(compare=False)
    graph: dict[str, Any] = field(repr=False)
    version: str = field(default=__version__, repr=False)

    def to_dict(self) -> dict[str, Any]:
        summary = asdict(replace(self, nodes=[]))
        del summary["nodes"]
        return summary | {"probability": self.graph["probability"]}

    def to_polars(self) -> "pl.DataFrame":
        """One row for each `user`, best first, with the `gain` where the method estimates it."""
        import polars as pl

        columns = {"user": self.users, "gain": self.gains or None}
        return pl.DataFrame(columns, {"user": pl.String, "gain": pl.Float64})

    def _caption(self) -> str:
        users, feeds = counted(len(self.users), "user"), counted(self.feeds_touched, "feed")
        shields = f"{self.method} shields {users} in {feeds}"
        if self.costs:
            shields += f" at a cost of {self.cost:,.10g}"
        if self.saved is None:
            return f"{shields}."
        saving = f"saves an estimated {self.saved:,.1f} of {self.reach_without_plan:,.1f}"
        if self.upper_bound is None:
            return f"{shields}, and {saving}."
        return f"{shields}, and {saving}. No plan within the budget saves more than {self.upper_bound:,.1f}."


def immunize(
    graph: Graph,
    budget: int = DEFAULT_BUDGET,
    sources: Iterable[str] | None = None,
    method: str | OwnMethod | None = None,
    *,
    diffusion: str = INDEPENDENT_CASCADE,
    costs: Costs | None = None,
    exclude: Iterable[str] = (),
    candidates: Iterable[str] | None = None,
    source_weights: Mapping[str, float] | HasRisks | str | None = None,
    source_count: int = 1,
    time_limit: float | None = None,
    effort: float = 1.0,
    batch: int | None = None,
    alpha: float = 2.0,
    seed: int = 0,
    threads: int | None = None,
) -> Plan:
    """Choose at most `budget` users to shield: by `min-spread` if there are sources, else by `sparse-shield`.

    `method` is a name, or a function of `(graph, budget, sources)` that returns user ids or a plan.
    No pick is in `exclude`, and every pick is in `candidates` if those are given.
    With `costs`, the budget is what the users may cost together: in `"feeds"` touched, by the size of each one's
    `"audience"`, or by a dictionary from user to cost.
    `diffusion` is `independent-cascade` or `linear-threshold`; of our methods, only `min-spread` plans by it.

    `min-spread` returns its best so far after `time_limit` seconds, and samples more worlds at a higher `effort`.
    Without sources it draws `source_count` of them for each world: uniformly, by `"activity"`, or by a weight for
    each user. `batch` is NetShield+'s picks between eigenvectors. `alpha`, the paper's priority multiplier, scales
    every score alike and so changes no pick.

    >>> graph = Graph.from_edges([("a", "b", 1.0), ("a", "c", 1.0), ("c", "d", 1.0)])
    >>> plan = immunize(graph, budget=1, sources=["a"])
    >>> plan.users, plan.saved
    (['c'], 2.0)
    """
    started = time.perf_counter()
    check_graph(graph)
    check_budget(budget)
    seed = whole_number(seed, "the seed")
    positive = {
        "time limit": time_limit,
        "effort": effort,
        "batch": batch,
        "alpha": alpha,
        "source count": source_count,
    }
    for label, value in positive.items():
        if value is not None and not value > 0:
            raise InputError(f"the {label} must be above 0, not {value}")
    if effort > MAX_EFFORT:
        raise InputError(f"the effort must be at most {MAX_EFFORT}, not {effort}")
    source_numbers = NO_USERS if sources is None else np.sort(graph.users.numbers(sources, "source"))
    preventive_default = "sparse-shield" if source_weights is None else "min-spread"
    name, chosen = _named_method(method or ("min-spread" if len(source_numbers) else preventive_default), graph)
    if chosen.SOURCES is Sources.REQUIRED and not len(source_numbers):
        raise InputError(f"{name} needs at least one source")
    if source_weights is not None and (len(source_numbers) or name != "min-spread"):
        raise InputError("source weights are for min-spread without sources")

    forbidden = np.zeros(graph.node_count, np.bool_)
    if candidates is not None:
        forbidden[:] = True
        forbidden[graph.users.known(candidates, "candidate")] = False
    forbidden[graph.users.known(exclude, "excluded user")] = True
    if chosen.SOURCES is not Sources.IGNORED:
        forbidden[source_numbers] = True
    candidate_count = graph.node_count - int(np.count_nonzero(forbidden))
    problem = Problem(
        network_under(graph, diffusion),
        int(budget),
        source_numbers,
        forbidden,
        seed=seed,
        threads=thread_count(threads),
        deadline=started + (time_limit or np.inf),
        effort=effort,
        source_weights=_weights(graph, source_weights),
        source_count=min(source_count, graph.node_count),
        batch=batch,
        costs=user_costs(graph, costs, source_numbers, forbidden),
    ).fitted()
    selection = chosen.choose(problem) if problem.budget else Selection()
    if costs is None and budget > candidate_count:
        _log.warning("the budget of %d is above the %d candidates that there are", budget, candidate_count)
    estimate = selection.estimate() if selection.estimate else None
    return Plan(
        users=graph.users.named(selection.users),
        nodes=graph.users.nodes(selection.users),
        method=name,
        diffusion=diffusion_name(diffusion),
        budget=int(budget),
        costs=costs_name(costs),
        cost=problem.cost(selection.users),
        sources=graph.users.named(source_numbers),
        feeds_touched=len(feeds_touched(graph.network, source_numbers, selection.users)),
        gains=estimate.gains.tolist() if estimate else None,
        saved=float(estimate.gains.sum()) if estimate else None,
        interval=estimate.interval if estimate else None,
        reach_without_plan=estimate.reach_without_plan if estimate else None,
        upper_bound=estimate.upper_bound if estimate else None,
        timed_out=selection.timed_out or bool(estimate and estimate.timed_out),
        seed=seed,
        graph=graph.describe(),
        seconds=time.perf_counter() - started,
    )


def check_budget(budget: int) -> None:
    if not isinstance(budget, int | np.integer) or budget < 0:
        raise InputError(f"the budget must be a whole number and not negative, not {budget!r}")


def _named_method(method: str | OwnMethod, graph: Graph) -> tuple[str, Method]:
    if callable(method):
        return name_of(method), FunctionMethod(method, graph)
    return method_name(method), load_method(method)


def _weights(graph: Graph, weights: Mapping[str, float] | HasRisks | str | None) -> Floats | None:
    if weights is None:
        return None
    if isinstance(weights, str):
        if weights not in NAMED_WEIGHTS:
            raise InputError(f"unknown source weights {weights!r}; choose uniform, activity or a weight for each user")
        return None if weights == "uniform" else graph.activity()
    if not isinstance(weights, Mapping):
        weights = getattr(weights, "risks", None) or dict(cast(Any, weights))
    if isinstance(weights, Risks):
        weights = {user: weights[user] for user in graph.users if user in weights}
        if not weights:
            raise InputError("none of the users with a risk is in the graph")
    values = np.zeros(graph.node_count)
    values[graph.users.numbers(weights, "weighted user")] = list(weights.values())
    if not (np.isfinite(values).all() and values.min() >= 0 and values.max() > 0):
        raise InputError("source weights must be finite and not negative, and at least one must be above 0")
    return values
