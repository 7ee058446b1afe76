"""The service without its HTTP: the parts, and the threads that drive them."""

import os
import shutil
import threading
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from itertools import compress
from operator import not_
from pathlib import Path
from typing import Self, TypeVar

from sparseshield.detect import load_detector
from sparseshield.detect.loading import DetectorSource
from sparseshield.ledger import erasure, pruning, shields
from sparseshield.ledger.database import Database, set_fact
from sparseshield.parallel import thread_count
from sparseshield.service.clock import Clock
from sparseshield.service.health import Health, Loops
from sparseshield.service.influence import Influence
from sparseshield.service.intake import Intake
from sparseshield.service.metrics import Metrics
from sparseshield.service.planning import Planner
from sparseshield.service.risk import read_risk
from sparseshield.service.settings import Settings
from sparseshield.service.sources.follower import Follower
from sparseshield.service.sources.registry import Sources
from sparseshield.service.state import holding
from sparseshield.service.warming import warm_detector, warm_planning
from sparseshield.service.watchlist import Watchlist

_Id = TypeVar("_Id", bound=str | int)
_LEAST_FREE_BYTES = 100e6
_RELOAD_SECONDS, _PRUNE_SECONDS, _EVICT_SECONDS = 6 * 3600, 60, 2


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
    ) -> None:
        self.folder, self.settings, self.threads = Path(state), settings, thread_count(threads)
        self._sources, self._publisher = Sources(settings, self._evict, demo=demo), None
        if settings.publish:
            from sparseshield.service.publisher import Publisher  # needs the kafka extra

            self._publisher = Publisher(settings.publish)
        self.detector = load_detector(settings.detector if detector is None else detector, threshold=settings.threshold)
        self.risk = read_risk(settings.risk) if settings.risk else None
        self.health, self.metrics, self.ready = Health(), Metrics(), threading.Event()
        self.loops, wake = Loops(self.health), threading.Event()
        with ExitStack() as stack:
            stack.enter_context(holding(state))
            self.database = database = Database(state, create=True)
            stack.callback(database.close)
            self._sources.claim(database)
            self.clock = clock = Clock(database.reader)
            weights = None if self.risk is None else dict(self.risk.select("user", "risk").iter_rows())
            self.intake = Intake(
                database, settings, self.detector, clock, self.health, self.metrics, self.threads, wake.set
            )
            self.influence = Influence(database, settings, clock, self.metrics, weights, wake.set)
            self.planner = Planner(database, settings, clock, self.influence, self.metrics, wake)
            self.feed = None
            if settings.feed:
                from sparseshield.service.feed.generator import Generator  # which loads HTTP and cryptography libraries

                self.feed = Generator(self, settings.feed)
            self._resources = stack.pop_all()
        self._watchlist, self._evicted_at, self._exempt = Watchlist(database), 0.0, settings.policy.exempt
        self.metrics.backlog.set_function(lambda: self.planner.backlog)
        self.metrics.ledger_bytes.set_function(lambda: self.database.used_bytes)
        self.metrics.problems.set_function(lambda: len(self.health.problems))

    def __enter__(self) -> Self:
        self.loops.start("start", self._start)
        if self.feed:
            self.feed.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.loops.stop()
        self.intake.close()
        self._resources.close()

    def demoted(self, viewer: str, posts: Sequence[str]) -> set[str]:
        """Those of the posts that rank last for the viewer. In shadow mode they are counted, and none is returned."""
        suspects = () if viewer in self._exempt else self._watchlist.suspects(posts)  # also from earlier decisions
        found = shields.demoted(self.database.reader, viewer, suspects)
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

    def _start(self) -> None:
        """A step that fails, as on a full disk, is tried again."""
        for step in self._open_intake, self._load_history, self._open_planning:
            if not self.loops.insist("start", step):
                return
        self.loops.repeat("planning", self.planner.step)
        self.loops.repeat("graph", self._keep_graph, 0.25)
        self.loops.repeat(
            "pruning", lambda: pruning.prune_by_age(self.database, self.settings.limits.allowance), _PRUNE_SECONDS
        )
        self._sources.start(self._follower, self.loops)
        if publisher := self._publisher:
            self.loops.repeat("publishing", lambda: publisher.step(self.database, self.loops.stopping), 0.2)
        self.ready.set()

    def _open_intake(self) -> None:
        self.intake.prepare()
        with suppress(Exception):  # the first events report a broken detector
            warm_detector(self.detector)
        with self.database.writing() as db:
            set_fact(db, erasure.LOG_HOLDS_ERASED, True)  # the last process may have ended while it was being emptied
            if self.settings.enforces:
                shields.start_enforcing(db)
        self.loops.repeat("intake loop", self.intake.step)
        self.loops.repeat("watchlist", self._watchlist.reload, _RELOAD_SECONDS)
        self.loops.repeat("erasure", self._keep_disk, 0.25)

    def _load_history(self) -> None:
        self._sources.load_history(self._follower)

    def _follower(self, name: str) -> Follower:
        return Follower(name, self.intake, self.health, self.metrics, self.loops)

    def _open_planning(self) -> None:
        warm_planning(self.settings)
        self.influence.rebuild()
        self.planner.prepare()

    def _keep_graph(self) -> None:
        """In one thread, so that no rebuild writes back a chunk that was just evicted, or erases unnoticed."""
        self._evict()
        self.influence.step()
        erasure.clear_slack(self.database)

    def _evict(self) -> None:
        if time.monotonic() - self._evicted_at >= _EVICT_SECONDS:
            self._evicted_at = time.monotonic()
            for what, count in pruning.evict(self.database, self.settings.limits.allowance).items():
                self.metrics.evicted.labels(what).inc(count)

    def _keep_disk(self) -> None:
        if shutil.disk_usage(self.folder).free < _LEAST_FREE_BYTES:
            self.health.report("disk", f"less than {_LEAST_FREE_BYTES / 1e6:.0f} MB is free", seconds=5)
        erasure.empty_log(self.database)
