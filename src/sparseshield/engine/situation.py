"""Where a flagged post stands, from the events that the community remembers."""

import numpy as np

from sparseshield.engine.case import Case
from sparseshield.engine.community import Community
from sparseshield.engine.picks import among
from sparseshield.engine.rounds import Situation
from sparseshield.graph.network import Mask, Offsets
from sparseshield.graph.user_ids import Users
from sparseshield.growing import MISSING
from sparseshield.posts.events import rules
from sparseshield.posts.events.record import REPOST


def situation_of(case: Case, community: Community, now: int, budget: int, *, shields_hold: bool) -> Situation:
    """If `shields_hold`, a repost by a shielded user never happened, and neither did those that came of it."""
    registry = community.registry
    (post,) = registry.post_numbers(community.keys([case.post_id], "post"))
    author = registry.user_numbers(registry.book.posts["author"][post : post + 1])
    author = author[author != MISSING].astype(np.int32)
    numbers = registry.interactions_with(post)
    events = registry.entries(numbers)
    shielded = community.numbers(case.shielded)

    rows = np.flatnonzero((events["kind"] == REPOST) & ~among(events["user"], author))
    if len(rows) > 1:
        rows = rows[np.sort(np.unique(events["user"][rows], return_index=True)[1])]
    is_leak = _came_through(community, numbers[rows], events["user"][rows], shielded)
    leaks = events["user"][rows[is_leak]]
    reposts = events[rows[~is_leak] if shields_hold else rows]

    # A replayed history runs ahead of the clock, so a dated post goes by its own dates too.
    window_end = registry.now(now)
    ages = now - np.append(case.flagged_at, reposts["arrived"])
    if case.shown is not None:
        is_dated = np.append(True, reposts["marks"] & rules.UNDATED == 0)
        dates = np.append(case.shown, reposts["time"])
        window_end = max(window_end, int((dates + ages)[is_dated].max()))
        ages = np.where(is_dated, window_end - dates, ages)
    return Situation(
        post_id=case.post_id,
        number=case.attempt_count + 1,
        time=now if case.shown is None else window_end,
        window_end=window_end,
        author=author,
        reposters=reposts["user"].copy(),
        ages=ages[1 - len(author) :],
        engaged=events["user"].copy(),
        shielded=shielded,
        budget=budget,
        leaks=leaks[:0] if shields_hold else leaks,
        last_repost=int(reposts["arrived"].max(initial=case.flagged_at)),
    )


def _came_through(community: Community, reposts: Offsets, users: Users, shielded: Users) -> Mask:
    """Which of these reposts, in order, are by a shielded user or descend from one that is."""
    found = among(users, shielded)
    if found.any():
        prevented = set(reposts[found].tolist())
        parents = reposts - community.graph.credits(reposts)["parent"]
        for row, (repost, parent) in enumerate(zip(reposts.tolist(), parents.tolist(), strict=True)):
            if parent in prevented:
                prevented.add(repost)
                found[row] = True
    return found
