"""The kernels of the live graph: follow the rules' changes, credit each event to an edge, and keep the rows fresh."""

from typing import Any, NamedTuple

import numpy as np
from numba import boolean, int64, uint64

from sparseshield.graph.live.rows import Rows, add_edge, drop_edge, find_edge, room_to_grow
from sparseshield.graph.network import CERTAIN_HAZARD, Floats, Offsets
from sparseshield.graph.probability.lags import bucket
from sparseshield.graph.probability.learned import Prior, age_edge, age_user, describe, fading, probability
from sparseshield.graph.probability.models import trivalency
from sparseshield.graph.user_ids import Users
from sparseshield.growing import MISSING, Records, Table, find, put, remove
from sparseshield.hashing import hash_pair, to_unit_interval
from sparseshield.jit import helper, inline, lean_kernel
from sparseshield.posts.events import rules
from sparseshield.posts.events.record import POST, REPLY, REPOST
from sparseshield.times import DAY, FOREVER, NO_DATE

LEARNED, CONSTANT, PAPER, WEIGHTED_CASCADE, TRIVALENCY = range(5)  # the probability models
LOOK, FIRST_PASS, POST_PASS, REPOST_PASS = range(4)  # what an event counted as
DONE, EPOCH_ENDED, NEEDS_ROOM = range(3)  # why `follow_changes` returned
BY_FORMAT = 2  # beside False and True, for whether replies pass a post on

_SETTINGS = ("model", "window", "replies_pass_on", "keeps_rows")
_COUNTS = (
    "base",
    "first",
    "done",
    "events",
    "epoch_end",
    "edges",
    "users",
    "passes",
    "passes_ever",
    "passes_on_known_edges",
    "endings",
    "has_vias",
    "now",
    "last_time",
)
_RELAYED = ("relayed_on_known_edges", "relayed_on_new_edges")
STATE = np.dtype([(name, "i8") for name in (*_SETTINGS, *_COUNTS, *_RELAYED)] + [("day", "f8"), ("constant", "f8")])
TALLY = np.dtype(
    [(name, "i8") for name in ("posts", "reposts", "offspring")]  # these never fade
    + [(name, "i4") for name in ("audience", "followed", "changes")]
    + [("last_post", "i4"), ("tail_bits", "u8")],  # the user's latest post, plus one
    align=True,
)
SHOWING = np.dtype(  # of a post, with the one that its author showed before
    [("time", "i8"), ("event", "i8"), ("last_repost", "i8"), ("author", "i4"), ("earlier_post", "i4")]
)
CREDIT = np.dtype(
    [
        ("tail", "i4"),  # of the edge that it counted on
        ("via_tail", "i4"),  # the reposter whom it names, if that made an edge
        ("parent", "i4"),  # how many events back the repost lies through which it came, seen or inferred; or 0
        ("earlier_repost", "i4"),  # likewise, of the same post
        ("descendants", "i4"),  # the passes that have come through it
        ("day", "f4"),
        ("role", "i1"),
        ("is_in_graph", "?"),
    ],
    align=True,
)
ENDING = np.dtype([("time", "i8"), ("event", "i8")])

_STALE_SHARE = 8  # a row is worked out again once it has had a change for every so many edges
_REPOSTS_SEARCHED = 64


class Memory(NamedTuple):
    state: Records  # one record. `day` is the clock by which counts fade
    users: Records  # as in `learned.USER`
    tallies: Records
    showings: Records
    credits: Records  # beside the registry's log
    passes: Table  # the event by which each user passes each post on
    endings: Records  # a heap of the events in the graph, with the earliest date on top
    lag_counts: Offsets
    features: Floats  # scratch space


@lean_kernel
def follow_changes(changes: Records, log: Records, posts: Records, rows: Rows, memory: Memory, prior: Prior) -> int:
    """Go on from change `state.done`."""
    state = memory.state[0]
    while state.done < len(changes):
        change = changes[state.done]
        _slide(change.now, log, rows, memory, prior)
        entry = log[max(change.subject - state.base, 0)]
        if change.what == rules.SHOWN:
            date = posts[change.post].date if entry.kind == POST else entry.time
            showing = memory.showings[change.post]
            showing.time = entry.arrived if date == NO_DATE else min(date, entry.arrived)
            showing.event = change.cause
            showing.last_repost = MISSING
            showing.author = change.user
            showing.earlier_post = memory.tallies[change.user].last_post - 1
            memory.tallies[change.user].last_post = change.post + 1
            if showing.time > change.now - state.window:
                _add_chance(rows, memory, prior, int64(change.user), boolean(False))
        elif change.what == rules.ADDED:
            if entry.source != entry.user and entry.time > change.now - state.window:
                if state.events >= state.epoch_end:
                    return EPOCH_ENDED
                via_tail = _via_tail(change.subject, log, memory)
                room = room_to_grow(rows, entry.source) + (via_tail != MISSING and room_to_grow(rows, via_tail))
                if rows.used[0] + room > len(rows.heads):
                    return NEEDS_ROOM
                _enter(change, via_tail, log, rows, memory, prior)
        elif change.what == rules.UNDONE:
            _leave(change.subject, boolean(True), log, rows, memory, prior)
        elif change.what == rules.USER_ERASED and change.user != MISSING:
            for edge in range(rows.starts[change.user], rows.ends[change.user]):
                if rows.edges[edge].count:
                    _drop(rows, memory, int64(change.user), edge)
        state.done += 1
    return DONE


@lean_kernel
def let_go(now: int, first: int, log: Records, rows: Rows, memory: Memory, prior: Prior) -> None:
    """Let the events leave that are too old at `now`, and all before number `first`."""
    state = memory.state[0]
    _slide(now, log, rows, memory, prior)
    for event in range(state.first, first):
        _leave(event, boolean(False), log, rows, memory, prior)
    state.first = max(state.first, first)


@lean_kernel
def work_out_rows(rows: Rows, memory: Memory, prior: Prior, users: Users, as_author: bool) -> None:
    """Set the probabilities and hazards of the users' rows, for a post of their own or for one that they repost."""
    for user in users:
        _work_out(rows, memory, prior, int64(user), rows.starts[user], as_author)


@lean_kernel
def find_edges(rows: Rows, tails: Users, heads: Users, edges: Offsets) -> None:
    for row in range(len(tails)):
        edges[row] = find_edge(rows, tails[row], heads[row])


@lean_kernel
def describe_edges(
    rows: Rows,
    memory: Memory,
    relay: float,
    tails: Users,
    edges: Offsets,
    features: Floats,
    passes: Floats,
    chances: Floats,
) -> None:
    for row, edge in enumerate(edges):
        tail, head = memory.users[tails[row]], memory.users[rows.heads[edge]]
        passes[row], chances[row] = describe(rows.edges[edge], tail, head, memory.state[0].day, relay, features[row])


@helper
def _work_out(rows: Rows, memory: Memory, prior: Prior, user: int, first_edge: int, as_author: bool) -> None:
    state = memory.state[0]
    total = rows.hazards[first_edge - 1] if first_edge > rows.starts[user] else 0.0
    for edge in range(first_edge, rows.ends[user]):
        head = rows.heads[edge]
        if not rows.edges[edge].count:
            chance = 0.0
        elif state.model == LEARNED:
            chance = _probability(rows, memory, prior, user, edge)
            if not as_author:
                chance = -np.expm1(prior.unseen * np.log1p(-chance * prior.relay))
        elif state.model == PAPER:
            chance = 0.5 + 0.5 * memory.tallies[user].audience / state.users
        elif state.model == WEIGHTED_CASCADE:
            chance = 1 / memory.tallies[head].followed
        elif state.model == TRIVALENCY:
            chance = trivalency(user, head)
        else:
            chance = state.constant
        total += min(-np.log1p(-chance), CERTAIN_HAZARD)
        rows.probabilities[edge] = chance
        rows.hazards[edge] = total


@helper
def _probability(rows: Rows, memory: Memory, prior: Prior, tail: int, edge: int) -> float:
    ends = memory.users[tail], memory.users[rows.heads[edge]]
    return probability(rows.edges[edge], ends[0], ends[1], memory.state[0].day, prior, memory.features)


@inline
def _note_change(rows: Rows, memory: Memory, prior: Prior, user: int) -> None:
    tally = memory.tallies[user]
    tally.changes += memory.state[0].keeps_rows
    if tally.changes and tally.changes * _STALE_SHARE >= rows.ends[user] - rows.starts[user]:
        tally.changes = 0
        _work_out(rows, memory, prior, user, rows.starts[user], boolean(False))


@helper
def _add_chance(rows: Rows, memory: Memory, prior: Prior, user: int, is_repost: bool) -> None:
    counts, tally = memory.users[user], memory.tallies[user]
    age_user(counts, memory.state[0].day)
    if is_repost:
        tally.reposts += 1
        counts.reposts += 1
        counts.repost_chances += tally.audience
    else:
        tally.posts += 1
        counts.posts += 1
        counts.post_chances += tally.audience
    _note_change(rows, memory, prior, user)


@inline
def _via_tail(event: int, log: Records, memory: Memory) -> int:
    """Under `learned`, meeting a post through someone's repost also makes an edge from that reposter."""
    state = memory.state[0]
    distance = log[event - state.base].via
    if state.model != LEARNED or not distance or event - distance < state.first:
        return MISSING
    return (
        int64(log[event - distance - state.base].user)
        if memory.credits[event - distance - state.base].is_in_graph
        else MISSING
    )


@helper
def _enter(change: Any, via_tail: int, log: Records, rows: Rows, memory: Memory, prior: Prior) -> None:
    """Lay an event on its edges, and count it on the one along which the post came."""
    state = memory.state[0]
    event = change.subject
    entry, credit = log[event - state.base], memory.credits[event - state.base]
    # A gap counts for a day at most, so that one wild date cannot fade all that went before.
    state.day += min(max(change.now - state.now, 0), DAY) / DAY if state.events else 0.0
    state.now = change.now
    state.last_time = max(state.last_time, entry.time)
    state.events += 1
    source, user = int64(entry.source), int64(entry.user)
    _stand_on(rows, memory, source, user, entry.time, change.cause)
    if via_tail != MISSING:
        _stand_on(rows, memory, via_tail, user, entry.time, change.cause)
    credit.is_in_graph = True
    credit.via_tail = via_tail
    credit.tail = source if via_tail == MISSING else via_tail
    credit.parent = entry.via if event - entry.via >= state.first else 0
    credit.role = LOOK
    credit.day = state.day - max(change.now - entry.time, 0) / DAY  # an event that comes late has faded already
    state.has_vias |= credit.parent > 0
    if _is_first_pass(event, log, memory):
        _credit_pass(event, log, rows, memory, prior)
    _count_evidence(rows, memory, credit, user, fading(state.day - credit.day))

    for tail in (source, via_tail):
        is_new = tail != MISSING and rows.edges[rows.ends[tail] - 1].born == change.cause
        if is_new and state.keeps_rows:
            _work_out(rows, memory, prior, tail, rows.ends[tail] - 1, boolean(False))
    _note_change(rows, memory, prior, int64(credit.tail))
    if entry.kind == REPOST:
        _add_chance(rows, memory, prior, user, boolean(True))
    if state.window < FOREVER:
        _push_ending(memory, entry.time, event)


@helper
def _stand_on(rows: Rows, memory: Memory, tail: int, head: int, time: int, cause: int) -> None:
    position = find_edge(rows, tail, head)
    if position == MISSING:
        position = add_edge(rows, tail, head)
        edge, counts = rows.edges[position], memory.users[tail]
        age_user(counts, memory.state[0].day)
        edge.born = cause
        edge.last_time = time
        edge.stamp = counts.stamp
        edge.posts_before = counts.posts
        edge.reposts_before = counts.reposts
        memory.tallies[head].tail_bits |= uint64(1) << uint64(tail & 63)
        _count_edge(memory, tail, head, 1)
    rows.edges[position].count += 1
    rows.edges[position].last_time = max(rows.edges[position].last_time, time)


@inline
def _count_edge(memory: Memory, tail: int, head: int, sign: int) -> None:
    state = memory.state[0]
    first, second = memory.tallies[tail], memory.tallies[head]
    state.users -= (first.audience + first.followed > 0) + (second.audience + second.followed > 0)
    first.audience += sign
    second.followed += sign
    state.users += (first.audience + first.followed > 0) + (second.audience + second.followed > 0)
    state.edges += sign


@helper
def _drop(rows: Rows, memory: Memory, tail: int, edge: int) -> None:
    _count_edge(memory, tail, rows.heads[edge], -1)
    drop_edge(rows, tail, edge)


@inline
def _is_first_pass(event: int, log: Records, memory: Memory) -> bool:
    """Passing one post on again and again counts once."""
    state = memory.state[0]
    entry = log[event - state.base]
    passes_on = entry.marks & rules.PASSES_ON != 0
    if entry.kind == REPLY and state.replies_pass_on != BY_FORMAT:
        passes_on = state.replies_pass_on != 0
    if not passes_on or entry.post == MISSING or find(memory.passes, hash_pair(entry.post + 1, entry.user)) != MISSING:
        return False
    put(memory.passes, hash_pair(entry.post + 1, entry.user), event)
    state.passes += 1
    return True


@helper
def _credit_pass(event: int, log: Records, rows: Rows, memory: Memory, prior: Prior) -> None:
    state = memory.state[0]
    entry, credit = log[event - state.base], memory.credits[event - state.base]
    showing = memory.showings[entry.post]
    if not state.has_vias and state.first <= showing.last_repost < event:
        _draw_parent(event, log, rows, memory, prior)
    edge = rows.edges[find_edge(rows, credit.tail, entry.user)]
    if credit.parent:
        shown_at = log[event - credit.parent - state.base].time
        credit.role = REPOST_PASS if edge.born < event - credit.parent else FIRST_PASS
        state.relayed_on_known_edges += credit.role == REPOST_PASS
        state.relayed_on_new_edges += credit.role == FIRST_PASS
    else:
        shown_at = showing.time
        credit.role = POST_PASS if edge.born < showing.event else FIRST_PASS
    state.passes_ever += 1
    state.passes_on_known_edges += credit.role != FIRST_PASS
    edge.post_passes += credit.role == POST_PASS
    edge.repost_passes += credit.role == REPOST_PASS
    memory.lag_counts[bucket(max(entry.time - shown_at, 0))] += 1
    memory.tallies[credit.tail].offspring += 1
    _count_descendant(event, memory)
    if entry.kind == REPOST and showing.last_repost < event:
        credit.earlier_repost = event - showing.last_repost if showing.last_repost >= state.first else 0
        showing.last_repost = event


@inline
def _count_descendant(event: int, memory: Memory) -> None:
    state = memory.state[0]
    for _ in range(_REPOSTS_SEARCHED):
        distance = memory.credits[event - state.base].parent
        event -= distance
        if not distance or event < state.first:
            break
        memory.credits[event - state.base].descendants += 1


@inline
def _draw_parent(event: int, log: Records, rows: Rows, memory: Memory, prior: Prior) -> None:
    """The author, or an earlier reposter whom the user is known to see, each in proportion to their probability.

    Crediting the author alone would put a post's whole spread on its first hop, and a simulation would add more.
    """
    state = memory.state[0]
    entry, credit = log[event - state.base], memory.credits[event - state.base]
    source, user = int64(entry.source), int64(entry.user)
    tail_bits = memory.tallies[user].tail_bits
    earlier = memory.showings[entry.post].last_repost
    total = 0.0
    for searched in range(_REPOSTS_SEARCHED):
        reposter = int64(log[earlier - state.base].user)
        edge = find_edge(rows, reposter, user) if tail_bits >> uint64(reposter & 63) & uint64(1) else MISSING
        if edge != MISSING and memory.credits[earlier - state.base].is_in_graph:
            weight = prior.relay * _probability(rows, memory, prior, reposter, edge)
            total += weight
            if _coin(state.events, searched) * total < weight:
                credit.tail = reposter
                credit.parent = event - earlier
        distance = memory.credits[earlier - state.base].earlier_repost
        earlier -= distance
        if not distance or earlier < state.first:
            break
    if total:
        weight = _probability(rows, memory, prior, source, find_edge(rows, source, user))
        if _coin(state.events, _REPOSTS_SEARCHED) * (total + weight) < weight:
            credit.tail = source
            credit.parent = 0


@inline
def _coin(event_count: int, counter: int) -> float:
    return to_unit_interval(hash_pair(event_count, counter))


@helper
def _count_evidence(rows: Rows, memory: Memory, credit: Any, user: int, weight: float) -> None:
    position = find_edge(rows, credit.tail, user)
    if position == MISSING:
        return
    day, edge = memory.state[0].day, rows.edges[position]
    tail, head = memory.users[credit.tail], memory.users[user]
    age_edge(edge, day)
    if credit.role == LOOK:
        edge.looks = max(edge.looks + weight, 0)
        return
    age_user(head, day)
    head.passes_made = max(head.passes_made + weight, 0)
    if credit.role == FIRST_PASS:
        edge.first_passes = max(edge.first_passes + weight, 0)
    else:
        age_user(tail, day)
        edge.passes = max(edge.passes + weight, 0)
        tail.passes_drawn = max(tail.passes_drawn + weight, 0)


@helper
def _leave(event: int, is_undone: bool, log: Records, rows: Rows, memory: Memory, prior: Prior) -> None:
    """What an event showed about an edge fades by itself, and is taken back only if the event is undone."""
    state = memory.state[0]
    if event < state.first or not memory.credits[event - state.base].is_in_graph:
        return
    entry, credit = log[event - state.base], memory.credits[event - state.base]
    user = int64(entry.user)
    credit.is_in_graph = False
    if is_undone:
        _count_evidence(rows, memory, credit, user, -fading(state.day - credit.day))
    if credit.role != LOOK:
        remove(memory.passes, hash_pair(entry.post + 1, entry.user))
        state.passes -= 1
    for tail in (int64(entry.source), int64(credit.via_tail)):
        edge = MISSING if tail == MISSING else find_edge(rows, tail, user)
        if edge != MISSING:
            rows.edges[edge].count -= 1
            if not rows.edges[edge].count:
                _drop(rows, memory, tail, edge)
            _note_change(rows, memory, prior, tail)


@inline
def _slide(now: int, log: Records, rows: Rows, memory: Memory, prior: Prior) -> None:
    state = memory.state[0]
    while state.endings and memory.endings[0].time <= now - state.window:
        _leave(_pop_ending(memory), boolean(False), log, rows, memory, prior)


@inline
def _push_ending(memory: Memory, time: int, event: int) -> None:
    heap, state = memory.endings, memory.state[0]
    place = state.endings
    state.endings += 1
    while place and heap[(place - 1) // 2].time > time:
        heap[place] = heap[(place - 1) // 2]
        place = (place - 1) // 2
    heap[place].time = time
    heap[place].event = event


@helper
def _pop_ending(memory: Memory) -> int:
    heap, state = memory.endings, memory.state[0]
    earliest = heap[0].event
    state.endings -= 1
    last = heap[state.endings]
    place = 0
    while 2 * place + 1 < state.endings:
        child = 2 * place + 1
        child += child + 1 < state.endings and heap[child + 1].time < heap[child].time
        if heap[child].time >= last.time:
            break
        heap[place] = heap[child]
        place = child
    heap[place] = last
    return earliest
