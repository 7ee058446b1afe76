"""The rules for the erasure of an account."""

from typing import Any

from sparseshield.growing import MISSING, find, put, remove
from sparseshield.jit import helper
from sparseshield.posts.events.record import POST
from sparseshield.posts.events.rules.book import (
    OF_ERASED,
    POST_DELETED,
    REPEAT,
    SEALED,
    STANDS,
    UNDONE,
    USED,
    USER_ERASED,
    Book,
    entry_of,
)
from sparseshield.posts.events.rules.event_log import log_event, note_change, step_back
from sparseshield.times import NO_DATE


@helper
def take_erasure(event: Any, book: Book, result: Any) -> int:
    """Undo a user's interactions, and delete their posts for good. What they do afterwards gets a new user number."""
    state = book.state[0]
    covered = find(book.erasures, event.user)
    if event.version == NO_DATE:  # else it has been taken before, and knows the latest date that it covers
        if covered != MISSING and event.time != NO_DATE and event.time <= covered:
            return REPEAT
        present = max(event.arrived - state.lag, state.latest_date)
        event.version = present if event.time == NO_DATE else event.time
    log_event(event, book, result)
    if covered == MISSING:
        state.erased += 1
    put(book.erasures, event.user, max(event.version, covered, 0))

    user = find(book.user_numbers, event.user)
    number = MISSING
    if user != MISSING:
        remove(book.user_numbers, event.user)
        book.users[user].is_erased = True
        number = book.users[user].last_act
    while number >= state.first:
        entry = entry_of(book, number)
        if entry.marks & STANDS:
            entry.marks = (entry.marks & ~STANDS) | OF_ERASED
            note_change(book, UNDONE, number, entry.user, entry.post)
        elif entry.kind == POST and book.posts[entry.post].state != SEALED:
            book.posts[entry.post].state = SEALED
            note_change(book, POST_DELETED, number, entry.user, entry.post)
        number = step_back(book, number, entry.same_user)
    note_change(book, USER_ERASED, result.number, user, MISSING)
    return USED


@helper
def is_erased(book: Book, user: int, date: int) -> bool:
    """Tell whether an erasure covers this user's key at this date. An undated event happens after every erasure."""
    if not book.state[0].erased or not user or date == NO_DATE:
        return False
    covered = find(book.erasures, user)
    return covered != MISSING and date <= covered
