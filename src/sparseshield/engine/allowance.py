"""One allowance for all posts: the price of a feed at which recent flagged posts cost `feeds_per_post` in the mean.

A round shields whoever would prevent more than the price. So a dud gets nobody, and a viral post hundreds.
"""

import math
from typing import NamedTuple, Protocol

import numpy as np

from sparseshield.engine.outlook import Ranking
from sparseshield.graph.network import Floats

PRICES = 10 ** np.arange(2.5, -4.6, -0.125)  # falling, in passes prevented by one feed
POSTS_KEPT = 1000
# What was spent above the allowance is made up over as many posts as are known, within these bounds.
_REPAYMENT_POSTS = (10, 50)
_LEAST_SHARE, _MOST_SHARE = 0.2, 1.6  # of the allowance, that is aimed at meanwhile
_MOST_CREDIT, _MOST_DEBT = 200, 1000  # in posts' allowances; more is forgotten
_FADING = 0.995  # of a post's say in the price, with each later post


class Demand(NamedTuple):
    """What one post would take at each of the `PRICES`, as of the round in which that was most."""

    feeds: Floats
    saved: Floats
    picked_feeds: Floats  # of its picks alone
    picked_saved: Floats

    @classmethod
    def none(cls) -> "Demand":
        return cls(*np.zeros((4, len(PRICES))))

    @property
    def spent(self) -> float:
        return float(self.picked_feeds[-1])


class Offer(NamedTuple):
    user_count: int  # of the ranking's first users, who are worth the price
    price: float


class Account(NamedTuple):
    """The feeds that were spent above an allowance, over all posts that were planned under it."""

    feeds_per_post: float
    debt: float


class DemandStore(Protocol):
    def latest(self) -> list[tuple[int, Demand]]:
        """Of the latest `POSTS_KEPT` cases, oldest first."""

    def get(self, case_id: int) -> Demand | None: ...

    def account(self) -> Account | None: ...

    def save(self, case_id: int, demand: Demand, account: Account, kept_until: int, now: int) -> None: ...


class Allowance:
    """It holds a summary of the store's latest demands, and can be made again from them."""

    def __init__(self, feeds_per_post: float, store: DemandStore) -> None:
        self._feeds_per_post, self._store = feeds_per_post, store
        self._demands: dict[int, Demand] = {}  # of the latest cases, oldest first
        self._says: dict[int, float] = {}
        self._feeds = np.zeros(len(PRICES))  # summed over the posts, each by its say
        self._total_say = 0.0
        self._next_say = 1.0
        self._offered: tuple[int, Demand] | None = None  # a case whose round is under way
        account = store.account()
        self._debt = account.debt if account and account.feeds_per_post == feeds_per_post else 0.0
        for case_id, demand in store.latest():
            self._put(case_id, demand)

    def offer(self, case_id: int, ranking: Ranking) -> Offer:
        """Note what this round wants, and say how much of it the allowance pays for."""
        earlier = self._demands.get(case_id) or self._store.get(case_id)
        is_among_latest = case_id in self._demands or not earlier
        if not earlier:
            earlier = Demand.none()
            self._book(-self._feeds_per_post)
        feeds, saved = _at_prices(ranking)
        is_more = earlier.picked_feeds + feeds > earlier.feeds
        demand = earlier._replace(
            feeds=np.where(is_more, earlier.picked_feeds + feeds, earlier.feeds),
            saved=np.where(is_more, earlier.picked_saved + saved, earlier.saved),
        )
        self._offered = case_id, demand
        if is_among_latest:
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

    def spend(self, picks: Ranking, kept_until: int, now: int) -> None:
        """End the round of the last `offer`. Its case can get another until `kept_until`."""
        assert self._offered
        case_id, demand = self._offered
        feeds, saved = _at_prices(picks)
        demand = demand._replace(picked_feeds=demand.picked_feeds + feeds, picked_saved=demand.picked_saved + saved)
        if case_id in self._demands:
            self._put(case_id, demand)
        self._book(len(picks.users))
        self._store.save(case_id, demand, Account(self._feeds_per_post, self._debt), kept_until, now)

    def _book(self, feeds: float) -> None:
        if math.isfinite(allowance := self._feeds_per_post):
            self._debt = min(max(self._debt + feeds, -_MOST_CREDIT * allowance), _MOST_DEBT * allowance)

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


def _at_prices(ranking: Ranking) -> tuple[Floats, Floats]:
    """The feeds taken, and what they save. The lowest price takes all."""
    counts = (-ranking.priorities).searchsorted(-PRICES, "right")
    counts[-1] = len(ranking.users)
    return counts.astype(np.float64), np.append(0, np.cumsum(ranking.gains))[counts]
