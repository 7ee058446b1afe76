"""The one way in: score a batch of events, and commit it together with its flags and its source's cursor."""

from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from sqlite3 import Connection
from threading import Event
from typing import NamedTuple

import numpy as np

from sparseshield.detect import Detector
from sparseshield.detect.forgiving import Forgiving
from sparseshield.engine.core import Intake as Taken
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
    source: str
    events: PostBatch
    event_count: int
    cursor: str | None = None  # where the source resumes once this is stored
    generated: bool = False


class Stored(NamedTuple):
    unused: dict[str, int]  # events that changed nothing, by why
    refused: dict[int, str]  # the lines of those plain events that the sender has to mend, and why
    too_old_count: int  # interactions from before the window
    flagged_count: int


class NotStoredError(Exception):
    """The disk or the detector failed. Nothing of the delivery was stored, so send it again."""


def cursor_fact(source: str) -> str:
    return f"cursor of {source}"


class Intake:
    """Deliveries are scored side by side, and committed one at a time. A source is slowed by waiting for its own."""

    def __init__(self, driver: Driver, detector: Detector, health: Health, metrics: Metrics, threads: int) -> None:
        self.hooks: list[Hook] = []
        self.news = Event()  # set when a post may have fallen due
        self._driver, self._detector, self._health, self._metrics = driver, detector, health, metrics
        self._threads = threads
        self._screen = Screen(detector, threads)
        self._pool = ThreadPoolExecutor(_DELIVERIES_AT_ONCE, "intake")

    def submit(self, delivery: Delivery) -> Future[Stored]:
        try:
            return self._pool.submit(self.store, delivery)
        except RuntimeError:
            raise NotStoredError("the service is stopping") from None

    def store(self, delivery: Delivery) -> Stored:
        """Returns once the events are on disk, or raises `NotStoredError`."""

        def note_source(db: Connection, *_: object) -> None:
            if delivery.generated:
                set_fact(db, GENERATED, 1)
            if delivery.cursor is not None:
                set_fact(db, cursor_fact(delivery.source), delivery.cursor)

        try:
            timeline, taken = self._driver.store(self._scored(delivery.events), *self.hooks, note_source)
        except FAILURES as error:
            if not isinstance(error, NotStoredError):
                self._health.report_error("intake", error, seconds=60)
            problems = self._health.problems
            causes = [f"{part}: {problems[part]}" for part in (STORAGE, DETECTOR, "intake") if part in problems]
            raise NotStoredError("; ".join(causes)) from error
        self._health.resolve(STORAGE)
        if taken.flagged_count:  # a further round is a second away at least, and the planner looks often enough
            self.news.set()
        return self._count(delivery, timeline, taken)

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _scored(self, events: PostBatch) -> PostBatch:
        """A post that breaks the detector is unscored. If the detector itself is broken, the events have to wait."""
        if not events.posts["text"].count():
            return events
        try:
            scored = self._screen.scored(events)
        except Exception as error:
            self._check_detector(error)
            scored = Screen(Forgiving(self._detector), 1).scored(events)
        if not scored.posts["hate"].count():
            self._check_detector(None)
        self._health.resolve(DETECTOR)
        return scored

    def _check_detector(self, error: Exception | None) -> None:
        if not is_working(self._detector, self._health, error):
            self._screen = Screen(self._detector, self._threads)  # it may have remembered posts as unscored
            raise NotStoredError

    def _count(self, delivery: Delivery, timeline: Timeline, taken: Taken) -> Stored:
        metrics, events, outcomes = self._metrics, timeline.events, taken.results["outcome"]
        metrics.events.labels(delivery.source).inc(delivery.event_count)
        unused = Counter({UNUSED[rules.REPEAT]: taken.idle_follow_count})
        if not len(events):
            return Stored(dict(+unused), {}, 0, 0)
        arrived, latest = int(events["arrived"][0]), int(events["time"].max())
        if latest != NO_DATE:
            metrics.lag.labels(delivery.source).set(max(arrived - latest, 0) / SECOND)
        used = events[outcomes == rules.USED]
        for kind, count in enumerate(np.bincount(used["kind"])[: len(KINDS)].tolist()):
            if count:
                metrics.interactions.labels(KINDS[kind]).inc(count)
        posts = timeline.batch.posts
        if len(rows := timeline.rows[(outcomes == rules.USED) & (timeline.rows < posts.height)]):
            metrics.posts.inc(len(rows))
            if "hate" in posts:
                is_scored = filled(posts["hate"], -1.0, np.float64)[rows] >= 0
                is_scored |= filled(posts["pending"], False, np.bool_)[rows]
                metrics.scored.inc(int(is_scored.sum()))
                metrics.unscored.inc(
                    int(np.count_nonzero(used["digest"][used["kind"] == record.POST]) - is_scored.sum())
                )
        metrics.flagged.inc(taken.flagged_count)

        # A reply that goes unused with its post is one event, not two.
        left = np.flatnonzero(outcomes != rules.USED)
        if len(left):
            is_link = np.isin(events["kind"][left], (record.QUOTE, record.REPLY, record.MENTION))
            left = left[~(is_link & np.isin(events["id"][left], events["id"][events["kind"] == record.POST]))]
        unused.update(UNUSED[outcome] for outcome in outcomes[left].tolist())
        for why, count in (+unused).items():
            metrics.unused.labels(why).inc(count)
        metrics.repeats.inc(unused[UNUSED[rules.REPEAT]])
        lines = {timeline.place(event): int(outcomes[event]) for event in left.tolist() if outcomes[event] in _REFUSALS}
        refused = {line: _REFUSALS[outcome] for line, outcome in lines.items() if line is not None}
        dates = used["time"][(used["kind"] < record.POST) & (used["time"] != NO_DATE)]
        too_old_count = int(np.count_nonzero(dates <= self._driver.community.window_start(arrived)))
        return Stored(dict(+unused), refused, too_old_count, taken.flagged_count)
