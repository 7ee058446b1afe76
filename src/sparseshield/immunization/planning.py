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
    """Anything that gives users' risks, such as the result of `users.rank`."""

    @property
    def risks(self) -> Risks: ...


@dataclass(frozen=True)
class Plan(Result):
    """The users to shield, as `immunize` returns them.

    Of the methods, only `min-spread` fills in the estimates, from `gains` to `upper_bound`. `simulate` judges any plan.

    Attributes:
        users: The ids of the users to shield, best first.
        nodes: The same users, as the objects that the graph was made from.
        method: The name of the method that chose them.
        diffusion: The model of spread that the plan was made for.
        budget: The budget that it was given.
        costs: What the budget counts: `feeds`, `audience` or `given`. None if it counts users.
        cost: What the users take of the budget.
        sources: The users who already have the post.
        feeds_touched: The number of feeds that the plan changes.
        gains: The users that each pick saves, given the picks before it.
        saved: The sum of the gains.
        interval: The 95% interval of `saved`.
        reach_without_plan: The mean number of users reached without shields, sources included.
        upper_bound: With 95% confidence, no plan within the budget saves more.
        timed_out: Whether the time limit cut the work short.
        seed: The random seed.
        seconds: How long planning took.
        graph: A description of the graph, with its fingerprint.
        version: The version of `sparseshield` that made the plan.

    Examples:
        >>> graph = Graph.from_edges([("a", "b", 1.0), ("a", "c", 1.0), ("c", "d", 1.0)])
        >>> plan = immunize(graph, budget=2, sources=["a"])
        >>> plan.users, plan.gains
        (['c', 'b'], [2.0, 1.0])
    """

    users: list[str]
    nodes: list[Any] = field(repr=False, compare=False)
    method: str
    diffusion: str
    budget: int
    costs: str | None
    cost: float
    sources: list[str]
    feeds_touched: int
    gains: list[float] | None = field(repr=False)
    saved: float | None
    interval: tuple[float, float] | None
    reach_without_plan: float | None
    upper_bound: float | None
    timed_out: bool
    seed: int
    seconds: float = field(compare=False)
    graph: dict[str, Any] = field(repr=False)
    version: str = field(default=__version__, repr=False)

    def to_dict(self) -> dict[str, Any]:
        """Return the plan as plain values, without `nodes`. This is what `--json` prints and `--out` writes."""
        summary = asdict(replace(self, nodes=[]))
        del summary["nodes"]
        return summary | {"probability": self.graph["probability"]}

    def to_polars(self) -> "pl.DataFrame":
        """Return a row for each `user`, best first, with the `gain` where the method estimates it."""
        import polars as pl

        columns = {"user": self.users, "gain": self.gains or None}
        return pl.DataFrame(columns, {"user": pl.String, "gain": pl.Float64})

    def _caption(self) -> str:
        users = counted(len(self.users), "user")
        feeds = counted(self.feeds_touched, "feed")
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
    """Choose the users in whose feeds a post should rank last.

    The cost of `min-spread` follows the size of the cascades rather than that of the graph, and is bounded by `effort`.
    The Sparse Shield methods take an eigenvector of the whole graph, and `netshield` needs a dense matrix of it.

    Args:
        graph: The influence graph.
        budget: The most users to shield or, with `costs`, the most that they may cost together.
        sources: The users who already have the post. Without them the plan is preventive.
        method: One of `METHODS`, or a function of `(graph, budget, sources)` that returns user ids or a plan.
            The default is `min-spread` if there are sources or source weights, and else `sparse-shield`.
        diffusion: `independent-cascade` or `linear-threshold`. Of the built-in methods, only `min-spread` plans by it.
        costs: What a user costs: the `"feeds"` that their shield touches, the size of their `"audience"`, or a
            number from a dictionary. By default each costs 1.
        exclude: Users who may not be picked.
        candidates: If given, the only users who may be picked.
        source_weights: For `min-spread` without sources, how they are drawn for each world: `"uniform"`, by
            `"activity"`, by a weight for each user, or by the risks from `users.rank`.
        source_count: For `min-spread` without sources, how many are drawn for each world.
        time_limit: The seconds after which `min-spread` returns its best plan so far.
        effort: Multiplies the work that `min-spread` may spend; at most 10.
        batch: For `netshield-plus`, the picks between eigenvectors. The default is a tenth of the budget.
        alpha: The paper's priority multiplier. It scales every score alike, and so changes no pick.
        seed: The random seed. It gives the same plan on any number of threads, unless the time limit cuts in.
        threads: The threads to use; by default, one for each core.

    Returns:
        The plan, with its users best first.

    Raises:
        InputError: If a source is not in the graph, or a setting is out of range or does not suit the method.

    Examples:
        >>> graph = Graph.from_edges([("a", "b", 1.0), ("a", "c", 1.0), ("c", "d", 1.0)])
        >>> plan = immunize(graph, budget=1, sources=["a"])
        >>> plan.users, plan.saved
        (['c'], 2.0)
    """
    started = time.perf_counter()
    check_graph(graph)
    check_budget(budget)
    seed = whole_number(seed, "the seed")
    _check_positive(time_limit=time_limit, effort=effort, batch=batch, alpha=alpha, source_count=source_count)
    if effort > MAX_EFFORT:
        raise InputError(f"the effort must be at most {MAX_EFFORT}, not {effort}")
    source_numbers = NO_USERS if sources is None else np.sort(graph.users.numbers(sources, "source"))
    default_method = "min-spread" if len(source_numbers) or source_weights is not None else "sparse-shield"
    name, chosen = _named_method(method or default_method, graph)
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
        source_weights=_source_weights(graph, source_weights),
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


def _check_positive(**settings: float | None) -> None:
    for name, value in settings.items():
        if value is not None and not value > 0:
            raise InputError(f"the {name.replace('_', ' ')} must be above 0, not {value}")


def _named_method(method: str | OwnMethod, graph: Graph) -> tuple[str, Method]:
    if callable(method):
        return name_of(method), FunctionMethod(method, graph)
    return method_name(method), load_method(method)


def _source_weights(graph: Graph, weights: Mapping[str, float] | HasRisks | str | None) -> Floats | None:
    """Return each user's weight as a source, or None if all are alike."""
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
