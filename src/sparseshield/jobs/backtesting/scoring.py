"""Holds a method's plans against the real engagement."""

import numpy as np
import polars as pl

from sparseshield.detect import metrics
from sparseshield.graph.network import Floats
from sparseshield.jobs.backtesting.engagement import Engagement, Numbers, least_above
from sparseshield.jobs.backtesting.plans import Plans
from sparseshield.jobs.backtesting.result import Effect, Load, MethodEffect, ReachGroup
from sparseshield.posts.events.keys import Hashes
from sparseshield.times import DAY

_UNSHIELDED = np.iinfo(np.int64).max
_BUDGETS = [step * 10**power for power in range(9) for step in (1, 2, 5)]
_REACH_BOUNDS = [step * 10.0**power for power in range(-1, 6) for step in (1, 3)]
_USERS_NAMED = 10


class Score:
    """A plan's first k picks stand for its plan at a budget of k, so one replay serves every budget."""

    def __init__(self, plans: Plans, real: Engagement, user_keys: Hashes) -> None:
        self._picks, self._threads = plans.picks, real.threads[real.is_later]
        acts = pl.DataFrame({"case": real.cases, "key": user_keys[real.actors], "time": real.times})
        acts = acts.join(plans.picks, on=["case", "key"], how="left", maintain_order="left")
        own = acts.select(
            pl.when(pl.col.time.is_between("since", "until", "none"), real.actors >= 0)
            .then("rank")
            .otherwise(_UNSHIELDED)
        ).to_series()
        ranks = own.to_numpy(writable=True)
        # The earliest pick that would have prevented each act: directly, by observed descent too, by any descent.
        chains = ranks, least_above(ranks, real.observed_parents), least_above(ranks, real.parents)
        self._stopped_by = [chain[real.is_later] for chain in chains]
        self._ranks = plans.picks["rank"].to_numpy()

    @property
    def feeds_touched(self) -> int:
        return len(self._ranks)

    def summary(self, budget: int, equal_feeds: int) -> MethodEffect:
        by_budget = [self.at(step) for step in [*(step for step in _BUDGETS if step < budget), budget]]
        feeds = np.concatenate([[0], np.cumsum(np.bincount(self._ranks))])
        return MethodEffect(
            **vars(by_budget[-1]),
            shielded_post_count=self._picks["case"].n_unique(),
            at_equal_feeds=self.at(float(np.interp(equal_feeds, feeds, np.arange(len(feeds))))),
            by_budget=by_budget,
            load=self._load(),
        )

    def at(self, budget: float) -> Effect:
        """A budget of 2.5 gives half of the posts a third pick."""

        def held(ranks: Numbers) -> Floats:
            return np.clip(budget - ranks, 0, 1)

        direct, observed, prevented = (held(ranks).sum().item() for ranks in self._stopped_by)
        by_thread = np.bincount(self._threads, held(self._stopped_by[-1])).astype(np.float64)
        return Effect(
            budget=budget,
            prevented_share=prevented / max(len(self._threads), 1),
            interval=share_interval(by_thread, np.bincount(self._threads)),
            feeds_touched=round(held(self._ranks).sum()),
            prevented=prevented,
            direct=direct,
            descended=observed - direct,
            inferred=prevented - observed,
            estimated_saved=float((held(self._ranks) * self._picks["gain"].to_numpy()).sum()),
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


def references(plans: Plans, real: Engagement) -> dict[str, Effect]:
    """Demoting a post for everyone prevents all that follows the decision, on the assumption that shields hold."""
    count = int(real.is_later.sum())
    share = float(count > 0)
    return {
        "everyone": Effect(None, share, (share, share), int(plans.audiences.sum()), count, count, 0, 0, None),
        "nothing": Effect(0, 0.0, (0.0, 0.0), 0, 0, 0, 0, 0, None),
    }


def reach_groups(predicted: Floats, real: Numbers) -> list[ReachGroup]:
    posts = pl.DataFrame({"group": np.digitize(predicted, _REACH_BOUNDS), "predicted": predicted, "real": real})
    groups = posts.group_by("group").agg(pl.len(), pl.mean("predicted", "real")).sort("group")
    return [ReachGroup(count, round(mean, 9), real_mean) for _, count, mean, real_mean in groups.rows()]


def share_interval(parts: Floats, wholes: Numbers) -> tuple[float, float]:
    """Wilson's 95% interval of Σ parts / Σ wholes, for as many independent trials as the clusters are worth.

    >>> [round(bound, 2) for bound in share_interval(np.array([1.0, 0.0] * 50), np.ones(100, int))]
    [0.4, 0.6]
    """
    total, clusters = wholes.sum(), np.count_nonzero(wholes)
    if not total:
        return 0.0, 1.0
    mean = min(parts.sum() / total, 1.0)
    variance = np.square(parts - mean * wholes).sum() / total**2 * clusters / max(clusters - 1, 1)
    trials = min(total, mean * (1 - mean) / variance) if variance > 1e-12 else clusters
    _, low, high = metrics.share(float(mean * trials), float(trials))
    return low or 0.0, high or 1.0
