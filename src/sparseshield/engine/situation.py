"""The state of a flagged post at the start of a round, from the events that the community remembers."""

from typing import NamedTuple

import numpy as np

from sparseshield.cascade.coins import stream_key
from sparseshield.engine.case import Case
from sparseshield.engine.community import Community
from sparseshield.engine.outlook import among
from sparseshield.engine.store import FollowStore
from sparseshield.engine.ties import ties_now
from sparseshield.forecast.features import Ties
from sparseshield.forecast.past import engagement_with
from sparseshield.graph.network import NO_USERS, Mask, Offsets
from sparseshield.graph.user_ids import Users
from sparseshield.growing import MISSING, Records
from sparseshield.posts.events import rules
from sparseshield.posts.events.record import REPLY, REPOST


class Situation(NamedTuple):
    """A post as a round begins."""

    post_id: str
    post: int  # its number in the registry
    round_number: int  # from 1
    time: int  # the stream's date
    window_end: int
    time_left: int  # until the decision expires
    author: Users  # an array of one
    reposters: Users  # whose reposts stand, in order
    age: int  # how long ago the author showed it
    repost_ages: Offsets
    events: Offsets  # the interactions with it that the forecast should go by
    engaged: Users  # the users of all interactions with it
    newcomer_count: int  # the `events` that are their user's first known act
    last_engaged: int  # when the last interaction arrived, on the engine's clock
    ties: Ties
    shielded: Users
    is_leak: Mask  # for each reposter: the shields would have stopped them, had they held

    @property
    def sources(self) -> Users:
        return np.concatenate([self.author, self.reposters])

    @property
    def source_ages(self) -> Offsets:
        return np.append(np.full(len(self.author), self.age), self.repost_ages)

    def round_seed(self, seed: int) -> int:
        """Derive a seed for this round of this post, so that no round depends on the others' draws."""
        return int(stream_key(seed, f"{self.post_id} {self.round_number}"))


def situation_of(case: Case, community: Community, follows: FollowStore, now: int, *, shields_hold: bool) -> Situation:
    """Look the post up. If `shields_hold`, leave out what shielded users did, and all that came of it."""
    registry = community.registry
    (post,) = registry.post_numbers(community.keys([case.post_id], "post")).tolist()
    key = registry.book.posts["author"][post : post + 1]
    if not key.any():  # only a report has told of the post
        key = community.keys([case.author], "account")
    author = community.add_users(key, [case.author])  # even if forgotten
    numbers, parents = engagement_with(community.past, post)
    events = registry.entries(numbers)
    rows = _first_reposts(events, author)
    ties = ties_now(community, follows, author, events["user"][rows])  # which gives numbers to silent followers
    shielded = community.numbers(case.plan.shielded) if case.plan else NO_USERS

    is_leak = came_through(numbers, parents, among(events["user"], shielded))
    if shields_hold:
        rows = rows[~is_leak[rows]]
    reposts = events[rows]
    happened = ~is_leak if shields_hold else slice(None)
    # Where no shield acts, feeds are not spent on branches that are seen to start at a shielded user.
    paths_are_seen = community.graph.has_vias or bool((events["kind"][is_leak] == REPLY).all())
    is_evidence = ~is_leak if paths_are_seen and not case.is_acted_on else happened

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
        post=post,
        round_number=case.attempt_count + 1,
        time=now if case.shown is None else window_end,
        window_end=window_end,
        time_left=case.expires_at - now,
        author=author,
        reposters=reposts["user"].copy(),
        age=int(ages[0]),
        repost_ages=ages[1:],
        events=numbers[is_evidence],
        engaged=events["user"].copy(),
        newcomer_count=int(np.count_nonzero(events["same_user"][is_evidence] == 0)),
        last_engaged=int(events["arrived"][happened].max(initial=case.flagged_at)),
        ties=ties,
        shielded=shielded,
        is_leak=is_leak[rows],
    )


def _first_reposts(events: Records, author: Users) -> Offsets:
    """Return the row of each user's first repost, in order. The author's own reposts are left out."""
    rows = np.flatnonzero((events["kind"] == REPOST) & ~among(events["user"], author))
    if len(rows) <= 1:
        return rows
    _, firsts = np.unique(events["user"][rows], return_index=True)
    return rows[np.sort(firsts)]


def came_through(events: Offsets, parents: Offsets, is_by_shielded: Mask) -> Mask:
    """Mark the events that are by a shielded user, or descend from one that is. Parents come before their children."""
    found = is_by_shielded.copy()
    if found.any():
        prevented = set(events[found].tolist())
        for row in np.flatnonzero(parents != MISSING).tolist():
            if parents[row] in prevented:
                prevented.add(int(events[row]))
                found[row] = True
    return found
