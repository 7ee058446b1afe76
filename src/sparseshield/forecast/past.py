"""The events that a forecast reads, and the chains through them: by user, by post and by author."""

from typing import Any, NamedTuple

import numpy as np
from numba import int64
from numpy.typing import NDArray

from sparseshield.graph.live.graph import LiveGraph
from sparseshield.graph.live.state import BY_FORMAT, LOOK
from sparseshield.graph.network import Mask
from sparseshield.growing import LOOKAHEAD, MISSING, HashTable, Records, find
from sparseshield.intrinsics import prefetch
from sparseshield.jit import inline, kernel, lean_kernel
from sparseshield.posts.events import rules
from sparseshield.posts.events.record import POST, REPLY, REPOST
from sparseshield.posts.events.registry import Registry
from sparseshield.scratch import IN_MEMORY, Pages

Numbers = NDArray[np.int64]

_MAX_IN_A_THREAD = 20_000
_PASS = np.dtype([("post", "i8"), ("time", "i8")])


class Past(NamedTuple):
    """The events from `first` up to `end`. It shares the registry's and the graph's arrays, unless `set_apart`."""

    log: Records
    credits: Records
    users: Records
    posts: Records
    showings: Records
    tallies: Records
    post_numbers: HashTable
    base: int  # the number of the event at the start of `log` and `credits`
    first: int
    end: int
    replies_pass_on: int


def past_of(registry: Registry, graph: LiveGraph) -> Past:
    book = registry.book
    memory = graph.memory
    return Past(
        log=book.log,
        credits=memory.credits,
        users=book.users,
        posts=book.posts,
        showings=memory.showings,
        tallies=memory.tallies,
        post_numbers=book.post_numbers,
        base=int(registry.state["base"]),
        first=int(registry.state["first"]),
        end=int(registry.state["next"]),
        replies_pass_on=int(memory.state[0]["replies_pass_on"]),
    )


def set_apart(past: Past, spare_user_count: int, pages: Pages = IN_MEMORY) -> Past:
    """Return a past that may be rewound. It is valid for as long as the one that it was made from.

    The spare users have done nothing, and stand for followers whom no event names.
    """
    users = IN_MEMORY.copy(past.users, len(past.users) + spare_user_count)
    users["last_act"][len(past.users) :] = MISSING
    return past._replace(
        users=users,
        posts=pages.copy(past.posts, len(past.posts)),
        tallies=IN_MEMORY.copy(past.tallies[: len(past.users)], len(past.users) + spare_user_count),
    )


def detached(past: Past, pages: Pages) -> Past:
    """Return a past that stays valid while further events come, given one that is set apart.

    Logged events never move, so the log itself is still shared. The credits cannot be: an old event joins the graph
    once its source is known, who may be a user that this past has no record for.
    """
    return past._replace(
        credits=pages.copy(past.credits[: past.end - past.base], past.end - past.base),
        showings=pages.copy(past.showings, len(past.showings)),
        post_numbers=IN_MEMORY.copy(past.post_numbers, len(past.post_numbers)),
    )


def rewound(past: Past, end: int) -> Past:
    """Return the past as it was before event `end`. This changes the arrays of `past`, which must be set apart."""
    _rewind(past, end)
    return past._replace(end=min(end, past.end))


@lean_kernel
def _rewind(past: Past, end: int) -> None:
    for number in range(past.end - 1, end - 1, -1):
        _expect_rewinding(past, max(number - 2 * LOOKAHEAD, end))
        event = entry(past, number)
        event_credit = credit(past, number)
        if event_credit.is_in_graph:
            if event_credit.role != LOOK:
                past.tallies[event_credit.tail].offspring -= 1
            if event.kind == REPOST:
                past.tallies[event.user].reposts -= 1
        elif event.kind == POST and event.post != MISSING and past.showings[event.post].event == number:
            past.tallies[past.showings[event.post].author].posts -= 1
        if event.user != MISSING and past.users[event.user].last_act == number:
            past.users[event.user].last_act = step_back(past, number, event.same_user)
        if event.post != MISSING and past.posts[event.post].last_interaction == number:
            past.posts[event.post].last_interaction = step_back(past, number, event.same_post)


@inline
def _expect_rewinding(past: Past, number: int) -> None:
    """Start loading what taking back this event will touch, since waiting for memory takes most of the time."""
    event = entry(past, number)
    prefetch(past.users, int64(event.user))
    prefetch(past.posts, int64(event.post))
    if event.kind == POST:
        prefetch(past.showings, int64(event.post))
    if credit(past, number).role != LOOK:
        prefetch(past.tallies, int64(credit(past, number).tail))
    if event.kind in (POST, REPOST):
        prefetch(past.tallies, int64(event.user))


def engagement_with(past: Past, post: int) -> tuple[Numbers, Numbers]:
    """Return a post's interactions, oldest first, and for each the event through which it came, or MISSING.

    Where replies pass a post on, the whole thread below it counts.
    """
    events, parents = _engagement_with(past, post)
    order = np.argsort(events)
    return events[order], parents[order]


def passes_of(past: Past, is_wanted: Mask, pages: Pages) -> Records:
    """Return the `post` and the `time` of all passes of the wanted posts, in order."""
    kept = slice(past.first - past.base, past.end - past.base)
    log = past.log[kept]
    parts = [np.zeros(0, _PASS)]
    for stretch in pages.stretches(log):
        credits = past.credits[kept][stretch]
        rows = stretch.start + np.flatnonzero(credits["is_in_graph"] & (credits["role"] != LOOK))
        rows = rows[is_wanted[log["post"][rows]]]
        parts.append(log.take(rows)[["post", "time"]].astype(_PASS))
    return np.concatenate(parts)


def is_inferred(past: Past, events: Numbers) -> Mask:
    """Mark the events whose parent is only a guess, since a retweet does not say through whom it came."""
    places = events - past.base
    return (past.credits["parent"][places] > 0) & (past.log["via"][places] == 0)


@kernel
def _engagement_with(past: Past, post: int) -> tuple[Numbers, Numbers]:
    events = [(0, 0) for _ in range(0)]  # Numba takes an empty list's type from this
    open_posts = [(post, MISSING)]
    while open_posts:
        current, reply = open_posts.pop()
        number = last_interaction(past, current)
        while number != MISSING:
            event = entry(past, number)
            is_in_thread = _is_in_thread(past, event)
            if event.marks & rules.STANDS and (current == post or is_in_thread):
                distance = credit(past, number).parent
                events.append((number, number - distance if distance else reply))
                below = find(past.post_numbers, event.id) if is_in_thread and event.id else MISSING
                if below not in (MISSING, post) and len(events) < _MAX_IN_A_THREAD:
                    open_posts.append((below, number))
            number = step_back(past, number, event.same_post)
    numbers = np.empty(len(events), np.int64)
    parents = np.empty(len(events), np.int64)
    for place in range(len(events)):
        numbers[place], parents[place] = events[place]
    return numbers, parents


@inline
def _is_in_thread(past: Past, event: Any) -> bool:
    if past.replies_pass_on == BY_FORMAT:
        return event.kind == REPLY and event.marks & rules.PASSES_ON != 0
    return event.kind == REPLY and past.replies_pass_on != 0


@inline
def entry(past: Past, number: int) -> Any:
    return past.log[number - past.base]


@inline
def credit(past: Past, number: int) -> Any:
    """Return what the live graph made of an event: its edge, its role and its parent."""
    return past.credits[number - past.base]


@inline
def is_pass(past: Past, number: int) -> bool:
    """Whether this event is a user's first passing on of someone else's post."""
    return credit(past, number).role != LOOK


@inline
def time_of(past: Past, event: Any) -> int:
    return past.showings[event.post].time if event.kind == POST else event.time


@inline
def step_back(past: Past, number: int, distance: int) -> int:
    """Follow a chain of events `distance` back. A distance of 0, or a forgotten event, ends it with MISSING."""
    return number - distance if distance and number - distance >= past.first else MISSING


@inline
def last_act(past: Past, user: int) -> int:
    number = past.users[user].last_act
    return number if number >= past.first else MISSING


@inline
def last_interaction(past: Past, post: int) -> int:
    number = past.posts[post].last_interaction
    return number if number >= past.first else MISSING


@inline
def earlier_post(past: Past, author: int, post: int) -> int:
    """Return the author's post before this one, or for MISSING their latest. Forgotten posts' numbers are reused."""
    earlier = past.tallies[author].last_post - 1 if post == MISSING else past.showings[post].earlier_post
    if earlier == MISSING:
        return MISSING
    showing = past.showings[earlier]
    is_in_order = post == MISSING or showing.event < past.showings[post].event
    return earlier if is_in_order and showing.author == author and showing.event >= past.first else MISSING
