"""Playing archives: as a source, or without their text as the history that the graph starts from."""

import logging
import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from hashlib import blake2b
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from sparseshield.errors import InputError
from sparseshield.inputs import Input, find_inputs
from sparseshield.posts import PostBatch, ReadLog, is_archive, read_batches
from sparseshield.posts.batch import PLACE
from sparseshield.posts.log import GENERATED_MARK
from sparseshield.posts.plain.follow_lists import is_follow_list
from sparseshield.posts.read.archives import read_follows
from sparseshield.service.sources.follower import BATCH_EVENTS, BATCH_SECONDS, Follower, SourceBatch
from sparseshield.service.sources.settings import ReplaySource
from sparseshield.times import SECOND, duration, machine_time

_DONE = -1  # stands in the cursor for all of a file's rows
_HISTORY_ROWS = 50_000  # in one batch of a history, which is not scored
_LONGEST_PAUSE = 10  # seconds of waiting, so that one stray date cannot hold up a replay for years
_log = logging.getLogger(__name__)


class _Schedule(NamedTuple):
    """The rows of a batch, in the order of playing."""

    times: NDArray[np.int64]  # in the archive, never falling
    frames: NDArray[np.int64]  # which of the batch's frames each row is from


class _Playhead(NamedTuple):
    archive_time: int
    played_at: float  # Unix time


class Archives:
    """Plays files one after another.

    The cursor gives the rows done for each file. It knows a file by its size and first bytes, so files may move.
    """

    def __init__(
        self,
        paths: Sequence[Path],
        *,
        speed: float | None = None,
        follows: Sequence[Path] = (),
        columns: Mapping[str, str] | None = None,
        text: bool = True,
        after_batch: Callable[[], None] = lambda: None,
    ) -> None:
        self._speed = speed
        self._columns = columns
        self._text = text
        self._after_batch = after_batch
        self._files = [file for path in follows for file in _files_at(path)]
        for file in self._files:  # a faulty header should stop the start
            next(read_follows(file, ReadLog()), None)
        self._follow_file_count = len(self._files)
        self._files += [file for path in paths for file in _archives_at(path, columns)]
        self._done: dict[str, int] = {}
        self._playhead: _Playhead | None = None

    def __call__(self, follower: Follower) -> None:
        self._done = msgspec.json.decode(follower.cursor or "{}")
        self._playhead = None
        for number, file in enumerate(self._files):
            try:
                self._play(file, follower, of_follows=number < self._follow_file_count or is_follow_list(file))
            except InputError as error:  # reading it again would not mend it
                _log.error("%s", error)
                follower.report_gap("an archive could not be read to its end; the log has the details", math.inf)

    def _play(self, file: Input, follower: Follower, *, of_follows: bool) -> None:
        head = file.head()
        key = blake2b(b"%d %b" % (file.size or 0, head), digest_size=8).hexdigest()
        if self._done.get(key) == _DONE:
            return
        generated = GENERATED_MARK in head
        log = ReadLog()
        if of_follows:
            batches = read_follows(file, log)
        else:
            batches = read_batches(file, log=log, text=self._text, columns=self._columns)
        rows_before = 0  # in the file's earlier batches
        for batch in batches:
            schedule = _schedule(batch)
            start = max(self._done.get(key, 0) - rows_before, 0)
            follower.sleep(0)
            while start < len(schedule.times):
                end, due = self._next_part(schedule.times, start)
                follower.sleep(max(due - time.time(), 0))
                events = _part(batch, schedule, start, end)
                self._done[key] = rows_before + end
                follower.submit(SourceBatch(events, _event_count(events), self._cursor, due, generated=generated))
                self._after_batch()
                start = end
            rows_before += len(schedule.times)
        self._done[key] = _DONE
        follower.submit(SourceBatch(PostBatch(), 0, self._cursor, None, log.skipped_count, log.generated))

    @property
    def _cursor(self) -> str:
        return msgspec.json.encode(self._done).decode()

    def _next_part(self, times: NDArray[np.int64], start: int) -> tuple[int, float]:
        """Return the row before which the next part ends, and the Unix time at which it is due."""
        end = min(start + (BATCH_EVENTS if self._text else _HISTORY_ROWS), len(times))
        if self._speed is None:
            return end, time.time()
        first = int(times[start])
        last = self._playhead or _Playhead(first, time.time())
        pause = max(first - last.archive_time, 0) / SECOND / self._speed
        self._playhead = _Playhead(max(first, last.archive_time), last.played_at + min(pause, _LONGEST_PAUSE))
        closes_at = self._playhead.archive_time + duration(BATCH_SECONDS * self._speed, SECOND)
        return min(end, int(times.searchsorted(closes_at, "right"))), self._playhead.played_at


class Reader(Archives):
    """Plays the archive of a `replay` source."""

    def __init__(self, source: ReplaySource) -> None:
        super().__init__([source.path], speed=source.speed, columns=source.columns)


def _files_at(path: Path) -> list[Input]:
    files = find_inputs(path)
    if any(file.size is None for file in files):
        raise InputError("a pipe cannot be resumed after a restart; send its events to POST /v1/events", file=path)
    return files


def _archives_at(path: Path, columns: Mapping[str, str] | None) -> list[Input]:
    files = _files_at(path)
    archives = []
    for file in files:
        try:
            is_wanted = is_archive(file, columns=columns) or is_follow_list(file)
        except InputError:
            if len(files) == 1:
                raise
            is_wanted = False
        if is_wanted:
            archives.append(file)
        elif len(files) > 1:
            _log.warning("%s: passed over, because it holds no posts or interactions", file)
    if not archives:
        raise InputError("holds no posts or interactions", file=path)
    return archives


def _schedule(batch: PostBatch) -> _Schedule:
    """Merge the rows of a batch's frames into one order, in which each frame keeps its own.

    So the old post inside a retweet comes where the file has it. An undated deletion comes last, unless it has a place.
    """
    frames = list(batch.frames.values())
    dates = [batch.posts.select(pl.coalesce("seen", "time")).to_series(), *(frame["time"] for frame in frames[1:])]
    dates = [column.set((column > machine_time()).fill_null(False), None) for column in dates]  # none in the future
    all_dates = pl.concat(dates)
    first = all_dates.min() or 0
    last = all_dates.max() or 0
    if PLACE in batch.posts:
        times = all_dates.fill_null(first).to_numpy()
        places = pl.concat([frame[PLACE].backward_fill().forward_fill() for frame in frames])
        order = np.argsort(places.fill_null(0).to_numpy(), kind="stable")
    else:
        filled = []
        for name, column in zip(batch.frames, dates, strict=True):
            if name == "removals":
                filled.append(column.cum_max().backward_fill().fill_null(last))
            else:
                filled.append(column.cum_max().forward_fill().fill_null(first))
        times = pl.concat(filled).to_numpy()
        order = np.argsort(times, kind="stable")
    frame_numbers = np.repeat(np.arange(len(frames)), [frame.height for frame in frames])
    return _Schedule(np.maximum.accumulate(times[order]), frame_numbers[order])


def _part(batch: PostBatch, schedule: _Schedule, start: int, end: int) -> PostBatch:
    """Return the rows from `start` to `end` of the schedule."""
    firsts = np.bincount(schedule.frames[:start], minlength=len(batch.frames)).tolist()
    counts = np.bincount(schedule.frames[start:end], minlength=len(batch.frames)).tolist()
    parts = zip(batch.frames.items(), firsts, counts, strict=True)
    frames: dict[str, Any] = {name: frame.slice(first, count) for (name, frame), first, count in parts}
    return replace(batch, **frames)


def _event_count(events: PostBatch) -> int:
    """Count the events behind the rows. A reply, quote or mention came in the same event as its post."""
    own = events.interactions["id"].is_in(events.posts["id"].implode()).sum()
    return sum(frame.height for frame in events.frames.values()) - int(own)
