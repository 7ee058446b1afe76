"""The service without its HTTP: the parts, and the threads that drive them."""

import os
import random
import sqlite3
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from itertools import compress
from operator import not_
from pathlib import Path
from typing import Self, TypeVar

import msgspec

from sparseshield.detect.loading import DetectorSource
from sparseshield.engine.case import Case, Origin
from sparseshield.engine.detectors import detector_for
from sparseshield.engine.history import Report
from sparseshield.engine.risk import read_risk
from sparseshield.engine.setting import Setting
from sparseshield.ledger import demotions, views
from sparseshield.ledger.cases import Cases
from sparseshield.ledger.database import Database
from sparseshield.ledger.feed import FeedReaders
from sparseshield.ledger.folder import holding
from sparseshield.ledger.follows import Follows
from sparseshield.ledger.notices import Notices
from sparseshield.ledger.sql import LOG_HOLDS_ERASED, fact, set_fact
from sparseshield.parallel import thread_count
from sparseshield.service.chores import Chores
from sparseshield.service.driver import Driver
from sparseshield.service.health import Health, Loops
from sparseshield.service.intake import Intake, cursor_fact
from sparseshield.service.metrics import Metrics
from sparseshield.service.notifier import Notifier
from sparseshield.service.rereader import Rereader
from sparseshield.service.scoring_processes import ScoringProcesses
from sparseshield.service.settings import Settings
from sparseshield.service.sources.follower import Follower
from sparseshield.service.sources.registry import Sources
from sparseshield.service.totals import Totals
from sparseshield.service.warming import warm_detector, warm_planning
from sparseshield.times import SECOND, Clock, machine_time

_Id = TypeVar("_Id", bound=str | int)
_IDLE_SECONDS, _CHORE_SECONDS, _CHECK_SECONDS = 0.25, 0.25, 1
_SNAPSHOT_SECONDS, _SNAPSHOT_RETRY_SECONDS = 5, 600
_CASES_CHECKED = 3  # of the newest, and as many from some earlier time
_LEARNERS_REST = 30  # after a fit, in multiples of its time, so that a fast stream is not slowed by learning
_LEAST_BACKLOG_SECONDS = 5


class Service:
    """Runs within a `with` block. Re-ranking answers at once, and `ready` is set when planning can too."""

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
        self.folder, self.threads, self.clock = Path(state), thread_count(threads), clock
        self._sources = Sources(settings, lambda: self.chores.make_room(), demo=demo)
        self._publisher = None
        if settings.publish:
            from sparseshield.service.publisher import Publisher  # needs the kafka extra

            self._publisher = Publisher(settings.publish, clock)
        self.detector = detector_for(settings, detector)
        settings = msgspec.structs.replace(settings, detector=self.detector.name, threshold=self.detector.threshold)
        self.settings = settings
        self.risk = read_risk(settings.risk) if settings.risk else None
        self.health, self.metrics, self.ready = Health(), Metrics(), threading.Event()
        self.loops = Loops(self.health)
        self._rested_at = 0.0
        with ExitStack() as stack:
            self.notifier = Notifier(settings.notices, clock, self.health) if settings.notices else None
            if self.notifier:
                stack.callback(self.notifier.close)
            stack.enter_context(holding(state))
            self.database = database = Database(state, create=True)
            stack.callback(database.close)
            self._sources.claim(database)
            if Notices(database.reader).are_wanted != bool(settings.notices):
                with database.writing() as db:
                    Notices(db).want(bool(settings.notices))
            self.totals = Totals(database, self.metrics)
            stack.callback(self._save_totals)
            self._save_totals()
            risks = None if self.risk is None else dict(self.risk.select("user", "risk").iter_rows())
            setting = Setting(
                feeds=FeedReaders(database.writer) if settings.feed else None,
                risks=risks,
                may_learn=lambda: time.monotonic() >= self._rested_at,
                start_learning=self._start_learning,
                learners_follows=lambda: Follows(database.reader),
            )
            self.driver = Driver(database, settings, clock, setting)
            self.driver.adopt_policy(self._are_flagged)  # before any feed is ranked by them
            self._scorers = None
            if settings.scorers:
                self._scorers = ScoringProcesses(self.detector, settings.scorers, self.threads, self.health)
                stack.callback(self._scorers.close)
            self.intake = Intake(self.driver, self._scorers or self.detector, self.health, self.metrics, self.threads)
            self.rereader = Rereader(database, self.driver, self.detector, clock, self.health, self.metrics)
            self.chores = Chores(database, self.driver, settings, clock, self.health, self.metrics)
            self.feed = None
            if settings.feed:
                from sparseshield.service.feed.generator import Generator  # which loads HTTP and cryptography libraries

                self.feed = Generator(
                    settings.feed, database, self.driver, clock, self.demoted, self.health, self.metrics
                )
                self.intake.hooks.append(self.feed.note_posts)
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
        """Those of the posts that rank last for the viewer. In shadow mode they are counted, and none is returned."""
        found = self._shielded_from(viewer, posts)
        self.metrics.reranks.inc()
        if found:
            self.metrics.demotions.inc(len(found))
        return found if self.settings.enforces else set()

    def rerank(self, viewer: str, posts: list[_Id]) -> list[_Id]:
        """The same ids: the viewer's demoted posts and their reposts last, and each part in the order given."""
        names = list(map(str, posts))
        if not (last := self.demoted(viewer, names)):
            return posts
        is_last = list(map(last.__contains__, names))
        return [*compress(posts, map(not_, is_last)), *compress(posts, is_last)]

    def report(self, report: Report) -> Case:
        case = self.driver.report(report)
        if report.moderator:
            self.intake.news.set()
        else:
            self.metrics.reports.labels(case.origin).inc()
        return case

    def plan_next(self) -> bool:
        """Returns whether any post was due."""
        planned = self.driver.plan_next()
        if planned and planned.attempt and planned.case.plan and planned.case.attempt_count == 1:
            self.metrics.first_plans.labels("fallback" if planned.fell_back else "method").inc()
            if not planned.case.suspicion:  # which has waited for a moderator
                self.metrics.plan_seconds.observe(planned.case.plan.seconds)
        return planned is not None

    def check_itself(self) -> None:
        """Report a backlog, and any of a few active decisions that re-ranking does not obey."""
        db, now, health = self.database.reader, self.clock(), self.health
        count, oldest = views.backlog(db, now)
        patience = max(self.settings.fallback_seconds, _LEAST_BACKLOG_SECONDS)
        if oldest is not None and now - oldest > patience * SECOND:
            cause = f"{count:,} flagged posts wait for a plan, some for over {patience:g} seconds"
            health.report("backlog", cause, is_news="backlog" not in health.problems)
        else:
            health.resolve("backlog")

        earlier = now + random.randrange(self.settings.lifetime + 1)
        cases = [case for last in (1 << 62, earlier) for case in views.latest_shielded(db, _CASES_CHECKED, last, now)]
        for case in cases:
            viewers = ["anyone"] if case.everyone else case.shielded
            is_obeyed = viewers and self._shielded_from(random.choice(viewers), [case.post_id])
            if (
                not is_obeyed and Cases(db).get(case.id) == case and case.is_open(self.clock())
            ):  # unless it just changed
                health.report("demotion", f"re-ranking does not obey decision {case.id}", seconds=60)

    def _shielded_from(self, viewer: str, posts: Sequence[str]) -> set[str]:
        db, keys, now = self.database.reader, self.driver.keys, self.clock()
        return demotions.demoted(db, keys, viewer, posts, now) | self.driver.sieve.demoted(db, keys, posts, now)

    def _are_flagged(self, cases: list[Case]) -> list[bool]:
        """Under this policy. Another detector's flag, or one that falls short, is judged again by its text.

        A sender's score stands, and only has to reach the threshold.
        """
        detector = self.detector

        def falls_short(case: Case) -> bool:
            if case.origin == Origin.SENDER:
                return (case.hate or 0) < detector.threshold
            is_rescaled = case.detector == detector.name and case.threshold != detector.threshold
            return is_rescaled and (case.hate or 0) < detector.threshold

        marks = {case.id: not falls_short(case) for case in cases}
        read = [case for case in cases if case.text and case.origin == Origin.DETECTOR]
        doubted = [case for case in read if case.detector != detector.name or falls_short(case)]
        texts, languages = [case.text for case in doubted], [case.language for case in doubted]
        scores = detector.first_opinion(texts, languages=languages, threads=self.threads)
        for case, is_flagged, is_pending in zip(doubted, scores.flagged.tolist(), scores.pending, strict=True):
            if not is_pending:  # the start does not wait for an endpoint
                marks[case.id] = is_flagged
        return list(marks.values())

    def _save_totals(self) -> None:
        with suppress(sqlite3.OperationalError):  # a full disk is reported by the writes that matter
            self.totals.save()

    def _watch_gauges(self) -> None:
        metrics, driver = self.metrics, self.driver
        metrics.backlog.set_function(lambda: self.backlog)
        metrics.notices.set_function(lambda: len(Notices(self.database.reader)))
        metrics.ledger_bytes.set_function(lambda: self.database.used_bytes)
        metrics.problems.set_function(lambda: len(self.health.problems))
        metrics.graph.labels("users").set_function(lambda: driver.community.graph.user_count)
        metrics.graph.labels("edges").set_function(lambda: driver.community.graph.edge_count)
        metrics.graph.labels("events").set_function(lambda: len(driver.community.registry))

    def _start(self) -> None:
        """A step that fails, as on a full disk, is tried again."""
        loops = self.loops
        for step in (
            self._load,
            lambda: self._sources.load_history(self._follower),
            lambda: warm_planning(self.settings),
            self.driver.learn,
        ):
            if not loops.insist("start", step):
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
            loops.repeat("publishing", lambda: publisher.step(self.database, loops.stopping), 0.2)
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
        """A fit takes seconds, so plans go on by the last one meanwhile. The first plans wait for the first."""

        def learn_and_rest() -> None:
            started = time.monotonic()
            self.loops.attempt("learning", learn)
            self._rested_at = time.monotonic() + _LEARNERS_REST * (time.monotonic() - started)

        if self.ready.is_set():
            self.loops.start("learning", learn_and_rest)
        else:
            learn()

    def _keep_snapshot(self) -> None:
        """Each try may cost a whole replay, so one that fails is not repeated soon."""
        stopping = self.loops.stopping
        keep = partial(self.driver.snapshots.keep, self.settings.limits.disk_mb * 1e6, stopping.is_set)
        if not self.loops.attempt("snapshot", keep):
            stopping.wait(_SNAPSHOT_RETRY_SECONDS)

    def _plan_or_wait(self) -> None:
        self.intake.news.clear()
        if not self.plan_next():
            self.intake.news.wait(_IDLE_SECONDS)

    def _reread_or_wait(self) -> None:
        if self.rereader.step():
            self.intake.news.set()
        else:
            self.loops.stopping.wait(_IDLE_SECONDS)

    def _notify_or_wait(self) -> None:
        if not (self.notifier and self.notifier.step(self.database)):
            self.loops.stopping.wait(_IDLE_SECONDS)

    def _follower(self, name: str) -> Follower:
        cursor = fact(self.database.reader, cursor_fact(name))
        return Follower(name, cursor, self.intake, self.health, self.metrics, self.loops)
