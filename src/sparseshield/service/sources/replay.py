"""Playing archives: as a source, or without their text as the history that the graph starts from."""

import logging
import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from hashlib import blake2b
from pathlib import Path
from typing import Any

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
from sparseshield.service.sources.follower import BATCH_EVENTS, BATCH_SECONDS, Follower, Parcel
from sparseshield.service.sources.settings import Replay
from sparseshield.times import SECOND, duration, machine_time

Times = NDArray[np.int64]

_DONE = -1
_HISTORY_ROWS = 50_000
_LONGEST_PAUSE = 10  # seconds of waiting, so that one stray date cannot hold up a replay for years
_log = logging.getLogger(__name__)


class Archives:
    """The cursor gives the rows done for each file. It knows a file by its size and start, so files may move."""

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
        self._speed, self._columns, self._text, self._after_batch = speed, columns, text, after_batch
        self._files = [file for path in follows for file in _files_at(path)]
        for file in self._files:  # a faulty header should stop the start
            next(read_follows(file, ReadLog()), None)
        self._follow_file_count = len(self._files)
        self._files += [file for path in paths for file in _archives_at(path, columns)]
        self._done: dict[str, int] = {}
        self._head: tuple[int, float] | None = None  # a time in the archive, and when it is played

    def __call__(self, follower: Follower) -> None:
        self._done, self._head = msgspec.json.decode(follower.cursor or "{}"), None
        for number, file in enumerate(self._files):
            try:
                self._play(file, follower, of_follows=number < self._follow_file_count or is_follow_list(file))
            except InputError as error:  # reading it again would not mend it
                _log.error("%s", error)
                follower.report_gap("an archive could not be read to its end; the log has the details", math.inf)

    def _play(self, file: Input, follower: Follower, *, of_follows: bool) -> None:
        head, log, offset = file.head(), ReadLog(), 0
        key, generated = blake2b(b"%d %b" % (file.size or 0, head), digest_size=8).hexdigest(), GENERATED_MARK in head
        if self._done.get(key) == _DONE:
            return
        if of_follows:
            batches = read_follows(file, log)
        else:
            batches = read_batches(file, log=log, text=self._text, columns=self._columns)
        for batch in batches:
            times, frames, start = *_timeline(batch), max(self._done.get(key, 0) - offset, 0)
            follower.sleep(0)
            while start < len(times):
                end, due = self._next_part(times, start)
                follower.sleep(max(due - time.time(), 0))
                events, self._done[key] = _part(batch, frames, start, end), offset + end
                follower.hand_over(Parcel(events, _event_count(events), self._cursor, due, generated=generated))
                self._after_batch()
                start = end
            offset += len(times)
        self._done[key] = _DONE
        follower.hand_over(Parcel(PostBatch(), 0, self._cursor, None, log.skipped_count, log.generated))

    @property
    def _cursor(self) -> str:
        return msgspec.json.encode(self._done).decode()

    def _next_part(self, times: Times, start: int) -> tuple[int, float]:
        """Where it ends, and when it is due."""
        end, first = min(start + (BATCH_EVENTS if self._text else _HISTORY_ROWS), len(times)), int(times[start])
        if self._speed is None:
            return end, time.time()
        played, played_at = self._head or (first, time.time())
        due = played_at + min(max(first - played, 0) / SECOND / self._speed, _LONGEST_PAUSE)
        self._head = max(first, played), due
        return min(
            end, int(times.searchsorted(self._head[0] + duration(BATCH_SECONDS * self._speed, SECOND), "right"))
        ), due


class Reader(Archives):
    def __init__(self, source: Replay) -> None:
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


def _timeline(batch: PostBatch) -> tuple[Times, Times]:
    """When each row is played, in order, and which of the batch's frames it is from. Each frame keeps its own order.

    So the old post inside a retweet comes where the file has it. An undated deletion comes last, unless it has a place.
    """
    frames = list(batch.frames.values())
    dates = [batch.posts.select(pl.coalesce("seen", "time")).to_series(), *(frame["time"] for frame in frames[1:])]
    true = [times.set((times > machine_time()).fill_null(False), None) for times in dates]
    first = pl.concat(true).min() or 0
    last = pl.concat(true).max() or 0
    if PLACE in batch.posts:
        times = pl.concat(true).fill_null(first).to_numpy()
        places = pl.concat([frame[PLACE].backward_fill().forward_fill() for frame in frames])
        order = np.argsort(places.fill_null(0).to_numpy(), kind="stable")
    else:
        filled = [
            times.cum_max().backward_fill().fill_null(last)
            if name == "removals"
            else times.cum_max().forward_fill().fill_null(first)
            for name, times in zip(batch.frames, true, strict=True)
        ]
        times = pl.concat(filled).to_numpy()
        order = np.argsort(times, kind="stable")
    origins = np.repeat(np.arange(len(frames)), [frame.height for frame in frames])
    return np.maximum.accumulate(times[order]), origins[order]


def _part(batch: PostBatch, origins: Times, start: int, end: int) -> PostBatch:
    firsts = np.bincount(origins[:start], minlength=len(batch.frames)).tolist()
    counts = np.bincount(origins[start:end], minlength=len(batch.frames)).tolist()
    parts = zip(batch.frames.items(), firsts, counts, strict=True)
    frames: dict[str, Any] = {name: frame.slice(first, count) for (name, frame), first, count in parts}
    return replace(batch, **frames)


def _event_count(events: PostBatch) -> int:
    """A reply, quote or mention came in the same event as its post."""
    own = events.interactions["id"].is_in(events.posts["id"].implode()).sum()
    return sum(frame.height for frame in events.frames.values()) - int(own)
