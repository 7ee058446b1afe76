"""Kernels that add edges to the live graph as interactions come, and remove them as those are undone or grow old.

Arguments are cast, as in `int64(user)` and `boolean(False)`, because Numba compiles a helper again for each new type of
argument, and takes each literal for a type of its own.
"""

from typing import Any

from numba import boolean, int64

from sparseshield.graph.live.credit import count_evidence, credit_pass, expect_pass, forget_pass, record_pass
from sparseshield.graph.live.endings import pop_ending, push_ending
from sparseshield.graph.live.probabilities import compute_row, note_change
from sparseshield.graph.live.rows import (
    HOLE,
    Rows,
    add_edge,
    drop_edge,
    expect_edge,
    expect_record,
    expect_row,
    find_edge,
    position_of,
    room_to_grow,
)
from sparseshield.graph.live.state import LEARNED, LOOK, Memory, tail_bit
from sparseshield.graph.probability.learned import Prior, age_user, fading
from sparseshield.growing import LOOKAHEAD, MISSING, Records
from sparseshield.intrinsics import prefetch
from sparseshield.jit import helper, inline, lean_kernel
from sparseshield.posts.events import rules
from sparseshield.posts.events.record import POST, REPOST
from sparseshield.times import DAY, FOREVER, NO_DATE

DONE, EPOCH_ENDED, NEEDS_ROOM = range(3)  # why `follow_changes` returned


@lean_kernel
def follow_changes(changes: Records, log: Records, posts: Records, rows: Rows, memory: Memory, prior: Prior) -> int:
    """Apply the changes from number `state.done` on, until they end or the caller must do something first."""
    state = memory.state[0]
    while state.done < len(changes):
        _expect(changes[min(state.done + LOOKAHEAD, len(changes) - 1)], log, rows, memory)
        _expect_next(changes[min(state.done + LOOKAHEAD // 2, len(changes) - 1)], log, rows, memory)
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
                room = room_to_grow(rows, int64(entry.source))
                if via_tail != MISSING:
                    room += room_to_grow(rows, via_tail)
                if rows.use[0].slots + room > len(rows.heads):
                    return NEEDS_ROOM
                _add_event(change, via_tail, log, rows, memory, prior)
        elif change.what == rules.UNDONE:
            _remove_event(change.subject, boolean(True), log, rows, memory, prior)
        elif change.what == rules.USER_ERASED and change.user != MISSING:
            for position in range(rows.starts[change.user], rows.ends[change.user]):
                if rows.numbers[position] != HOLE:
                    _remove_edge(rows, memory, int64(change.user), position)
        state.done += 1
    return DONE


@lean_kernel
def expire_events(now: int, first: int, log: Records, rows: Rows, memory: Memory, prior: Prior) -> None:
    """Remove the events that are too old at `now`, and all before number `first`."""
    state = memory.state[0]
    _slide(now, log, rows, memory, prior)
    for event in range(state.first, first):
        _remove_event(event, boolean(False), log, rows, memory, prior)
    state.first = max(state.first, first)


@inline
def _coming_edges(change: Any, log: Records, memory: Memory) -> tuple[tuple[int, int], int]:
    """Return the tails of the edges on which an added interaction may count, of which the second may be MISSING.

    Their head comes with them.
    """
    place = change.subject - memory.state[0].base
    entry = log[place]
    via_tail = int64(log[place - entry.via].user) if 0 < entry.via <= place else MISSING
    return (int64(entry.source), via_tail), int64(entry.user)


@inline
def _expect(change: Any, log: Records, rows: Rows, memory: Memory) -> None:
    """Start loading what a coming interaction will touch, since waiting for memory takes most of the time."""
    if change.what != rules.ADDED:
        return
    tails, head = _coming_edges(change, log, memory)
    _expect_user(memory, head)
    for tail in tails:
        if tail != MISSING:
            _expect_user(memory, tail)
            expect_row(rows, tail)
            expect_edge(rows, tail, head)
    place = change.subject - memory.state[0].base
    prefetch(memory.showings, int64(log[place].post))
    prefetch(memory.credits, place - log[place].via)
    expect_pass(log[place], memory)


@inline
def _expect_user(memory: Memory, user: int) -> None:
    prefetch(memory.tallies, user)
    prefetch(memory.users, user)


@inline
def _expect_next(change: Any, log: Records, rows: Rows, memory: Memory) -> None:
    """Start loading what `_expect` has led to by now."""
    if change.what == rules.ADDED:
        tails, head = _coming_edges(change, log, memory)
        for tail in tails:
            if tail != MISSING:
                expect_record(rows, tail, head)


@inline
def _slide(now: int, log: Records, rows: Rows, memory: Memory, prior: Prior) -> None:
    state = memory.state[0]
    while state.endings and memory.endings[0].time <= now - state.window:
        _remove_event(pop_ending(memory), boolean(False), log, rows, memory, prior)


@helper
def _add_chance(rows: Rows, memory: Memory, prior: Prior, user: int, is_repost: bool) -> None:
    """Count a post or a repost by the user. It is one chance for each of their audience to pass something on."""
    counts = memory.users[user]
    tally = memory.tallies[user]
    age_user(counts, memory.state[0].day)
    if is_repost:
        tally.reposts += 1
        counts.reposts += 1
        counts.repost_chances += tally.audience
    else:
        tally.posts += 1
        counts.posts += 1
        counts.post_chances += tally.audience
    note_change(rows, memory, prior, user)


@inline
def _via_tail(event: int, log: Records, memory: Memory) -> int:
    """Return the reposter through whom the event came, or MISSING. Under `learned` they get an edge too."""
    state = memory.state[0]
    distance = log[event - state.base].via
    if state.model != LEARNED or not distance or event - distance < state.first:
        return MISSING
    via = event - distance - state.base
    return int64(log[via].user) if memory.credits[via].is_in_graph else MISSING


@helper
def _add_event(change: Any, via_tail: int, log: Records, rows: Rows, memory: Memory, prior: Prior) -> None:
    """Add an interaction to its one or two edges, and credit it to the one along which the post came."""
    state = memory.state[0]
    event = change.subject
    entry = log[event - state.base]
    source = int64(entry.source)
    user = int64(entry.user)

    if state.events:
        # A gap counts for a day at most, so that one wild date cannot fade all that went before.
        state.day += min(max(change.now - state.now, 0), DAY) / DAY
    state.now = change.now
    state.last_time = max(state.last_time, entry.time)
    state.events += 1

    is_edge_new = _add_to_edge(rows, memory, source, user, entry.time, change.cause)
    is_via_edge_new = via_tail != MISSING and _add_to_edge(rows, memory, via_tail, user, entry.time, change.cause)

    credit = memory.credits[event - state.base]
    credit.is_in_graph = True
    credit.via_tail = via_tail
    credit.tail = source if via_tail == MISSING else via_tail
    credit.parent = entry.via if event - entry.via >= state.first else 0
    credit.role = LOOK
    credit.day = state.day - max(change.now - entry.time, 0) / DAY  # an event that comes late has faded already
    if credit.parent > 0:
        state.has_vias = True
    if record_pass(event, log, memory):
        credit_pass(event, log, rows, memory, prior)
    count_evidence(rows, memory, credit, user, fading(state.day - credit.day))

    for tail, is_new in ((source, is_edge_new), (via_tail, is_via_edge_new)):
        if is_new and state.keeps_rows:
            compute_row(rows, memory, prior, tail, rows.ends[tail] - 1, boolean(False))
    note_change(rows, memory, prior, int64(credit.tail))
    if entry.kind == REPOST:
        _add_chance(rows, memory, prior, user, boolean(True))
    if state.window < FOREVER:
        push_ending(memory, entry.time, event)


@helper
def _remove_event(event: int, is_undone: bool, log: Records, rows: Rows, memory: Memory, prior: Prior) -> None:
    """Take an interaction off its edges. Its evidence fades by itself, and is taken back only if it was undone."""
    state = memory.state[0]
    if event < state.first or not memory.credits[event - state.base].is_in_graph:
        return
    entry = log[event - state.base]
    credit = memory.credits[event - state.base]
    user = int64(entry.user)
    credit.is_in_graph = False
    if is_undone:
        count_evidence(rows, memory, credit, user, -fading(state.day - credit.day))
    if credit.role != LOOK:
        forget_pass(entry, memory)
    for tail in (int64(entry.source), int64(credit.via_tail)):
        number = MISSING if tail == MISSING else find_edge(rows, tail, user)
        if number != MISSING:
            rows.edges[number].count -= 1
            if not rows.edges[number].count:
                _remove_edge(rows, memory, tail, position_of(rows, tail, number))
            note_change(rows, memory, prior, tail)


@helper
def _add_to_edge(rows: Rows, memory: Memory, tail: int, head: int, time: int, cause: int) -> bool:
    """Count one more event on an edge, which is made if it is new. Return whether it is."""
    number = find_edge(rows, tail, head)
    is_new = number == MISSING
    if is_new:
        number = add_edge(rows, tail, head)
        edge = rows.edges[number]
        counts = memory.users[tail]
        age_user(counts, memory.state[0].day)
        edge.born = cause
        edge.last_time = time
        edge.stamp = counts.stamp
        edge.posts_before = counts.posts
        edge.reposts_before = counts.reposts
        memory.tallies[head].tail_bits |= tail_bit(tail)
        _count_edge(memory, tail, head, 1)
    rows.edges[number].count += 1
    rows.edges[number].last_time = max(rows.edges[number].last_time, time)
    return is_new


@helper
def _remove_edge(rows: Rows, memory: Memory, tail: int, position: int) -> None:
    _count_edge(memory, tail, rows.heads[position], -1)
    drop_edge(rows, tail, position)


@inline
def _count_edge(memory: Memory, tail: int, head: int, change: int) -> None:
    """Keep the degrees, and the numbers of edges and of users, in step with an edge that comes (1) or goes (-1)."""
    state = memory.state[0]
    tail_tally = memory.tallies[tail]
    head_tally = memory.tallies[head]
    state.users -= _users_in_graph(tail_tally) + _users_in_graph(head_tally)
    tail_tally.audience += change
    head_tally.followed += change
    state.users += _users_in_graph(tail_tally) + _users_in_graph(head_tally)
    state.edges += change


@inline
def _users_in_graph(tally: Any) -> int:
    """Return 1 for a user who is on an edge, and 0 for any other."""
    return 1 if tally.audience or tally.followed else 0
