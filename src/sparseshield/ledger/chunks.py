"""The stored events, in compressed chunks. A row for each event would cost ten times the time and the space."""

from collections.abc import Iterator, Sequence
from sqlite3 import Connection
from typing import NamedTuple

import msgspec
import numpy as np

from sparseshield.growing import Records
from sparseshield.inputs import zstd
from sparseshield.ledger.sql import LISTED, column, listed
from sparseshield.posts.events.record import DELETION, EVENT

FULL_ROWS = 100_000
_COMPRESSION_LEVEL = 1
_decode = msgspec.msgpack.Decoder(tuple[memoryview, dict[int, str]]).decode


class Chunk(NamedTuple):
    """A row of `chunks`, without its content."""

    number: int
    first_arrived: int
    last_arrived: int
    row_count: int
    last_removal: int | None  # when its last deletion or erasure arrived

    def has_removal_after(self, time: int) -> bool:
        return self.last_removal is not None and self.last_removal > time


class Packed(NamedTuple):
    """A row of `chunks`, without its number."""

    first_arrived: int
    last_arrived: int
    row_count: int
    last_removal: int | None
    content: bytes


class Content(NamedTuple):
    events: Records
    names: dict[int, str]  # of the users who acted, by key

    def name_of(self, event: int) -> str:
        return self.names.get(int(self.events[event]["user"]), "")


def append(db: Connection, content: Content) -> None:
    if len(content.events):
        insert(db, None, packed(content))


def insert(db: Connection, number: int | None, chunk: Packed) -> None:
    """Without a number, the chunk gets the next one."""
    db.execute("INSERT INTO chunks VALUES (?, ?, ?, ?, ?, ?)", (number, *chunk))


def packed(content: Content) -> Packed:
    events = np.ascontiguousarray(content.events)
    arrivals = events["arrived"]
    removals = arrivals[events["kind"] >= DELETION]
    encoded = msgspec.msgpack.encode((events.view(np.uint8).data, content.names))
    return Packed(
        first_arrived=int(arrivals[0]),
        last_arrived=int(arrivals[-1]),
        row_count=len(events),
        last_removal=int(removals[-1]) if len(removals) else None,
        content=zstd.compress(encoded, _COMPRESSION_LEVEL),
    )


def replace(db: Connection, numbers: Sequence[int], chunk: Packed | None) -> None:
    """Put one chunk, or none, in the place of several."""
    db.execute(f"DELETE FROM chunks WHERE number IN {LISTED}", (listed(numbers),))
    if chunk:
        insert(db, numbers[-1], chunk)


def last_number(db: Connection) -> int:
    """Return the highest number that any chunk has ever had."""
    return db.execute("SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'chunks'").fetchone()[0]


def listing(db: Connection) -> list[Chunk]:
    """Return all chunks, oldest first."""
    return sorted(Chunk(*cells) for cells in column(db, f"json_array({', '.join(Chunk._fields)})", "chunks"))


def event_count(db: Connection) -> int:
    return int(db.execute("SELECT total(row_count) FROM chunks").fetchone()[0])


def read(db: Connection, group: Sequence[Chunk]) -> Content:
    """Return the events of consecutive chunks."""
    query = "SELECT content FROM chunks WHERE number BETWEEN ? AND ? ORDER BY number"
    rows = bytearray()
    names: dict[int, str] = {}
    for (blob,) in db.execute(query, (group[0].number, group[-1].number)).fetchall():
        events, own_names = _decode(zstd.decompress(blob))
        rows += events
        names |= own_names
    return Content(np.frombuffer(rows, EVENT), names)


def groups(chunks: Sequence[Chunk], full_rows: float = FULL_ROWS) -> Iterator[list[Chunk]]:
    """Yield runs of chunks that together are no larger than a full one."""
    group: list[Chunk] = []
    rows = 0
    for chunk in chunks:
        if group and rows + chunk.row_count > full_rows:
            yield group
            group = []
            rows = 0
        group.append(chunk)
        rows += chunk.row_count
    if group:
        yield group
