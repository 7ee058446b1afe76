"""All that the engine knows from events: what stands, who is who, and the graph. Replaying them makes it again."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import msgspec
import numpy as np
import polars as pl

from sparseshield.engine.policy import Policy
from sparseshield.engine.store import Buried, Mark, Tombstone
from sparseshield.forecast.past import Past, past_of
from sparseshield.graph.live.graph import LiveGraph
from sparseshield.graph.network import NO_USERS, Mask
from sparseshield.graph.user_ids import Users
from sparseshield.growing import MISSING, Records
from sparseshield.named_arrays import Arrays, under, within
from sparseshield.posts.events import rules
from sparseshield.posts.events.keys import Hashes, Keys, Subject
from sparseshield.posts.events.registry import Registry
from sparseshield.scratch import IN_MEMORY, Pages
from sparseshield.times import DAY, NO_DATE

_EVENTS_AT_ONCE = 1 << 16


class Step(NamedTuple):
    """What some consecutive events did."""

    start: int
    results: Records
    changes: Records


def kept_from(now: int, window: int) -> int:
    """Events are kept for a window from their arrival, and up to a day more."""
    return now // DAY * DAY - window


class Community:
    def __init__(self, policy: Policy, keys: Keys, pages: Pages = IN_MEMORY) -> None:
        self.registry = Registry(pages)
        self.graph = LiveGraph(
            self.registry, str(policy.probability), policy.window, replies_pass_on=policy.replies_pass_on
        )
        self._keys, self._window = keys, policy.window
        self._names: list[str | None] = []  # of those who have acted; nobody else can be shielded
        self._day_end = NO_DATE

    def take(self, events: Records, name_of: Callable[[int], str]) -> Iterator[Step]:
        """Each step holds until the next. `name_of` gives the user who acted in an event."""
        start = 0
        while start < len(events):
            self.age(int(events[start]["arrived"]))
            stop = min(start + _EVENTS_AT_ONCE, len(events))
            if events[stop - 1]["arrived"] >= self._day_end:
                stop = start + int(np.searchsorted(events["arrived"][start:stop], self._day_end))
            results, changes = self.registry.take(events[start:stop])
            self.graph.follow(changes)
            self._names += [None] * (len(self.registry.book.users) - len(self._names))
            if len(rows := results["is_first_act"].nonzero()[0]):
                users = self.registry.entries(results["number"][rows])["user"]
                for row, user in zip(rows.tolist(), users.tolist(), strict=True):
                    self._names[user] = name_of(start + row)
            if self.registry.state["erased"]:
                self._unname(changes["user"][changes["what"] == rules.USER_ERASED])
            yield Step(start, results, changes)
            start = stop

    def arrays(self) -> Arrays:
        """All that it knows. They hold until its next change."""
        own = {
            "names": np.frombuffer(msgspec.msgpack.encode(self._names), np.uint8),
            "day_end": np.array(self._day_end),
        }
        return own | under("registry", self.registry.arrays()) | under("graph", self.graph.arrays())

    def adopt(self, arrays: Arrays) -> None:
        """Go on from the `arrays` of another with the same window, probability and rule for replies."""
        self.registry.adopt(within("registry", arrays))
        self.graph.adopt(within("graph", arrays))
        self._names = msgspec.msgpack.decode(arrays["names"].data)
        self._day_end = int(arrays["day_end"])

    @property
    def past(self) -> Past:
        """It holds until the next event, or the next user who is met."""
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
            self._unname(self.graph.forget(first))

    def recall(self, marks: Sequence[Mark], tombstones: Sequence[Tombstone]) -> None:
        """Add what is kept for longer than events are. Where the events know a post, they know best."""
        numbers = self.registry.add_posts(self.keys([mark.post_id for mark in marks], "post"))
        posts = self.registry.book.posts
        posts["case"][numbers] = [mark.case for mark in marks]
        is_seen = np.array([mark.is_seen for mark in marks], np.bool_)
        unseen = np.flatnonzero((posts["state"][numbers] == rules.UNSEEN) & is_seen)
        old, numbers = [marks[row] for row in unseen.tolist()], numbers[unseen]
        posts["state"][numbers] = rules.STANDING
        posts["author"][numbers] = self.keys(
            pl.Series([mark.author or None for mark in old], dtype=pl.String), "account"
        )
        posts["version"][numbers] = posts["deleted_until"][numbers] = [mark.version for mark in old]
        posts["digest"][numbers] = [mark.digest for mark in old]

        graves = np.array(tombstones, [("key", "u8"), ("until", "i8"), ("what", "i8")])
        accounts, graves = graves[graves["what"] == Buried.ACCOUNT], graves[graves["what"] != Buried.ACCOUNT]
        self.registry.add_erasures(accounts["key"], accounts["until"])
        numbers = self.registry.add_posts(graves["key"].copy())
        posts = self.registry.book.posts
        is_gone = posts["state"][numbers] != rules.STANDING
        graves, numbers = graves[is_gone], numbers[is_gone]
        posts["has_tombstone"][numbers] = True
        np.maximum.at(posts["state"], numbers, np.where(graves["what"] == Buried.POST, rules.GONE, rules.SEALED))
        np.maximum.at(posts["deleted_until"], numbers, graves["until"])

    def release(self, keys: Hashes, field: str) -> None:
        """These posts no longer have a `case`, or a tombstone, and so may be forgotten."""
        numbers = self.registry.post_numbers(keys)
        self.registry.book.posts[field][numbers[numbers != MISSING]] = 0

    def keys(self, values: Sequence[str] | pl.Series, subject: Subject) -> Hashes:
        return self._keys(pl.Series(values, dtype=pl.String), subject)

    def numbers(self, users: Sequence[str]) -> Users:
        """Of those who are known."""
        if not users:
            return NO_USERS
        numbers = self.registry.user_numbers(self.keys(users, "account"))
        return numbers[numbers != MISSING].astype(np.int32)

    def holders_of(self, key: Records) -> Users:
        """The user with this key, if they are known."""
        numbers = self.registry.user_numbers(np.array([key], np.uint64))
        return numbers[numbers != MISSING].astype(np.int32)

    def meet(self, keys: Hashes, names: Sequence[str]) -> Users:
        """Number users whom no kept event may name, such as followers who are silent."""
        numbers = self.registry.user_numbers(keys)
        is_new = (numbers == MISSING) | ~self.registry.book.users["is_named"][numbers]
        if is_new.any():
            numbers[is_new] = self.registry.add_users(keys[is_new])
            self._names += [None] * (len(self.registry.book.users) - len(self._names))
            for row in np.flatnonzero(is_new).tolist():
                self._names[numbers[row]] = names[row]
        return numbers.astype(np.int32)

    def is_named(self, users: Users) -> Mask:
        known = self.registry.book.users
        return known["is_named"][users] & ~known["is_erased"][users]

    def names(self, users: Users) -> list[str]:
        """Empty for someone who is erased, or who was only ever named by others."""
        return [self._names[user] or "" for user in users.tolist()]

    def _unname(self, users: Records) -> None:
        for user in users.tolist():
            if 0 <= user < len(self._names):
                self._names[user] = None
