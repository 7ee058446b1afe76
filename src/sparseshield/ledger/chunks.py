"""The events of the sliding window. A row for each would cost ten times the time and the space."""

import io
from collections.abc import Sequence
from sqlite3 import Connection
from typing import NamedTuple

import polars as pl

from sparseshield.ledger.database import LISTED, column, listed
from sparseshield.posts import PostBatch

ARRIVAL = pl.coalesce("seen", "time")  # of a post: what its author cannot backdate, where the format has that


class Chunk(NamedTuple):
    number: int
    first_time: int
    last_time: int
    row_count: int


def packed(events: PostBatch) -> tuple[int, int, int, bytes, bytes] | None:
    """A chunk's cells, made ahead of the transaction. None without events."""
    times = pl.concat([events.posts.select(ARRIVAL).to_series(), events.interactions["time"]]).to_numpy()
    if not len(times):
        return None
    posts = events.posts.with_columns(text=pl.lit(None, pl.String))
    return int(times.min()), int(times.max()), len(times), _parquet(posts), _parquet(events.interactions)


def append(db: Connection, cells: tuple[int, int, int, bytes, bytes] | None) -> int:
    """Returns the number of the last chunk ever stored."""
    if cells:
        db.execute("INSERT INTO chunks VALUES (NULL, ?, ?, ?, ?, ?)", cells)
    return last_number(db)


def replace(db: Connection, numbers: Sequence[int], cells: tuple[int, int, int, bytes, bytes] | None) -> None:
    """Put one chunk, or none, in the place of several."""
    db.execute(f"DELETE FROM chunks WHERE number IN {LISTED}", (listed(numbers),))
    if cells:
        db.execute("INSERT INTO chunks VALUES (?, ?, ?, ?, ?, ?)", (numbers[-1], *cells))


def last_number(db: Connection) -> int:
    return db.execute("SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'chunks'").fetchone()[0]


def listing(db: Connection) -> list[Chunk]:
    """Oldest first."""
    return sorted(Chunk(*cells) for cells in column(db, f"json_array({', '.join(Chunk._fields)})", "chunks"))


def read(db: Connection, number: int) -> PostBatch:
    """Empty if the chunk has gone meanwhile."""
    files = db.execute("SELECT posts, interactions FROM chunks WHERE number = ?", (number,)).fetchall()
    return PostBatch(pl.read_parquet(files[0][0]), pl.read_parquet(files[0][1])) if files else PostBatch()


def since(events: PostBatch, start: int) -> PostBatch:
    return PostBatch(events.posts.filter(start <= ARRIVAL), events.interactions.filter(pl.col.time >= start))


def _parquet(frame: pl.DataFrame) -> bytes:
    frame.write_parquet(file := io.BytesIO(), compression="zstd", compression_level=1, statistics=False)
    return file.getvalue()
