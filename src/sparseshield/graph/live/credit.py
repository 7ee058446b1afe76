"""Kernels that decide along which edge an interaction came, and count it there as evidence for `learned`."""

from typing import Any

from numba import int64

from sparseshield.graph.live.probabilities import learned_probability
from sparseshield.graph.live.rows import MAX_PASSES, Rows, find_edge
from sparseshield.graph.live.state import BY_FORMAT, FIRST_PASS, LOOK, POST_PASS, REPOST_PASS, Memory, tail_bit
from sparseshield.graph.probability.lags import bucket
from sparseshield.graph.probability.learned import Prior, age_edge, age_user
from sparseshield.growing import MISSING, Records, expect, find, put, remove
from sparseshield.hashing import hash_pair, to_unit_interval
from sparseshield.jit import helper, inline
from sparseshield.posts.events import rules
from sparseshield.posts.events.record import REPLY, REPOST

_REPOSTS_SEARCHED = 64  # back from a pass, for its parent and for its ancestors


@inline
def record_pass(event: int, log: Records, memory: Memory) -> bool:
    """Record the event and return True if it is a pass. Passing the same post on again does not count."""
    state = memory.state[0]
    entry = log[event - state.base]
    passes_on = (entry.marks & rules.PASSES_ON) != 0
    if entry.kind == REPLY and state.replies_pass_on != BY_FORMAT:
        passes_on = state.replies_pass_on != 0
    if not passes_on or entry.post == MISSING:
        return False
    key = _pass_key(entry)
    if find(memory.passes, key) != MISSING:
        return False
    put(memory.passes, key, int64(0))
    state.passes += 1
    return True


@inline
def expect_pass(entry: Any, memory: Memory) -> None:
    if entry.marks & rules.PASSES_ON:
        expect(memory.passes, _pass_key(entry))


@inline
def forget_pass(entry: Any, memory: Memory) -> None:
    remove(memory.passes, _pass_key(entry))
    memory.state[0].passes -= 1


@inline
def _pass_key(entry: Any) -> int:
    return hash_pair(entry.post + 1, entry.user)


@helper
def credit_pass(event: int, log: Records, rows: Rows, memory: Memory, prior: Prior) -> None:
    """Settle whom a pass came from and which role it has, and add it to the totals."""
    state = memory.state[0]
    entry = log[event - state.base]
    credit = memory.credits[event - state.base]
    showing = memory.showings[entry.post]
    if not state.has_vias and state.first <= showing.last_repost < event:
        _draw_parent(event, log, rows, memory, prior)

    edge = rows.edges[find_edge(rows, credit.tail, entry.user)]
    credit.role = FIRST_PASS
    if credit.parent:
        parent = event - credit.parent
        shown_at = log[parent - state.base].time
        if edge.born < parent:
            credit.role = REPOST_PASS
            edge.repost_passes += edge.repost_passes < MAX_PASSES
            state.relayed_on_known_edges += 1
        else:
            state.relayed_on_new_edges += 1
    else:
        shown_at = showing.time
        if edge.born < showing.event:
            credit.role = POST_PASS
            edge.post_passes += edge.post_passes < MAX_PASSES

    state.passes_ever += 1
    if credit.role != FIRST_PASS:
        state.passes_on_known_edges += 1
    memory.lag_counts[bucket(max(entry.time - shown_at, 0))] += 1
    memory.tallies[credit.tail].offspring += 1
    _count_in_ancestors(event, memory)
    if entry.kind == REPOST and showing.last_repost < event:
        credit.earlier_repost = event - showing.last_repost if showing.last_repost >= state.first else 0
        showing.last_repost = event


@inline
def _count_in_ancestors(event: int, memory: Memory) -> None:
    """Count a pass as a descendant of each repost in the chain through which it came."""
    state = memory.state[0]
    for _ in range(_REPOSTS_SEARCHED):
        distance = memory.credits[event - state.base].parent
        event -= distance
        if not distance or event < state.first:
            break
        memory.credits[event - state.base].descendants += 1


@inline
def _draw_parent(event: int, log: Records, rows: Rows, memory: Memory, prior: Prior) -> None:
    """Credit the author, or an earlier reposter whom the user is known to see, in proportion to their probabilities.

    Crediting the author alone would put a post's whole spread on its first hop, and a simulation would add more.
    The draw is weighted reservoir sampling: each candidate replaces the choice so far by its share of the total so far.
    """
    state = memory.state[0]
    entry = log[event - state.base]
    credit = memory.credits[event - state.base]
    source = int64(entry.source)
    user = int64(entry.user)
    tail_bits = memory.tallies[user].tail_bits
    earlier = memory.showings[entry.post].last_repost
    total = 0.0
    for searched in range(_REPOSTS_SEARCHED):
        reposter = int64(log[earlier - state.base].user)
        edge = find_edge(rows, reposter, user) if tail_bits & tail_bit(reposter) else MISSING
        if edge != MISSING and memory.credits[earlier - state.base].is_in_graph:
            weight = prior.relay * learned_probability(rows.edges[edge], memory, prior, reposter, user)
            total += weight
            if _coin(state.events, searched) * total < weight:
                credit.tail = reposter
                credit.parent = event - earlier
        distance = memory.credits[earlier - state.base].earlier_repost
        earlier -= distance
        if not distance or earlier < state.first:
            break
    if total:
        weight = learned_probability(rows.edges[find_edge(rows, source, user)], memory, prior, source, user)
        if _coin(state.events, _REPOSTS_SEARCHED) * (total + weight) < weight:
            credit.tail = source
            credit.parent = 0


@inline
def _coin(event_count: int, counter: int) -> float:
    return to_unit_interval(hash_pair(event_count, counter))


@helper
def count_evidence(rows: Rows, memory: Memory, credit: Any, user: int, weight: float) -> None:
    """Add an interaction to the fading counts of its edge and its two users. A negative weight takes it back."""
    number = find_edge(rows, credit.tail, user)
    if number == MISSING:
        return
    day = memory.state[0].day
    edge = rows.edges[number]
    tail = memory.users[credit.tail]
    head = memory.users[user]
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
