"""The rules for repeats, edits, deletes and visibility. Archives and the live service all go through this kernel.

- The newest version of a post wins, whatever the order of arrival, and only its author's events change it.
- A text that a post has had before, without a newer date, is a repeat.
- On Bluesky, whose app may go on showing the first text, a later version never ends a flag.
- A later version restores a deleted post, but never an erased user's.
- Posts, reposts and likes may share an id. A deletion that could mean two of them is refused.
- A repost or like that comes after its undoing is a new one, unless its date shows it to be a copy.

Events are numbered as they are logged. Each points back to the one before with the same tag, user and post. A tag is
half of an id's key, which halves the table of ids; the few ids that share one are told apart by the log.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import boolean, int64, uint64
from numpy.typing import NDArray

from sparseshield.growing import MISSING, Records, Table, find, put, remove
from sparseshield.jit import helper, inline, lean_kernel
from sparseshield.posts.events import record
from sparseshield.posts.events.dates import note_date
from sparseshield.posts.events.record import ANY_KIND, DELETION, ERASURE, LIKE, POST, REPLY, REPOST
from sparseshield.times import FOREVER, NO_DATE

# What became of an event.
USED, REPEAT, OUTDATED, DELETED, NOT_AUTHOR, AMBIGUOUS, NOTHING_TO_DELETE, FLAG_STANDS = range(8)

# What a post is.
UNSEEN, STANDING, GONE, SEALED = range(4)

# What an event changed. A post is SHOWN once, when it is first known; an interaction is ADDED once its source is.
SHOWN, ADDED, UNDONE, NEW_VERSION, POST_DELETED, USER_ERASED = np.arange(6)

# The marks of a logged event.
STANDS, PASSES_ON, UNDATED, RESTORED, OF_ERASED, KINDLESS = 1, 2, 4, 8, 16, 32

ENTRY = np.dtype(
    [
        ("id", "u8"),
        ("time", "i8"),  # an interaction's date or else its arrival; a version's date; what a deletion covers
        ("arrived", "i8"),
        ("digest", "u4"),
        ("user", "i4"),
        ("source", "i4"),
        ("post", "i4"),
        # How many events back these lie, or 0 for none:
        ("via", "i4"),
        ("same_tag", "i4"),
        ("same_user", "i4"),
        ("same_post", "i4"),
        ("kind", "u1"),
        ("scope", "u1"),
        ("marks", "u1"),
    ],
    align=True,
)
USER = np.dtype(
    [("key", "u8"), ("last_named", "i8"), ("last_act", "i8"), ("is_named", "?"), ("is_erased", "?")], align=True
)
POST_STATE = np.dtype(
    [
        ("key", "u8"),
        ("alias", "u8"),  # a second key that finds it
        ("author", "u8"),
        ("date", "i8"),
        ("version", "i8"),
        ("changed_at", "i8"),  # when the current version, or the deletion, arrived
        ("deleted_until", "i8"),  # only a version dated after this restores it
        ("last_named", "i8"),
        ("last_interaction", "i8"),
        ("case", "i8"),  # the engine's; a post with a case or a tombstone is never forgotten
        ("digest", "u4"),
        ("length", "u4"),
        ("state", "u1"),
        ("is_shown", "?"),
        ("is_flagged", "?"),
        ("is_edited", "?"),  # it has had more than one text
        ("has_tombstone", "?"),
    ],
    align=True,
)
CHANGE = np.dtype(
    [
        ("subject", "i8"),  # the number of the event that is added, undone or shown
        ("cause", "i8"),  # the number of the event that did it
        ("now", "i8"),  # where the window ended
        ("row", "i4"),  # of the cause, in its batch
        ("user", "i4"),
        ("post", "i4"),
        ("what", "u1"),
    ],
    align=True,
)
RESULT = np.dtype([("number", "i8"), ("outcome", "u1"), ("is_first_act", "?")], align=True)
_COUNTS = ("base", "first", "next", "row", "changes", "spare_users", "spare_posts", "erased", "aliases")
STATE = np.dtype([(name, "i8") for name in (*_COUNTS, "lag", "votes", "latest_date")] + [("last_voter", "u8")])

_LONGEST_SEARCH = 256  # among events with one id
_LOW_BITS = (1 << 32) - 1


class Book(NamedTuple):
    """Events `first` up to `next` are in `log`, which starts at event `base`."""

    state: Records  # one record
    log: Records
    users: Records
    posts: Records
    by_tag: Table  # the low bits of the number of the latest event with each tag
    user_numbers: Table
    post_numbers: Table
    erasures: Table  # for each erased account, the latest date that its erasure covers
    spare_users: NDArray[np.int32]  # numbers not in use, taken from the end
    spare_posts: NDArray[np.int32]
    lags: NDArray[np.int64]
    changes: Records


@lean_kernel
def take_events(events: Records, book: Book, results: Records) -> None:
    """Fills in the sources and scopes that it works out, so that the logged events do the same when taken again."""
    state = book.state[0]
    state.changes = 0
    for row in range(len(events)):
        event, result = events[row], results[row]
        state.row = row
        result.number = MISSING
        if event.kind == POST:
            result.outcome = _take_version(event, book, result)
        elif event.kind == DELETION:
            result.outcome = _take_deletion(event, book, result)
        elif event.kind == ERASURE:
            result.outcome = _take_erasure(event, book, result)
        else:
            result.outcome = _take_interaction(event, book, result)


@helper
def _take_version(event: Any, book: Book, result: Any) -> int:
    known = find(book.post_numbers, event.id)
    is_swept = event.flags & record.SWEPT != 0
    if not is_swept and _is_erased(book, event.user, event.time):
        return DELETED
    is_restoration = False
    if known != MISSING and book.posts[known].state != UNSEEN:
        post = book.posts[known]
        outcome = USED if is_swept else _judge_version(event, post, book)
        if outcome != USED:
            return outcome
        is_harmless_update = event.flags & (record.SEEN | record.FLAGGED | record.SWEPT) == record.SEEN
        if is_harmless_update and post.state == STANDING and (post.is_flagged or post.case):
            return FLAG_STANDS
        is_restoration = post.state == GONE or not post.length
        event.version = max(event.version, post.version)

    entry = _log(event, book, result)
    entry.time = event.version
    entry.marks |= RESTORED * is_restoration
    entry.post = _number_with_alias(book, event.id, event.via) if event.via else _post_number(book, event.id)
    post = book.posts[entry.post]
    post.is_flagged = event.flags & record.FLAGGED != 0
    if post.state == UNSEEN or post.date == NO_DATE:
        post.date = event.time
    post.state = SEALED if event.flags & record.SEALED else GONE if is_swept else STANDING
    post.version = event.version
    post.is_edited |= post.digest != 0 and post.digest != event.digest
    post.digest = event.digest
    post.length = event.length
    post.changed_at = event.arrived
    post.deleted_until = max(post.version, post.date)
    post.has_tombstone = False
    post.author = post.author or event.user
    if post.author and not event.flags & record.UNSHOWN:
        entry.user = _actor(book, post.author, entry, result, not is_swept)
        _show(book, result.number, entry.user, entry.post)
    _find_sources(book, entry.post)
    if is_swept:
        return DELETED
    _change(book, NEW_VERSION, result.number, entry.user, entry.post)
    return USED


@helper
def _judge_version(event: Any, post: Any, book: Book) -> int:
    if post.state == SEALED:
        return DELETED
    is_in_order = event.flags & record.IN_ORDER
    if post.author and event.user and event.user != post.author:
        # In an archive, two authors at one time are an account that was renamed.
        is_renamed = (event.time == post.date) != (event.time == NO_DATE or post.date == NO_DATE)
        if not is_renamed or is_in_order:
            return NOT_AUTHOR

    is_withdrawal = event.flags & record.WITHDRAWN and is_in_order | event.flags & record.UNSHOWN
    has_original = False
    is_remembered = False
    number = _latest_with_id(book, event.id)
    for _ in range(_LONGEST_SEARCH):
        if number == MISSING:
            break
        earlier = _entry(book, number)
        if earlier.kind == POST:
            is_remembered = True
            has_original |= earlier.time == NO_DATE
            if earlier.digest == event.digest and earlier.time >= event.version:
                # A sender who repeats a deletion and the restoring version together must end where they did before.
                is_undone_again = post.changed_at == event.arrived and (post.state == GONE or not post.length)
                if earlier.marks & RESTORED and is_undone_again and is_in_order and not is_withdrawal:
                    return USED
                if not (is_withdrawal and post.length and _is_edit(book, number)):
                    return DELETED if post.state == GONE else REPEAT
        number = _earlier_with_id(book, number)

    is_undated_edit = event.flags & record.UNDATED_EDIT or (is_withdrawal and has_original and event.version == NO_DATE)
    is_same_version = event.version == post.version
    comes_later = event.digest and (is_undated_edit or (is_same_version and is_in_order | is_withdrawal))
    if post.state == GONE:
        date = event.time if event.version == NO_DATE and not post.digest else event.version
        return USED if date > post.deleted_until or (comes_later and post.digest and is_remembered) else DELETED
    if event.version > post.version or comes_later:
        return USED
    if not is_same_version:
        return OUTDATED
    # Platforms date every edit, so this is a copy, such as a retweet carries. It may be cut or blank.
    return USED if event.digest and (event.length > post.length or not post.digest) else REPEAT


@helper
def _is_edit(book: Book, number: int) -> bool:
    """Whether another version came before this one."""
    number = _earlier_with_id(book, number)
    while number != MISSING and _entry(book, number).kind != POST:
        number = _earlier_with_id(book, number)
    return number != MISSING


@helper
def _take_interaction(event: Any, book: Book, result: Any) -> int:
    if event.flags & record.SWEPT:
        entry = _log(event, book, result)
        entry.marks |= OF_ERASED * (event.flags & record.SEALED != 0)
        return DELETED
    subject = find(book.post_numbers, event.post) if event.post else MISSING
    if subject != MISSING:
        event.post = book.posts[subject].key  # in place of an alias
        if book.posts[subject].state == SEALED:
            return DELETED
        # In a chain of replies to oneself, Mastodon goes on naming whoever was answered first.
        if book.posts[subject].author and (event.kind == REPLY or not event.source):
            event.source = book.posts[subject].author
    if _is_erased(book, event.user, event.time) or _is_erased(book, event.source, event.time):
        return DELETED

    outcome = _judge_interaction(event, book, subject)
    if outcome == OUTDATED:  # it stands already; the later date is noted, in case its undoing is still to come
        _log(event, book, result)
        return REPEAT
    if outcome != USED:
        return outcome
    entry = _log(event, book, result)
    entry.marks |= STANDS | PASSES_ON * (event.flags & record.PASSES_ON)
    entry.user = _actor(book, event.user, entry, result, boolean(True))
    if event.post:
        entry.post = _post_number(book, event.post)
        post = book.posts[entry.post]
        entry.same_post = _distance(book, result.number, post.last_interaction)
        post.last_interaction = result.number
        entry.via = _find_via(book, event.via, entry, result.number)
    if event.source:
        entry.source = _user_number(book, event.source)
        if event.post:
            _show(book, result.number, entry.source, entry.post)
        _change(book, ADDED, result.number, entry.source, entry.post)
    return USED


@helper
def _judge_interaction(event: Any, book: Book, subject: int) -> int:
    if not event.id:
        return USED  # nothing shows that it is a repeat
    is_part_of_post = _family(event.kind) == POST
    own = find(book.post_numbers, event.id) if is_part_of_post else MISSING
    if own != MISSING:
        if book.posts[own].state >= GONE:
            return DELETED
        if book.posts[own].author and book.posts[own].author != event.user:
            return NOT_AUTHOR

    latest_copy = NO_DATE
    number = _latest_with_id(book, event.id)
    for _ in range(_LONGEST_SEARCH):
        if number == MISSING:
            break
        earlier = _entry(book, number)
        if earlier.kind == event.kind:
            if earlier.marks & OF_ERASED:
                return DELETED
            if not earlier.marks & UNDATED:
                latest_copy = max(latest_copy, earlier.time)
            if earlier.marks & STANDS and book.users[earlier.user].key == event.user and earlier.post == subject:
                is_same_source = earlier.source == MISSING or book.users[earlier.source].key == event.source
                if event.post or is_same_source:
                    is_later = event.time > latest_copy != NO_DATE and event.time <= event.arrived
                    return OUTDATED if is_later and not is_part_of_post else REPEAT
        elif earlier.kind == DELETION and not is_part_of_post:
            is_covered = event.time != NO_DATE and event.time <= earlier.time
            if is_covered and (earlier.scope == event.kind or earlier.scope == ANY_KIND):
                return DELETED
        number = _earlier_with_id(book, number)
    return USED


@helper
def _find_via(book: Book, via: int, entry: Any, number: int) -> int:
    """A `via` counts only if it names a standing repost of the same post by someone else."""
    repost = _latest_with_id(book, via) if via else MISSING
    if repost in (MISSING, number):
        return 0
    earlier = _entry(book, repost)
    if earlier.kind != REPOST or not earlier.marks & STANDS or earlier.post != entry.post or earlier.user == entry.user:
        return 0
    book.users[earlier.user].last_named = number
    return number - repost


@helper
def _find_sources(book: Book, post_number: int) -> None:
    """Interactions that named only this post, and came before it, now have a source."""
    post = book.posts[post_number]
    number = post.last_interaction if post.last_interaction >= book.state[0].first and post.author else MISSING
    first_change = book.state[0].changes
    while number != MISSING:
        entry = _entry(book, number)
        if entry.marks & STANDS and entry.source == MISSING:
            entry.source = _user_number(book, post.author)
            _change(book, ADDED, number, entry.source, entry.post)
        number = _before(book, number, entry.same_post)
    added = book.changes[first_change : book.state[0].changes]
    for early in range(len(added) // 2):  # they were found newest first
        late = len(added) - 1 - early
        added[early].subject, added[late].subject = added[late].subject, added[early].subject


@helper
def _show(book: Book, number: int, author: int, post: int) -> None:
    if not book.posts[post].is_shown:
        book.posts[post].is_shown = True
        _change(book, SHOWN, number, author, post)


@helper
def _take_deletion(event: Any, book: Book, result: Any) -> int:
    scope = int64(event.scope) if event.scope != ANY_KIND else _scope_of(event, book)
    if scope in (MISSING, record.SEVERAL_KINDS):
        return AMBIGUOUS
    if scope == record.A_FOLLOW:
        return USED
    known = find(book.post_numbers, event.id) if scope in (POST, ANY_KIND) else MISSING
    is_found = False
    latest = NO_DATE  # of what it would delete
    if known != MISSING and book.posts[known].state != UNSEEN:
        post = book.posts[known]
        if event.user and post.author and event.user != post.author:
            return NOT_AUTHOR
        if post.state != STANDING and post.has_tombstone:
            return REPEAT
        if event.time == post.date or (event.time < post.date and event.flags & record.IN_ORDER):
            event.time = NO_DATE  # that cannot be when it was deleted
        if event.time != NO_DATE and event.time < min(post.version, post.changed_at):
            return OUTDATED
        is_found = True
        latest = post.deleted_until

    stands = is_found
    is_copy = False
    number = _latest_with_id(book, event.id)
    while number != MISSING:
        earlier = _entry(book, number)
        if earlier.kind < POST and _family(earlier.kind) == scope:
            is_found = True
            stands |= earlier.marks & STANDS != 0
            if not earlier.marks & UNDATED:
                latest = max(latest, earlier.time)
        elif earlier.kind == DELETION and earlier.scope == scope:
            is_copy |= earlier.time == event.time != NO_DATE
        number = _earlier_with_id(book, number)
    if scope != POST and is_found and event.time != NO_DATE and event.time < latest:
        return OUTDATED
    if event.version == NO_DATE:  # else it has been taken before, and what it deleted may have been swept since
        if not stands and (is_copy or (is_found and event.time <= latest)):
            return REPEAT
        event.version = max(latest, event.time)
        if not is_found and event.time == NO_DATE:  # it has overtaken what it deletes
            event.version = FOREVER if event.flags & record.ARCHIVED else event.arrived

    entry = _log(event, book, result)
    entry.time = event.version
    entry.scope = scope
    event.flags |= record.KINDLESS * (event.scope == ANY_KIND)
    event.scope = scope
    entry.marks |= KINDLESS * (event.flags & record.KINDLESS != 0)
    _undo_with_id(book, result.number, scope)
    if scope in (POST, ANY_KIND):
        entry.post = _post_number(book, event.id)
        post = book.posts[entry.post]
        post.state = max(post.state, GONE)
        post.deleted_until = event.version
        post.changed_at = event.arrived
        post.has_tombstone = True
        _change(book, POST_DELETED, result.number, MISSING, entry.post)
    return USED if is_found else NOTHING_TO_DELETE


@helper
def _scope_of(event: Any, book: Book) -> int:
    """What a deletion without a kind is of: ANY_KIND if nothing with its id is known, and MISSING if two things are.

    What an earlier such deletion took counts too, since this one may be its repeat.
    """
    standing = 0  # a bit for each kind
    deleted = 0
    known = find(book.post_numbers, event.id)
    if known != MISSING and book.posts[known].state != UNSEEN:
        standing |= (book.posts[known].state == STANDING) << POST
        deleted |= 1 << POST
    taken_before = 0
    number = _latest_with_id(book, event.id)
    while number != MISSING:
        earlier = _entry(book, number)
        if earlier.kind < POST:
            standing |= (earlier.marks & STANDS) << _family(earlier.kind)
            deleted |= 1 << _family(earlier.kind)
        elif earlier.marks & KINDLESS and earlier.scope != ANY_KIND:
            taken_before |= 1 << earlier.scope
        number = _earlier_with_id(book, number)
    candidates = standing | taken_before if standing else deleted & -deleted
    for scope in REPOST, LIKE, POST:
        if candidates == 1 << scope:
            return scope
    return MISSING if candidates else ANY_KIND


@helper
def _undo_with_id(book: Book, deletion: int, scope: int) -> None:
    number = deletion
    while number != MISSING:
        entry = _entry(book, number)
        if entry.marks & STANDS and _family(entry.kind) == scope:
            entry.marks &= ~STANDS
            _change(book, UNDONE, number, entry.user, entry.post)
        number = _earlier_with_id(book, number)


@helper
def _take_erasure(event: Any, book: Book, result: Any) -> int:
    """What the user does afterwards is recorded again, under a new number."""
    state = book.state[0]
    covered = find(book.erasures, event.user)
    if event.version == NO_DATE:
        if covered != MISSING and NO_DATE != event.time <= covered:
            return REPEAT
        present = max(event.arrived - state.lag, state.latest_date)
        event.version = present if event.time == NO_DATE else event.time
    _log(event, book, result)
    state.erased += covered == MISSING
    put(book.erasures, event.user, max(event.version, covered, 0))
    user = find(book.user_numbers, event.user)
    number = MISSING
    if user != MISSING:
        remove(book.user_numbers, event.user)
        book.users[user].is_erased = True
        number = book.users[user].last_act if book.users[user].last_act >= state.first else MISSING
    while number != MISSING:
        entry = _entry(book, number)
        if entry.marks & STANDS:
            entry.marks = entry.marks & ~STANDS | OF_ERASED
            _change(book, UNDONE, number, entry.user, entry.post)
        elif entry.kind == POST and book.posts[entry.post].state != SEALED:
            book.posts[entry.post].state = SEALED
            _change(book, POST_DELETED, number, entry.user, entry.post)
        number = _before(book, number, entry.same_user)
    _change(book, USER_ERASED, result.number, user, MISSING)
    return USED


@helper
def _is_erased(book: Book, user: int, date: int) -> bool:
    """An undated event happens when it arrives, which is after any erasure."""
    if not book.state[0].erased or not user or date == NO_DATE:
        return False
    covered = find(book.erasures, user)
    return covered != MISSING and date <= covered


@helper
def _log(event: Any, book: Book, result: Any) -> Any:
    state = book.state[0]
    result.number = state.next
    state.next += 1
    entry = _entry(book, result.number)
    entry.id = event.id
    entry.kind = event.kind
    entry.digest = event.digest
    entry.arrived = event.arrived
    entry.time = event.arrived if event.time == NO_DATE else min(event.time, event.arrived)
    entry.marks = UNDATED * (event.time == NO_DATE and event.kind < POST)
    entry.user = entry.source = entry.post = MISSING
    if event.id:
        entry.same_tag = _distance(book, result.number, _latest_with_tag(book, event.id))
        put(book.by_tag, _tag(event.id), result.number & _LOW_BITS)
    # A post and its mentions are one event, with one vote.
    date = max(event.time, event.version)
    if event.kind <= POST and date != NO_DATE and (event.id != state.last_voter or not event.id):
        state.last_voter = event.id
        note_date(state, book.lags, date, event.arrived)
    return entry


@helper
def _change(book: Book, what: np.integer, subject: int, user: int, post: int) -> None:
    state = book.state[0]
    change = book.changes[state.changes]
    state.changes += 1
    change.what = what
    change.subject = subject
    change.cause = state.next - 1
    change.now = _entry(book, change.cause).arrived - state.lag
    change.row = state.row
    change.user = user
    change.post = post


@helper
def _actor(book: Book, key: int, entry: Any, result: Any, is_named: bool) -> int:
    number = _user_number(book, key)
    user = book.users[number]
    result.is_first_act = is_named and not user.is_named
    user.is_named |= is_named
    entry.same_user = _distance(book, result.number, user.last_act)
    user.last_act = result.number
    return number


@helper
def _user_number(book: Book, key: int) -> int:
    state = book.state[0]
    number = find(book.user_numbers, key)
    if number == MISSING:
        state.spare_users -= 1
        number = book.spare_users[state.spare_users]
        put(book.user_numbers, key, number)
        book.users[number].key = key
        book.users[number].last_act = MISSING
    book.users[number].last_named = state.next - 1
    return number


@helper
def _post_number(book: Book, key: int) -> int:
    state = book.state[0]
    number = find(book.post_numbers, key)
    if number == MISSING:
        state.spare_posts -= 1
        number = book.spare_posts[state.spare_posts]
        put(book.post_numbers, key, number)
        post = book.posts[number]
        post.key = key
        post.date = post.version = post.deleted_until = NO_DATE
        post.last_interaction = MISSING
    book.posts[number].last_named = state.next - 1
    return number


@helper
def _number_with_alias(book: Book, key: int, alias: int) -> int:
    """A post that was known only by its alias keeps its number, and so the interactions that came before it."""
    earlier = find(book.post_numbers, alias)
    if earlier != MISSING and book.posts[earlier].key == alias and find(book.post_numbers, key) == MISSING:
        book.posts[earlier].key = key
        put(book.post_numbers, key, earlier)
    number = _post_number(book, key)
    if book.posts[number].alias != alias:
        _drop_alias(book, number)
        book.posts[number].alias = alias
        book.state[0].aliases += 1
    put(book.post_numbers, alias, number)
    return number


@helper
def _drop_alias(book: Book, number: int) -> None:
    alias = book.posts[number].alias
    if alias:
        book.state[0].aliases -= 1
        if find(book.post_numbers, alias) == number:  # else it has passed to another post
            remove(book.post_numbers, alias)


@lean_kernel
def number_posts(book: Book, keys: NDArray[np.uint64], numbers: NDArray[np.int64]) -> None:
    for row in range(len(keys)):
        numbers[row] = _post_number(book, keys[row])


@lean_kernel
def number_users(book: Book, keys: NDArray[np.uint64], numbers: NDArray[np.int64]) -> None:
    for row in range(len(keys)):
        numbers[row] = _user_number(book, keys[row])
        book.users[numbers[row]].is_named = True


@lean_kernel
def forget(book: Book, first: int, users: NDArray[np.int64], posts: NDArray[np.int64]) -> None:
    """Drop the events before `first`, and these users and posts, from the tables."""
    for number in range(book.state[0].first, first):
        key = _entry(book, number).id
        if key and _latest_with_tag(book, key) == number:
            remove(book.by_tag, _tag(key))
    book.state[0].first = first
    for user in users:
        if not book.users[user].is_erased:
            remove(book.user_numbers, book.users[user].key)
    for post in posts:
        _drop_alias(book, post)
        if find(book.post_numbers, book.posts[post].key) == post:
            remove(book.post_numbers, book.posts[post].key)


@lean_kernel
def interactions_with(book: Book, post: int, found: NDArray[np.int64]) -> int:
    """Fill in the standing ones, newest first, and return how many there are."""
    count = 0
    number = book.posts[post].last_interaction
    while number >= book.state[0].first:
        entry = _entry(book, number)
        found[count] = number
        count += entry.marks & STANDS
        number = _before(book, number, entry.same_post)
    return count


@lean_kernel
def latest_with_ids(book: Book, keys: NDArray[np.uint64], numbers: NDArray[np.int64]) -> None:
    for row in range(len(keys)):
        numbers[row] = _latest_with_id(book, keys[row])


@helper
def _latest_with_id(book: Book, key: int) -> int:
    return _with_id_from(book, _latest_with_tag(book, key), key)


@helper
def _earlier_with_id(book: Book, number: int) -> int:
    entry = _entry(book, number)
    return _with_id_from(book, _before(book, number, entry.same_tag), entry.id)


@inline
def _with_id_from(book: Book, number: int, key: int) -> int:
    while number != MISSING and _entry(book, number).id != key:
        number = _before(book, number, _entry(book, number).same_tag)
    return number


@inline
def _latest_with_tag(book: Book, key: int) -> int:
    low_bits = find(book.by_tag, _tag(key))
    first = book.state[0].first
    return MISSING if low_bits == MISSING else first + (low_bits - first & _LOW_BITS)


@inline
def _tag(key: int) -> int:
    return max(uint64(key) >> uint64(32), uint64(1))


@inline
def _family(kind: int) -> int:
    """A reply, quote or mention is a part of its post, and goes with it."""
    return kind if kind in (REPOST, LIKE) else POST


@inline
def _entry(book: Book, number: int) -> Any:
    return book.log[number - book.state[0].base]


@inline
def _before(book: Book, number: int, distance: int) -> int:
    return number - distance if distance and number - distance >= book.state[0].first else MISSING


@inline
def _distance(book: Book, number: int, earlier: int) -> int:
    return number - earlier if earlier >= book.state[0].first else 0
