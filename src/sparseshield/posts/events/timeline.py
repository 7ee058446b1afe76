"""A batch's rows as events, in the order in which they happened."""

import re
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sparseshield.growing import Records
from sparseshield.posts.batch import ALIAS, KINDS, PLACE, PRIVATE, SENDERS_HATE, PostBatch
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


class Timeline:
    """`events[n]` comes from row `rows[n]` of the batch's posts, interactions and removals, counted on through all.

    Live events all get the time at which they `arrived`. In an archive, each arrives at its own date.
    """

    def __init__(self, batch: PostBatch, keys: Keys = quick_keys, arrived: int | None = None) -> None:
        self.batch = batch
        self._ends = batch.posts.height, batch.posts.height + batch.interactions.height
        rows = unordered(batch, keys)
        events = rows.events
        if arrived is not None:
            without_future_dates(events, arrived)
        self.rows = np.arange(len(events))
        if len(events) and (arrived is None or not _is_one_event(batch, rows)):
            events["arrived"], turns = _arrivals(batch, rows)
            self.rows = arrival_order(rows, events["arrived"], turns, self._tie_breakers)
            for field in record.EVENT.names or ():  # one at a time, so that a long archive is not held twice
                events[field] = events[field][self.rows]
        if arrived is None:
            events["flags"] |= record.ARCHIVED
        else:
            events["arrived"] = arrived
        self.events: Records = events
        self._columns: dict[tuple[int, str], pl.Series] = {}

    def part(self, stretch: slice, follows: pl.DataFrame) -> "Timeline":
        """Some consecutive events, and the follows that go with them."""
        part = copy(self)
        vars(part).pop("_replies", None)
        part.batch = replace(self.batch, follows=follows)
        part.events = self.events[stretch]
        part.rows = self.rows[stretch]
        return part

    def post(self, event: int) -> dict[str, Any]:
        """The row of the posts that a version came from."""
        return self.batch.posts.row(int(self.rows[event]), named=True)

    def reply_of(self, event: int) -> int | None:
        """The event by which this version of a post answers another post."""
        keys, replies = self._replies
        place = int(keys.searchsorted(self.events["id"][event]))
        return int(replies[place]) if place < len(keys) and keys[place] == self.events["id"][event] else None

    def subject(self, event: int) -> str | None:
        """The id of the post that an interaction is with."""
        return self._cell(event, ("id", "post", "id"))

    @cached_property
    def _replies(self) -> tuple[NDArray[np.uint64], NDArray[np.int64]]:
        replies = np.flatnonzero(self.events["kind"] == record.REPLY)
        replies = replies[np.argsort(self.events["id"][replies])]
        return self.events["id"][replies], replies

    def is_post(self, event: int) -> bool:
        return self.rows[event] < self._ends[0]

    def id(self, event: int) -> str | None:
        return self._cell(event, ("id", "id", "id"))

    def user(self, event: int) -> str:
        """Who acted, or whose account goes."""
        return self._cell(event, ("author", "target", "account"))

    def names(self, events: NDArray[np.int64]) -> dict[int, str]:
        """Of the users who acted in these events, by key."""
        rows = self.rows[events]
        is_act = rows < self._ends[1]
        every = self.batch.posts["author"].to_list() + self.batch.interactions["target"].to_list()
        keys = self.events["user"][events[is_act]].tolist()
        return {key: every[row] for key, row in zip(keys, rows[is_act].tolist(), strict=True)}

    def place(self, event: int) -> int | None:
        """The line of a plain event in its message."""
        return self._cell(event, (PLACE, PLACE, PLACE)) if self.events[event]["flags"] & record.IN_ORDER else None

    def places(self) -> NDArray[np.int64]:
        """The same for all events, with -1 for none."""
        return np.concatenate([_places(frame) for frame in self.batch.event_frames])[self.rows]

    def _cell(self, event: int, names: tuple[str, str, str]) -> Any:
        row = int(self.rows[event])
        part = (row >= self._ends[0]) + (row >= self._ends[1])
        if (part, names[part]) not in self._columns:
            self._columns[part, names[part]] = self.batch.event_frames[part][names[part]]
        return self._columns[part, names[part]][row - (0, *self._ends)[part]]

    def _tie_breakers(self, rows: NDArray[np.int64]) -> list[pl.Series]:
        """Keys that depend neither on the input's order nor on the keys in use. Ids that count up stay in order."""
        posts, acts, removals = self.batch.posts, self.batch.interactions, self.batch.removals
        ids = pl.concat([frame["id"] for frame in (posts, acts, removals) if frame.height]).gather(rows)
        order = [ids.str.len_bytes(), ids] if ids.dtype == pl.String else [ids]
        acts_rows = rows - posts.height
        is_act = (acts_rows >= 0) & (acts_rows < acts.height)
        if is_act.any():
            order += _act_order(acts, np.where(is_act, acts_rows, 0))
        return order


def _act_order(acts: pl.DataFrame, rows: NDArray[np.int64]) -> list[pl.Series]:
    """A post's reply, quote and mentions go by kind, then as written. By name, they would change with pseudonyms."""
    acts = acts.select(pl.col("id", "kind", "source", "target").gather(rows))
    has_id = pl.col.id.is_not_null()
    kind = pl.when(has_id).then(pl.col.kind.to_physical())
    source = pl.when(~has_id | (pl.col.kind != "mention")).then(pl.col.source.cast(pl.String))
    return acts.select(kind, source, pl.col.target.cast(pl.String)).get_columns()


def _places(frame: pl.DataFrame) -> NDArray[np.int64]:
    return filled(frame[PLACE], -1, np.int64) if PLACE in frame else np.full(frame.height, -1)


def unordered(batch: PostBatch, keys: Keys = quick_keys) -> Unordered:
    """The posts, then the interactions, then the removals."""
    events = np.zeros(sum(frame.height for frame in batch.event_frames), record.EVENT)
    places = np.empty(len(events), np.int64)
    start = 0
    for frame, fill in zip(batch.event_frames, (_fill_posts, _fill_interactions, _fill_removals), strict=True):
        own = slice(start, start + frame.height)
        if frame.height:
            fill(events[own], frame, keys)
            places[own] = _places(frame)
        start = own.stop
    return Unordered(events, places)


def _arrivals(batch: PostBatch, rows: Unordered) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Their times and turns. A part of a longer history brings them along."""
    frames = [frame for frame in batch.event_frames if frame.height]
    if ARRIVAL in frames[0]:
        given = pl.concat(frame.select(ARRIVAL, TURN) for frame in frames)
        return given[ARRIVAL].to_numpy(), given[TURN].to_numpy()
    arrivals = arrivals_of(lambda: [rows])
    return arrivals.times, arrivals.turns


def _is_one_event(batch: PostBatch, rows: Unordered) -> bool:
    """A reply is two rows from one line, and its post comes first."""
    if len(rows.events) == 2 and batch.posts.height == 1:
        return bool(rows.places[0] == rows.places[1] >= 0)
    return len(rows.events) == 1


def with_digests(batch: PostBatch) -> PostBatch:
    """Add what tells a post's versions apart once their text has been dropped."""
    digests, lengths = text_digests(batch.posts["text"], quick_keys)
    return replace(batch, posts=batch.posts.with_columns(digest=digests, length=lengths))


def filled(column: pl.Series, missing: Any, dtype: Any) -> NDArray[Any]:
    if column.null_count() == len(column):
        return np.full(len(column), missing, dtype)
    if not column.has_nulls():
        return column.to_numpy()
    if len(column) < _FEW_ROWS:
        return np.array([missing if value is None else value for value in column.to_list()], dtype)
    return column.fill_null(missing).to_numpy()


def text_digests(texts: pl.Series, keys: Keys) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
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
        digests, lengths = filled(posts["digest"], 0, np.uint32), filled(posts["length"], 0, np.uint32)
    else:
        digests, lengths = text_digests(posts["text"], keys)
    events["digest"] = digests
    events["length"] = lengths
    flags = _flag(seen != NO_DATE, record.SEEN) | _flag((digests != 0) & (lengths == 0), record.WITHDRAWN)
    marks = {"flagged": record.FLAGGED, "suspected": record.SUSPECTED, "is_out_of_scope": record.UNSHOWN}
    for column, flag in marks.items():
        if column in posts:
            flags |= _flag(filled(posts[column], False, np.bool_), flag)
    if "hate" in posts and posts["hate"].has_nulls():
        flags |= _flag(posts["hate"].is_null().to_numpy(), record.UNSCORED)
    if SENDERS_HATE in posts:
        flags |= _flag(posts[SENDERS_HATE].is_not_null().to_numpy(), record.OWN_SCORE)
    events["flags"] = flags | _in_order(posts)


def _fill_interactions(events: Records, interactions: pl.DataFrame, keys: Keys) -> None:
    kinds = interactions["kind"]
    is_short = len(kinds) < _FEW_ROWS
    events["kind"] = [_KIND_NUMBERS[kind] for kind in kinds.to_list()] if is_short else kinds.to_physical().to_numpy()
    for field in "id", "post", "via":
        events[field] = keys(interactions[field], "post")
    events["user"] = keys(interactions["target"], "account")
    events["source"] = keys(interactions["source"], "account")
    events["time"] = filled(interactions["time"], NO_DATE, np.int64)
    events["version"] = NO_DATE
    passes_on = filled(interactions["passes_on"], False, np.bool_)
    events["flags"] = _flag(passes_on, record.PASSES_ON) | _in_order(interactions)


def _fill_removals(events: Records, removals: pl.DataFrame, keys: Keys) -> None:
    """A post that is made private is not deleted: it has a new version, which shows nothing."""
    kinds = removals["kind"].to_list()
    is_private = np.array([kind == PRIVATE for kind in kinds])
    accounts = keys(removals["account"], "account")
    times = filled(removals["time"], NO_DATE, np.int64)
    events["kind"] = np.where(is_private, record.POST, np.where(accounts != 0, record.ERASURE, record.DELETION))
    events["scope"] = [_SCOPES.get(kind, record.ANY_KIND) for kind in kinds]
    events["id"] = keys(removals["id"], "post")
    events["user"] = accounts | keys(removals["author"], "account")
    events["time"] = np.where(is_private, NO_DATE, times)
    events["version"] = np.where(is_private, times, NO_DATE)
    events["digest"] = is_private * PRIVATE_DIGEST
    events["flags"] = _flag(is_private, record.UNSHOWN | record.WITHDRAWN) | _in_order(removals)


def _in_order(frame: pl.DataFrame) -> NDArray[np.uint16] | np.uint16:
    return _flag(filled(frame[PLACE], -1, np.int64) >= 0, record.IN_ORDER) if PLACE in frame else np.uint16(0)
