"""What shielding each user takes from the budget."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sparseshield.errors import InputError
from sparseshield.graph.core import Graph
from sparseshield.graph.network import Floats, Mask, Network
from sparseshield.graph.user_ids import Users

Costs = str | Mapping[Any, float]
FEEDS, AUDIENCE = NAMED_COSTS = ("feeds", "audience")
GIVEN = "given"


def costs_name(costs: Costs | None) -> str | None:
    """As results record it."""
    return costs if costs is None or isinstance(costs, str) else GIVEN


def user_costs(graph: Graph, costs: Costs | None, sources: Users, forbidden: Mask) -> Floats | None:
    """A cost above 0 for each user. Those who may not be picked need not be given one."""
    if costs is None:
        return None
    if not isinstance(costs, str):
        return _given_costs(graph, costs, forbidden)
    if costs not in NAMED_COSTS:
        raise InputError(f"unknown costs {costs!r}; choose feeds, audience or a cost for each user")
    return feed_costs(graph.network, sources) if costs == FEEDS and len(sources) else _audience_sizes(graph.network)


def feed_costs(network: Network, sources: Users) -> Floats:
    """A shield changes its user's own feed or, on a source, the feeds of their whole audience."""
    costs = np.ones(network.size)
    costs[sources] = _audience_sizes(network, sources)
    return costs


def _audience_sizes(network: Network, users: Users | slice = slice(None)) -> Floats:
    return np.maximum(network.out_degrees(users), 1).astype(np.float64)


def _given_costs(graph: Graph, given: Mapping[Any, float], forbidden: Mask) -> Floats:
    if not hasattr(given, "items"):
        raise InputError(f"costs must be feeds, audience or a dictionary from user to cost, not {type(given).__name__}")
    by_id = {str(user): _checked_cost(user, cost) for user, cost in given.items()}
    numbers = graph.users.known(by_id, "user with a cost")
    costs = np.where(forbidden, 1.0, np.nan)
    costs[numbers] = [by_id[user] for user in graph.users.named(numbers)]
    if len(missing := np.flatnonzero(np.isnan(costs))):
        others = f", nor have {len(missing) - 1:,} more" if len(missing) > 1 else ""
        remedy = "give one for everyone who may be picked, or exclude the others"
        raise InputError(f"user {graph.users[int(missing[0])]!r} has no cost{others}; {remedy}")
    return costs


def _checked_cost(user: Any, cost: Any) -> float:
    try:
        number = float(cost)
    except (TypeError, ValueError):
        number = np.nan
    if not 0 < number < np.inf:
        raise InputError(f"the cost of user {str(user)!r} must be a finite number above 0, not {cost!r}")
    return number
