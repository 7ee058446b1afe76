"""The rules for a repost, quote, reply, like or mention."""

from typing import Any

from numba import boolean

from sparseshield.growing import MISSING, find
from sparseshield.jit import helper
from sparseshield.posts.events import record
from sparseshield.posts.events.record import ANY_KIND, DELETION, POST, REPLY, REPOST
from sparseshield.posts.events.rules.book import (
    ADDED,
    DELETED,
    GONE,
    NOT_AUTHOR,
    OF_ERASED,
    OUTDATED,
    PASSES_ON,
    REPEAT,
    SEALED,
    STANDS,
    UNDATED,
    USED,
    Book,
    entry_of,
)
from sparseshield.posts.events.rules.erasures import is_erased
from sparseshield.posts.events.rules.event_log import (
    LONGEST_SEARCH,
    deleted_as,
    distance_back,
    earlier_with_id,
    latest_with_id,
    log_event,
    note_change,
    note_shown,
)
from sparseshield.posts.events.rules.numbering import actor_number, post_number, user_number
from sparseshield.times import NO_DATE


@helper
def take_interaction(event: Any, book: Book, result: Any) -> int:
    """Add an interaction unless it is a repeat or was deleted, and return the outcome."""
    if event.flags & record.SWEPT:  # it is logged only so that a late copy is known for one
        entry = log_event(event, book, result)
        if event.flags & record.SEALED:
            entry.marks |= OF_ERASED
        return DELETED
    subject = find(book.post_numbers, event.post) if event.post else MISSING
    if subject != MISSING:
        post = book.posts[subject]
        event.post = post.key  # in place of an alias
        if post.state == SEALED:
            return DELETED
        # In a chain of replies to oneself, Mastodon goes on naming whoever was answered first.
        if post.author and (event.kind == REPLY or not event.source):
            event.source = post.author
    if is_erased(book, event.user, event.time) or is_erased(book, event.source, event.time):
        return DELETED

    outcome = _judge(event, book, subject)
    if outcome == OUTDATED:  # it stands already; the later date is noted, in case its undoing is still to come
        log_event(event, book, result)
        return REPEAT
    if outcome != USED:
        return outcome

    entry = log_event(event, book, result)
    entry.marks |= STANDS
    if event.flags & record.PASSES_ON:
        entry.marks |= PASSES_ON
    entry.user = actor_number(book, event.user, entry, result, boolean(True))  # a bare True would be compiled apart
    if event.post:
        entry.post = post_number(book, event.post)
        post = book.posts[entry.post]
        entry.same_post = distance_back(book, result.number, post.last_interaction)
        post.last_interaction = result.number
        entry.via = _link_to_via(book, event.via, entry, result.number)
    if event.source:  # else it waits for its post
        entry.source = user_number(book, event.source)
        if event.post:
            note_shown(book, result.number, entry.source, entry.post)
        note_change(book, ADDED, result.number, entry.source, entry.post)
    return USED


@helper
def _judge(event: Any, book: Book, subject: int) -> int:
    """Compare an interaction with the earlier events that have its id. OUTDATED means a repeat with a later date."""
    if not event.id:
        return USED  # nothing shows that it is a repeat
    is_part_of_post = deleted_as(event.kind) == POST
    own = find(book.post_numbers, event.id) if is_part_of_post else MISSING
    if own != MISSING:
        if book.posts[own].state >= GONE:
            return DELETED
        if book.posts[own].author and book.posts[own].author != event.user:
            return NOT_AUTHOR

    latest_copy = NO_DATE
    number = latest_with_id(book, event.id)
    for _ in range(LONGEST_SEARCH):
        if number == MISSING:
            break
        earlier = entry_of(book, number)
        if earlier.kind == event.kind:
            if earlier.marks & OF_ERASED:
                return DELETED
            if not earlier.marks & UNDATED:
                latest_copy = max(latest_copy, earlier.time)
            if earlier.marks & STANDS and book.users[earlier.user].key == event.user and earlier.post == subject:
                # The mentions in one post share its id, and differ only in their sources.
                is_same_source = earlier.source == MISSING or book.users[earlier.source].key == event.source
                if event.post or is_same_source:
                    is_later = latest_copy != NO_DATE and latest_copy < event.time <= event.arrived
                    return OUTDATED if is_later and not is_part_of_post else REPEAT
        elif earlier.kind == DELETION and not is_part_of_post:
            is_covered = event.time != NO_DATE and event.time <= earlier.time
            if is_covered and (earlier.scope == event.kind or earlier.scope == ANY_KIND):
                return DELETED
        number = earlier_with_id(book, number)
    return USED


@helper
def _link_to_via(book: Book, via: int, entry: Any, number: int) -> int:
    """Return the link to the repost that `via` names. It is 0 unless that is another user's repost of this post."""
    repost = latest_with_id(book, via) if via else MISSING
    if repost in (MISSING, number):
        return 0
    earlier = entry_of(book, repost)
    if earlier.kind != REPOST or not earlier.marks & STANDS or earlier.post != entry.post or earlier.user == entry.user:
        return 0
    book.users[earlier.user].last_named = number
    return number - repost
