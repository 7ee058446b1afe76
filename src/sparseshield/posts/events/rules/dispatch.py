"""The kernel that applies the rules to a batch of events."""

from typing import Any

from sparseshield.growing import LOOKAHEAD, MISSING, Records, expect
from sparseshield.jit import inline, lean_kernel
from sparseshield.posts.events.record import DELETION, ERASURE, POST
from sparseshield.posts.events.rules.book import Book
from sparseshield.posts.events.rules.deletions import take_deletion
from sparseshield.posts.events.rules.erasures import take_erasure
from sparseshield.posts.events.rules.event_log import expect_id
from sparseshield.posts.events.rules.interactions import take_interaction
from sparseshield.posts.events.rules.versions import take_version


@lean_kernel
def take_events(events: Records, book: Book, results: Records) -> None:
    """Take the events in order, and fill in their `results` and the book's `changes`. The book must have room.

    The sources, scopes and dates that it works out are written into the events, so that stored events do the same
    when they are taken again.
    """
    state = book.state[0]
    state.changes = 0
    for row in range(len(events)):
        _expect(events[min(row + LOOKAHEAD, len(events) - 1)], book)
        event = events[row]
        result = results[row]
        state.row = row
        result.number = MISSING
        if event.kind == POST:
            result.outcome = take_version(event, book, result)
        elif event.kind == DELETION:
            result.outcome = take_deletion(event, book, result)
        elif event.kind == ERASURE:
            result.outcome = take_erasure(event, book, result)
        else:
            result.outcome = take_interaction(event, book, result)


@inline
def _expect(event: Any, book: Book) -> None:
    """Start loading what a coming event will look up, since waiting for memory takes most of the time."""
    expect_id(book, event.id)
    expect_id(book, event.via)
    expect(book.post_numbers, event.post)
    expect(book.user_numbers, event.user)
    expect(book.user_numbers, event.source)
