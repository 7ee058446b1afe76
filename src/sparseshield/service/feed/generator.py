"""The feed's part in the service: choosing posts as they come in, and answering viewers."""

import asyncio
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from sqlite3 import Connection

import polars as pl

from sparseshield.engine.core import IntakeResult
from sparseshield.ledger import feed
from sparseshield.ledger.cases import Cases
from sparseshield.ledger.database import Database
from sparseshield.posts.events.timeline import Timeline
from sparseshield.service.driver import Driver
from sparseshield.service.feed import paging
from sparseshield.service.feed.documents import Documents
from sparseshield.service.feed.keys import SigningKeys
from sparseshield.service.feed.paging import Page
from sparseshield.service.feed.rule import rule
from sparseshield.service.feed.settings import SERVICE_NAME, FeedSettings
from sparseshield.service.feed.tokens import Failure, Key, Token, UnverifiedError, read_token
from sparseshield.service.health import Health
from sparseshield.service.loops import Loops
from sparseshield.service.metrics import Metrics
from sparseshield.times import HOUR, Clock, duration

_WRITE_SECONDS = 0.1
_PRUNE_SECONDS = 10
_REWRITE_PAUSE = HOUR  # a viewer's later visits matter only to how long they are kept
_VIEWS_AT_ONCE = 1000
_MAX_UNWRITTEN = 100_000


class Generator:
    """The Bluesky feed generator. `demoted` tells which posts rank last for a viewer."""

    def __init__(
        self,
        settings: FeedSettings,
        database: Database,
        driver: Driver,
        clock: Clock,
        demoted: Callable[[str, Sequence[str]], set[str]],
        health: Health,
        metrics: Metrics,
    ) -> None:
        self.settings = settings
        self._rule = rule(settings)
        self._database = database
        self._driver = driver
        self._clock = clock
        self._demoted = demoted
        self._audiences = settings.service_did, settings.service_did + SERVICE_NAME
        self._keys = SigningKeys(Documents(settings.directory), health)
        self._thread = ThreadPoolExecutor(1, "feed")  # anyone may call the feed, so it gets no shared thread
        self._unwritten: dict[str, int] = {}  # viewers, and the stream's date at each view
        self._unwritten_lock = threading.Lock()
        self._requests = metrics.counter("feed_requests", "Feed pages, by what the token showed.", "viewer")
        metrics.gauge("feed_posts", "Posts in the Bluesky feed.").set_function(lambda: feed.post_count(database.reader))

    def start(self, loops: Loops) -> None:
        loops.repeat("feed viewers", self._write_viewers, _WRITE_SECONDS)
        loops.repeat("feed pruning", self.prune, _PRUNE_SECONDS)

    async def page(self, authorization: str | None, cursor: str | None, limit: int) -> Page:
        """Return a page of the feed. A viewer who is logged out, or whose token fails, gets the plain order."""
        viewer = None
        outcome = "logged_out"
        if authorization:
            try:
                viewer = await self.verified(authorization)
                outcome = "verified"
            except UnverifiedError as error:
                outcome = error.failure.value
        self._requests.labels(outcome).inc()
        return await asyncio.wrap_future(self._thread.submit(self._page, viewer, cursor, limit))

    def prune(self) -> None:
        self._driver.load()
        feed.prune(self._database, self._kept_from(), self.settings.keep_posts)

    async def verified(self, authorization: str) -> str:
        """Return the viewer whose token this is, or raise `UnverifiedError`."""
        token = read_token(authorization, self._audiences)
        asked_at = time.monotonic()
        key = await self._keys.of(token.viewer)
        if await self._is_signed(token, key):
            return token.viewer
        fresh_key = await self._keys.of(token.viewer, fetched_after=asked_at)  # the key may have been rotated
        if fresh_key != key and await self._is_signed(token, fresh_key):
            return token.viewer
        raise UnverifiedError(Failure.BAD_SIGNATURE)

    def note_posts(self, db: Connection, timeline: Timeline, intake: IntakeResult) -> None:
        """Keep the new versions that the rule chooses, and drop the posts that an edit takes out of it."""
        if not intake.versions:
            return
        events = [event for event in intake.versions if timeline.is_post(event)]
        now = self._now()
        seen = pl.coalesce("seen", "edited", "time")
        posts = timeline.batch.posts[timeline.rows[events]].filter(pl.col.text.is_not_null())  # a history has no text
        posts = posts.select(
            "id",
            "author",
            pl.col.time.fill_null(now).clip(upper_bound=self._clock()),
            seen=seen.fill_null(now),
            is_chosen=self._rule,
        )
        feed.keep_posts(db, posts.filter("is_chosen", pl.col.seen >= self._kept_from()).drop("is_chosen").rows())
        private = [timeline.id(event) or "" for event in intake.versions if not timeline.is_post(event)]
        Cases(db).forget_posts([*posts.remove("is_chosen")["id"], *private])

    async def _is_signed(self, token: Token, key: Key) -> bool:
        return await asyncio.wrap_future(self._thread.submit(token.is_signed_by, key))

    def _page(self, viewer: str | None, cursor: str | None, limit: int) -> Page:
        db = self._database.reader
        if viewer and not feed.is_recent_viewer(db, viewer, self._clock() - _REWRITE_PAUSE):
            with self._unwritten_lock:
                if len(self._unwritten) < _MAX_UNWRITTEN:
                    self._unwritten[viewer] = self._now()
        return paging.page(db, cursor, limit, lambda posts: self._demoted(viewer or "", posts))

    def _write_viewers(self) -> None:
        """Store the latest viewers. A view from before an erasure does not bring its viewer back."""
        with self._unwritten_lock:
            views = dict(islice(self._unwritten.items(), _VIEWS_AT_ONCE))
        if not views:
            return
        with self._driver.remembering() as community:
            erasures = community.registry.erased_until(community.keys(list(views), "account")).tolist()
            viewers = [viewer for viewer, until in zip(views, erasures, strict=True) if views[viewer] > until]
            feed.note_viewers(self._database.writer, viewers, self._clock())
        with self._unwritten_lock:
            for viewer, seen in views.items():
                if self._unwritten[viewer] == seen:
                    del self._unwritten[viewer]

    def _now(self) -> int:
        """Return the stream's present, which for a replayed archive lies in the past."""
        return self._driver.community.registry.now(self._clock())

    def _kept_from(self) -> int:
        return self._now() - duration(self.settings.keep_hours, HOUR)
