"""Scores a method's plans against the real engagement."""

from typing import NamedTuple

import numpy as np
import polars as pl
from scipy.special import ndtri

from sparseshield.detect import metrics
from sparseshield.graph.network import Floats
from sparseshield.jobs.backtesting.effects import Effect, Load, MethodEffect, ReachGroup
from sparseshield.jobs.backtesting.engagement import Engagement, Numbers, least_above
from sparseshield.jobs.backtesting.plans import Plans
from sparseshield.posts.events.keys import Hashes
from sparseshield.times import DAY

_UNSHIELDED = np.iinfo(np.int64).max
_ROUND_NUMBERS = [step * 10**power for power in range(9) for step in (1, 2, 5)]
_MAX_FEEDS_RATIO = 50  # between the largest and the smallest entry of `by_feeds`
_REACH_BOUNDS = [step * 10.0**power for power in range(-1, 6) for step in (1, 3)]
_USERS_NAMED = 10
_ERROR = 0.025  # the chance of naming a winner among methods that are equally good


class _Order(NamedTuple):
    """An order of the picks. Cutting it short stands for a more sparing policy, so one replay serves them all."""

    places: Numbers  # of the picks
    # For each later act, the place of the first pick that would have prevented it:
    direct: Numbers
    observed: Numbers  # directly, or by observed descent
    prevented: Numbers  # by any descent


class Prevention:
    """What some picks would have prevented, in full or cut short.

    Under a smaller budget each plan keeps its first picks. With fewer feeds, those of the highest priority stay.
    """

    def __init__(self, picks: pl.DataFrame, post_count: int, real: Engagement, user_keys: Hashes) -> None:
        picks = picks.sort("priority", descending=True, maintain_order=True).with_row_index("place")
        self._picks = picks
        self._post_count = max(post_count, 1)
        self._threads = real.threads[real.is_later]
        acts = pl.DataFrame({"case": real.cases, "key": user_keys[real.actors], "time": real.times})
        acts = acts.join(picks, on=["case", "key"], how="left", maintain_order="left")
        is_shielded = pl.col.time.is_between("since", "until", "none") & pl.Series(real.actors >= 0)

        def order(column: str) -> _Order:
            own = acts.select(pl.when(is_shielded).then(pl.col(column).cast(pl.Int64)).otherwise(_UNSHIELDED))
            own_places = own.to_series().to_numpy(writable=True)
            return _Order(
                places=picks[column].to_numpy(),
                direct=own_places[real.is_later],
                observed=least_above(own_places, real.observed_parents)[real.is_later],
                prevented=least_above(own_places, real.parents)[real.is_later],
            )

        self._by_rank = order("rank")
        self._by_priority = order("place")

    @property
    def feeds_touched(self) -> int:
        return self._picks.height

    def summary(self, budget: int, equal_feeds: int) -> MethodEffect:
        budgets = [*(step for step in _ROUND_NUMBERS if step < budget), budget]
        by_budget = [self._effect(self._by_rank, step, budget=step) for step in budgets]
        round_feeds = {tenths * self._post_count // 10 for tenths in _ROUND_NUMBERS}  # from 0.1 feeds a post
        fewest = self.feeds_touched / _MAX_FEEDS_RATIO
        feeds = sorted(count for count in round_feeds if fewest < count < self.feeds_touched)
        return MethodEffect(
            **vars(by_budget[-1]),
            shielded_post_count=self._picks["case"].n_unique(),
            at_equal_feeds=self.at_feeds(equal_feeds),
            by_budget=by_budget,
            by_feeds=[self.at_feeds(count) for count in [*feeds, self.feeds_touched]],
            load=self._load(),
        )

    def at_feeds(self, feeds: int) -> Effect:
        return self._effect(self._by_priority, feeds, budget=None)

    def prevented_by_thread(self, feeds: int) -> Floats:
        return np.bincount(self._threads, self._by_priority.prevented < feeds).astype(np.float64)

    def _effect(self, order: _Order, end: int, budget: int | None) -> Effect:
        """Return the effect of the picks whose place in the order is below `end`."""
        is_kept = order.places < end
        direct = int(np.count_nonzero(order.direct < end))
        observed = int(np.count_nonzero(order.observed < end))
        prevented = int(np.count_nonzero(order.prevented < end))
        by_thread = np.bincount(self._threads, order.prevented < end).astype(np.float64)
        return Effect(
            budget=budget,
            prevented_share=prevented / max(len(self._threads), 1),
            interval=share_interval(by_thread, np.bincount(self._threads)),
            feeds_touched=int(is_kept.sum()),
            prevented=prevented,
            direct=direct,
            descended=observed - direct,
            inferred=prevented - observed,
            estimated_saved=float(self._picks["gain"].to_numpy()[is_kept].sum()),
        )

    def _load(self) -> Load:
        times = self._picks.group_by("user").len().sort("len", "user", descending=[True, False])
        daily = self._picks.group_by("user", pl.col.since // DAY).len()["len"].to_numpy()
        counts = times["len"].to_numpy()
        return Load(
            user_count=len(counts),
            median=float(np.median(counts)) if len(counts) else 0.0,
            most=int(counts.max(initial=0)),
            most_in_a_day=int(daily.max(initial=0)),
            most_shielded=times.head(_USERS_NAMED).rows(),
            users_by_times=times["len"].value_counts().sort("len").rows(),
        )


def winner(prevented: dict[str, Floats]) -> str | None:
    """Return the method that beats each other one in a comparison thread by thread, if there is one.

    A lead is measured against the root of the summed squares of the differences. So it cannot rest on a few threads.

    >>> close, clear = np.array([5.0, 0, 1, 1]), np.ones(30)
    >>> winner({"a": close, "b": close[::-1] / 2}), winner({"a": 0 * clear, "b": clear})
    (None, 'b')
    """
    leader = max(prevented, key=lambda name: prevented[name].sum())
    leads = [prevented[leader] - other for name, other in prevented.items() if name != leader]
    if not leads:
        return None
    critical_z = -ndtri(_ERROR / len(leads))  # with Bonferroni's correction
    return leader if all(lead.sum() > critical_z * np.sqrt(lead @ lead) for lead in leads) else None


def references(plans: Plans, real: Engagement) -> dict[str, Effect]:
    """Return the two extremes. Demoting a post for everyone prevents all that follows the decision, if shields hold."""
    count = int(real.is_later.sum())
    shielded_counts = np.bincount(plans.picks["case"], minlength=len(plans.keys))
    least_feeds = int(np.maximum(plans.audiences, shielded_counts).sum())
    return {
        "everyone": _certain_effect(budget=None, feeds=least_feeds, prevented=count),
        "nothing": _certain_effect(budget=0, feeds=0, prevented=0),
    }


def _certain_effect(budget: int | None, feeds: int, prevented: int) -> Effect:
    """Return the effect of preventing either all of the engagement or none."""
    share = 1.0 if prevented else 0.0
    return Effect(
        budget=budget,
        prevented_share=share,
        interval=(share, share),
        feeds_touched=feeds,
        prevented=prevented,
        direct=prevented,
        descended=0,
        inferred=0,
        estimated_saved=None,
    )


def reach_groups(predicted: Floats, real: Numbers) -> list[ReachGroup]:
    posts = pl.DataFrame({"group": np.digitize(predicted, _REACH_BOUNDS), "predicted": predicted, "real": real})
    groups = posts.group_by("group").agg(pl.len(), pl.mean("predicted", "real")).sort("group")
    return [ReachGroup(count, round(mean, 9), real_mean) for _, count, mean, real_mean in groups.rows()]


def share_interval(parts: Floats, wholes: Numbers) -> tuple[float, float]:
    """Return Wilson's 95% interval of Σ parts / Σ wholes, for as many independent trials as the clusters are worth.

    >>> [round(bound, 2) for bound in share_interval(np.array([1.0, 0.0] * 50), np.ones(100, int))]
    [0.4, 0.6]
    """
    total = wholes.sum()
    clusters = np.count_nonzero(wholes)
    if not total:
        return 0.0, 1.0
    mean = min(parts.sum() / total, 1.0)
    variance = np.square(parts - mean * wholes).sum() / total**2 * clusters / max(clusters - 1, 1)
    trials = min(total, mean * (1 - mean) / variance) if variance > 1e-12 else clusters
    _, low, high = metrics.share(float(mean * trials), float(trials))
    return low or 0.0, high or 1.0
