"""All that the engine knows from events: posts, users and the graph. Replaying the stored events rebuilds it."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np
import polars as pl

from sparseshield.engine.policy import Policy
from sparseshield.engine.store import Mark, Tombstone, TombstoneKind
from sparseshield.forecast.past import Past, past_of
from sparseshield.graph.live.graph import LiveGraph
from sparseshield.graph.live.state import CREDIT, ENDING, SHOWING
from sparseshield.graph.network import NO_USERS, Mask
from sparseshield.graph.user_ids import Users
from sparseshield.growing import MISSING, Records
from sparseshield.named_arrays import Arrays, under, within
from sparseshield.posts.events import rules
from sparseshield.posts.events.keys import Hashes, Keys, Subject
from sparseshield.posts.events.registry import Registry
from sparseshield.scratch import IN_MEMORY
from sparseshield.times import DAY, NO_DATE

_EVENTS_AT_ONCE = 1 << 16


class Step(NamedTuple):
    """What some consecutive events did."""

    start: int
    results: Records
    changes: Records


def kept_from(now: int, window: int) -> int:
    """Return the earliest arrival time that is kept. Events stay for a window, and up to a day more."""
    return now // DAY * DAY - window


class Community:
    """The registry of events, the live graph that follows it, and the names of the users."""

    def __init__(self, policy: Policy, keys: Keys, registry: Registry | None = None) -> None:
        """An empty `registry` may be given, which says where the large arrays lie."""
        self.registry = Registry() if registry is None else registry
        self.graph = LiveGraph(
            self.registry,
            str(policy.probability),
            policy.window,
            replies_pass_on=policy.replies_pass_on,
            has_hazards=not policy.uses_forecast,
        )
        self._keys = keys
        self._window = policy.window
        self._names: list[str | None] = []  # of those who have acted; nobody else can be shielded
        self._day_end = NO_DATE

    def take(self, events: Records, name_of: Callable[[int], str]) -> Iterator[Step]:
        """Apply the events, in steps that are each valid until the next. `name_of` gives the user of an event."""
        start = 0
        while start < len(events):
            self.age(int(events[start]["arrived"]))
            stop = min(start + _EVENTS_AT_ONCE, len(events))
            if events[stop - 1]["arrived"] >= self._day_end:
                stop = start + int(np.searchsorted(events["arrived"][start:stop], self._day_end))
            results, changes = self.registry.take(events[start:stop])
            self.graph.follow(changes)
            self._grow_names()
            rows = results["is_first_act"].nonzero()[0]
            if len(rows):
                users = self.registry.entries(results["number"][rows])["user"]
                for row, user in zip(rows.tolist(), users.tolist(), strict=True):
                    self._names[user] = name_of(start + row)
            if self.registry.state["erased"]:
                self._forget_names(changes["user"][changes["what"] == rules.USER_ERASED])
            yield Step(start, results, changes)
            start = stop

    def arrays(self) -> Arrays:
        """Return the whole state, for a snapshot. The arrays are valid until the next change."""
        own = {
            "names": np.frombuffer(msgspec.msgpack.encode(self._names), np.uint8),
            "day_end": np.array(self._day_end),
        }
        return own | under("registry", self.registry.arrays()) | under("graph", self.graph.arrays())

    def zeros(self, length: int, dtype: np.dtype[Any]) -> Records:
        """Make one of the `arrays`, in memory or on disk, wherever this community keeps such an array."""
        if dtype in (rules.ENTRY, CREDIT, ENDING):
            return self.registry.pages.zeros(length, dtype)
        if dtype in (rules.POST_STATE, SHOWING):
            return self.registry.post_pages.zeros(length, dtype)
        return IN_MEMORY.zeros(length, dtype)

    def adopt(self, arrays: Arrays) -> None:
        """Take over the `arrays` of a community with the same window, probability model and rule for replies."""
        self.registry.adopt(within("registry", arrays))
        self.graph.adopt(within("graph", arrays))
        self._names = msgspec.msgpack.decode(arrays["names"].data)
        self._day_end = int(arrays["day_end"])

    @property
    def past(self) -> Past:
        """The forecast's view of the events. It is valid until the next event or the next added user."""
        return past_of(self.registry, self.graph)

    def window_start(self, now: int) -> int:
        """The date up to which an interaction is too old for the graph."""
        return self.registry.now(now) - self._window

    def age(self, now: int) -> None:
        """Once a day, forget the events that arrived too long ago."""
        if now >= self._day_end:
            self._day_end = (now // DAY + 1) * DAY
            self.forget(kept_from(now, self._window))

    def forget(self, arrived_before: int) -> None:
        first = self.registry.first_arrived_from(arrived_before)
        if first > self.registry.state["first"]:
            self._forget_names(self.graph.forget(first))

    def recall(self, marks: Sequence[Mark], tombstones: Sequence[Tombstone]) -> None:
        """Add what the store keeps for longer than events. Where the events know a post, they take precedence."""
        self._recall_cases(marks)
        self._recall_tombstones(tombstones)

    def _recall_cases(self, marks: Sequence[Mark]) -> None:
        numbers = self.registry.add_posts(self.keys([mark.post_id for mark in marks], "post"))
        posts = self.registry.book.posts
        posts["case"][numbers] = [mark.case for mark in marks]
        is_seen = np.array([mark.is_seen for mark in marks], np.bool_)
        rows = np.flatnonzero((posts["state"][numbers] == rules.UNSEEN) & is_seen)
        forgotten = [marks[row] for row in rows.tolist()]
        numbers = numbers[rows]
        authors = pl.Series([mark.author or None for mark in forgotten], dtype=pl.String)
        posts["state"][numbers] = rules.PRESENT
        posts["author"][numbers] = self.keys(authors, "account")
        posts["version"][numbers] = posts["deleted_until"][numbers] = [mark.version for mark in forgotten]
        posts["digest"][numbers] = [mark.digest for mark in forgotten]

    def _recall_tombstones(self, tombstones: Sequence[Tombstone]) -> None:
        table = np.array(tombstones, [("key", "u8"), ("until", "i8"), ("what", "i8")])
        is_account = table["what"] == TombstoneKind.ACCOUNT
        accounts = table[is_account]
        self.registry.add_erasures(accounts["key"], accounts["until"])

        deleted = table[~is_account]
        numbers = self.registry.add_posts(deleted["key"].copy())
        posts = self.registry.book.posts
        is_gone = posts["state"][numbers] != rules.PRESENT
        deleted = deleted[is_gone]
        numbers = numbers[is_gone]
        posts["has_tombstone"][numbers] = True
        np.maximum.at(
            posts["state"], numbers, np.where(deleted["what"] == TombstoneKind.POST, rules.GONE, rules.SEALED)
        )
        np.maximum.at(posts["deleted_until"], numbers, deleted["until"])

    def release(self, keys: Hashes, field: str) -> None:
        """Clear these posts' `case` or `has_tombstone` field, so that the registry may forget them."""
        numbers = self.registry.post_numbers(keys)
        self.registry.book.posts[field][numbers[numbers != MISSING]] = 0

    def keys(self, values: Sequence[str] | pl.Series, subject: Subject) -> Hashes:
        return self._keys(pl.Series(values, dtype=pl.String), subject)

    def numbers(self, users: Sequence[str]) -> Users:
        """Return the numbers of those of the users who are known."""
        if not users:
            return NO_USERS
        numbers = self.registry.user_numbers(self.keys(users, "account"))
        return numbers[numbers != MISSING].astype(np.int32)

    def user_with_key(self, key: Records) -> Users:
        """Return an array with the number of the user who has this key, or an empty one if they are unknown."""
        numbers = self.registry.user_numbers(np.array([key], np.uint64))
        return numbers[numbers != MISSING].astype(np.int32)

    def add_users(self, keys: Hashes, names: Sequence[str]) -> Users:
        """Return these users' numbers, adding any whom no kept event names, such as silent followers."""
        numbers = self.registry.user_numbers(keys)
        is_new = (numbers == MISSING) | ~self.registry.book.users["is_named"][numbers]
        if is_new.any():
            numbers[is_new] = self.registry.add_users(keys[is_new])
            self._grow_names()
            for row in np.flatnonzero(is_new).tolist():
                self._names[numbers[row]] = names[row]
        return numbers.astype(np.int32)

    def is_named(self, users: Users) -> Mask:
        known = self.registry.book.users
        return known["is_named"][users] & ~known["is_erased"][users]

    def names(self, users: Users) -> list[str]:
        """Return the users' ids. That of someone who is erased, or was only ever named by others, is empty."""
        return [self._names[user] or "" for user in users.tolist()]

    def _grow_names(self) -> None:
        self._names += [None] * (len(self.registry.book.users) - len(self._names))

    def _forget_names(self, users: Records) -> None:
        for user in users.tolist():
            if 0 <= user < len(self._names):
                self._names[user] = None
