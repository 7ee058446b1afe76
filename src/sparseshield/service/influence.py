"""The sliding influence graph: rebuilt from the stored events off the request path, which also erases from them."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Mapping

import polars as pl

from sparseshield.graph.stand_ins import DAY
from sparseshield.ledger import chunks, engagements
from sparseshield.ledger.database import LISTED, Database, column, fact, listed
from sparseshield.ledger.sweeping import SWEEP_NOW, Sweep
from sparseshield.posts import PostBatch
from sparseshield.service.clock import Clock
from sparseshield.service.metrics import Metrics
from sparseshield.service.settings import Settings
from sparseshield.service.snapshot import Snapshot

_REST = 4  # between rebuilds, in multiples of the time that the last one took
_GROWTH = 0.1  # a graph that lacks this share of the events is out of date
_TINY_ROWS, _SMALL_ROWS = 20_000, 200_000  # rebuilt within some tens, and some hundreds, of milliseconds
_ROWS_ERASED_A_SECOND = 10_000  # paces the rewriting of chunks, which would otherwise wear out a disk
_MOST_SMALL_CHUNKS = 64
_SLIDE_SECONDS = 600
_MOST_RENEWED = 1000
_COMMIT_SECONDS = 10  # a row is stamped before its commit lets readers see it


class Influence:
    """`snapshot` and `preventive` are replaced under `planning`, which whoever plans on them holds."""

    def __init__(
        self,
        database: Database,
        settings: Settings,
        clock: Clock,
        metrics: Metrics,
        risk: Mapping[str, float] | None,
        on_rebuild: Callable[[], None],
    ) -> None:
        self._database, self._settings, self._clock, self._metrics = database, settings, clock, metrics
        self._risk, self._on_rebuild = risk, on_rebuild
        self.snapshot: Snapshot | None = None
        self.preventive: list[str] = []
        self.planning = threading.Lock()
        self.viewers_only = False
        self.last_chunk = 0  # of those that the snapshot was built from
        self._building = threading.Lock()
        self._removal_count = self._preventive_events = 0
        self._built_at = self._erased_at = self._chosen_at = -math.inf
        self._build_seconds = self._viewers_as_of = 0.0

    @property
    def age(self) -> float:
        """Seconds since the snapshot was built."""
        return time.monotonic() - self._built_at

    def step(self) -> None:
        """Rebuild if it is time to."""
        db, age = self._database.reader, self.age
        listing = chunks.listing(db)
        removal_count = db.execute("SELECT count(*) FROM removals").fetchone()[0]
        has_old_rows = any(chunk.first_time < self.window_start() - DAY for chunk in listing)
        pause = 1 + sum(chunk.row_count for chunk in listing) / _ROWS_ERASED_A_SECOND
        must_erase = (removal_count or has_old_rows) and time.monotonic() - self._erased_at >= pause
        new = [chunk for chunk in listing if chunk.number > self.last_chunk]
        has_changed = bool(new) or removal_count > self._removal_count
        is_due = (
            age >= (self._settings.rebuild_seconds if has_changed else _SLIDE_SECONDS)
            or self.missing_share() > _GROWTH
            or (len(new) > _MOST_SMALL_CHUNKS and self._build_seconds < 1)
            or db.execute("SELECT 1 FROM decisions WHERE awaits_graph LIMIT 1").fetchall()
        )
        if fact(db, SWEEP_NOW) or ((must_erase or is_due) and age >= _REST * self._build_seconds):
            self.rebuild(erase=bool(must_erase or fact(db, SWEEP_NOW)))

    def window_start(self) -> int:
        return self._clock.now() - round(self._settings.window_days * DAY)

    def missing_share(self) -> float:
        """Of the stored events, those that the snapshot lacks."""
        stored, missing = self._row_counts()
        return missing / max(stored, 1)

    def catch_up(self) -> None:
        """Rebuild now if that is quick and matters. A small community's graph then holds every event before a post."""
        stored, missing = self._row_counts()
        if stored <= _TINY_ROWS or (stored <= _SMALL_ROWS and missing > _GROWTH * stored):
            self.rebuild()

    def admit_viewers(self) -> None:
        """Those who first read the feed after the last rebuild are candidates too. Call it under `planning`."""
        if self.viewers_only and self.snapshot:
            since, self._viewers_as_of = self._viewers_as_of, time.time()
            self.snapshot.control(self._viewers(since - _COMMIT_SECONDS))

    def rebuild(self, *, erase: bool = False) -> None:
        with self._building:
            started, viewers_as_of, db = time.monotonic(), time.time(), self._database.reader
            awaiting = dict(column(db, "json_array(id, post_id)", "decisions WHERE awaits_history"))
            sweep, found = Sweep(self._database, self.window_start(), self._settings.limits.events), []

            def batches() -> Iterator[PostBatch]:
                for batch in sweep.read(erase=erase):
                    found.append(batch.interactions.filter(pl.col.post.is_in(list(awaiting.values()))))
                    yield batch

            snapshot = Snapshot(batches(), self._settings, self._clock.now())
            if self.viewers_only:
                snapshot.control_only(self._viewers(0))
            preventive = self._refreshed_set(snapshot)
            previous_chunk = self.last_chunk
            with self.planning:
                self.snapshot, self.preventive, self.last_chunk = snapshot, preventive, sweep.last_chunk
                self._viewers_as_of, self._removal_count = viewers_as_of, 0 if erase else sweep.removal_count
            self._built_at, self._build_seconds = time.monotonic(), time.monotonic() - started
            self._report(snapshot)
            self._renew_after_history(sweep.chunks, previous_chunk)
            self._renew_waiting(list(awaiting), found)
            if erase:
                sweep.finish()
                self._erased_at = time.monotonic()

    def _refreshed_set(self, snapshot: Snapshot) -> list[str]:
        is_old = time.monotonic() - self._chosen_at >= 60 * self._settings.preventive_minutes
        if not is_old and snapshot.event_count <= (1 + _GROWTH) * self._preventive_events and self.preventive:
            return [
                user
                for user, place in zip(self.preventive, snapshot.places(self.preventive), strict=True)
                if place >= 0
            ]
        self._chosen_at, self._preventive_events = time.monotonic(), snapshot.event_count
        return snapshot.preventive_set(self._risk)

    def _renew_after_history(self, listing: list[chunks.Chunk], previous_chunk: int) -> None:
        """Another round for the latest posts, if a tenth of the events is from before them but came after them."""
        lacking = _GROWTH * sum(chunk.row_count for chunk in listing)
        for chunk in sorted((new for new in listing if new.number > previous_chunk), key=lambda new: new.last_time):
            if (lacking := lacking - chunk.row_count) < 0:
                latest = f"SELECT id FROM decisions ORDER BY id DESC LIMIT {_MOST_RENEWED}"
                is_idle = "due IS NULL AND ending IS NULL AND expires_at > ?1"
                renewal = (
                    f"UPDATE decisions SET due = ?1 WHERE id IN ({latest}) AND {is_idle} AND chunk < ? AND shown > ?"
                )
                with self._database.writing() as db:
                    db.execute(renewal, (time.time(), chunk.number, chunk.last_time))
                return

    def _renew_waiting(self, gathered: list[int], found: list[pl.DataFrame]) -> None:
        """Posts get the engagement from before they were flagged, and another round if their graph was out of date."""
        with self._database.writing() as db:
            if found:
                engagements.note(db, engagements.standing(db, pl.concat(found)))
            db.execute(f"UPDATE decisions SET awaits_history = 0 WHERE id IN {LISTED}", (listed(gathered),))
            renewal = "UPDATE decisions SET awaits_graph = 0, due = coalesce(due, ?) WHERE awaits_graph AND chunk <= ?"
            db.execute(renewal, (time.time(), self.last_chunk))
        self._on_rebuild()

    def _report(self, snapshot: Snapshot) -> None:
        for name, count in (
            ("users", len(snapshot.ids)),
            ("edges", snapshot.edge_count),
            ("events", snapshot.event_count),
        ):
            self._metrics.graph.labels(name).set(count)
        self._metrics.rebuild_seconds.set(self._build_seconds)

    def _row_counts(self) -> tuple[int, int]:
        query = "SELECT total(row_count), total(row_count * (number > ?)) FROM chunks"
        return self._database.reader.execute(query, (self.last_chunk,)).fetchone()

    def _viewers(self, since: float) -> list[str]:
        return column(self._database.reader, "user", "viewers WHERE viewed_at >= ?", since)
