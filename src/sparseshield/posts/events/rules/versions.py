"""The rules for a version of a post: its first text, an edit, or a withdrawal."""

from typing import Any

from numba import boolean

from sparseshield.growing import MISSING
from sparseshield.jit import helper
from sparseshield.posts.events import record
from sparseshield.posts.events.record import POST
from sparseshield.posts.events.rules.book import (
    ADDED,
    DELETED,
    FLAG_STANDS,
    GONE,
    NEW_VERSION,
    NOT_AUTHOR,
    OUTDATED,
    PRESENT,
    REPEAT,
    RESTORED,
    SEALED,
    STANDS,
    UNSEEN,
    USED,
    Book,
    entry_of,
)
from sparseshield.posts.events.rules.erasures import is_erased
from sparseshield.posts.events.rules.event_log import (
    LONGEST_SEARCH,
    earlier_with_id,
    latest_with_id,
    log_event,
    note_change,
    note_shown,
    step_back,
)
from sparseshield.posts.events.rules.numbering import (
    actor_number,
    post_number,
    post_number_with_alias,
    seen_post_number,
    user_number,
)
from sparseshield.times import NO_DATE


@helper
def take_version(event: Any, book: Book, result: Any) -> int:
    """Make this the post's current version if it wins, and return the outcome.

    A swept version is what is left on disk of a deleted one. It always wins, and leaves the post deleted.
    """
    is_swept = event.flags & record.SWEPT != 0
    if not is_swept and is_erased(book, event.user, event.time):
        return DELETED
    is_restoration = False
    known = seen_post_number(book, event.id)
    if known != MISSING:
        post = book.posts[known]
        outcome = USED if is_swept else _judge(event, post, book)
        if outcome != USED:
            return outcome
        # Only Bluesky's events are SEEN.
        is_harmless_update = event.flags & (record.SEEN | record.FLAGGED | record.SWEPT) == record.SEEN
        if is_harmless_update and post.state == PRESENT and (post.is_flagged or post.case):
            return FLAG_STANDS
        is_restoration = post.state == GONE or not post.length
        event.version = max(event.version, post.version)

    entry = log_event(event, book, result)
    entry.time = event.version
    if is_restoration:
        entry.marks |= RESTORED
    entry.post = post_number_with_alias(book, event.id, event.via) if event.via else post_number(book, event.id)
    post = book.posts[entry.post]
    _make_current(event, post)
    if post.author and not event.flags & record.UNSHOWN:
        entry.user = actor_number(book, post.author, entry, result, not is_swept)
        note_shown(book, result.number, entry.user, entry.post)
    _give_source_to_earlier_interactions(book, post)
    if is_swept:
        return DELETED
    note_change(book, NEW_VERSION, result.number, entry.user, entry.post)
    return USED


@helper
def _make_current(event: Any, post: Any) -> None:
    if post.state == UNSEEN or post.date == NO_DATE:
        post.date = event.time
    if event.flags & record.SEALED:
        post.state = SEALED
    elif event.flags & record.SWEPT:
        post.state = GONE
    else:
        post.state = PRESENT
    post.is_flagged = event.flags & record.FLAGGED != 0
    post.is_edited |= post.digest != 0 and post.digest != event.digest
    post.version = event.version
    post.digest = event.digest
    post.length = event.length
    post.changed_at = event.arrived
    post.deleted_until = max(post.version, post.date)
    post.has_tombstone = False
    post.author = post.author or event.user


@helper
def _judge(event: Any, post: Any, book: Book) -> int:
    """Return the outcome for a version of a post that is already known."""
    if post.state == SEALED:
        return DELETED
    if _is_by_another_author(event, post):
        return NOT_AUTHOR
    is_in_order = event.flags & record.IN_ORDER != 0
    # A platform's blank copy of a post withdraws nothing, but a plain event or a private version does.
    is_withdrawal = event.flags & record.WITHDRAWN != 0 and event.flags & (record.IN_ORDER | record.UNSHOWN) != 0

    has_earlier_version = boolean(False)  # with a bare False, `_judge_new_text` would be compiled twice
    has_first_version = boolean(False)
    number = latest_with_id(book, event.id)
    for _ in range(LONGEST_SEARCH):
        if number == MISSING:
            break
        earlier = entry_of(book, number)
        if earlier.kind == POST:
            has_earlier_version = True
            has_first_version |= earlier.time == NO_DATE
            if earlier.digest == event.digest and earlier.time >= event.version:
                # A sender who repeats a deletion and the restoring version together must end where they did before.
                is_undone_again = post.changed_at == event.arrived and (post.state == GONE or not post.length)
                if earlier.marks & RESTORED and is_undone_again and is_in_order and not is_withdrawal:
                    return USED
                withdraws_again = is_withdrawal and post.length != 0 and _is_edit(book, number)
                if not withdraws_again:
                    return DELETED if post.state == GONE else REPEAT
        number = earlier_with_id(book, number)
    return _judge_new_text(event, post, is_withdrawal, has_earlier_version, has_first_version)


@helper
def _is_by_another_author(event: Any, post: Any) -> bool:
    if not post.author or not event.user or event.user == post.author:
        return False
    if event.flags & record.IN_ORDER:
        return True
    # In an archive, two authors whose dates do not differ are one account that was renamed.
    if event.time == NO_DATE or post.date == NO_DATE:
        return event.time == post.date  # if neither has a date, nothing speaks for that
    return event.time != post.date


@helper
def _judge_new_text(
    event: Any, post: Any, is_withdrawal: bool, has_earlier_version: bool, has_first_version: bool
) -> int:
    """Return the outcome for a version that repeats none in the log: by its date, or else by its order of arrival."""
    is_same_version = event.version == post.version
    is_undated_withdrawal = is_withdrawal and has_first_version and event.version == NO_DATE
    is_undated_edit = event.flags & record.UNDATED_EDIT != 0 or is_undated_withdrawal
    order_decides = event.flags & record.IN_ORDER != 0 or is_withdrawal
    comes_later = event.digest != 0 and (is_undated_edit or (is_same_version and order_decides))
    if post.state == GONE:
        date = event.time if event.version == NO_DATE and not post.digest else event.version
        restores = date > post.deleted_until or (comes_later and post.digest != 0 and has_earlier_version)
        return USED if restores else DELETED
    if event.version > post.version or comes_later:
        return USED
    if not is_same_version:
        return OUTDATED
    # Platforms date every edit, so this is a copy, such as a retweet carries. It may be cut or blank.
    return USED if event.digest and (event.length > post.length or not post.digest) else REPEAT


@helper
def _is_edit(book: Book, number: int) -> bool:
    """Tell whether another version came before this logged one."""
    number = earlier_with_id(book, number)
    while number != MISSING and entry_of(book, number).kind != POST:
        number = earlier_with_id(book, number)
    return number != MISSING


@helper
def _give_source_to_earlier_interactions(book: Book, post: Any) -> None:
    """Add the interactions that named only this post and came before it, now that its author is known."""
    if not post.author:
        return
    state = book.state[0]
    first_change = state.changes
    number = post.last_interaction
    while number >= state.first:
        entry = entry_of(book, number)
        if entry.marks & STANDS and entry.source == MISSING:
            entry.source = user_number(book, post.author)
            note_change(book, ADDED, number, entry.source, entry.post)
        number = step_back(book, number, entry.same_post)
    # They were found newest first, and are reported oldest first.
    for offset in range((state.changes - first_change) // 2):
        early = book.changes[first_change + offset]
        late = book.changes[state.changes - 1 - offset]
        early.subject, late.subject = late.subject, early.subject
