"""What another allowance would have prevented, from what each recent post would take at each price of a feed."""

from sqlite3 import Connection
from typing import NamedTuple

import numpy as np

from sparseshield.graph.network import Floats
from sparseshield.ledger.demands import Demands

_ROUND_ALLOWANCES = (1, 2, 5, 10, 20, 50, 100, 200)


class Curve(NamedTuple):
    """Cost and benefit for the latest flagged posts as the price of a feed falls, whatever allowance they had."""

    post_count: int
    feeds: Floats  # for a post in the mean, rising from 0
    saved: Floats  # by all of them together
    spent: float  # the feeds that a post really got, in the mean

    @property
    def largest(self) -> float:
        """The allowance beyond which nobody is known who is worth a feed."""
        return float(self.feeds[-1])

    def saved_at(self, feeds_per_post: float) -> float:
        return float(np.interp(feeds_per_post, self.feeds, self.saved))

    def allowances(self, *wanted: float) -> list[float]:
        """List the allowances for the page's table: round ones and those wanted, up to the largest."""
        steps = [step for step in _ROUND_ALLOWANCES if step < self.largest]
        return sorted({*steps, *(min(allowance, self.largest) for allowance in wanted)})


def recent_curve(db: Connection) -> Curve | None:
    """Return the curve, or None until some post has had users worth shielding."""
    demands = [demand for _, demand in Demands(db).latest()]
    if not any(demand.feeds[-1] for demand in demands):
        return None
    feeds = np.mean([demand.feeds for demand in demands], axis=0)
    saved = np.maximum.accumulate(np.sum([demand.saved for demand in demands], axis=0))
    spent = float(np.mean([demand.spent for demand in demands]))
    return Curve(len(demands), np.append(0, feeds), np.append(0, saved), spent)
