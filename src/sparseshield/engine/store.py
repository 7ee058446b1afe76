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


class TombstoneKind(IntEnum):
    """What a tombstone stands for."""

    POST = 0
    SEALED_POST = 1  # an erased user's
    ACCOUNT = 2


class Tombstone(NamedTuple):
    """The record of a deletion, which keeps a late copy from bringing the post or account back."""

    key: int
    until: int  # the latest date that the deletion covers
    what: TombstoneKind


class Mark(NamedTuple):
    """What the rules must know of a flagged post, also once its events have left the window."""

    case: int
    post_id: str
    author: str
    version: int
    digest: int
    is_seen: bool  # false if only a report has told of it


class Repost(NamedTuple):
    """A repost of a flagged post, which ranks last wherever the post does."""

    case: int
    key: int
    id: str | None  # unknown if it came before the flag
    user: str


class FollowEvent(NamedTuple):
    """A follow, a block, or the undoing of one. Users and the id are given by their keys, as signed integers."""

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
    """Who follows and blocks whom. It is false while it is empty."""

    def __bool__(self) -> bool: ...

    def take(self, events: Sequence[FollowEvent]) -> int:
        """Store the events, and return how many changed nothing."""

    def kinds_with_id(self, key: int) -> list[bool]:
        """Return `is_block` for each stored follow or block with this id."""

    def followers(self, source: int, most: int) -> Followers: ...

    def blocks_with(self, user: int) -> Hashes:
        """Return the keys of those who block this user, or whom this user blocks."""

    def forget_user(self, user: int) -> None: ...


class EstimateStore(Protocol):
    def add(self, case_id: int, due: int, estimated: float) -> None: ...

    def due(self, now: int) -> list[int]:
        """Return the ids of a few cases whose estimates are due to be checked."""

    def settle(self, case_id: int, seen: int | None) -> None:
        """Record what the plan would really have saved, or with None drop its estimate."""

    def totals(self) -> tuple[float, float]:
        """Return the estimated and the seen savings, summed over the latest settled cases."""


class TrialStore(Protocol):
    def start(self, case_id: int, trial: Trial) -> None: ...

    def count_passes(self, case_id: int, passes: int, planned_passes: int) -> None:
        """Add to a trial's counts. Nothing happens for a case that is in no trial."""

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
        """Store a new case, and return it with its id."""

    def save(self, before: Case, after: Case, now: int) -> Case:
        """Store a change to a case, and make the feeds follow `after.shielded`."""

    def most_urgent(self, now: int) -> Case | None:
        """Return the due case with most at stake."""

    def by_authors(self, authors: Sequence[str], open_at: int | None = None) -> list[Case]: ...

    def shielding(self, users: Sequence[str]) -> list[Case]: ...

    def at_cap(self, users: Sequence[str], cap: int, since: int) -> list[str]: ...

    def shields_by_author(self, users: Sequence[str], since: int) -> list[tuple[str, str, int]]:
        """Return rows of a user, an author, and how often that user was shielded from that author's posts."""

    def oldest_quiet(self, user: str, author: str, since: int) -> int | None:
        """Return the id of the first such case whose post nobody has reposted or confirmed."""

    def held_out_with(self, user: str, now: int) -> list[Case]:
        """Return the open cases that are held out, and whose plans may name this user."""

    def add_reposts(self, reposts: Sequence[Repost]) -> None: ...

    def remove_reposts(self, reposts: Sequence[tuple[int, int]]) -> None:
        """Remove reposts, each given as the id of its case and its own key."""

    def bury(self, tombstones: Sequence[Tombstone]) -> None: ...

    def forget_posts(self, posts: Sequence[str]) -> None: ...

    def forget_user(self, user: str, now: int) -> None: ...

    def forget_parents_by(self, author: int) -> None:
        """Blank every case's `parent` that is by this author, since a post's id may name its author."""

    def being_forgotten(self) -> list[str]:
        """Return the erased users whom some ended plans may still name."""


class Feeds(Protocol):
    """Says which posts and users are in a feed that we rank, where not all of them are."""

    def carries(self, post: str) -> bool: ...

    def read_by(self, users: Iterable[str]) -> set[str]: ...
