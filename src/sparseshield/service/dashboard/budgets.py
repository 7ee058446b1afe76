"""What a smaller budget would have saved, from the recorded gain of each pick."""

from sqlite3 import Connection
from typing import NamedTuple

import numpy as np

from sparseshield.graph.network import Floats
from sparseshield.ledger import views

MOST_PLANS = 300
_LADDER = (1, 2, 3, 5, 10, 20, 30, 50, 100, 200, 500, 1000, 10_000)


class Curve(NamedTuple):
    """`saved` and `feeds` are totals over the plans, for each budget from 0 up to the largest that they had."""

    plan_count: int
    full_count: int  # those that used up their budget
    left_out: int  # those that shield a source, which costs one of the budget for many feeds
    reach_without_plan: float
    saved: Floats
    feeds: Floats

    @property
    def largest(self) -> int:
        return len(self.saved) - 1

    def budgets(self, *wanted: int | None) -> list[int]:
        return sorted({budget for budget in (*_LADDER, *wanted, self.largest) if budget and budget <= self.largest})


def recent_curve(db: Connection) -> Curve:
    """A plan's first picks are a plan too, since each gain was estimated with only the picks before it in place."""
    latest = views.latest_shielded(db, MOST_PLANS)
    plans = [case.plan for case in latest if case.plan and not case.plan.shielded_sources]
    saved, feeds = np.zeros((2, 1 + max((plan.budget for plan in plans), default=0)))
    for plan in plans:
        gains = plan.gains
        saved[1 : 1 + len(gains)] += gains
        feeds[1 : 1 + len(gains)] += 1
    reach = sum(plan.estimate.reach_without_plan for plan in plans if plan.estimate)
    full_count = sum(plan.spent >= plan.budget for plan in plans)
    return Curve(len(plans), full_count, len(latest) - len(plans), reach, saved.cumsum(), feeds.cumsum())
