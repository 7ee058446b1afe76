"""Two rules that need no model, as references: shield whoever is most active, or the author's regulars.

Each picks once, at a post's first decision, by the passes of the window before it.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np
import polars as pl

from sparseshield.engine.policy import Policy
from sparseshield.graph.network import Mask
from sparseshield.jobs.backtesting.engagement import Engagement, Numbers
from sparseshield.jobs.backtesting.plans import Plans
from sparseshield.posts.events.keys import Hashes

MAX_ACTIVE = "most-active"
REGULARS = "regulars"
_REGULARS_FACTOR = 4  # a post may get this many times the mean number of picks, since many authors have fewer regulars
_STALE_SHARE = 0.01  # of the window's passes; after so many the most active are ranked anew


def simple_picks(
    plans: Plans, authors: Numbers, real: Engagement, user_keys: Hashes, is_exempt: Mask, policy: Policy
) -> dict[str, pl.DataFrame]:
    """Return each rule's picks: enough to spend as many feeds as `plans` do, where it finds so many users.

    `authors` has the author of each post of `plans`.
    """
    count = math.ceil(plans.picks.height / max(len(plans.keys), 1))
    picks: dict[str, list[Numbers]] = {MAX_ACTIVE: [], REGULARS: []}
    for author, activity in zip(authors.tolist(), _activities(plans.decided, real, is_exempt, policy), strict=True):
        most_active = activity.most_active(count + 1)
        picks[MAX_ACTIVE].append(most_active[most_active != author][:count])
        picks[REGULARS].append(activity.regulars(author, _REGULARS_FACTOR * count))
    return {name: _table(users, plans, user_keys, policy) for name, users in picks.items()}


class _Activity:
    """How often each user passed posts on: anyone's, and each author's."""

    def __init__(self, user_count: int) -> None:
        self._counts = np.zeros(user_count, np.int64)
        self._by_author: dict[int, Counter[int]] = defaultdict(Counter)
        self._ranking = np.zeros(0, np.int64)
        self._total = 0
        self._change_count = 0  # since the ranking was made

    def count(self, actors: Numbers, authors: Numbers, sign: int) -> None:
        """Add these passes, or with a `sign` of -1 take them away."""
        np.add.at(self._counts, actors, sign)
        for actor, author in zip(actors.tolist(), authors.tolist(), strict=True):
            self._by_author[author][actor] += sign
        self._total += sign * len(actors)
        self._change_count += len(actors)

    def most_active(self, count: int) -> Numbers:
        if self._change_count > _STALE_SHARE * self._total:
            active = np.flatnonzero(self._counts)
            self._ranking = active[np.argsort(-self._counts[active], kind="stable")]
            self._change_count = 0
        return self._ranking[:count]

    def regulars(self, author: int, count: int) -> Numbers:
        return np.array([user for user, times in self._by_author[author].most_common(count) if times], np.int64)


def _activities(times: Numbers, real: Engagement, is_exempt: Mask, policy: Policy) -> Iterator[_Activity]:
    """Yield the activity in the window before each of these rising times."""
    is_counted = (real.actors >= 0) & ~is_exempt[real.actors]
    actors = real.actors[is_counted]
    authors = real.authors[is_counted]
    passed_at = real.times[is_counted]
    activity = _Activity(len(is_exempt))
    start = end = 0
    for time in times.tolist():
        new_start, new_end = passed_at.searchsorted([time - policy.window, time], "right")
        activity.count(actors[end:new_end], authors[end:new_end], 1)
        activity.count(actors[start:new_start], authors[start:new_start], -1)
        start, end = new_start, new_end
        yield activity


def _table(picks: list[Numbers], plans: Plans, user_keys: Hashes, policy: Policy) -> pl.DataFrame:
    cases = np.repeat(np.arange(len(picks)), list(map(len, picks)))
    ranks = np.arange(len(cases)) - cases.searchsorted(cases)
    since = plans.decided[cases]
    table = pl.DataFrame(
        {
            "case": cases,
            "key": user_keys[np.concatenate([np.zeros(0, np.int64), *picks])],
            "rank": ranks,
            "since": since,
            "until": since - policy.delay + policy.lifetime,
            "gain": np.zeros(len(cases)),
            "priority": -ranks.astype(np.float64),
        }
    )
    # An erased user who comes back has two numbers, but one key.
    return table.unique(["case", "key"], keep="first", maintain_order=True)
