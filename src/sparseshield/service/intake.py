"""The one way in: score a batch of events, and commit it together with its flags and its source's cursor."""

from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from sqlite3 import Connection
from threading import Event
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparseshield.detect import Detector
from sparseshield.detect.fault_tolerant import FaultTolerantDetector
from sparseshield.engine.core import IntakeResult
from sparseshield.engine.screen import Screen
from sparseshield.ledger.sql import set_fact
from sparseshield.posts import KINDS, PostBatch
from sparseshield.posts.events import record, rules
from sparseshield.posts.events.timeline import Timeline, filled
from sparseshield.service.canary import is_working
from sparseshield.service.driver import Driver, Hook
from sparseshield.service.health import DETECTOR, FAILURES, STORAGE, Health
from sparseshield.service.metrics import Metrics
from sparseshield.times import NO_DATE, SECOND

GENERATED = "generated"  # a fact: the ledger holds invented events
_DELIVERIES_AT_ONCE = 8  # so that one long post holds up nobody else's events
_PROBLEM_SECONDS = 60
UNUSED = {
    rules.REPEAT: "repeats",
    rules.OUTDATED: "older than the version that stands",
    rules.DELETED: "copies of what was deleted",
    rules.NOT_AUTHOR: "ids of another author's post",
    rules.AMBIGUOUS: "ambiguous deletions",
    rules.NOTHING_TO_DELETE: "deletions of nothing that is known",
    rules.FLAG_STANDS: "updates of a flagged Bluesky post",
}
_REFUSALS = {
    rules.NOT_AUTHOR: "this id belongs to another author's post",
    rules.AMBIGUOUS: 'this id is shared; say which to delete with "kind": "post", "repost", "like" or "follow"',
}


@dataclass(frozen=True)
class Delivery:
    """Events from one source, which are stored together or not at all."""

    source: str
    events: PostBatch
    event_count: int
    cursor: str | None = None  # where the source resumes once this is stored
    generated: bool = False


class Stored(NamedTuple):
    """What became of a delivery's events."""

    unused: dict[str, int]  # events that changed nothing, by why
    refused: dict[int, str]  # the lines of those plain events that the sender has to mend, and why
    too_old_count: int  # interactions from before the window
    flagged_count: int


class NotStoredError(Exception):
    """The disk or the detector failed. Nothing of the delivery was stored, so send it again."""


def cursor_fact(source: str) -> str:
    """Name the fact in the ledger that holds a source's cursor."""
    return f"cursor of {source}"


class Intake:
    """Scores deliveries side by side, and commits them one at a time. A source is slowed by waiting for its own."""

    def __init__(self, driver: Driver, detector: Detector, health: Health, metrics: Metrics, threads: int) -> None:
        self.hooks: list[Hook] = []
        self.wake_planner = Event()  # set when a post may have fallen due
        self._driver = driver
        self._detector = detector
        self._health = health
        self._metrics = metrics
        self._threads = threads
        self._screen = Screen(detector, threads)
        self._pool = ThreadPoolExecutor(_DELIVERIES_AT_ONCE, "intake")

    def submit(self, delivery: Delivery) -> Future[Stored]:
        try:
            return self._pool.submit(self.store, delivery)
        except RuntimeError:
            raise NotStoredError("the service is stopping") from None

    def store(self, delivery: Delivery) -> Stored:
        """Score and commit the events. It returns once they are on disk, or raises `NotStoredError`."""

        def note_source(db: Connection, *_: object) -> None:
            if delivery.generated:
                set_fact(db, GENERATED, 1)
            if delivery.cursor is not None:
                set_fact(db, cursor_fact(delivery.source), delivery.cursor)

        try:
            timeline, taken = self._driver.store(self._scored(delivery.events), *self.hooks, note_source)
        except FAILURES as error:
            if not isinstance(error, NotStoredError):
                self._health.report_error("intake", error, _PROBLEM_SECONDS)
            problems = self._health.problems
            causes = [f"{part}: {problems[part]}" for part in (STORAGE, DETECTOR, "intake") if part in problems]
            raise NotStoredError("; ".join(causes)) from error
        self._health.resolve(STORAGE)
        if taken.flagged_count:  # a further round is a second away at least, and the planner looks often enough
            self.wake_planner.set()
        return self._count(delivery, timeline, taken)

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _scored(self, events: PostBatch) -> PostBatch:
        """Score the posts. One that breaks the detector is left unscored, but a broken detector refuses them all."""
        if not events.posts["text"].count():
            return events
        try:
            scored = self._screen.scored(events)
        except Exception as error:
            self._check_detector(error)
            scored = Screen(FaultTolerantDetector(self._detector), 1).scored(events)
        if not scored.posts["hate"].count():
            self._check_detector(None)
        self._health.resolve(DETECTOR)
        return scored

    def _check_detector(self, error: Exception | None) -> None:
        if not is_working(self._detector, self._health, error):
            self._screen = Screen(self._detector, self._threads)  # it may have remembered posts as unscored
            raise NotStoredError

    def _count(self, delivery: Delivery, timeline: Timeline, taken: IntakeResult) -> Stored:
        """Add a stored delivery to the metrics, and sum it up for its sender."""
        metrics = self._metrics
        events = timeline.events
        outcomes = taken.results["outcome"]
        metrics.events.labels(delivery.source).inc(delivery.event_count)
        unused = Counter({UNUSED[rules.REPEAT]: taken.idle_follow_count})
        if not len(events):
            return Stored(dict(+unused), refused={}, too_old_count=0, flagged_count=0)

        arrived = int(events["arrived"][0])
        latest = int(events["time"].max())
        if latest != NO_DATE:
            metrics.lag.labels(delivery.source).set(max(arrived - latest, 0) / SECOND)
        is_used = outcomes == rules.USED
        used = events[is_used]
        _count_used(metrics, timeline, used, timeline.rows[is_used])
        metrics.flagged.inc(taken.flagged_count)

        refused = {}
        for event in _unused_events(events, is_used):
            outcome = int(outcomes[event])
            unused[UNUSED[outcome]] += 1
            if outcome in _REFUSALS and (line := timeline.place(event)) is not None:
                refused[line] = _REFUSALS[outcome]
        for why, count in (+unused).items():
            metrics.unused.labels(why).inc(count)
        metrics.repeats.inc(unused[UNUSED[rules.REPEAT]])

        is_dated_interaction = (used["kind"] < record.POST) & (used["time"] != NO_DATE)
        is_too_old = used["time"][is_dated_interaction] <= self._driver.community.window_start(arrived)
        return Stored(dict(+unused), refused, int(np.count_nonzero(is_too_old)), taken.flagged_count)


def _count_used(metrics: Metrics, timeline: Timeline, used: NDArray[Any], rows: NDArray[Any]) -> None:
    """Count the new interactions and posts. `rows` has each used event's row in the batch, where posts come first."""
    for kind, count in zip(KINDS, np.bincount(used["kind"]).tolist(), strict=False):
        if count:
            metrics.interactions.labels(kind).inc(count)
    posts = timeline.batch.posts
    post_rows = rows[rows < posts.height]
    if not len(post_rows):
        return
    metrics.posts.inc(len(post_rows))
    if "hate" in posts:
        is_scored = filled(posts["hate"], -1.0, np.float64)[post_rows] >= 0
        is_scored |= filled(posts["pending"], False, np.bool_)[post_rows]
        scored_count = int(is_scored.sum())
        text_count = int(np.count_nonzero(used["digest"][used["kind"] == record.POST]))
        metrics.scored.inc(scored_count)
        metrics.unscored.inc(text_count - scored_count)


def _unused_events(events: NDArray[Any], is_used: NDArray[np.bool_]) -> list[int]:
    """List the events that changed nothing. A reply, quote or mention that came with its post is no further event."""
    unused = np.flatnonzero(~is_used)
    if not len(unused):
        return []
    is_link = np.isin(events["kind"][unused], (record.QUOTE, record.REPLY, record.MENTION))
    has_its_post = np.isin(events["id"][unused], events["id"][events["kind"] == record.POST])
    return unused[~(is_link & has_its_post)].tolist()
