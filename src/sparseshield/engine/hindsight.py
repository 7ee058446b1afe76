"""Holds the forecast's estimates against what then really happened, wherever no shield can have acted.

That is on a history, in shadow mode, and for posts that are held out. Later estimates are scaled by what it finds.
"""

from datetime import datetime

import numpy as np

from sparseshield.engine.case import Case
from sparseshield.engine.community import Community
from sparseshield.engine.situation import came_through
from sparseshield.engine.store import Store
from sparseshield.forecast.past import engagement_with, is_inferred
from sparseshield.graph.live.updates import LOOK
from sparseshield.growing import MISSING
from sparseshield.times import DAY, FOREVER, from_datetime

_PATIENCE = 2 * DAY  # by which nearly all that a plan would prevent has come
_BENEFIT_OF_THE_DOUBT = 30  # passes that count as estimated and as seen
_LEAST_FACTOR, _MOST_FACTOR = 0.2, 3.0


class Hindsight:
    def __init__(self, community: Community, store: Store) -> None:
        self._community, self._store = community, store

    def note(self, case: Case, estimated: float) -> None:
        """Add a round's estimate, before any scaling."""
        if not case.is_acted_on:
            self._store.estimates.add(case.id, min(case.expires_at, case.flagged_at + _PATIENCE), estimated)

    def factor(self, now: int) -> float:
        """Seen over estimated, among the latest posts whose time is up."""
        estimates = self._store.estimates
        for case_id in estimates.due(now):
            case = self._store.get(case_id)
            estimates.settle(case_id, self._prevented(case) if case else None)
        estimated, seen = estimates.totals()
        factor = (seen + _BENEFIT_OF_THE_DOUBT) / (estimated + _BENEFIT_OF_THE_DOUBT)
        return min(max(factor, _LEAST_FACTOR), _MOST_FACTOR)

    def _prevented(self, case: Case) -> int | None:
        """The passes by shielded users, and those seen to come through them. None if that cannot be told."""
        community, registry = self._community, self._community.registry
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
