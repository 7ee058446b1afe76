"""Frames that wait on disk, as Parquet."""

import io
import threading
import weakref
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from sparseshield.scratch import naming_a_full_disk, scratch_file


class Spill:
    """A scratch file of frames, which lasts for as long as any of them is referred to."""

    def __init__(self) -> None:
        self._file = scratch_file()
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def put(self, frame: pl.DataFrame) -> "Spilled":
        """Write a frame, and return the handle that reads it again."""
        content = io.BytesIO()
        codes = frame.with_columns(pl.col(pl.Categorical).cat.physical())  # their names stay in memory
        codes.write_parquet(content, compression="lz4", statistics=False)
        start = self._append(content.getbuffer())
        return Spilled(
            self, start, content.getbuffer().nbytes, frame.columns, frame.select(pl.col(pl.Categorical)).clear()
        )

    def __getstate__(self) -> bytes:
        """Another process gets a file of its own, with the same content."""
        return self.content(0, -1)

    def __setstate__(self, content: bytes) -> None:
        Spill.__init__(self)
        self._append(content)

    def content(self, start: int, size: int) -> bytes:
        with self._lock:
            self._file.seek(start)
            return self._file.read(size)

    def _append(self, content: bytes | memoryview) -> int:
        """Write the bytes, and return where they start."""
        with self._lock, naming_a_full_disk():
            start = self._file.seek(0, io.SEEK_END)
            self._file.write(content)
            self._file.flush()
        return start


class Spilled(NamedTuple):
    """Where a frame lies in a `Spill`."""

    spill: Spill
    start: int
    size: int
    columns: list[str]
    categorical: pl.DataFrame  # those columns without rows, which keeps their names from being freed

    def read(self, columns: Sequence[str] = ()) -> pl.DataFrame:
        """Read these columns, or all."""
        frame = pl.read_parquet(self.spill.content(self.start, self.size), columns=list(columns) or None)
        types = self.categorical.schema
        return frame.with_columns(pl.col(name).cat.to(types[name]) for name in frame.columns if name in types)
