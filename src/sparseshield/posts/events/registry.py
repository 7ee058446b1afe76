"""What is known of each id: the memory that the rules need, for as long as its events are kept."""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparseshield.growing import (
    MISSING,
    TAGS_TO_NUMBERS,
    TO_NUMBERS,
    TO_TIMES,
    Records,
    found_in,
    grown,
    new_table,
    put_all,
    with_room,
)
from sparseshield.named_arrays import Arrays
from sparseshield.posts.events import rules
from sparseshield.posts.events.dates import VOTERS
from sparseshield.posts.events.keys import Hashes
from sparseshield.posts.events.record import REPOST
from sparseshield.posts.events.rules import Book, dispatch, event_log, numbering
from sparseshield.scratch import IN_MEMORY, Pages, discard
from sparseshield.times import NO_DATE

Numbers = NDArray[np.int64]

_FIRST_SIZE = 64
_MAX_SPARE_ROOM = 4096  # events, beyond those that are about to be taken
_RELEASES_IN_A_WINDOW = 16  # of mapped pages. Forecasts read all over the log, and must then fetch them again


class Taken(NamedTuple):
    """What became of some events, and what they changed."""

    results: Records  # for each event, as in `rules.RESULT`
    changes: Records  # in order, as in `rules.CHANGE`; they hold until the next call


class Registry:
    """Applies the rules to events in their order of arrival. Each costs the same however many have come."""

    def __init__(
        self, pages: Pages = IN_MEMORY, expected_event_count: int = 0, *, post_pages: Pages | None = None
    ) -> None:
        room = expected_event_count + _MAX_SPARE_ROOM if expected_event_count else 0  # which spares growing
        self.pages = pages  # of the arrays that grow with the events, here and in a graph that follows them
        self.post_pages = post_pages or pages  # of those that grow with the posts, and change all over
        self.book = Book(
            state=np.zeros(1, rules.STATE),
            log=pages.zeros(max(room, _FIRST_SIZE), rules.ENTRY),
            users=np.zeros(0, rules.USER),
            posts=np.zeros(0, rules.POST_STATE),
            by_tag=with_room(new_table(TAGS_TO_NUMBERS), room),
            user_numbers=new_table(TO_NUMBERS),
            post_numbers=new_table(TO_NUMBERS),
            erasures=new_table(TO_TIMES),
            spare_users=np.zeros(0, np.int32),
            spare_posts=np.zeros(0, np.int32),
            lags=np.zeros(VOTERS, np.int64),
            changes=np.zeros(0, rules.CHANGE),
        )
        self.state = self.book.state[0]
        self.state["latest_date"] = NO_DATE
        self._room = 0  # for so many more events, whatever they are
        self._next_release = 0

    def __len__(self) -> int:
        return int(self.state["next"] - self.state["first"])

    @property
    def log(self) -> Records:
        """The events that are kept, from number `state["first"]` on."""
        start = self.state["first"] - self.state["base"]
        return self.book.log[start : start + len(self)]

    def arrays(self) -> Arrays:
        """Return all that it knows, for a snapshot."""
        return self.book._replace(changes=self.book.changes[:0])._asdict()

    def adopt(self, arrays: Arrays) -> None:
        """Go on from the `arrays` of another registry."""
        self.book = Book(**arrays)
        self.state = self.book.state[0]
        self._room = 0

    def entries(self, numbers: Numbers) -> Records:
        return self.book.log.take(numbers - self.state["base"])

    def now(self, clock: int) -> int:
        """Return where the window ends at this time on the clock."""
        return clock - int(self.state["lag"])

    def take(self, events: Records) -> Taken:
        """Apply the rules to these events, and write into them what the rules work out."""
        self._make_room(len(events))
        results = np.zeros(len(events), rules.RESULT)
        dispatch.take_events(events, self.book, results)
        if self.state["next"] >= self._next_release:
            self._next_release = int(self.state["next"]) + len(self) // _RELEASES_IN_A_WINDOW
            self.pages.release()
        return Taken(results, self.book.changes[: self.state["changes"]])

    def close(self) -> None:
        """Free the largest table, after the last event. The ids of interactions can then no longer be looked up."""
        discard(self.book.by_tag, len(self.book.by_tag))  # even if a graph still refers to it
        self.book = self.book._replace(by_tag=new_table(TAGS_TO_NUMBERS))

    def user_numbers(self, keys: Hashes) -> Numbers:
        """Return each user's number, or MISSING for a stranger."""
        return found_in(self.book.user_numbers, keys)

    def post_numbers(self, keys: Hashes) -> Numbers:
        return found_in(self.book.post_numbers, keys)

    def is_repost(self, key: int) -> bool:
        """Tell whether the latest event with this id is a repost."""
        number = self._latest_with_ids(np.array([key], np.uint64))
        return bool(number[0] != MISSING and self.entries(number)["kind"][0] == REPOST)

    def knows_id(self, keys: Hashes) -> NDArray[np.bool_]:
        return (self._latest_with_ids(keys) != MISSING) | (self.post_numbers(keys) != MISSING)

    def erased_until(self, keys: Hashes) -> Numbers:
        """Return for each account the latest date that its erasure covers, or MISSING."""
        return found_in(self.book.erasures, keys)

    def interactions_with(self, post: int) -> Numbers:
        """Return the numbers of a post's interactions that are not undone, oldest first."""
        found = np.empty(len(self), np.int64)
        count = event_log.interactions_with(self.book, post, found)
        return found[:count][::-1].copy()

    def add_posts(self, keys: Hashes) -> Numbers:
        """Number posts that are known from elsewhere than an event."""
        self._make_room(len(keys))
        numbers = np.empty(len(keys), np.int64)
        numbering.number_posts(self.book, keys, numbers)
        return numbers

    def add_users(self, keys: Hashes) -> Numbers:
        """Number users who are known from elsewhere than an event, and whose names the caller knows."""
        self._make_room(len(keys))
        numbers = np.empty(len(keys), np.int64)
        numbering.number_users(self.book, keys, numbers)
        return numbers

    def add_erasures(self, accounts: Hashes, dates: Numbers) -> None:
        """Remember erasures whose events are no longer kept."""
        self._make_room(len(accounts))
        earlier = self.erased_until(accounts)
        self.state["erased"] += np.count_nonzero(earlier == MISSING)
        put_all(self.book.erasures, accounts, np.maximum(dates, np.maximum(earlier, 0)))

    def first_arrived_from(self, time: int) -> int:
        """Return the number of the first event that arrived at this time or later."""
        return int(self.state["first"]) + bisect_left(self.log["arrived"], time)

    def forget(self, first: int) -> Numbers:
        """Drop the events before this one, and the users and posts that no later event names. Returns the users."""
        book = self.book
        users = np.flatnonzero((book.users["key"] != 0) & (book.users["last_named"] < first))
        is_kept = (book.posts["last_named"] >= first) | (book.posts["case"] != 0) | book.posts["has_tombstone"]
        posts = np.flatnonzero((book.posts["key"] != 0) & ~is_kept)
        numbering.forget(book, first, users, posts)
        self._free(users, book.users, book.spare_users, "spare_users")
        self._free(posts, book.posts, book.spare_posts, "spare_posts")
        return users

    def _free(self, numbers: Numbers, records: Records, spares: NDArray[np.int32], counter: str) -> None:
        records[numbers] = 0
        count = self.state[counter]
        spares[count : count + len(numbers)] = numbers[::-1]
        self.state[counter] += len(numbers)

    def _latest_with_ids(self, keys: Hashes) -> Numbers:
        numbers = np.empty(len(keys), np.int64)
        event_log.latest_with_ids(self.book, np.array(keys), numbers)
        return numbers

    def _make_room(self, count: int) -> None:
        if count > self._room:
            self._room = count + min(len(self), _MAX_SPARE_ROOM)
            self._grow(self._room)
        self._room -= count

    def _grow(self, count: int) -> None:
        """Make room for so many more events. An event names two users and two posts at most."""
        book = self.book
        state = self.state
        log = book.log
        if state["next"] + count > state["base"] + len(log):
            log = self.pages.copy(self.log, (len(self) + count) * 3 // 2)
            state["base"] = state["first"]
        users, spare_users = self._with_spares(book.users, book.spare_users, "spare_users", 2 * count, IN_MEMORY)
        posts, spare_posts = self._with_spares(book.posts, book.spare_posts, "spare_posts", 2 * count, self.post_pages)
        post_key_count = len(posts) - int(state["spare_posts"]) + int(state["aliases"])
        changes = book.changes
        most_changes = 2 * len(self) + 4 * count  # since an erasure may undo any event
        if most_changes > len(changes):
            changes = self.pages.zeros(most_changes * 3 // 2, rules.CHANGE, is_seldom_filled=True)
        self.book = book._replace(
            log=log,
            users=users,
            posts=posts,
            spare_users=spare_users,
            spare_posts=spare_posts,
            by_tag=with_room(book.by_tag, len(self) + count),
            user_numbers=with_room(book.user_numbers, len(users) - int(state["spare_users"]) + 2 * count),
            post_numbers=with_room(book.post_numbers, post_key_count + 2 * count),
            erasures=with_room(book.erasures, int(state["erased"]) + count),
            changes=changes,
        )

    def _with_spares(
        self, records: Records, spares: NDArray[np.int32], counter: str, wanted: int, pages: Pages
    ) -> tuple[Records, NDArray[np.int32]]:
        """Return the records and their spare numbers, grown if fewer than `wanted` are spare.

        New numbers are used after the freed ones and in ascending order, so no number depends on the batches.
        """
        count = int(self.state[counter])
        if count >= wanted:
            return records, spares
        longer = grown(records, len(records) + wanted - count, pages)
        added = len(longer) - len(records)
        more_spares = np.zeros(len(longer), np.int32)
        more_spares[:added] = np.arange(len(longer) - 1, len(records) - 1, -1)
        more_spares[added : added + count] = spares[:count]
        self.state[counter] += added
        return longer, more_spares
