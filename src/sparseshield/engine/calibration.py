"""Calibrates the forecast's estimates against what really happened, wherever no shield can have acted.

That is the case on a history, in shadow mode, and for posts that are held out.
"""

from datetime import datetime

import numpy as np

from sparseshield.engine.case import Case
from sparseshield.engine.community import Community
from sparseshield.engine.situation import came_through
from sparseshield.engine.store import Store
from sparseshield.forecast.past import engagement_with, is_inferred
from sparseshield.graph.live.state import LOOK
from sparseshield.growing import MISSING
from sparseshield.times import DAY, FOREVER, from_datetime

_CHECK_AFTER = 2 * DAY  # by then, nearly all passes that a plan would prevent have happened
_PRIOR_PASSES = 30  # added to both totals, so that little evidence leaves the factor near 1
_MIN_FACTOR = 0.2
_MAX_FACTOR = 3.0


class Calibration:
    """Notes each plan's estimate, checks it later, and gives the factor by which new estimates are scaled."""

    def __init__(self, community: Community, store: Store) -> None:
        self._community = community
        self._store = store
        self._factor: float | None = None

    def note(self, case: Case, estimated: float) -> None:
        """Add a round's estimate, before any scaling."""
        if not case.is_acted_on:
            self._store.estimates.add(case.id, min(case.expires_at, case.flagged_at + _CHECK_AFTER), estimated)

    def factor(self, now: int) -> float:
        """Check the plans that are due, and return the ratio of seen to estimated savings over the latest ones."""
        estimates = self._store.estimates
        due = estimates.due(now)
        for case_id in due:
            case = self._store.get(case_id)
            estimates.settle(case_id, self._prevented(case) if case else None)
        if due or self._factor is None:  # only settling changes the totals; after a rollback the same plans are due
            estimated, seen = estimates.totals()
            ratio = (seen + _PRIOR_PASSES) / (estimated + _PRIOR_PASSES)
            self._factor = min(max(ratio, _MIN_FACTOR), _MAX_FACTOR)
        return self._factor

    def _prevented(self, case: Case) -> int | None:
        """Count the passes by shielded users and those seen to come through them. None if that cannot be told."""
        community = self._community
        registry = self._community.registry
        is_forgotten = not len(registry) or registry.log[0]["arrived"] > case.flagged_at
        if not case.plan or case.is_acted_on or is_forgotten:
            return None
        (post,) = registry.post_numbers(community.keys([case.post_id], "post")).tolist()
        if post == MISSING:
            return None
        since = {
            user: from_datetime(datetime.fromisoformat(added.time))
            for added in reversed(case.plan.rounds)
            for user in added.users
            if added.time
        }
        numbers, parents = engagement_with(community.past, post)
        events = registry.entries(numbers)
        is_pass = community.graph.credits(numbers)["role"] != LOOK
        shielded_at = np.array([since.get(user, FOREVER) for user in community.names(events["user"])], np.int64)
        parents[is_inferred(community.past, numbers)] = MISSING
        is_prevented = came_through(numbers, parents, is_pass & (shielded_at < events["time"]))
        return int(np.count_nonzero(is_prevented & is_pass & (events["arrived"] <= case.expires_at)))
