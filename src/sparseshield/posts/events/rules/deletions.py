"""The rules for the deletion of a post, repost or like."""

from typing import Any, NamedTuple

from numba import int64

from sparseshield.growing import MISSING
from sparseshield.jit import helper
from sparseshield.posts.events import record
from sparseshield.posts.events.record import ANY_KIND, DELETION, LIKE, POST, REPOST
from sparseshield.posts.events.rules.book import (
    AMBIGUOUS,
    GONE,
    KINDLESS,
    NOT_AUTHOR,
    NOTHING_TO_DELETE,
    OUTDATED,
    POST_DELETED,
    PRESENT,
    REPEAT,
    STANDS,
    UNDATED,
    UNDONE,
    USED,
    Book,
    entry_of,
)
from sparseshield.posts.events.rules.event_log import (
    deleted_as,
    earlier_with_id,
    latest_with_id,
    log_event,
    note_change,
)
from sparseshield.posts.events.rules.numbering import post_number, seen_post_number
from sparseshield.times import FOREVER, NO_DATE


class _Found(NamedTuple):
    """What the log holds under a deletion's id and scope."""

    is_known: bool  # there is an interaction
    stands: bool  # one of them is not yet undone
    latest: int  # the latest of their dates
    is_copy: bool  # there is a deletion with the same date


@helper
def take_deletion(event: Any, book: Book, result: Any) -> int:
    """Delete what has the event's id, unless that is newer or someone else's, and return the outcome."""
    scope = int64(event.scope) if event.scope != ANY_KIND else _scope_of(event, book)
    if scope in (MISSING, record.SEVERAL_KINDS):
        return AMBIGUOUS
    if scope == record.A_FOLLOW:
        return USED
    may_be_post = scope in (POST, ANY_KIND)
    known = seen_post_number(book, event.id) if may_be_post else MISSING
    has_post = known != MISSING
    latest = NO_DATE  # date of what it would delete
    if has_post:
        outcome = _judge_for_post(event, book.posts[known])
        if outcome != USED:
            return outcome
        latest = book.posts[known].deleted_until

    found = _search_log(event, book, scope)
    is_known = has_post or found.is_known
    latest = max(latest, found.latest)
    if scope != POST and is_known and event.time != NO_DATE and event.time < latest:
        return OUTDATED
    if event.version == NO_DATE:  # else it has been taken before, and what it deleted may have been swept since
        is_idle = not has_post and not found.stands
        if is_idle and (found.is_copy or (is_known and event.time <= latest)):
            return REPEAT
        event.version = max(latest, event.time)
        if not is_known and event.time == NO_DATE:  # it has overtaken what it deletes
            event.version = FOREVER if event.flags & record.ARCHIVED else event.arrived

    if event.scope == ANY_KIND:
        event.flags |= record.KINDLESS
    event.scope = scope
    entry = log_event(event, book, result)
    entry.time = event.version
    entry.scope = scope
    if event.flags & record.KINDLESS:
        entry.marks |= KINDLESS
    _undo_interactions(book, result.number, scope)
    if may_be_post:
        entry.post = post_number(book, event.id)
        post = book.posts[entry.post]
        post.state = max(post.state, GONE)
        post.deleted_until = event.version
        post.changed_at = event.arrived
        post.has_tombstone = True
        note_change(book, POST_DELETED, result.number, MISSING, entry.post)
    return USED if is_known else NOTHING_TO_DELETE


@helper
def _judge_for_post(event: Any, post: Any) -> int:
    """Return the outcome for the deletion of a known post, and drop a date that cannot be the deletion's own."""
    if event.user and post.author and event.user != post.author:
        return NOT_AUTHOR
    if post.state != PRESENT and post.has_tombstone:
        return REPEAT
    if event.time == post.date or (event.time < post.date and event.flags & record.IN_ORDER):
        event.time = NO_DATE
    if event.time != NO_DATE and event.time < min(post.version, post.changed_at):
        return OUTDATED
    return USED


@helper
def _search_log(event: Any, book: Book, scope: int) -> _Found:
    is_known = False
    stands = False
    latest = NO_DATE
    is_copy = False
    number = latest_with_id(book, event.id)
    while number != MISSING:
        earlier = entry_of(book, number)
        if earlier.kind < POST and deleted_as(earlier.kind) == scope:
            is_known = True
            stands |= earlier.marks & STANDS != 0
            if not earlier.marks & UNDATED:
                latest = max(latest, earlier.time)
        elif earlier.kind == DELETION and earlier.scope == scope:
            is_copy |= event.time != NO_DATE and earlier.time == event.time
        number = earlier_with_id(book, number)
    return _Found(is_known, stands, latest, is_copy)


@helper
def _scope_of(event: Any, book: Book) -> int:
    """Work out what a deletion without a kind means: ANY_KIND if its id is unknown, and MISSING if two things have it.

    What an earlier such deletion took counts too, since this one may be its repeat.
    """
    # Each is a set of scopes, with a bit for each.
    known = 0
    present = 0
    taken_before = 0
    post = seen_post_number(book, event.id)
    if post != MISSING:
        known = 1 << POST
        if book.posts[post].state == PRESENT:
            present = 1 << POST
    number = latest_with_id(book, event.id)
    while number != MISSING:
        earlier = entry_of(book, number)
        if earlier.kind < POST:
            bit = 1 << deleted_as(earlier.kind)
            known |= bit
            if earlier.marks & STANDS:
                present |= bit
        elif earlier.marks & KINDLESS and earlier.scope != ANY_KIND:
            taken_before |= 1 << earlier.scope
        number = earlier_with_id(book, number)
    lowest_known = known & -known  # if all are deleted already, any one will do
    candidates = present | taken_before if present else lowest_known
    for scope in REPOST, LIKE, POST:
        if candidates == 1 << scope:
            return scope
    return MISSING if candidates else ANY_KIND


@helper
def _undo_interactions(book: Book, deletion: int, scope: int) -> None:
    number = deletion
    while number != MISSING:
        entry = entry_of(book, number)
        if entry.marks & STANDS and deleted_as(entry.kind) == scope:
            entry.marks &= ~STANDS
            note_change(book, UNDONE, number, entry.user, entry.post)
        number = earlier_with_id(book, number)
