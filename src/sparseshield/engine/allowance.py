"""One allowance for all posts: the price of a feed at which recent flagged posts cost `feeds_per_post` in the mean.

A round shields whoever would prevent more than the price. So a dud gets nobody, and a viral post hundreds.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from sparseshield.engine.outlook import Ranking
from sparseshield.graph.network import Floats

PRICES = 10 ** np.arange(2.5, -4.6, -0.125)  # falling, in passes prevented by one feed
POSTS_KEPT = 1000
# What was spent above the allowance is made up over as many posts as are known, within these bounds.
_REPAYMENT_POSTS = (10, 100)
_LEAST_SHARE, _MOST_SHARE = 0.4, 1.6  # of the allowance, that is aimed at meanwhile
_FADING = 0.995  # of a post's say in the price, with each later post


class Demand(NamedTuple):
    """What one post would take at each of the `PRICES`, as of the round in which that was most."""

    feeds: Floats
    saved: Floats
    picked_feeds: Floats  # of its picks alone
    picked_saved: Floats
    allowance: float  # that it was planned under

    @classmethod
    def none(cls, allowance: float) -> "Demand":
        return cls(*np.zeros((4, len(PRICES))), allowance)  # type: ignore[call-arg]

    @property
    def spent(self) -> float:
        return float(self.picked_feeds[-1])


class Offer(NamedTuple):
    user_count: int  # of the ranking's first users, who are worth the price
    price: float


class Allowance:
    """It is a summary of the store's latest demands, and can be made again from them."""

    def __init__(self, feeds_per_post: float, demands: Iterable[tuple[int, Demand]]) -> None:
        self._feeds_per_post = feeds_per_post
        self._demands: dict[int, Demand] = {}  # by case, oldest first
        self._says: dict[int, float] = {}
        self._feeds = np.zeros(len(PRICES))  # summed over the posts, each by its say
        self._total_say = 0.0
        self._next_say = 1.0
        self._debt = 0.0
        for case_id, demand in demands:
            self._put(case_id, demand)

    def offer(self, case_id: int, ranking: Ranking) -> Offer:
        """Note what this round wants, and say how much of it the allowance pays for."""
        earlier = self._demands.get(case_id) or Demand.none(self._feeds_per_post)
        feeds, saved = _at_prices(ranking)
        is_more = earlier.picked_feeds + feeds > earlier.feeds
        demand = earlier._replace(
            feeds=np.where(is_more, earlier.picked_feeds + feeds, earlier.feeds),
            saved=np.where(is_more, earlier.picked_saved + saved, earlier.saved),
        )
        self._put(case_id, demand)

        wanted = self._aim() * self._total_say
        if wanted >= self._feeds[-1]:
            return Offer(len(ranking.users), 0.0)
        # The price lies between two of the list. Of the users between those, as many are taken as it has come down.
        lower = max(int(self._feeds.searchsorted(wanted, "right")), 1)
        upper = lower - 1
        share = (wanted - self._feeds[upper]) / max(self._feeds[lower] - self._feeds[upper], 1e-12)
        between = feeds[lower] - feeds[upper]
        picked_between = earlier.picked_feeds[lower] - earlier.picked_feeds[upper]
        count = feeds[upper] + max(share * (between + picked_between) - picked_between, 0)
        return Offer(round(count), float(PRICES[upper] * (PRICES[lower] / PRICES[upper]) ** share))

    def spend(self, case_id: int, picks: Ranking) -> Demand:
        """After the `offer`. Returns what is to be stored."""
        demand = self._demands[case_id]
        if len(picks.users):
            feeds, saved = _at_prices(picks)
            demand = demand._replace(picked_feeds=demand.picked_feeds + feeds, picked_saved=demand.picked_saved + saved)
            self._put(case_id, demand)
        return demand

    def _aim(self) -> float:
        allowance = self._feeds_per_post
        post_count = min(max(len(self._demands), _REPAYMENT_POSTS[0]), _REPAYMENT_POSTS[1])
        return min(max(allowance - self._debt / post_count, _LEAST_SHARE * allowance), _MOST_SHARE * allowance)

    def _put(self, case_id: int, demand: Demand) -> None:
        if case_id in self._demands:
            self._count(case_id, -1)
        else:
            self._next_say /= _FADING
            self._says[case_id] = self._next_say
        self._demands[case_id] = demand
        self._count(case_id, 1)
        if len(self._demands) > POSTS_KEPT:
            oldest = next(iter(self._demands))
            self._count(oldest, -1)
            del self._demands[oldest], self._says[oldest]
        if self._next_say > 1e6:  # before it overflows
            self._says = {case: say / self._next_say for case, say in self._says.items()}
            self._feeds /= self._next_say
            self._total_say /= self._next_say
            self._next_say = 1.0

    def _count(self, case_id: int, sign: int) -> None:
        demand, say = self._demands[case_id], sign * self._says[case_id]
        self._feeds += say * demand.feeds
        self._total_say += say
        if demand.allowance == self._feeds_per_post and math.isfinite(demand.allowance):
            self._debt += sign * (demand.spent - demand.allowance)


def _at_prices(ranking: Ranking) -> tuple[Floats, Floats]:
    """The feeds taken, and what they save. The lowest price takes all."""
    counts = (-ranking.priorities).searchsorted(-PRICES, "right")
    counts[-1] = len(ranking.users)
    return counts.astype(np.float64), np.append(0, np.cumsum(ranking.gains))[counts]
