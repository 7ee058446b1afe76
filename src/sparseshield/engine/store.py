"""What the engine needs of whatever keeps its cases, and of the feeds that obey them."""

from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from sparseshield.engine.allowance import DemandStore
from sparseshield.engine.case import Case
from sparseshield.engine.history import Entry
from sparseshield.engine.holdout import Trial
from sparseshield.posts.events.keys import Hashes


class Buried(IntEnum):
    POST = 0
    SEALED_POST = 1  # an erased user's
    ACCOUNT = 2


class Tombstone(NamedTuple):
    key: int
    until: int  # the latest date that the deletion covers
    what: Buried


class Mark(NamedTuple):
    """What the rules must know of a flagged post, also once its events have left the window."""

    case: int
    post_id: str
    author: str
    version: int
    digest: int
    is_seen: bool  # false if only a report has told of it


class Repost(NamedTuple):
    case: int
    key: int
    id: str | None  # unknown if it came before the flag
    user: str


class FollowEvent(NamedTuple):
    """A follow, a block, or the undoing of one. Keys are signed here."""

    user: int | None
    source: int | None  # None if only the `id` says what is undone
    is_block: bool
    id: int | None
    name: str | None  # the user's, unless it is undone
    since: int
    undone_at: int | None


class Followers(NamedTuple):
    keys: Hashes
    since: NDArray[np.int64]
    names: Sequence[str]


class FollowStore(Protocol):
    def __bool__(self) -> bool: ...

    def take(self, events: Sequence[FollowEvent]) -> int: ...

    def kinds_with_id(self, key: int) -> list[bool]: ...

    def followers(self, source: int, most: int) -> Followers: ...

    def apart_from(self, user: int) -> Hashes: ...

    def forget_user(self, user: int) -> None: ...


class EstimateStore(Protocol):
    def add(self, case_id: int, due: int, estimated: float) -> None: ...

    def due(self, now: int) -> list[int]:
        """A few of the cases that wait to be settled."""

    def settle(self, case_id: int, seen: int | None) -> None: ...

    def totals(self) -> tuple[float, float]: ...


class TrialStore(Protocol):
    def start(self, case_id: int, trial: Trial) -> None: ...

    def count_passes(self, case_id: int, passes: int, planned_passes: int) -> None:
        """Nothing happens for a case that is in no trial."""

    def drop(self, case_id: int) -> None: ...

    def latest(self) -> list[Trial]: ...


class HistoryStore(Protocol):
    def add(self, entry: Entry) -> None: ...

    def of(self, case_id: int) -> list[Entry]: ...


class Store(Protocol):
    @property
    def follows(self) -> FollowStore: ...

    @property
    def demands(self) -> DemandStore: ...

    @property
    def estimates(self) -> EstimateStore: ...

    @property
    def trials(self) -> TrialStore: ...

    @property
    def history(self) -> HistoryStore: ...

    def get(self, case_id: int) -> Case | None: ...

    def add(self, case: Case) -> Case:
        """Returns it with its id."""

    def save(self, before: Case, after: Case, now: int) -> Case:
        """Also makes the feeds follow `after.shielded`."""

    def most_urgent(self, now: int) -> Case | None:
        """Of the cases that are due, the one with most at stake."""

    def by_authors(self, authors: Sequence[str], open_at: int | None = None) -> list[Case]: ...

    def shielding(self, users: Sequence[str]) -> list[Case]: ...

    def at_cap(self, users: Sequence[str], cap: int, since: int) -> list[str]: ...

    def shields_by_author(self, users: Sequence[str], since: int) -> list[tuple[str, str, int]]:
        """Each user, an author, and how often the one was shielded from the other."""

    def oldest_quiet(self, user: str, author: str, since: int) -> int | None:
        """Of those cases, the first that nobody has reposted or confirmed."""

    def held_out_with(self, user: str, now: int) -> list[Case]:
        """The open cases that are held out, and whose plans may name this user."""

    def add_reposts(self, reposts: Sequence[Repost]) -> None: ...

    def remove_reposts(self, reposts: Sequence[tuple[int, int]]) -> None:
        """Each is a case and a key."""

    def bury(self, tombstones: Sequence[Tombstone]) -> None: ...

    def forget_posts(self, posts: Sequence[str]) -> None: ...

    def forget_user(self, user: str, now: int) -> None: ...

    def forget_parents_by(self, author: int) -> None:
        """A post's id may name its author."""

    def being_forgotten(self) -> list[str]:
        """Erased users whom some ended plans may still name."""


class Feeds(Protocol):
    """Where only some posts and users are in a feed that we rank."""

    def carries(self, post: str) -> bool: ...

    def read_by(self, users: Iterable[str]) -> set[str]: ...
