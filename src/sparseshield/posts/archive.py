"""All the rows of an archive, in the order in which they were read. Those of a large one lie on disk."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from sparseshield.posts.batch import PostBatch, joined
from sparseshield.posts.spill import Spill, Spilled

Change = Callable[[pl.DataFrame], pl.DataFrame]

MOST_HELD_BYTES = 1 << 30
SPILLED_ROWS = 500_000  # in a batch on disk


@dataclass(frozen=True)
class Archive:
    """A frame is named as in a `PostBatch`: posts, interactions, removals or follows."""

    held: PostBatch  # the last rows, and of a small archive all
    spilled: tuple[dict[str, Spilled], ...] = ()  # the frames of each batch before, unless they are empty
    changes: tuple[tuple[str, Change], ...] = ()  # which are made to those as they are read

    @classmethod
    def of(cls, batches: Iterable[PostBatch]) -> "Archive":
        waiting: list[PostBatch] = []
        spilled: list[dict[str, Spilled]] = []
        spill = None
        size = 0
        for batch in batches:
            waiting.append(batch)
            size += sum(int(frame.estimated_size()) for frame in batch.frames.values())
            if not spill and size > MOST_HELD_BYTES:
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
        """That frame of each batch, whole or with only these columns."""
        for frames in self.spilled:
            if name in frames:
                yield self._read(name, frames[name], columns)
        held = self.held.frames[name]
        yield held.select(columns) if columns else held

    def columns(self, name: str, *columns: str) -> pl.DataFrame:
        """Some narrow columns, with all their rows."""
        return pl.concat(self.frames(name, *columns), rechunk=False)

    def users(self) -> pl.Series:
        """Everyone whom a post or an interaction names."""
        users = None
        for name, columns in ("posts", ["author"]), ("interactions", ["source", "target"]):
            for frame in self.frames(name, *columns):
                if frame.height:
                    users = pl.concat([*([] if users is None else [users]), *frame]).unique()
        return pl.Series(dtype=pl.String) if users is None else users.drop_nulls()

    def changed(self, name: str, change: Change) -> "Archive":
        """`change` gets each frame of that name that has rows."""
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


def _take_full_batch(waiting: list[PostBatch]) -> PostBatch | None:
    """Take the first of the batches out of the list as one, if they have enough rows."""
    row_count = 0
    for count, batch in enumerate(waiting, 1):
        row_count += sum(frame.height for frame in batch.frames.values())
        if row_count >= SPILLED_ROWS:
            full = joined(waiting[:count])
            del waiting[:count]
            return full
    return None
