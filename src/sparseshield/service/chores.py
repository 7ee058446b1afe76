"""What the service does in the background to keep its ledger small, to tell of expiry, and to finish erasures."""

import shutil

import numpy as np

from sparseshield.engine.community import kept_from
from sparseshield.ledger import chunks, erasure
from sparseshield.ledger.database import Database
from sparseshield.ledger.expiry import record_expiries
from sparseshield.ledger.pruning import Pruner
from sparseshield.ledger.sweep import has_unswept, sweep
from sparseshield.posts.batch import erasure_of
from sparseshield.service.driver import Driver
from sparseshield.service.health import Health
from sparseshield.service.metrics import Metrics
from sparseshield.service.settings import Settings
from sparseshield.times import FOREVER, MINUTE, NO_DATE, SECOND, Clock, duration

_MIN_FREE_BYTES = 100e6
_DISK_PROBLEM_SECONDS = 5
_MIN_CHUNKS = 10  # at the limit on events, since eviction takes a whole chunk
_EVICTION_PAUSE = 2 * SECOND
_ROWS_SWEPT_A_SECOND = 10_000  # paces the rewriting of chunks, which would otherwise wear out a disk


class Chores:
    """The upkeep of the ledger. Its methods are called often, and each does only what is due by the clock."""

    def __init__(
        self, database: Database, driver: Driver, settings: Settings, clock: Clock, health: Health, metrics: Metrics
    ) -> None:
        self._database = database
        self._driver = driver
        self._settings = settings
        self._clock = clock
        self._health = health
        self._metrics = metrics
        self._pruner = Pruner(database, settings.limits, self._release_cases, self._release_tombstones, self._forget)
        self._next_eviction = self._next_pruning = self._next_packing = self._next_sweep = NO_DATE

    def tidy(self) -> None:
        """Announce expiries, keep to the limits, carry out erasures and pack the stored events."""
        driver = self._driver
        now = self._clock()
        record_expiries(self._database, now)
        with driver.chunk_lock:
            driver.load()
            self.make_room()
            if now >= self._next_pruning:
                self._pruner.prune_by_age(now)
                with self._database.writing() as db:
                    driver.everywhere.load(db, now)
                self._next_pruning = now + MINUTE
            is_asked = erase_requested(self._database, driver)
            erases = (is_asked or now >= self._next_sweep) and has_unswept(self._database.reader)
            if erases or now >= self._next_packing:
                self._sweep(now, erases=erases)
        erasure.clear_slack(self._database, now)

    def make_room(self) -> None:
        """Evict whatever is over the limits."""
        now = self._clock()
        if now >= self._next_eviction:
            with self._driver.chunk_lock:
                for what, count in self._pruner.evict(now).items():
                    self._metrics.evicted.labels(what).inc(count)
            self._next_eviction = now + _EVICTION_PAUSE

    def keep_disk(self) -> None:
        """Warn of a disk that is nearly full, and clear erased data out of SQLite's log."""
        if shutil.disk_usage(self._database.path.parent).free < _MIN_FREE_BYTES:
            self._health.report("disk", f"less than {_MIN_FREE_BYTES / 1e6:.0f} MB is free", _DISK_PROBLEM_SECONDS)
        erasure.empty_log(self._database)

    def _sweep(self, now: int, *, erases: bool) -> None:
        """Rewrite the stored events: pack small chunks, drop what is too old and, with `erases`, what was erased."""
        settings = self._settings
        database = self._database
        with self._driver.remembering() as community:
            community.age(now)
            community.graph.slide(community.registry.now(now))
        full_rows = min(chunks.FULL_ROWS, settings.limits.events / _MIN_CHUNKS)
        swept_until = sweep(database, kept_from(now, settings.window), full_rows, erases=erases)
        self._next_packing = now + duration(settings.rebuild_seconds, SECOND)
        if swept_until is not None:
            erasure.finish(database, swept_until, now)
            pause = 1 + chunks.event_count(database.reader) / _ROWS_SWEPT_A_SECOND
            self._next_sweep = self._clock() + duration(pause, SECOND)

    def _release_cases(self, posts: list[str]) -> None:
        self._driver.community.release(self._driver.keys(posts, "post"), "case")

    def _release_tombstones(self, keys: list[int]) -> None:
        self._driver.community.release(np.array(keys, np.uint64), "has_tombstone")

    def _forget(self, arrived_before: int) -> None:
        self._driver.community.forget(arrived_before)


def erase_requested(database: Database, driver: Driver) -> bool:
    """Take in the erasures that `ledger erase` has asked for, and return whether there were any."""
    users = erasure.requested(database.reader)
    for user in users:
        driver.store(erasure_of(user))
    return bool(users)


def erase_offline(database: Database, driver: Driver, now: int) -> None:
    """Carry out the requested erasures without a service. Its policy is unknown, so no event is dropped for its age."""
    erase_requested(database, driver)
    swept_until = sweep(database, -FOREVER, chunks.FULL_ROWS, erases=True)
    erasure.finish(database, swept_until or now, now)
