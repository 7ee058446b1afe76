"""A batch's rows as events, in the order in which they happened."""

import re
from bisect import bisect_right
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sparseshield.growing import Records
from sparseshield.posts.batch import ALIAS, KINDS, NO_PLACE, PLACE, PRIVATE, SENDERS_HATE, PostBatch
from sparseshield.posts.events import record
from sparseshield.posts.events.arrivals import Unordered, arrival_order, arrivals_of
from sparseshield.posts.events.dates import without_future_dates
from sparseshield.posts.events.keys import Keys, quick_keys
from sparseshield.times import NO_DATE

_FEW_ROWS = 300  # below this, Python is done before a Polars query has started
_KIND_NUMBERS = {kind: number for number, kind in enumerate(KINDS)}
_SCOPES = {"post": record.POST, "repost": record.REPOST, "like": record.LIKE}
_CUT = re.compile(r"… ?https?://[^ ]{1,40}$")  # the link to the rest does not make a copy fuller
PRIVATE_DIGEST = 2  # those of texts are odd
ARRIVAL, TURN = "arrival", "turn"  # columns of a part of a history


_POSTS, _INTERACTIONS, _REMOVALS = range(3)  # as in `PostBatch.event_frames`
_FLAG_OF_COLUMN = {"flagged": record.FLAGGED, "suspected": record.SUSPECTED, "is_out_of_scope": record.UNSHOWN}


class _Columns(NamedTuple):
    """The column that holds one fact about an event, in each frame."""

    posts: str
    interactions: str
    removals: str


_ID = _Columns("id", "id", "id")
_SUBJECT = _Columns("id", "post", "id")
_USER = _Columns("author", "target", "account")
_PLACE = _Columns(PLACE, PLACE, PLACE)


class Timeline:
    """A batch's events in their order of arrival, with a way back from each event to its row.

    `events[n]` comes from row `rows[n]` of the batch's posts, interactions and removals, counted on through all three.
    Live events all get the time at which they `arrived`. In an archive, each arrives at its own date.
    """

    def __init__(self, batch: PostBatch, keys: Keys = quick_keys, arrived: int | None = None) -> None:
        self.batch = batch
        self._starts = (0, batch.posts.height, batch.posts.height + batch.interactions.height)  # of each frame's rows
        rows = unordered(batch, keys)
        events = rows.events
        if arrived is not None:
            without_future_dates(events, arrived)
        self.rows = np.arange(len(events))
        if len(events) and (arrived is None or not _is_one_event(batch, rows)):
            events["arrived"], turns = _arrivals(batch, rows)
            self.rows = arrival_order(rows, events["arrived"], turns, self._tie_breakers)
            events = events.take(self.rows)
        if arrived is None:
            events["flags"] |= record.ARCHIVED
        else:
            events["arrived"] = arrived
        self.events: Records = events
        self._columns: dict[tuple[int, str], pl.Series] = {}  # Polars is slow to look one up

    def part(self, stretch: slice, follows: pl.DataFrame) -> "Timeline":
        """Return a timeline of some consecutive events, and the follows that go with them."""
        part = copy(self)
        vars(part).pop("_replies", None)
        part.batch = replace(self.batch, follows=follows)
        part.events = self.events[stretch]
        part.rows = self.rows[stretch]
        return part

    def post(self, event: int) -> dict[str, Any]:
        """Return the row of the posts that a version came from."""
        return self.batch.posts.row(int(self.rows[event]), named=True)

    def reply_of(self, event: int) -> int | None:
        """Return the event by which this version of a post answers another post, if it does."""
        keys, replies = self._replies
        key = self.events["id"][event]
        place = int(keys.searchsorted(key))
        return int(replies[place]) if place < len(keys) and keys[place] == key else None

    @cached_property
    def _replies(self) -> tuple[NDArray[np.uint64], NDArray[np.int64]]:
        """The keys of all replies, sorted, and their events."""
        replies = np.flatnonzero(self.events["kind"] == record.REPLY)
        replies = replies[np.argsort(self.events["id"][replies])]
        return self.events["id"][replies], replies

    def is_post(self, event: int) -> bool:
        return self.rows[event] < self._starts[_INTERACTIONS]

    def id(self, event: int) -> str | None:
        return self._cell(event, _ID)

    def subject(self, event: int) -> str | None:
        """Return the id of the post that an interaction is with."""
        return self._cell(event, _SUBJECT)

    def user(self, event: int) -> str:
        """Return who acted, or whose account is deleted."""
        return self._cell(event, _USER)

    def names(self, events: NDArray[np.int64]) -> dict[int, str]:
        """Return the names of the users who acted in these events, by key."""
        rows = self.rows[events]
        is_act = rows < self._starts[_REMOVALS]
        every = self.batch.posts["author"].to_list() + self.batch.interactions["target"].to_list()
        keys = self.events["user"][events[is_act]].tolist()
        return {key: every[row] for key, row in zip(keys, rows[is_act].tolist(), strict=True)}

    def place(self, event: int) -> int | None:
        """Return the line of a plain event in its message, and None for any other event."""
        return self._cell(event, _PLACE) if self.events[event]["flags"] & record.IN_ORDER else None

    def places(self) -> NDArray[np.int64]:
        """Return the place of every event, or `NO_PLACE`."""
        return np.concatenate([places_of(frame) for frame in self.batch.event_frames])[self.rows]

    def _cell(self, event: int, columns: _Columns) -> Any:
        row = int(self.rows[event])
        frame = bisect_right(self._starts, row) - 1
        name = columns[frame]
        if (frame, name) not in self._columns:
            self._columns[frame, name] = self.batch.event_frames[frame][name]
        return self._columns[frame, name][row - self._starts[frame]]

    def _tie_breakers(self, rows: NDArray[np.int64]) -> list[pl.Series]:
        """Return sort keys that depend on neither the input's order nor the hashes. Ids that count up stay in order."""
        acts = self.batch.interactions
        ids = pl.concat([frame["id"] for frame in self.batch.event_frames if frame.height]).gather(rows)
        order = [ids.str.len_bytes(), ids] if ids.dtype == pl.String else [ids]
        acts_rows = rows - self._starts[_INTERACTIONS]
        is_act = (acts_rows >= 0) & (acts_rows < acts.height)
        if is_act.any():
            order += _act_order(acts, np.where(is_act, acts_rows, 0))
        return order


def _act_order(acts: pl.DataFrame, rows: NDArray[np.int64]) -> list[pl.Series]:
    """Return sort keys for interactions. A post's mentions stay as written, since pseudonyms would reorder names."""
    acts = acts.select(pl.col("id", "kind", "source", "target").gather(rows))
    has_id = pl.col.id.is_not_null()
    kind = pl.when(has_id).then(pl.col.kind.to_physical())
    source = pl.when(~has_id | (pl.col.kind != "mention")).then(pl.col.source.cast(pl.String))
    return acts.select(kind, source, pl.col.target.cast(pl.String)).get_columns()


def places_of(frame: pl.DataFrame) -> NDArray[np.int64]:
    """Return each row's place in its stream, or `NO_PLACE`."""
    return filled(frame[PLACE], NO_PLACE, np.int64) if PLACE in frame else np.full(frame.height, NO_PLACE)


def unordered(batch: PostBatch, keys: Keys = quick_keys) -> Unordered:
    """Turn a batch into events: the posts, then the interactions, then the removals."""
    events = np.zeros(sum(frame.height for frame in batch.event_frames), record.EVENT)
    places = np.empty(len(events), np.int64)
    start = 0
    for frame, fill in zip(batch.event_frames, (_fill_posts, _fill_interactions, _fill_removals), strict=True):
        own = slice(start, start + frame.height)
        if frame.height:
            fill(events[own], frame, keys)
            places[own] = places_of(frame)
        start = own.stop
    return Unordered(events, places)


def _arrivals(batch: PostBatch, rows: Unordered) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return the events' times of arrival and turns. A part of a longer history brings them along."""
    frames = [frame for frame in batch.event_frames if frame.height]
    if ARRIVAL in frames[0]:
        given = pl.concat(frame.select(ARRIVAL, TURN) for frame in frames)
        return given[ARRIVAL].to_numpy(), given[TURN].to_numpy()
    arrivals = arrivals_of(lambda: [rows])
    return arrivals.times, arrivals.turns


def _is_one_event(batch: PostBatch, rows: Unordered) -> bool:
    """Tell whether there is nothing to sort. A reply is two rows from one line, and its post comes first."""
    if len(rows.events) == 2 and batch.posts.height == 1:
        return bool(rows.places[0] == rows.places[1] != NO_PLACE)
    return len(rows.events) == 1


def with_digests(batch: PostBatch) -> PostBatch:
    """Add what tells a post's versions apart once their text has been dropped."""
    digests, lengths = text_digests(batch.posts["text"], quick_keys)
    return replace(batch, posts=batch.posts.with_columns(digest=digests, length=lengths))


def filled(column: pl.Series, missing: Any, dtype: Any) -> NDArray[Any]:
    """Return a column as an array, with `missing` for each null, by the quickest way for its size."""
    if column.null_count() == len(column):
        return np.full(len(column), missing, dtype)
    if not column.has_nulls():
        return column.to_numpy()
    if len(column) < _FEW_ROWS:
        return np.array([missing if value is None else value for value in column.to_list()], dtype)
    return column.fill_null(missing).to_numpy()


def text_digests(texts: pl.Series, keys: Keys) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    """Return each text's digest, which is odd, or 0 if the text is unknown, and each text's length in bytes."""
    hashes = keys(texts, "text")
    if len(texts) < _FEW_ROWS:
        lengths = np.array([len(_CUT.sub("…", text or "").encode()) for text in texts.to_list()], np.uint32)
    else:
        lengths = filled(texts.str.replace(_CUT.pattern, "…").str.len_bytes(), 0, np.uint32)
    return hashes.astype(np.uint32) | (hashes != 0), lengths


def _flag(is_set: NDArray[np.bool_], flag: int) -> NDArray[np.uint16]:
    return is_set * np.uint16(flag)


def _fill_posts(events: Records, posts: pl.DataFrame, keys: Keys) -> None:
    seen = filled(posts["seen"], NO_DATE, np.int64)
    edited = filled(posts["edited"], NO_DATE, np.int64)
    events["kind"] = record.POST
    events["id"] = keys(posts["id"], "post")
    events["user"] = keys(posts["author"], "account")
    events["time"] = np.where(seen != NO_DATE, seen, filled(posts["time"], NO_DATE, np.int64))
    events["version"] = np.where(edited != NO_DATE, edited, seen)
    if ALIAS in posts:
        events["via"] = keys(posts[ALIAS], "post")
    if "digest" in posts:
        digests = filled(posts["digest"], 0, np.uint32)
        lengths = filled(posts["length"], 0, np.uint32)
    else:
        digests, lengths = text_digests(posts["text"], keys)
    events["digest"] = digests
    events["length"] = lengths
    flags = _flag(seen != NO_DATE, record.SEEN) | _flag((digests != 0) & (lengths == 0), record.WITHDRAWN)
    for column, flag in _FLAG_OF_COLUMN.items():
        if column in posts:
            flags |= _flag(filled(posts[column], False, np.bool_), flag)
    if "hate" in posts and posts["hate"].has_nulls():
        flags |= _flag(posts["hate"].is_null().to_numpy(), record.UNSCORED)
    if SENDERS_HATE in posts:
        flags |= _flag(posts[SENDERS_HATE].is_not_null().to_numpy(), record.OWN_SCORE)
    events["flags"] = flags | _in_order(posts)


def _fill_interactions(events: Records, interactions: pl.DataFrame, keys: Keys) -> None:
    kinds = interactions["kind"]
    if len(kinds) < _FEW_ROWS:
        events["kind"] = [_KIND_NUMBERS[kind] for kind in kinds.to_list()]
    else:
        events["kind"] = kinds.to_physical().to_numpy()
    for field in "id", "post", "via":
        events[field] = keys(interactions[field], "post")
    events["user"] = keys(interactions["target"], "account")
    events["source"] = keys(interactions["source"], "account")
    events["time"] = filled(interactions["time"], NO_DATE, np.int64)
    events["version"] = NO_DATE
    passes_on = filled(interactions["passes_on"], False, np.bool_)
    events["flags"] = _flag(passes_on, record.PASSES_ON) | _in_order(interactions)


def _fill_removals(events: Records, removals: pl.DataFrame, keys: Keys) -> None:
    """Fill in deletions and erasures. A post that is made private gets a new version instead, which shows nothing."""
    kinds = removals["kind"].to_list()
    is_private = np.array([kind == PRIVATE for kind in kinds])
    accounts = keys(removals["account"], "account")
    times = filled(removals["time"], NO_DATE, np.int64)
    events["kind"] = np.where(accounts != 0, record.ERASURE, record.DELETION)
    events["kind"][is_private] = record.POST
    events["scope"] = [_SCOPES.get(kind, record.ANY_KIND) for kind in kinds]
    events["id"] = keys(removals["id"], "post")
    events["user"] = accounts | keys(removals["author"], "account")
    events["time"] = np.where(is_private, NO_DATE, times)
    events["version"] = np.where(is_private, times, NO_DATE)
    events["digest"] = np.where(is_private, PRIVATE_DIGEST, 0)
    events["flags"] = _flag(is_private, record.UNSHOWN | record.WITHDRAWN) | _in_order(removals)


def _in_order(frame: pl.DataFrame) -> NDArray[np.uint16] | np.uint16:
    return _flag(places_of(frame) != NO_PLACE, record.IN_ORDER) if PLACE in frame else np.uint16(0)
