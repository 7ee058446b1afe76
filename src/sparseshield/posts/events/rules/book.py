"""The arrays in which the rules keep what they know, and the codes that those hold."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparseshield.growing import HashTable, Records
from sparseshield.jit import helper

# The outcome of an event.
USED = 0
REPEAT = 1
OUTDATED = 2  # a newer version, or a later act, is known
DELETED = 3  # a late copy of what was deleted
NOT_AUTHOR = 4  # its id belongs to another author's post
AMBIGUOUS = 5  # a deletion that could mean two things
NOTHING_TO_DELETE = 6  # a deletion of something unknown; it is remembered, in case that is still to come
FLAG_STANDS = 7  # a harmless update of a flagged Bluesky post, which is ignored

# The state of a post.
UNSEEN = 0  # known only from interactions with it
PRESENT = 1
GONE = 2  # deleted, though a later version can restore it
SEALED = 3  # erased with its author's account, for good

# What an event changed. A post is SHOWN once, when it is first known; an interaction is ADDED once its source is.
# They are NumPy numbers, since Numba would compile `note_change` anew for each Python constant.
SHOWN, ADDED, UNDONE, NEW_VERSION, POST_DELETED, USER_ERASED = np.arange(6)

# The bits of a logged event's `marks`.
STANDS = 1  # an interaction that has not been undone
PASSES_ON = 2
UNDATED = 4  # an interaction whose `time` is only its arrival
RESTORED = 8  # a version that brought back a deleted or emptied post
OF_ERASED = 16  # an interaction that was undone by the erasure of its user
KINDLESS = 32  # a deletion that did not say what it deletes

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
        ("via", "i4"),  # the repost through which the user met the post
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
    [
        ("key", "u8"),
        ("last_named", "i8"),  # the number of the latest event that needs this record
        ("last_act", "i8"),  # the number of their own latest event
        ("is_named", "?"),  # the caller has been told of their first act, or knows their name
        ("is_erased", "?"),
    ],
    align=True,
)
POST_STATE = np.dtype(
    [
        ("key", "u8"),
        ("alias", "u8"),  # a second key that finds it
        ("author", "u8"),
        ("date", "i8"),
        ("version", "i8"),  # the date of its current text; NO_DATE for a first version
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
STATE = np.dtype(
    [
        ("base", "i8"),  # the number of the event at the start of the log's array
        ("first", "i8"),  # of the first event that is not yet forgotten
        ("next", "i8"),
        ("row", "i8"),  # of the event that is being taken, in its batch
        # How many there are of each:
        ("changes", "i8"),
        ("spare_users", "i8"),
        ("spare_posts", "i8"),
        ("erased", "i8"),
        ("aliases", "i8"),
        # Where the window ends, as `dates.note_date` works it out:
        ("lag", "i8"),
        ("votes", "i8"),
        ("latest_date", "i8"),
        ("last_voter", "u8"),
    ]
)


class Book(NamedTuple):
    """All that the rules remember. Events, users and posts go by their numbers."""

    state: Records  # one record
    log: Records
    users: Records
    posts: Records
    by_tag: HashTable  # the low bits of the number of the latest event with each tag
    user_numbers: HashTable
    post_numbers: HashTable
    erasures: HashTable  # for each erased account, the latest date that its erasure covers
    spare_users: NDArray[np.int32]  # numbers not in use, taken from the end
    spare_posts: NDArray[np.int32]
    lags: NDArray[np.int64]  # of the latest dated events
    changes: Records  # that the current batch has made


@helper
def entry_of(book: Book, number: int) -> Any:
    """Return the log's entry for an event that is not yet forgotten."""
    return book.log[number - book.state[0].base]
