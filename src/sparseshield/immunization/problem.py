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
    """Choose users who cost at most `budget` together, none of them forbidden."""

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
        """The same problem on the part of the network among these users: ascending, with every source."""
        sources = np.searchsorted(users, self.sources).astype(np.int32)
        costs = None if self.costs is None else self.costs[users]
        part = self.network.among(users)
        return replace(self, network=part, sources=sources, forbidden=self.forbidden[users], costs=costs)

    def fitted(self) -> "Problem":
        """As methods take it: nobody allowed costs more than the budget, and it is no more than they all cost."""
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
        """Those of the users who score the most together within the budget, best first. None of them is forbidden."""
        allowed_scores = np.where(self.forbidden[users], -np.inf, scores)
        budget = self.budget if budget is None else budget
        if self.costs is None:
            return users[highest(allowed_scores, int(budget))]
        return users[_best_value(allowed_scores, self.costs[users], budget)]


class Estimate(NamedTuple):
    """A plan's worth, on worlds that had no part in choosing it."""

    gains: Floats  # what each pick adds to those before it
    interval: tuple[float, float]  # of their sum
    reach_without_plan: float
    upper_bound: float  # on what any plan within the budget saves
    timed_out: bool


@dataclass(frozen=True)
class Selection:
    users: Users = field(default_factory=lambda: NO_USERS)  # best first
    estimate: Callable[[], Estimate] | None = None  # a function, since most callers want only the users
    timed_out: bool = False


def highest(scores: Floats, count: int) -> Users:
    """The places of the `count` highest finite scores, highest first. A tie goes to the earlier place."""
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
    """Go through the order, and take each that what is left of the budget can pay for."""
    taken = [NO_USERS]
    left = budget * WITH_ROUNDING
    while len(order := order[costs[order] <= left]):
        count = np.searchsorted(np.cumsum(costs[order]), left, side="right")
        taken.append(order[:count])
        left -= costs[order[:count]].sum()
        order = order[count:]
    return np.concatenate(taken)
