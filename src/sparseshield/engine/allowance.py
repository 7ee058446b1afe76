"""One allowance of feeds for all flagged posts, shared out by a price.

The price is the one at which recent flagged posts would have cost `feeds_per_post` on average. A round shields every
user whose shield would prevent more passes than that, so a post that goes nowhere gets nobody and a viral one hundreds.
"""

import math
from typing import NamedTuple, Protocol

import numpy as np

from sparseshield.engine.outlook import ShieldRanking
from sparseshield.graph.network import Floats

PRICES = 10 ** np.arange(2.5, -4.6, -0.125)  # falling, in passes prevented by one feed
POSTS_KEPT = 1000
# What was spent above the allowance is made up over as many posts as are known, within these bounds.
_MIN_REPAYMENT_POSTS = 10
_MAX_REPAYMENT_POSTS = 50
# Meanwhile the target for a post stays between these shares of the allowance.
_MIN_SHARE = 0.2
_MAX_SHARE = 1.6
# Credit and debt beyond the allowances of so many posts are written off.
_MAX_CREDIT = 200
_MAX_DEBT = 1000
_WEIGHT_DECAY = 0.995  # a post's weight in the price shrinks by this factor with each later post
_RESCALE_ABOVE = 1e6  # new weights grow instead of old ones shrinking, so all are scaled down before they overflow


class Demand(NamedTuple):
    """A post's demand curve: what it would take at each of the `PRICES`, in the round in which that was most."""

    feeds: Floats
    saved: Floats
    picked_feeds: Floats  # the same two curves, for the users who were really picked
    picked_saved: Floats

    @classmethod
    def none(cls) -> "Demand":
        return cls(*np.zeros((4, len(PRICES))))

    @property
    def spent(self) -> float:
        return float(self.picked_feeds[-1])


class Offer(NamedTuple):
    """What the allowance pays for in one round."""

    user_count: int  # so many of the ranking's first users are worth the price
    price: float


class Balance(NamedTuple):
    """The feeds that were spent above an allowance, over all posts that were planned under it."""

    feeds_per_post: float
    debt: float


class DemandStore(Protocol):
    def latest(self) -> list[tuple[int, Demand]]:
        """Return the ids and demands of the latest `POSTS_KEPT` cases, oldest first."""

    def get(self, case_id: int) -> Demand | None: ...

    def account(self) -> Balance | None: ...

    def save(self, case_id: int, demand: Demand, account: Balance, kept_until: int, now: int) -> None: ...


class Allowance:
    """Sets the price of a feed. Its state sums up the store's latest demands, and is rebuilt from them at a start."""

    def __init__(self, feeds_per_post: float, store: DemandStore) -> None:
        self._feeds_per_post = feeds_per_post
        self._store = store
        self._demands: dict[int, Demand] = {}  # of the latest cases, oldest first
        self._weights: dict[int, float] = {}
        self._feeds = np.zeros(len(PRICES))  # summed over the posts, each by its weight
        self._total_weight = 0.0
        self._next_weight = 1.0
        self._offered: tuple[int, Demand] | None = None  # a case whose round is under way
        account = store.account()
        self._debt = account.debt if account and account.feeds_per_post == feeds_per_post else 0.0
        for case_id, demand in store.latest():
            self._put(case_id, demand)

    def offer(self, case_id: int, ranking: ShieldRanking) -> Offer:
        """Note what this round wants, and weight how much of it the allowance pays for."""
        earlier = self._demands.get(case_id) or self._store.get(case_id)
        is_among_latest = case_id in self._demands or not earlier
        if not earlier:
            earlier = Demand.none()
            self._add_debt(-self._feeds_per_post)
        feeds, saved = _at_prices(ranking)
        is_more = earlier.picked_feeds + feeds > earlier.feeds
        demand = earlier._replace(
            feeds=np.where(is_more, earlier.picked_feeds + feeds, earlier.feeds),
            saved=np.where(is_more, earlier.picked_saved + saved, earlier.saved),
        )
        self._offered = case_id, demand
        if is_among_latest:
            self._put(case_id, demand)

        wanted = self._target() * self._total_weight
        if wanted >= self._feeds[-1]:
            return Offer(len(ranking.users), 0.0)
        # The price lies between two of the `PRICES`. Both it and the number of users are interpolated.
        lower = max(int(self._feeds.searchsorted(wanted, "right")), 1)
        upper = lower - 1
        share = (wanted - self._feeds[upper]) / max(self._feeds[lower] - self._feeds[upper], 1e-12)
        between = feeds[lower] - feeds[upper]
        picked_between = earlier.picked_feeds[lower] - earlier.picked_feeds[upper]
        count = feeds[upper] + max(share * (between + picked_between) - picked_between, 0)
        price = PRICES[upper] * (PRICES[lower] / PRICES[upper]) ** share
        return Offer(round(count), float(price))

    def spend(self, picks: ShieldRanking, kept_until: int, now: int) -> None:
        """Charge the picks to the case of the last `offer`. That case can get another round until `kept_until`."""
        assert self._offered
        case_id, demand = self._offered
        feeds, saved = _at_prices(picks)
        demand = demand._replace(picked_feeds=demand.picked_feeds + feeds, picked_saved=demand.picked_saved + saved)
        if case_id in self._demands:
            self._put(case_id, demand)
        self._add_debt(len(picks.users))
        self._store.save(case_id, demand, Balance(self._feeds_per_post, self._debt), kept_until, now)

    def _add_debt(self, feeds: float) -> None:
        allowance = self._feeds_per_post
        if math.isfinite(allowance):
            self._debt = min(max(self._debt + feeds, -_MAX_CREDIT * allowance), _MAX_DEBT * allowance)

    def _target(self) -> float:
        """Return the feeds that a post should cost on average while the debt or credit is being made up."""
        allowance = self._feeds_per_post
        post_count = min(max(len(self._demands), _MIN_REPAYMENT_POSTS), _MAX_REPAYMENT_POSTS)
        target = allowance - self._debt / post_count
        return min(max(target, _MIN_SHARE * allowance), _MAX_SHARE * allowance)

    def _put(self, case_id: int, demand: Demand) -> None:
        if case_id in self._demands:
            self._add_to_totals(case_id, -1)
        else:
            self._next_weight /= _WEIGHT_DECAY
            self._weights[case_id] = self._next_weight
        self._demands[case_id] = demand
        self._add_to_totals(case_id, 1)
        if len(self._demands) > POSTS_KEPT:
            oldest = next(iter(self._demands))
            self._add_to_totals(oldest, -1)
            del self._demands[oldest], self._weights[oldest]
        if self._next_weight > _RESCALE_ABOVE:
            self._weights = {case: weight / self._next_weight for case, weight in self._weights.items()}
            self._feeds /= self._next_weight
            self._total_weight /= self._next_weight
            self._next_weight = 1.0

    def _add_to_totals(self, case_id: int, sign: int) -> None:
        demand = self._demands[case_id]
        weight = sign * self._weights[case_id]
        self._feeds += weight * demand.feeds
        self._total_weight += weight


def _at_prices(ranking: ShieldRanking) -> tuple[Floats, Floats]:
    """Return the feeds that the ranking takes at each price, and what they save. The lowest price takes all."""
    counts = (-ranking.priorities).searchsorted(-PRICES, "right")
    counts[-1] = len(ranking.users)
    return counts.astype(np.float64), np.append(0, np.cumsum(ranking.gains))[counts]
