"""All the rows of an archive, in the order in which they were read. Those of a large one lie on disk."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from sparseshield.posts.batch import PostBatch, joined
from sparseshield.posts.spill import Spill, Spilled

Change = Callable[[pl.DataFrame], pl.DataFrame]

MAX_HELD_BYTES = 1 << 30
MAX_HELD_ROWS = 4_000_000  # since the events that are made of them take several times their room
SPILLED_ROWS = 500_000  # in a batch on disk


@dataclass(frozen=True)
class Archive:
    """The batches of an archive. A frame is named as in a `PostBatch`: posts, interactions, removals or follows."""

    held: PostBatch  # the rows in memory: all of a small archive, and the last of a large one
    spilled: tuple[dict[str, Spilled], ...] = ()  # the batches before those, without their empty frames
    changes: tuple[tuple[str, Change], ...] = ()  # applied to the spilled frames of that name as they are read

    @classmethod
    def of(cls, batches: Iterable[PostBatch]) -> "Archive":
        """Collect the batches, and move them to disk once they pass `MAX_HELD_BYTES` or `MAX_HELD_ROWS`."""
        waiting: list[PostBatch] = []
        spilled: list[dict[str, Spilled]] = []
        spill = None
        size = 0
        row_count = 0
        for batch in batches:
            waiting.append(batch)
            size += sum(int(frame.estimated_size()) for frame in batch.frames.values())
            row_count += _row_count(batch)
            if not spill and (size > MAX_HELD_BYTES or row_count > MAX_HELD_ROWS):
                spill = Spill()
            while spill and (full := _take_full_batch(waiting)):
                spilled.append({name: spill.put(frame) for name, frame in full.frames.items() if frame.height})
        return cls(joined(waiting), tuple(spilled))

    def __iter__(self) -> Iterator[PostBatch]:
        for frames in self.spilled:
            read: dict[str, Any] = {name: self._read(name, frame) for name, frame in frames.items()}
            yield PostBatch(**read)
        yield self.held

    def frames(self, name: str, *columns: str) -> Iterator[pl.DataFrame]:
        """Yield that frame of each batch, whole or with only these columns."""
        for frames in self.spilled:
            if name in frames:
                yield self._read(name, frames[name], columns)
        held = self.held.frames[name]
        yield held.select(columns) if columns else held

    def columns(self, name: str, *columns: str) -> pl.DataFrame:
        """Return all rows of some columns, which must fit in memory."""
        return pl.concat(self.frames(name, *columns), rechunk=False)

    def may_have(self, name: str, column: str) -> bool:
        """Tell, without reading from disk, whether a frame of that name may have this column."""
        if any(changed_name == name for changed_name, _ in self.changes) or column in self.held.frames[name]:
            return True
        return any(column in frames[name].columns for frames in self.spilled if name in frames)

    def users(self) -> pl.Series:
        """Return everyone whom a post or an interaction names."""
        users: list[pl.Series] = []  # one column at most, so that repeats do not pile up
        for name, columns in ("posts", ["author"]), ("interactions", ["source", "target"]):
            for frame in self.frames(name, *columns):
                if frame.height:
                    users = [pl.concat([*users, *frame]).unique()]
        return users[0].drop_nulls() if users else pl.Series(dtype=pl.String)

    def changed(self, name: str, change: Change) -> "Archive":
        """Return the archive with `change` applied to each frame of that name that has rows."""
        frame = self.held.frames[name]
        frames: dict[str, Any] = {name: change(frame) if frame.height else frame}
        return Archive(replace(self.held, **frames), self.spilled, (*self.changes, (name, change)))

    def extended(self, batch: PostBatch) -> "Archive":
        return replace(self, held=joined([self.held, batch]))

    def _read(self, name: str, spilled: Spilled, columns: tuple[str, ...] = ()) -> pl.DataFrame:
        changes = [change for changed_name, change in self.changes if changed_name == name]
        frame = spilled.read(() if changes else columns)
        for change in changes:
            frame = change(frame)
        return frame.select(columns) if columns else frame


def _row_count(batch: PostBatch) -> int:
    return sum(frame.height for frame in batch.frames.values())


def _take_full_batch(waiting: list[PostBatch]) -> PostBatch | None:
    """Take the first of the batches out of the list as one, if they have enough rows."""
    row_count = 0
    for count, batch in enumerate(waiting, 1):
        row_count += _row_count(batch)
        if row_count >= SPILLED_ROWS:
            full = joined(waiting[:count])
            del waiting[:count]
            return full
    return None
