"""Frames that wait on disk, as Parquet."""

import io
import weakref
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from sparseshield.scratch import naming_a_full_disk, scratch_file


class Spill:
    """One scratch file, which lasts for as long as any of its frames. One thread uses it."""

    def __init__(self) -> None:
        self._file = scratch_file()
        weakref.finalize(self, self._file.close)

    def put(self, frame: pl.DataFrame) -> "Spilled":
        content = io.BytesIO()
        codes = frame.with_columns(pl.col(pl.Categorical).cat.physical())  # their names stay in memory
        codes.write_parquet(content, compression="lz4", statistics=False)
        with naming_a_full_disk():
            start = self._file.seek(0, io.SEEK_END)
            size = self._file.write(content.getbuffer())
            self._file.flush()
        return Spilled(self, start, size, frame.select(pl.col(pl.Categorical)).clear())

    def content(self, start: int, size: int) -> bytes:
        self._file.seek(start)
        return self._file.read(size)


class Spilled(NamedTuple):
    spill: Spill
    start: int
    size: int
    categorical: pl.DataFrame  # those columns without rows, which keeps their names from being freed

    def read(self, columns: Sequence[str] = ()) -> pl.DataFrame:
        frame = pl.read_parquet(self.spill.content(self.start, self.size), columns=list(columns) or None)
        types = self.categorical.schema
        return frame.with_columns(pl.col(name).cat.to(types[name]) for name in frame.columns if name in types)
