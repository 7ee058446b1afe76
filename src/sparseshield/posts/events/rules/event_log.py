"""The log of events, and the list of what they changed.

Events are numbered as they are logged. Each points back to the one before with the same tag, user and post. A tag is
half of an id's key, which halves the table of ids; the few ids that share one are told apart by the log.
"""

from typing import Any

import numpy as np
from numba import uint64
from numpy.typing import NDArray

from sparseshield.growing import MISSING, expect, find, put, remove
from sparseshield.jit import helper, inline, lean_kernel
from sparseshield.posts.events.dates import note_date
from sparseshield.posts.events.record import LIKE, POST, REPOST
from sparseshield.posts.events.rules.book import SHOWN, STANDS, UNDATED, Book, entry_of
from sparseshield.times import NO_DATE

LONGEST_SEARCH = 256  # among events with one id, so that a flood of them cannot slow the rest
_LOW_BITS = (1 << 32) - 1


@helper
def log_event(event: Any, book: Book, result: Any) -> Any:
    """Give the event the next number, and return its entry for the caller to complete."""
    state = book.state[0]
    result.number = state.next
    state.next += 1
    entry = entry_of(book, result.number)
    entry.id = event.id
    entry.kind = event.kind
    entry.digest = event.digest
    entry.arrived = event.arrived
    entry.time = event.arrived if event.time == NO_DATE else min(event.time, event.arrived)
    entry.marks = UNDATED if event.time == NO_DATE and event.kind < POST else 0
    entry.user = entry.source = entry.post = MISSING
    if event.id:
        entry.same_tag = distance_back(book, result.number, _latest_with_tag(book, event.id))
        put(book.by_tag, _tag(event.id), result.number & _LOW_BITS)
    # A post and its mentions are one event, with one vote on where the window ends.
    date = max(event.time, event.version)
    if event.kind <= POST and date != NO_DATE and (event.id != state.last_voter or not event.id):
        state.last_voter = event.id
        note_date(state, book.lags, date, event.arrived)
    return entry


@helper
def note_change(book: Book, what: np.integer, subject: int, user: int, post: int) -> None:
    """Report a change that the event which was logged last has made."""
    state = book.state[0]
    change = book.changes[state.changes]
    state.changes += 1
    change.what = what
    change.subject = subject
    change.cause = state.next - 1
    change.now = entry_of(book, change.cause).arrived - state.lag
    change.row = state.row
    change.user = user
    change.post = post


@helper
def note_shown(book: Book, number: int, author: int, post: int) -> None:
    """Report that a post is shown, unless that has been reported."""
    if not book.posts[post].is_shown:
        book.posts[post].is_shown = True
        note_change(book, SHOWN, number, author, post)


@helper
def deleted_as(kind: int) -> int:
    """Return the scope of the deletion that undoes an interaction. A reply, quote or mention goes with its post."""
    return kind if kind in (REPOST, LIKE) else POST


@helper
def latest_with_id(book: Book, key: int) -> int:
    """Return the number of the latest event with this id, or MISSING."""
    return _with_id_from(book, _latest_with_tag(book, key), key)


@inline
def expect_id(book: Book, key: int) -> None:
    expect(book.by_tag, _tag(key))


@helper
def earlier_with_id(book: Book, number: int) -> int:
    """Return the number of the event before this one with the same id, or MISSING."""
    entry = entry_of(book, number)
    return _with_id_from(book, step_back(book, number, entry.same_tag), entry.id)


@helper
def step_back(book: Book, number: int, distance: int) -> int:
    """Follow one of an entry's links. Return MISSING if it has none, or if it leads to a forgotten event."""
    return number - distance if distance and number - distance >= book.state[0].first else MISSING


@helper
def distance_back(book: Book, number: int, earlier: int) -> int:
    """Return the link from an event to an earlier one, which is 0 if that is MISSING or forgotten."""
    return number - earlier if earlier >= book.state[0].first else 0


@lean_kernel
def latest_with_ids(book: Book, keys: NDArray[np.uint64], numbers: NDArray[np.int64]) -> None:
    for row in range(len(keys)):
        numbers[row] = latest_with_id(book, keys[row])


@lean_kernel
def interactions_with(book: Book, post: int, found: NDArray[np.int64]) -> int:
    """Fill in the numbers of a post's interactions that are not undone, newest first, and return their count."""
    count = 0
    number = book.posts[post].last_interaction
    while number >= book.state[0].first:
        entry = entry_of(book, number)
        if entry.marks & STANDS:
            found[count] = number
            count += 1
        number = step_back(book, number, entry.same_post)
    return count


@helper
def forget_events(book: Book, first: int) -> None:
    """Drop the events before number `first`."""
    for number in range(book.state[0].first, first):
        key = entry_of(book, number).id
        if key and _latest_with_tag(book, key) == number:
            remove(book.by_tag, _tag(key))
    book.state[0].first = first


@helper
def _with_id_from(book: Book, number: int, key: int) -> int:
    while number != MISSING and entry_of(book, number).id != key:
        number = step_back(book, number, entry_of(book, number).same_tag)
    return number


@helper
def _latest_with_tag(book: Book, key: int) -> int:
    low_bits = find(book.by_tag, _tag(key))
    first = book.state[0].first
    # The log spans fewer than 2**32 events, so the low bits and the first number settle the high bits.
    return MISSING if low_bits == MISSING else first + ((low_bits - first) & _LOW_BITS)


@helper
def _tag(key: int) -> int:
    return max(uint64(key) >> uint64(32), uint64(1))  # a table cannot hold 0
