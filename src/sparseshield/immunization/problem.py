"""What a method is asked, and what it answers."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from sparseshield.graph.network import NO_USERS, Floats, Mask, Network
from sparseshield.graph.user_ids import Users

WITH_ROUNDING = 1 + 1e-12  # times a budget: thirty costs of 0.1 must fit in 3


@dataclass(frozen=True)
class Problem:
    """A request to choose users who cost at most `budget` together, none of whom is forbidden."""

    network: Network
    budget: int
    sources: Users
    forbidden: Mask  # includes the sources, unless the method is blind to them
    seed: int = 0
    threads: int = 1
    deadline: float = np.inf  # on the clock of `time.perf_counter`
    effort: float = 1.0  # scales how many worlds are sampled
    source_weights: Floats | None = None  # without sources: how likely each user is to be one
    source_count: int = 1  # without sources: how many a post has
    batch: int | None = None  # picks between eigenvectors in NetShield+
    costs: Floats | None = None  # for each user, above 0; by default 1

    def among(self, users: Users) -> "Problem":
        """Return the same problem on the network among these users, who are ascending and include every source."""
        sources = np.searchsorted(users, self.sources).astype(np.int32)
        costs = None if self.costs is None else self.costs[users]
        part = self.network.among(users)
        return replace(self, network=part, sources=sources, forbidden=self.forbidden[users], costs=costs)

    def fitted(self) -> "Problem":
        """Return it as methods take it: whoever is too dear is forbidden, and the budget is at most what all cost."""
        if self.costs is None:
            return replace(self, budget=min(self.budget, len(self.forbidden) - int(np.count_nonzero(self.forbidden))))
        forbidden = self.forbidden | (self.costs > self.budget)
        return replace(self, budget=min(self.budget, math.ceil(self.costs[~forbidden].sum())), forbidden=forbidden)

    def can_pay(self, users: Users) -> bool:
        return self.cost(users) <= self.budget * WITH_ROUNDING

    def costs_of(self, users: Users) -> Floats:
        return np.ones(len(users)) if self.costs is None else self.costs[users]

    def cost(self, users: Users) -> float:
        return float(len(users) if self.costs is None else self.costs[users].sum())

    def best(self, users: Users, scores: Floats, budget: float | None = None) -> Users:
        """Return the allowed users who score the most together within the budget, best first."""
        allowed_scores = np.where(self.forbidden[users], -np.inf, scores)
        budget = self.budget if budget is None else budget
        if self.costs is None:
            return users[highest(allowed_scores, int(budget))]
        return users[_best_value(allowed_scores, self.costs[users], budget)]


class PlanEstimate(NamedTuple):
    """A plan's worth, on worlds that had no part in choosing it."""

    gains: Floats  # what each pick adds to those before it
    interval: tuple[float, float]  # of their sum
    reach_without_plan: float
    upper_bound: float  # on what any plan within the budget saves
    timed_out: bool


@dataclass(frozen=True)
class Selection:
    """A method's answer."""

    users: Users = field(default_factory=lambda: NO_USERS)  # best first
    estimate: Callable[[], PlanEstimate] | None = None  # a function, since most callers want only the users
    timed_out: bool = False


def highest(scores: Floats, count: int) -> Users:
    """Return the places of the `count` highest finite scores, highest first. A tie goes to the earlier place."""
    places = np.flatnonzero(np.isfinite(scores))
    if 0 < count < len(places):
        places = places[scores[places] >= np.partition(scores[places], -count)[-count]]
    return places[np.argsort(-scores[places], kind="stable")[:count]].astype(np.int32)


def _best_value(scores: Floats, costs: Floats, budget: float) -> Users:
    """Like `highest`, for places that have costs and scores that are not negative.

    They are taken by score for their cost. That can crowd out one dear place that is worth more than all the cheap
    ones, so if taking them by score alone gives more, that is the answer.
    """
    by_score = highest(scores, len(scores))
    by_rate = by_score[highest(scores[by_score] / costs[by_score], len(by_score))]
    choices = [affordable(order, budget, costs) for order in (by_rate, by_score)]
    return max(choices, key=lambda places: scores[places].sum())


def affordable(order: Users, budget: float, costs: Floats) -> Users:
    """Go through `order`, and take each place that the rest of the budget can pay for."""
    taken = [NO_USERS]
    left = budget * WITH_ROUNDING
    order = order[costs[order] <= left]
    while len(order):
        count = np.searchsorted(np.cumsum(costs[order]), left, side="right")
        taken.append(order[:count])
        left -= costs[order[:count]].sum()
        rest = order[count:]
        order = rest[costs[rest] <= left]
    return np.concatenate(taken)
