"""An archive's events in their order of arrival, a part at a time."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from sparseshield import progress
from sparseshield.posts.archive import Archive
from sparseshield.posts.batch import NO_PLACE, PostBatch, joined
from sparseshield.posts.events.arrivals import Arrivals, Rows, arrivals_of
from sparseshield.posts.events.dates import Times, without_false_dates
from sparseshield.posts.events.keys import Hashes, KeySet, Subject, quick_keys
from sparseshield.posts.events.registry import Registry
from sparseshield.posts.events.timeline import ARRIVAL, TURN, Timeline, filled, places_of, unordered
from sparseshield.posts.log import ReadLog
from sparseshield.posts.own_scores import with_shared_scores
from sparseshield.posts.scope import Scope
from sparseshield.posts.spill import Spill, Spilled
from sparseshield.posts.stand_ins import with_stand_ins_throughout
from sparseshield.scratch import Pages
from sparseshield.times import DAY, FOREVER, NO_DATE, machine_time

PART_EVENTS = 500_000
_PART = "part"  # a working column: the number of each row's part


class _NamedFrame(NamedTuple):
    name: str  # as in a `PostBatch`
    frame: Spilled


def in_scope(archive: Archive, scope: Scope, log: ReadLog) -> Archive:
    """Prepare an archive for a `History`: apply the scope, share scores, drop false dates and give reposts a post."""
    archive = without_false_dates(with_shared_scores(archive), log)
    return with_stand_ins_throughout(scope.of(archive, log))


class History:
    """All events of an archive in order, as a series of timelines called parts, whose follows are dated and sorted.

    The parts lie on disk if the archive does. `flagged` holds the keys of the posts that have a flagged version.

    Events that arrive at one time are in one part. Where the parts end depends on those times alone, so the results
    are the same in memory and on disk, and in any order of the files.
    """

    def __init__(self, archive: Archive) -> None:
        self.is_spilled = bool(archive.spilled)
        self.has_follows = any(follows.height for follows in archive.frames("follows", "time"))
        self._flagged_keys: list[Hashes] = []  # collected on the way, which spares a large archive one more reading
        self._held: list[Timeline] = []
        self._parts: list[list[_NamedFrame]] = []
        self._part_starts: Times = np.zeros(0, np.int64)  # but for the first
        if self.is_spilled:
            self._spill(archive)
        else:
            self._hold(archive)
        self.flagged = KeySet(self._flagged_keys)
        self._flagged_keys.clear()

    def __iter__(self) -> Iterator[Timeline]:
        """Yield the parts in order. The caller must not change their events."""
        yield from self._held
        for part in self._parts:
            frames: list[dict[str, Any]] = [{name: spilled.read()} for name, spilled in part]
            batch = joined(PostBatch(**frame) for frame in frames)
            yield Timeline(replace(batch, follows=batch.follows.sort("time", maintain_order=True)))

    def new_registry(self, window: int = FOREVER) -> Registry:
        """Return an empty registry with room for the events of a window. It lies on disk if they do."""
        starts = self._part_starts
        part_count = int((starts.searchsorted(starts + window + DAY) - np.arange(len(starts))).max(initial=0)) + 1
        room = self.event_count if part_count > len(starts) else min(self.event_count, part_count * PART_EVENTS)
        return Registry(Pages(on_disk=self.is_spilled), room)

    def _note_flagged(self, posts: pl.DataFrame) -> None:
        if "flagged" in posts:
            self._flagged_keys.append(quick_keys(posts.filter("flagged")["id"]))

    def _hold(self, archive: Archive) -> None:
        self._note_flagged(archive.held.posts)
        timeline = Timeline(archive.held)
        self.event_count = len(timeline.events)
        self.start = int(timeline.events[0]["arrived"]) if self.event_count else 0
        if not self.event_count:
            return
        arrivals = np.ascontiguousarray(timeline.events["arrived"])
        follows = archive.held.follows
        if follows.height:
            places = timeline.places()
            in_stream = np.flatnonzero(places != NO_PLACE)
            dated = _FollowDating(archive, arrivals, in_stream, places[in_stream])
            follows = dated(follows).sort("time", maintain_order=True)
        bounds = self._part_starts = _bounds(arrivals)
        event_cuts = pairwise([0, *arrivals.searchsorted(bounds), None])
        follow_cuts = pairwise([0, *follows["time"].to_numpy().searchsorted(bounds), None])
        for own_events, own_follows in zip(event_cuts, follow_cuts, strict=True):
            self._held.append(timeline.part(slice(*own_events), follows[slice(*own_follows)]))

    def _spill(self, archive: Archive) -> None:
        with progress.task("Finding the order of events", None):
            arrivals = arrivals_of(lambda: (unordered(batch, _keys_of_posts) for batch in archive))
        self.event_count = len(arrivals.times)
        self.start = int(arrivals.times.min()) if self.event_count else 0
        if not self.event_count:
            return
        dated = _FollowDating(archive, arrivals.times, arrivals.in_stream, arrivals.places)
        bounds = self._part_starts = _bounds(np.sort(arrivals.times))
        self._parts = [[] for _ in range(len(bounds) + 1)]
        spill = Spill()
        for name, frame in _with_arrivals(archive, arrivals, dated):
            if name == "posts":
                self._note_flagged(frame)
            times = frame["time" if name == "follows" else ARRIVAL].to_numpy()
            numbered = frame.with_columns(pl.Series(_PART, bounds.searchsorted(times, "right")))
            for (number,), rows in numbered.partition_by(_PART, as_dict=True, include_key=False).items():
                self._parts[number].append(_NamedFrame(name, spill.put(rows)))


def _keys_of_posts(values: pl.Series, subject: Subject) -> Hashes:
    """Hash the ids of posts only, since who acted has no bearing on when an event arrives."""
    return quick_keys(values) if subject == "post" else np.zeros(len(values), np.uint64)


def _bounds(ascending_arrivals: Times) -> Times:
    """Return the time at which each part but the first begins."""
    return np.unique(ascending_arrivals[::PART_EVENTS])[1:]


class _FollowDating:
    """Dates the follows that lack a true date: as the line before them, or before all events if they have no place."""

    def __init__(self, archive: Archive, arrivals: Times, in_stream: Rows, places: Rows) -> None:
        earliest = archive.columns("follows", "time").select(pl.col.time.min()).item()
        start = int(arrivals.min())
        if earliest is not None:
            start = min(start, earliest - 1)
        by_place = np.argsort(places, kind="stable")
        self._places = places[by_place]
        self._clock = np.maximum.accumulate(np.append(start, arrivals[in_stream[by_place]]))  # before each place
        self._latest = max(machine_time() + DAY, int(arrivals.max()))

    def __call__(self, follows: pl.DataFrame) -> pl.DataFrame:
        dates = filled(follows["time"], NO_DATE, np.int64)
        stand_ins = self._clock[self._places.searchsorted(places_of(follows))]
        lacks_date = (dates == NO_DATE) | (dates > self._latest)
        return follows.with_columns(time=np.where(lacks_date, stand_ins, dates))


def _with_arrivals(archive: Archive, arrivals: Arrivals, dated: _FollowDating) -> Iterator[tuple[str, pl.DataFrame]]:
    """Yield the name of each frame that has rows, and the frame with the time at which each row arrives."""
    start = 0
    with progress.task("Putting events in order", len(arrivals.times)) as advance:
        for batch in archive:
            for name, frame in batch.frames.items():
                if name == "follows" and frame.height:
                    yield name, dated(frame)
                elif frame.height:
                    own = slice(start, start + frame.height)
                    columns = pl.Series(ARRIVAL, arrivals.times[own]), pl.Series(TURN, arrivals.turns[own])
                    yield name, frame.with_columns(columns)
                    start = own.stop
                    advance(frame.height)
