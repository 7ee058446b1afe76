"""The service without its HTTP: the parts, and the threads that drive them."""

import os
import sqlite3
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from itertools import compress
from operator import not_
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar

import msgspec

from sparseshield.detect.loading import DetectorSource
from sparseshield.engine.case import Case
from sparseshield.engine.detectors import detector_for
from sparseshield.engine.driver_options import DriverOptions
from sparseshield.engine.history import Report
from sparseshield.engine.risk import read_risk
from sparseshield.ledger import demotions, views
from sparseshield.ledger.database import Database
from sparseshield.ledger.feed import FeedReaders
from sparseshield.ledger.folder import holding
from sparseshield.ledger.follows import Follows
from sparseshield.ledger.notices import Notices
from sparseshield.ledger.sql import LOG_HOLDS_ERASED, fact, set_fact
from sparseshield.parallel import thread_count
from sparseshield.scratch import Pages
from sparseshield.service.chores import Chores
from sparseshield.service.driver import Driver
from sparseshield.service.health import Health
from sparseshield.service.intake import Intake, cursor_fact
from sparseshield.service.loops import Loops
from sparseshield.service.metrics import Metrics
from sparseshield.service.notifier import Notifier
from sparseshield.service.policy_change import still_flagged
from sparseshield.service.rereader import Rereader
from sparseshield.service.scoring_processes import ScoringProcesses
from sparseshield.service.self_check import check_backlog, check_demotions
from sparseshield.service.settings import Settings
from sparseshield.service.sources.follower import Follower
from sparseshield.service.sources.registry import SourceReaders
from sparseshield.service.totals import Totals
from sparseshield.service.warming import warm_detector, warm_planning
from sparseshield.times import Clock, machine_time

if TYPE_CHECKING:
    from sparseshield.service.feed.generator import Generator
    from sparseshield.service.publisher import Publisher

_Id = TypeVar("_Id", bound=str | int)

# The pauses of the background threads.
_IDLE_SECONDS = 0.25  # of one that has found nothing to do
_CHORE_SECONDS = 0.25
_CHECK_SECONDS = 1
_PUBLISH_SECONDS = 0.2
_SNAPSHOT_SECONDS = 5
_MAX_EVENTS_IN_MEMORY = 30_000_000  # with a higher limit, the log of events is a mapped file
_MAX_EVENTS_TO_WAIT_FOR = 2_000_000  # with more, the first fit of the forecast would hold up the start
_SNAPSHOT_RETRY_SECONDS = 600
_PAUSE_AFTER_FIT = 30  # in multiples of the fit's time, so that a fast stream is not slowed by learning


class Service:
    """The live service on one state folder.

    Making it checks the settings and opens the ledger, and a `with` block runs its threads. Re-ranking answers at
    once, and `ready` is set when planning can too.
    """

    def __init__(
        self,
        state: str | os.PathLike[str],
        settings: Settings,
        *,
        detector: DetectorSource = None,
        threads: int | None = None,
        demo: bool = False,
        clock: Clock = machine_time,
    ) -> None:
        self.folder = Path(state)
        self.threads = thread_count(threads)
        self.clock = clock
        self.health = Health()
        self.metrics = Metrics()
        self.loops = Loops(self.health)
        self.ready = threading.Event()
        self._next_fit_at = 0.0

        # These refuse bad settings, so they come before anything is written.
        self._sources = SourceReaders(settings, lambda: self.chores.make_room(), demo=demo)
        self._publisher = _publisher_for(settings, clock)
        self.detector = detector_for(settings, detector)
        self.settings = msgspec.structs.replace(
            settings, detector=self.detector.name, threshold=self.detector.threshold
        )
        self.risk = read_risk(settings.risk) if settings.risk else None

        with ExitStack() as stack:
            self.notifier = None
            if settings.notices:
                self.notifier = Notifier(settings.notices, clock, self.health)
                stack.callback(self.notifier.close)
            self.database = self._open_ledger(stack)
            self.totals = Totals(self.database, self.metrics)
            stack.callback(self._save_totals)
            self._save_totals()
            self.driver = self._new_driver()
            self._scorers = None
            if settings.scorers:
                self._scorers = ScoringProcesses(self.detector, settings.scorers, self.threads, self.health)
                stack.callback(self._scorers.close)
            self.intake = Intake(self.driver, self._scorers or self.detector, self.health, self.metrics, self.threads)
            self.rereader = Rereader(self.database, self.driver, self.detector, clock, self.health, self.metrics)
            self.chores = Chores(self.database, self.driver, self.settings, clock, self.health, self.metrics)
            self.feed = self._new_feed()
            self._resources = stack.pop_all()
        self._watch_gauges()

    def __enter__(self) -> Self:
        self.loops.start("start", self._start)
        self.loops.repeat("counting", self._save_totals, _CHECK_SECONDS)
        if self.feed:
            self.feed.start(self.loops)
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.loops.stop()
        if self._scorers:  # first, since intake would wait for one that is stuck
            self._scorers.close()
        self.intake.close()
        self._resources.close()

    @property
    def backlog(self) -> int:
        return views.backlog(self.database.reader, self.clock()).case_count

    def demoted(self, viewer: str, posts: Sequence[str]) -> set[str]:
        """Return those of the posts that rank last for the viewer. In shadow mode, count them and return none."""
        found = self._shielded_from(viewer, posts)
        self.metrics.reranks.inc()
        if found:
            self.metrics.demotions.inc(len(found))
        return found if self.settings.enforces else set()

    def rerank(self, viewer: str, posts: list[_Id]) -> list[_Id]:
        """Move the viewer's demoted posts and their reposts to the end, and keep each part in the order given."""
        names = list(map(str, posts))
        demoted = self.demoted(viewer, names)
        if not demoted:
            return posts
        is_last = list(map(demoted.__contains__, names))
        return [*compress(posts, map(not_, is_last)), *compress(posts, is_last)]

    def report(self, report: Report) -> Case:
        """Record a reader's report or a moderator's own flag, and return the post's case."""
        case = self.driver.report(report)
        if report.moderator:
            self.intake.wake_planner.set()
        else:
            self.metrics.reports.labels(case.origin).inc()
        return case

    def plan_next(self) -> bool:
        """Plan for the most urgent post that is due, and return whether there was one."""
        planned = self.driver.plan_next()
        if planned is None:
            return False
        case = planned.case
        if planned.attempt and case.plan and case.attempt_count == 1:
            self.metrics.first_plans.labels("fallback" if planned.fell_back else "method").inc()
            if not case.suspicion:  # a suspected post has waited for a moderator, and not for the planner
                self.metrics.plan_seconds.observe(case.plan.seconds)
        return True

    def check_itself(self) -> None:
        """Report a backlog, and any of a few active decisions that re-ranking does not obey."""
        db = self.database.reader
        check_backlog(db, self.settings, self.clock(), self.health)
        check_demotions(db, self.settings, self.clock, self.health, self._shielded_from)

    def _shielded_from(self, viewer: str, posts: Sequence[str]) -> set[str]:
        db = self.database.reader
        keys = self.driver.keys
        now = self.clock()
        for_viewer = demotions.demoted(db, keys, viewer, posts, now)
        return for_viewer | self.driver.everywhere.demoted(db, keys, posts, now)

    def _open_ledger(self, stack: ExitStack) -> Database:
        stack.enter_context(holding(self.folder))
        database = Database(self.folder, create=True)
        stack.callback(database.close)
        self._sources.claim(database)
        wants_notices = bool(self.settings.notices)
        if Notices(database.reader).are_wanted != wants_notices:
            with database.writing() as db:
                Notices(db).want(wants_notices)
        return database

    def _new_driver(self) -> Driver:
        """Make the driver, and bring the open cases under this policy before any feed is ranked by them."""
        database = self.database
        options = DriverOptions(
            feeds=FeedReaders(database.writer) if self.settings.feed else None,
            risks=None if self.risk is None else dict(self.risk.select("user", "risk").iter_rows()),
            may_learn=lambda: time.monotonic() >= self._next_fit_at,
            start_learning=self._start_learning,
            learners_follows=lambda: Follows(database.reader),
        )
        pages = Pages(on_disk=self.settings.limits.events > _MAX_EVENTS_IN_MEMORY, folder=database.path.parent)
        driver = Driver(database, self.settings, self.clock, options, pages)
        driver.adopt_policy(partial(still_flagged, detector=self.detector, threads=self.threads))
        return driver

    def _new_feed(self) -> "Generator | None":
        if not self.settings.feed:
            return None
        from sparseshield.service.feed.generator import Generator  # which loads HTTP and cryptography libraries

        feed = Generator(
            self.settings.feed, self.database, self.driver, self.clock, self.demoted, self.health, self.metrics
        )
        self.intake.hooks.append(feed.note_posts)
        return feed

    def _save_totals(self) -> None:
        with suppress(sqlite3.OperationalError):  # a full disk is reported by the writes that matter
            self.totals.save()

    def _watch_gauges(self) -> None:
        metrics = self.metrics
        driver = self.driver
        metrics.backlog.set_function(lambda: self.backlog)
        metrics.notices.set_function(lambda: len(Notices(self.database.reader)))
        metrics.ledger_bytes.set_function(lambda: self.database.used_bytes)
        metrics.problems.set_function(lambda: len(self.health.problems))
        metrics.graph.labels("users").set_function(lambda: driver.community.graph.user_count)
        metrics.graph.labels("edges").set_function(lambda: driver.community.graph.edge_count)
        metrics.graph.labels("events").set_function(lambda: len(driver.community.registry))

    def _start(self) -> None:
        """Load what planning needs, then start the threads. A step that fails, as on a full disk, is tried again."""
        loops = self.loops
        for step in (
            self._load,
            lambda: self._sources.load_history(self._follower),
            lambda: warm_planning(self.settings),
            self.driver.learn,
        ):
            if not loops.retry("start", step):
                return
        self.driver.start_planning()
        loops.repeat("planning", self._plan_or_wait)
        loops.repeat("rereading", self._reread_or_wait)
        loops.repeat("tidying", self.chores.tidy, _CHORE_SECONDS)
        loops.repeat("snapshot", self._keep_snapshot, _SNAPSHOT_SECONDS)
        loops.repeat("checking", self.check_itself, _CHECK_SECONDS)
        self._sources.start(self._follower, loops)
        if self.notifier:
            loops.repeat("notifying", self._notify_or_wait)
        if publisher := self._publisher:
            loops.repeat("publishing", lambda: publisher.step(self.database, loops.stopping), _PUBLISH_SECONDS)
        self.ready.set()

    def _load(self) -> None:
        started = time.monotonic()
        self.driver.load()
        self.metrics.rebuild_seconds.set(time.monotonic() - started)
        with suppress(Exception):  # the first events report a broken detector
            warm_detector(self.detector)
        with self.database.writing() as db:
            set_fact(db, LOG_HOLDS_ERASED, True)  # the last process may have ended while it was being emptied
        self.loops.repeat("erasure", self.chores.keep_disk, _CHORE_SECONDS)

    def _start_learning(self, learn: Callable[[], None]) -> None:
        """Fit the forecast in a thread, since that takes seconds. At the start, a small community's is waited for."""

        def learn_and_pause() -> None:
            started = time.monotonic()
            self.loops.attempt("learning", learn)
            ended = time.monotonic()
            self._next_fit_at = ended + _PAUSE_AFTER_FIT * (ended - started)

        if self.ready.is_set() or len(self.driver.community.registry) > _MAX_EVENTS_TO_WAIT_FOR:
            self.loops.start("learning", learn_and_pause)
        else:
            learn()

    def _keep_snapshot(self) -> None:
        stopping = self.loops.stopping
        keep = partial(self.driver.snapshots.keep, self.settings.limits.disk_mb * 1e6, stopping.is_set)
        if not self.loops.attempt("snapshot", keep):
            stopping.wait(_SNAPSHOT_RETRY_SECONDS)  # each attempt may cost a whole replay

    def _plan_or_wait(self) -> None:
        self.intake.wake_planner.clear()
        if not self.plan_next():
            self.intake.wake_planner.wait(_IDLE_SECONDS)

    def _reread_or_wait(self) -> None:
        if self.rereader.step():
            self.intake.wake_planner.set()
        else:
            self.loops.stopping.wait(_IDLE_SECONDS)

    def _notify_or_wait(self) -> None:
        if not (self.notifier and self.notifier.step(self.database)):
            self.loops.stopping.wait(_IDLE_SECONDS)

    def _follower(self, name: str) -> Follower:
        cursor = fact(self.database.reader, cursor_fact(name))
        return Follower(name, cursor, self.intake, self.health, self.metrics, self.loops)


def _publisher_for(settings: Settings, clock: Clock) -> "Publisher | None":
    if not settings.publish:
        return None
    from sparseshield.service.publisher import Publisher  # which needs the kafka extra

    return Publisher(settings.publish, clock)
