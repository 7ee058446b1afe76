"""The feed's part in the service: choosing posts as they come in, and answering viewers."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from sqlite3 import Connection
from typing import TYPE_CHECKING

import polars as pl

from sparseshield.service.feed import paging, store
from sparseshield.service.feed.documents import Documents
from sparseshield.service.feed.keys import Keys
from sparseshield.service.feed.paging import Page
from sparseshield.service.feed.rule import rule
from sparseshield.service.feed.settings import SERVICE_NAME, FeedSettings
from sparseshield.service.feed.tokens import Failure, UnverifiedError, read_token

if TYPE_CHECKING:
    from sparseshield.service.core import Service

_WRITE_SECONDS, _PRUNE_SECONDS = 0.1, 10
_REWRITE_SECONDS = 3600  # a viewer's later visits matter only to how long they are kept
_VIEWS_AT_ONCE, _MOST_UNWRITTEN = 1000, 100_000


class Generator:
    """Make it before the service starts."""

    def __init__(self, service: "Service", settings: FeedSettings) -> None:
        self.settings, self._service, self._rule = settings, service, rule(settings)
        self._audiences = settings.service_did, settings.service_did + SERVICE_NAME
        self._keys = Keys(Documents(settings.directory), service.health)
        self._thread = ThreadPoolExecutor(1, "feed")  # anyone may call the feed, so it gets no shared thread
        self._unwritten: dict[str, int] = {}
        self._unwritten_lock = threading.Lock()
        self._requests = service.metrics.counter("feed_requests", "Feed pages, by what the token showed.", "viewer")
        self._post_count = service.metrics.gauge("feed_posts", "Posts in the Bluesky feed.")
        self._post_count.set_function(
            lambda: service.database.reader.execute("SELECT count(*) FROM feed_posts").fetchone()[0]
        )
        service.intake.hooks.append(self._note_posts)
        service.influence.viewers_only = True
        service.planner.can_demote = lambda post: store.carries(service.database.reader, post)

    def start(self) -> None:
        self._service.loops.repeat("feed viewers", self._write_viewers, _WRITE_SECONDS)
        self._service.loops.repeat("feed pruning", self.prune, _PRUNE_SECONDS)

    async def page(self, authorization: str | None, cursor: str | None, limit: int) -> Page:
        """A viewer who is logged out, or whose token fails, gets the feed in its plain order."""
        viewer, kind = None, "logged_out"
        if authorization:
            try:
                viewer, kind = await self.verified(authorization), "verified"
            except UnverifiedError as error:
                kind = error.failure.value
        self._requests.labels(kind).inc()
        return await asyncio.wrap_future(self._thread.submit(self._page, viewer, cursor, limit))

    def prune(self) -> None:
        store.prune(self._service.database, self._start(), self.settings.keep_posts)

    async def verified(self, authorization: str) -> str:
        """The viewer whose token this is."""
        token = read_token(authorization, self._audiences)
        tried = None
        for doubted_since in None, time.monotonic():
            key = await self._keys.of(token.viewer, doubted_since=doubted_since)
            if key != tried and await asyncio.wrap_future(self._thread.submit(token.is_signed_by, key)):
                return token.viewer
            tried = key
        raise UnverifiedError(Failure.BAD_SIGNATURE)

    def _page(self, viewer: str | None, cursor: str | None, limit: int) -> Page:
        service, db = self._service, self._service.database.reader
        if viewer and not store.is_recent_viewer(db, viewer, time.time() - _REWRITE_SECONDS):
            with self._unwritten_lock:
                if len(self._unwritten) < _MOST_UNWRITTEN:
                    self._unwritten[viewer] = service.clock.now()
        return paging.page(db, cursor, limit, lambda posts: service.demoted(viewer, posts) if viewer else set())

    def _note_posts(self, db: Connection, posts: pl.DataFrame) -> None:
        if posts.height:
            store.note_posts(db, posts, self._rule, self._start())

    def _write_viewers(self) -> None:
        with self._unwritten_lock:
            views = dict(islice(self._unwritten.items(), _VIEWS_AT_ONCE))
        if views:
            with self._service.database.writing() as db:
                store.note_viewers(db, views)
            with self._unwritten_lock:
                for viewer, seen in views.items():
                    if self._unwritten[viewer] == seen:
                        del self._unwritten[viewer]

    def _start(self) -> int:
        return max(self._service.clock.now() - round(self.settings.keep_hours * 3600e6), -(1 << 62))
