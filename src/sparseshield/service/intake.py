"""The one way in: score a batch of events, and commit it together with its flags and its source's cursor."""

import queue
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from sqlite3 import Connection

import polars as pl

from sparseshield.detect import Detector
from sparseshield.engine.screen import Screen
from sparseshield.ledger import chunks, engagements, erasure, flags
from sparseshield.ledger.database import Database, fact, set_fact
from sparseshield.posts import PostBatch
from sparseshield.posts.batch import joined
from sparseshield.service.canary import forgiving, is_working
from sparseshield.service.clock import Clock, latest_time
from sparseshield.service.health import DETECTOR, FAILURES, STORAGE, Health
from sparseshield.service.late_copies import without_deleted
from sparseshield.service.metrics import Metrics
from sparseshield.service.repeats import Repeats
from sparseshield.service.settings import Settings

GENERATED = "generated"  # a fact: the ledger holds invented events
_ROWS_AT_ONCE = 5000
_IDLE_SECONDS = 0.1

# Called inside the transaction with the batch's posts, dated and scored, repeats and edits included.
PostHook = Callable[[Connection, pl.DataFrame], None]


@dataclass(frozen=True)
class Delivery:
    source: str
    events: PostBatch
    event_count: int
    cursor: str | None = None  # where the source resumes once this is stored
    arrived_at: float = field(default_factory=time.time)
    generated: bool = False


class NotStoredError(Exception):
    """The disk or the detector failed. Nothing of the delivery was stored, so send it again."""


class Intake:
    """Deliveries that wait together share a transaction. A source is slowed by waiting for its own."""

    def __init__(
        self,
        database: Database,
        settings: Settings,
        detector: Detector,
        clock: Clock,
        health: Health,
        metrics: Metrics,
        threads: int,
        on_commit: Callable[[], None],
    ) -> None:
        self.hooks: list[PostHook] = []
        self._database, self._settings, self._detector, self._clock = database, settings, detector, clock
        self._health, self._metrics, self._threads, self._on_commit = health, metrics, threads, on_commit
        self._screen, self._repeats = Screen(detector, threads), Repeats()
        self._waiting: queue.SimpleQueue[tuple[Delivery, Future[None]]] = queue.SimpleQueue()

    def cursor(self, source: str) -> str | None:
        return fact(self._database.reader, f"cursor of {source}")

    def submit(self, delivery: Delivery) -> Future[None]:
        """Done once the events are on disk. Fails with `NotStoredError`."""
        stored: Future[None] = Future()
        stored.set_running_or_notify_cancel()  # a sender who leaves cannot take it back
        self._waiting.put((delivery, stored))
        return stored

    def prepare(self) -> None:
        self._repeats.recall(self._database.reader)

    def step(self) -> None:
        try:
            group = [self._waiting.get(timeout=_IDLE_SECONDS)]
        except queue.Empty:
            return
        rows = _row_count(group[0][0])
        while rows < _ROWS_AT_ONCE and not self._waiting.empty():
            group.append(self._waiting.get())
            rows += _row_count(group[-1][0])
        self._settle(group)

    def close(self) -> None:
        while not self._waiting.empty():
            self._waiting.get()[1].set_exception(NotStoredError("the service is stopping"))

    def _settle(self, group: list[tuple[Delivery, Future[None]]]) -> None:
        try:
            self._store([delivery for delivery, _ in group])
        except FAILURES as error:
            if len(group) > 1:  # one faulty delivery must not fail the others
                for waiting in group:
                    self._settle([waiting])
                return
            if not isinstance(error, NotStoredError):
                self._health.report_error("intake", error, seconds=60)
            problems = self._health.problems
            cause = "; ".join(f"{part}: {problems[part]}" for part in (STORAGE, DETECTOR, "intake") if part in problems)
            group[0][1].set_exception(NotStoredError(cause))
        else:
            self._health.resolve(STORAGE)
            for _, stored in group:
                stored.set_result(None)

    def _store(self, deliveries: list[Delivery]) -> None:
        given = without_deleted(self._database.reader, joined([delivery.events for delivery in deliveries]))
        new_posts, new_interactions, remember = self._repeats.sift(given)
        events = self._clock.dated(given)
        posts = self._scored(events).posts.with_columns(events.posts["text"])
        new = PostBatch(events.posts.filter(new_posts).drop("shown"), events.interactions.filter(new_interactions))
        cells, settings, detector = chunks.packed(new), self._settings, self._detector
        with self._database.writing() as db:
            first_unstored, chunk = chunks.last_number(db) + 1, chunks.append(db, cells)
            lifetime, arrived_at = settings.expiry_hours * 3600, min(delivery.arrived_at for delivery in deliveries)
            terms = flags.Terms(detector.name, detector.threshold, lifetime, settings.enforces, chunk, arrived_at)
            flagged_count = flags.note_posts(db, posts, terms)
            for hook in self.hooks:
                hook(db, posts)
            engagements.note(db, new.interactions)
            erasure.note_removals(db, events.removals, first_unstored)
            self._clock.save(db)
            if any(delivery.generated for delivery in deliveries):
                set_fact(db, GENERATED, 1)
            for delivery in deliveries:
                if delivery.cursor is not None:
                    set_fact(db, f"cursor of {delivery.source}", delivery.cursor)
        remember()
        self._on_commit()
        self._count(deliveries, posts.filter(new_posts), new.interactions, flagged_count)

    def _scored(self, events: PostBatch) -> PostBatch:
        """A post that breaks the detector is unscored. If the detector itself is broken, the events have to wait."""
        try:
            scored = self._screen(events)
        except Exception as error:
            self._check_detector(error)
            scored = Screen(forgiving(self._detector), 1)(events)
        if events.posts["text"].count():
            if not scored.posts["hate"].count():
                self._check_detector(None)
            self._health.resolve(DETECTOR)
        return scored

    def _check_detector(self, error: Exception | None) -> None:
        if not is_working(self._detector, self._health, error):
            self._screen = Screen(self._detector, self._threads)  # it may have remembered posts as unscored
            raise NotStoredError

    def _count(self, deliveries: list[Delivery], posts: pl.DataFrame, interactions: pl.DataFrame, flagged: int) -> None:
        metrics = self._metrics
        for delivery in deliveries:
            metrics.events.labels(delivery.source).inc(delivery.event_count)
        for source, last in {delivery.source: delivery for delivery in deliveries}.items():
            if (latest := latest_time(last.events)) is not None:
                metrics.lag.labels(source).set(max(time.time() - latest / 1e6, 0))
        metrics.repeats.inc(sum(map(_row_count, deliveries)) - posts.height - interactions.height)
        metrics.posts.inc(posts.height)
        metrics.scored.inc(posts["hate"].count())
        metrics.unscored.inc(posts["text"].count() - posts["hate"].count())
        metrics.flagged.inc(flagged)
        for kind, count in interactions["kind"].value_counts().iter_rows():
            metrics.interactions.labels(kind).inc(count)


def _row_count(delivery: Delivery) -> int:
    return delivery.events.posts.height + delivery.events.interactions.height
