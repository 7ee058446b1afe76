"""The rules for repeats, edits, deletes and visibility. Archives and the live service all go through one kernel.

- The newest version of a post wins, whatever the order of arrival, and only its author's events change it.
- A text that a post has had before, without a newer date, is a repeat.
- On Bluesky, whose app may go on showing the first text, a later version never ends a flag.
- A later version restores a deleted post, but never an erased user's.
- Posts, reposts and likes may share an id. A deletion that could mean two of them is refused.
- A repost or like that comes after its undoing is a new one, unless its date shows it to be a copy.

`dispatch.take_events` hands each event to `versions`, `interactions`, `deletions` or `erasures`. They keep what they
know in a `book`, through `event_log` and `numbering`. Other packages use a `Registry`, and the names below.
"""

from sparseshield.posts.events.rules.book import (
    ADDED,
    AMBIGUOUS,
    CHANGE,
    DELETED,
    ENTRY,
    FLAG_STANDS,
    GONE,
    NEW_VERSION,
    NOT_AUTHOR,
    NOTHING_TO_DELETE,
    OUTDATED,
    PASSES_ON,
    POST_DELETED,
    POST_STATE,
    PRESENT,
    REPEAT,
    RESULT,
    SEALED,
    SHOWN,
    STANDS,
    STATE,
    UNDATED,
    UNDONE,
    UNSEEN,
    USED,
    USER,
    USER_ERASED,
    Book,
)

__all__ = [
    "ADDED",
    "AMBIGUOUS",
    "CHANGE",
    "DELETED",
    "ENTRY",
    "FLAG_STANDS",
    "GONE",
    "NEW_VERSION",
    "NOTHING_TO_DELETE",
    "NOT_AUTHOR",
    "OUTDATED",
    "PASSES_ON",
    "POST_DELETED",
    "POST_STATE",
    "PRESENT",
    "REPEAT",
    "RESULT",
    "SEALED",
    "SHOWN",
    "STANDS",
    "STATE",
    "UNDATED",
    "UNDONE",
    "UNSEEN",
    "USED",
    "USER",
    "USER_ERASED",
    "Book",
]
