"""What shielding each user takes from the budget."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sparseshield.errors import InputError
from sparseshield.graph.core import Graph
from sparseshield.graph.network import Floats, Mask, Network
from sparseshield.graph.user_ids import Users

Costs = str | Mapping[Any, float]
FEEDS = "feeds"
NAMED_COSTS = (FEEDS, "audience")
GIVEN = "given"


def costs_name(costs: Costs | None) -> str | None:
    """Return the name under which results record these costs."""
    return costs if costs is None or isinstance(costs, str) else GIVEN


def user_costs(graph: Graph, costs: Costs | None, sources: Users, forbidden: Mask) -> Floats | None:
    """Return a cost above 0 for each user, or None if the budget counts users. Forbidden users need none."""
    if costs is None:
        return None
    if not isinstance(costs, str):
        return _given_costs(graph, costs, forbidden)
    if costs not in NAMED_COSTS:
        raise InputError(f"unknown costs {costs!r}; choose feeds, audience or a cost for each user")
    if costs == FEEDS and len(sources):
        return _feed_costs(graph.network, sources)
    return _audience_sizes(graph.network)  # without sources, anyone may be one


def _feed_costs(network: Network, sources: Users) -> Floats:
    """A shield changes its user's own feed or, on a source, the feeds of their whole audience."""
    costs = np.ones(network.size)
    costs[sources] = _audience_sizes(network, sources)
    return costs


def _audience_sizes(network: Network, users: Users | slice = slice(None)) -> Floats:
    return np.maximum(network.out_degrees(users), 1).astype(np.float64)


def _given_costs(graph: Graph, given: Mapping[Any, float], forbidden: Mask) -> Floats:
    if not hasattr(given, "items"):
        raise InputError(f"costs must be feeds, audience or a dictionary from user to cost, not {type(given).__name__}")
    by_id = dict(zip(graph.users.ids_of(list(given.keys())), (cost for _, cost in given.items()), strict=True))
    numbers = graph.users.known(by_id, "user with a cost")
    costs = np.where(forbidden, 1.0, np.nan)
    for number, user in zip(numbers.tolist(), graph.users.named(numbers), strict=True):
        cost = _as_number(by_id[user])
        if 0 < cost < np.inf:
            costs[number] = cost
        elif not forbidden[number]:
            raise InputError(f"the cost of user {user!r} must be a finite number above 0, not {by_id[user]!r}")
    missing = np.flatnonzero(np.isnan(costs))
    if len(missing):
        others = f", nor have {len(missing) - 1:,} more" if len(missing) > 1 else ""
        remedy = "give one for everyone who may be picked, or exclude the others"
        raise InputError(f"user {graph.users[int(missing[0])]!r} has no cost{others}; {remedy}")
    return costs


def _as_number(cost: Any) -> float:
    try:
        return float(cost)
    except (TypeError, ValueError):
        return np.nan
