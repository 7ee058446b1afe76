"""Passes over the chunks: reading them without what was deleted, and writing them back that way."""

import time
from collections.abc import Iterator

import polars as pl

from sparseshield.ledger import chunks
from sparseshield.ledger.chunks import ARRIVAL, Chunk
from sparseshield.ledger.database import Database, column, fact, set_fact
from sparseshield.ledger.erasure import LOG_HOLDS_ERASED, SLACK_HOLDS_ERASED, digest, unname
from sparseshield.posts import REMOVALS, PostBatch
from sparseshield.posts.batch import joined

SWEEP_NOW = "sweep now"  # a fact: the number of a removal for which somebody is waiting
_FULL_CHUNK_ROWS, _SCATTERED = 100_000, 8
_PENDING = pl.Schema({"number": pl.Int64(), **REMOVALS, "chunk": pl.Int64()})


class Sweep:
    """One pass over the chunks as they stand, from the stream time `start` on. The ledger keeps `most_rows` events."""

    def __init__(self, database: Database, start: int = -(1 << 62), most_rows: float = float("inf")) -> None:
        self._database, self._start = database, start
        db = database.reader
        db.execute("BEGIN")  # chunks and removals as of one moment
        try:
            self.last_chunk, self._salt, listing = chunks.last_number(db), fact(db, "salt"), chunks.listing(db)
            pending = column(db, f"json_array({', '.join(_PENDING)})", "removals")
        finally:
            db.rollback()
        self.chunks = [chunk for chunk in listing if chunk.last_time >= start]
        self._full_rows = min(_FULL_CHUNK_ROWS, most_rows / 10)  # eviction takes a whole chunk
        self._removals = pl.DataFrame(pending, _PENDING, orient="row")
        self._accounts = self._removals.drop_nulls("account").group_by("account").agg(pl.col("time", "chunk").max())
        self._ids = self._removals.drop_nulls("id").group_by("id").agg(pl.col("time", "chunk").max())

    @property
    def removal_count(self) -> int:
        return self._removals.height

    def read(self, *, erase: bool = False) -> Iterator[PostBatch]:
        """The standing events, oldest first. Small chunks are joined on the way, and with `erase` any is mended."""
        for group in _groups(self.chunks, self._full_rows):
            events = joined([self._standing(chunk) for chunk in group])
            if erase or len(group) > _SCATTERED:
                standing_rows, named = events.posts.height + events.interactions.height, events
                events = self._without_names(events)
                if len(group) > 1 or standing_rows < group[0].row_count or events is not named:
                    cells = chunks.packed(events)
                    with self._database.writing() as db:
                        chunks.replace(db, [chunk.number for chunk in group], cells)
            yield events

    def finish(self) -> None:
        """After a pass with `erase`: drop the chunks that it left out, and the last traces of what was deleted."""
        unname(self._database, set(self._accounts["account"]))
        kept = {chunk.number for chunk in self.chunks}
        with self._database.writing() as db:
            numbers = [chunk.number for chunk in chunks.listing(db)]
            chunks.replace(db, [number for number in numbers if number <= self.last_chunk and number not in kept], None)
            if self.removal_count:
                db.execute("DELETE FROM removals WHERE number <= ?", (self._removals["number"].max(),))
                set_fact(db, LOG_HOLDS_ERASED, True)
                set_fact(db, SLACK_HOLDS_ERASED, fact(db, SLACK_HOLDS_ERASED) or time.time())
            db.execute("DELETE FROM facts WHERE name = ? AND value NOT IN (SELECT number FROM removals)", (SWEEP_NOW,))

    def _standing(self, chunk: Chunk) -> PostBatch:
        events = chunks.read(self._database.reader, chunk.number)
        if chunk.first_time < self._start:
            events = chunks.since(events, self._start)
        if not self.removal_count:
            return events
        posts = self._kept(events.posts.with_columns(arrival=ARRIVAL), chunk, ["author"])
        interactions = self._kept(events.interactions.with_columns(arrival="time"), chunk, ["source", "target"])
        return PostBatch(posts, interactions)

    def _kept(self, rows: pl.DataFrame, chunk: Chunk, users: list[str]) -> pl.DataFrame:
        """A deletion takes what was stored or dated before it. A like that is undone and made again stays."""
        for removals, key, name in [(self._ids, "id", "id"), *((self._accounts, "account", user) for user in users)]:
            if removals.height:
                found = rows.select(name, "arrival").join(
                    removals, left_on=name, right_on=key, how="left", maintain_order="left"
                )
                is_gone = (found["chunk"] > chunk.number) | (found["time"] >= found["arrival"])
                rows = rows.filter(~is_gone.fill_null(False))
        return rows.drop("arrival")

    def _without_names(self, events: PostBatch) -> PostBatch:
        """Other people's reposts of a deleted post did happen, so they stay, and point at a keyed hash of its id."""
        interactions, gone = events.interactions, self._ids["id"].implode()
        via_account = pl.col.via.str.extract("^at://([^/]+)").is_in(self._accounts["account"].implode())
        posts = interactions.filter(pl.col.post.is_in(gone))["post"].unique()
        has_gone_via = pl.col.via.is_in(gone) | via_account
        if posts.is_empty() and not interactions.select(has_gone_via.any()).item():
            return events
        stand_ins = {post: str(digest(self._salt, post, None)) for post in posts}
        interactions = interactions.with_columns(pl.col.post.replace(stand_ins), via=pl.when(~has_gone_via).then("via"))
        return PostBatch(events.posts, interactions)


def _groups(listing: list[Chunk], full_rows: float) -> Iterator[list[Chunk]]:
    """Runs of chunks that together are no larger than a full one."""
    group: list[Chunk] = []
    rows = 0
    for chunk in listing:
        if group and rows + chunk.row_count > full_rows:
            yield group
            group, rows = [], 0
        group.append(chunk)
        rows += chunk.row_count
    if group:
        yield group
