"""The kernels of a replay: apply events in time order, credit each to an edge, and keep rows of probabilities fresh."""

from typing import NamedTuple

import numpy as np
from numba import boolean, int64, uint64
from numpy.typing import NDArray

from sparseshield.graph.history import NEVER, Events, Postings, Times
from sparseshield.graph.network import CERTAIN_HAZARD, Floats, Mask, Offsets
from sparseshield.graph.probability.lags import bucket
from sparseshield.graph.probability.learned import Prior, age_edge, age_user, describe, fading, probability
from sparseshield.graph.stand_ins import DAY
from sparseshield.graph.user_ids import Users
from sparseshield.jit import inline, lean_kernel

LEARNED_ROWS, FIXED_ROWS, PAPER_ROWS, WEIGHTED_ROWS = range(4)
LOOK, FIRST_PASS, POST_PASS, REPOST_PASS = range(4)  # what an event counted as

PROGRESS = np.dtype(
    [(name, "i8") for name in ("events", "postings", "endings", "born", "users", "has_vias")] + [("now", "f8")]
)
TALLY = np.dtype(
    [(name, "i4") for name in ("posts", "reposts", "audience", "followed", "changes")] + [("tail_bits", "u8")]
)
POST = np.dtype([("time", "i8"), ("step", "i4"), ("last_repost", "i4")])
CREDIT = np.dtype([("edge", "i4"), ("parent", "i4"), ("earlier_repost", "i4"), ("day", "f4"), ("role", "i1")])

_STALE_SHARE = 8  # a row is worked out again once it has had a change for every so many edges
_REPOSTS_SEARCHED = 64


class Rows(NamedTuple):
    """Every edge there will ever be. A row's edges so far end at `ends`."""

    starts: Offsets
    ends: Offsets
    tails: Users
    heads: Users
    by_head: Users  # within each whole row, its edges in the order of their heads
    counts: Users  # events that stand on each edge
    probabilities: Floats
    hazards: Floats
    fixed: Floats  # under FIXED_ROWS, each edge's probability while it stands
    model: int


class Memory(NamedTuple):
    progress: NDArray[np.void]  # one record; `now` is in days
    edges: NDArray[np.void]
    users: NDArray[np.void]
    tallies: NDArray[np.void]
    posts: NDArray[np.void]  # `last_repost` and `earlier_repost` hold one more than the event, or 0 for none
    credits: NDArray[np.void]
    lag_counts: Offsets
    features: Floats  # scratch space
    changed: Users  # scratch space for two users


class Endings(NamedTuple):
    """Events as they leave the graph, in time order."""

    times: Times
    events: Users
    are_undone: Mask  # as opposed to too old


@lean_kernel
def apply_events(
    events: Events,
    postings: Postings,
    endings: Endings,
    rows: Rows,
    memory: Memory,
    prior: Prior,
    time: int,
    last_step: int,
    keeps_rows: bool,
) -> bool:
    """Go up to and including `time`. Returns False if it stopped early, because event `last_step` was due."""
    done, changed = memory.progress[0], memory.changed
    while True:
        step, posting, ending = done.events, done.postings, done.endings
        is_due = posting < len(postings.times) and postings.steps[posting] <= step
        posting_time = postings.times[posting] if is_due else NEVER
        event_time = events.times[step] if step < len(events.times) else NEVER
        ending_time = endings.times[ending] if ending < len(endings.times) else NEVER
        earliest = min(posting_time, event_time, ending_time)
        if earliest > time:
            return True
        changed[0] = changed[1] = -1
        if posting_time == earliest:
            post = memory.posts[postings.posts[posting]]
            post.time, post.step, changed[0] = posting_time, step, postings.authors[posting]
            _add_chance(memory, changed[0], boolean(False))
            done.postings += 1
        elif event_time == earliest:
            if step == last_step:
                return False
            # A gap counts for a day at most, so that one wild date cannot fade all that went before.
            done.now += min(event_time - events.times[max(step - 1, 0)], DAY) / DAY
            done.events += 1
            _count(events, rows, memory, step, int64(1))
            _credit(events, rows, memory, prior, step)
            changed[0] = rows.tails[memory.credits[step].edge]
            if events.are_reposts[step]:
                changed[1] = rows.heads[events.edges[step]]
                _add_chance(memory, changed[1], boolean(True))
        else:
            step = int64(endings.events[ending])
            _count(events, rows, memory, step, int64(-1))
            if endings.are_undone[ending]:
                _count_evidence(rows, memory, step, -fading(done.now - memory.credits[step].day))
            changed[0], changed[1] = rows.tails[events.edges[step]], rows.tails[memory.credits[step].edge]
            done.endings += 1
        for index in range(2 * keeps_rows):
            user = changed[index]
            if user >= 0:
                memory.tallies[user].changes += 1
                if memory.tallies[user].changes * _STALE_SHARE >= rows.ends[user] - rows.starts[user]:
                    memory.tallies[user].changes = 0
                    work_out_rows(rows, memory, prior, changed[index : index + 1], boolean(False))


@lean_kernel
def work_out_rows(rows: Rows, memory: Memory, prior: Prior, users: Users, as_author: bool) -> None:
    """Set the probabilities and hazards of the users' rows, for a post of their own or for one that they repost."""
    done = memory.progress[0]
    for user in users:
        total = 0.0
        for edge in range(rows.starts[user], rows.ends[user]):
            head = rows.heads[edge]
            if not rows.counts[edge]:
                chance = 0.0
            elif rows.model == LEARNED_ROWS:
                chance = _probability(rows, memory, prior, edge)
                if not as_author:
                    chance = -np.expm1(prior.unseen * np.log1p(-chance * prior.relay))
            elif rows.model == PAPER_ROWS:
                chance = 0.5 + 0.5 * memory.tallies[user].audience / done.users
            elif rows.model == WEIGHTED_ROWS:
                chance = 1 / memory.tallies[head].followed
            else:
                chance = rows.fixed[edge]
            total += min(-np.log1p(-chance), CERTAIN_HAZARD)
            rows.probabilities[edge], rows.hazards[edge] = chance, total


@lean_kernel
def describe_edges(
    rows: Rows, memory: Memory, relay: float, edges: Offsets, features: Floats, passes: Floats, chances: Floats
) -> None:
    for index, edge in enumerate(edges):
        tail, head, now = memory.users[rows.tails[edge]], memory.users[rows.heads[edge]], memory.progress[0].now
        passes[index], chances[index] = describe(memory.edges[edge], tail, head, now, relay, features[index])


@inline
def _probability(rows: Rows, memory: Memory, prior: Prior, edge: int) -> float:
    tail, head = memory.users[rows.tails[edge]], memory.users[rows.heads[edge]]
    return probability(memory.edges[edge], tail, head, memory.progress[0].now, prior, memory.features)


@inline
def _add_chance(memory: Memory, user: int, is_repost: bool) -> None:
    counts, tally = memory.users[user], memory.tallies[user]
    age_user(counts, memory.progress[0].now)
    if is_repost:
        tally.reposts += 1
        counts.reposts += 1
        counts.repost_chances += tally.audience
    else:
        tally.posts += 1
        counts.posts += 1
        counts.post_chances += tally.audience


@inline
def _count(events: Events, rows: Rows, memory: Memory, step: int, sign: int) -> None:
    done = memory.progress[0]
    for edge in (events.edges[step], events.via_edges[step]):
        if edge < 0:
            continue
        tail, head = memory.tallies[rows.tails[edge]], memory.tallies[rows.heads[edge]]
        rows.counts[edge] += sign
        if rows.counts[edge] == (sign > 0):  # the edge comes or goes
            done.users -= (tail.audience + tail.followed > 0) + (head.audience + head.followed > 0)
            tail.audience += sign
            head.followed += sign
            done.users += (tail.audience + tail.followed > 0) + (head.audience + head.followed > 0)
        counts = memory.edges[edge]
        if not counts.born:
            user = memory.users[rows.tails[edge]]
            age_user(user, done.now)
            counts.born, counts.stamp = done.events, done.now
            counts.posts_before, counts.reposts_before = user.posts, user.reposts
            head.tail_bits |= uint64(1) << uint64(rows.tails[edge] & 63)
            rows.ends[rows.tails[edge]] = edge + 1
            rows.hazards[edge] = rows.hazards[edge - 1] if edge > rows.starts[rows.tails[edge]] else 0.0
            done.born += 1


@inline
def _credit(events: Events, rows: Rows, memory: Memory, prior: Prior, step: int) -> None:
    """Find the edge along which the post came, and count the event on it."""
    done, credit = memory.progress[0], memory.credits[step]
    credit.edge, credit.parent, credit.role, credit.day = events.edges[step], events.vias[step], LOOK, done.now
    if credit.parent >= 0:
        done.has_vias = True
        credit.edge = events.via_edges[step] if events.via_edges[step] >= 0 else credit.edge
    if events.passes_on[step]:
        post = memory.posts[events.posts[step]]
        if not done.has_vias and post.last_repost:
            _draw_parent(events, rows, memory, prior, step)
        is_relayed = credit.parent >= 0
        shown_at = events.times[credit.parent] if is_relayed else post.time
        was_known = memory.edges[credit.edge].born <= (credit.parent if is_relayed else post.step)
        credit.role = FIRST_PASS if not was_known else REPOST_PASS if is_relayed else POST_PASS
        memory.lag_counts[bucket(events.times[step] - shown_at)] += 1
        if events.are_reposts[step]:
            credit.earlier_repost, post.last_repost = post.last_repost, step + 1
    _count_evidence(rows, memory, step, 1.0)


@inline
def _draw_parent(events: Events, rows: Rows, memory: Memory, prior: Prior, step: int) -> None:
    """The author, or an earlier reposter whom the user is known to see, each in proportion to their probability.

    Crediting the author alone would put a post's whole spread on its first hop, and a simulation would add more.
    """
    credit = memory.credits[step]
    own_edge, user = int64(credit.edge), rows.heads[credit.edge]
    tail_bits = memory.tallies[user].tail_bits
    total, earlier = 0.0, memory.posts[events.posts[step]].last_repost - 1
    for _ in range(_REPOSTS_SEARCHED):
        if earlier < 0:
            break
        reposter = rows.heads[events.edges[earlier]]
        edge = _find_edge(rows, reposter, user) if tail_bits >> uint64(reposter & 63) & uint64(1) else -1
        if edge >= 0 and rows.counts[edge]:
            weight = prior.relay * _probability(rows, memory, prior, edge)
            total += weight
            if _coin(step, earlier) * total < weight:
                credit.edge, credit.parent = edge, earlier
        earlier = memory.credits[earlier].earlier_repost - 1
    if total:
        weight = _probability(rows, memory, prior, own_edge)
        if _coin(step, step) * (total + weight) < weight:
            credit.edge, credit.parent = own_edge, -1


@inline
def _count_evidence(rows: Rows, memory: Memory, step: int, weight: float) -> None:
    credit, now = memory.credits[step], memory.progress[0].now
    edge = memory.edges[credit.edge]
    tail, head = memory.users[rows.tails[credit.edge]], memory.users[rows.heads[credit.edge]]
    age_edge(edge, now)
    if credit.role == LOOK:
        edge.looks = max(edge.looks + weight, 0)
        return
    age_user(head, now)
    head.passes_made = max(head.passes_made + weight, 0)
    if credit.role == FIRST_PASS:
        edge.first_passes = max(edge.first_passes + weight, 0)
    else:
        age_user(tail, now)
        edge.passes, tail.passes_drawn = max(edge.passes + weight, 0), max(tail.passes_drawn + weight, 0)


@inline
def _find_edge(rows: Rows, tail: int, head: int) -> int:
    low, high = rows.starts[tail], rows.starts[tail + 1]
    while low < high:
        middle = (low + high) >> 1
        edge = rows.by_head[middle]
        if rows.heads[edge] == head:
            return edge
        low, high = (middle + 1, high) if rows.heads[edge] < head else (low, middle)
    return -1


@inline
def _coin(step: int, other: int) -> float:
    mixed = (uint64(step) << uint64(32) | uint64(other)) * uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> uint64(32)) * uint64(0xD6E8FEB86659FD93)
    return (mixed >> uint64(11)) * 2.0**-53
