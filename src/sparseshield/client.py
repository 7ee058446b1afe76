"""A client for the live service. Neither sending nor re-ranking can break the platform that calls it."""

import json
import logging
import random
import threading
from collections import Counter, deque
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from itertools import islice
from typing import Any, Self, TypeVar

import httpx

_Id = TypeVar("_Id", bound=str | int)
_BATCH_EVENTS = 500
_BATCH_SECONDS = 0.05
_FIRST_PAUSE_SECONDS = 0.25
_LONGEST_PAUSE_SECONDS = 30.0
_MIN_JITTER = 0.75  # of a pause, so that clients which failed together do not retry together
_SENDING_SECONDS = 60
_RERANKS_AT_ONCE = 16
_log = logging.getLogger(__name__)


class Client:
    """A client that sends events to a running service, and has it re-rank feeds.

    Sending returns at once, and re-ranking within `timeout`, whatever the service does. Threads may share a client.
    Make it after any fork, and close it, since the events that wait are held in memory.

    Args:
        url: The service's address.
        token: The platform's token.
        timeout: The most seconds that re-ranking may take.
        most_waiting: The most events to hold while the service is away.

    Examples:
        >>> import sparseshield as ss
        >>> with ss.Client("http://127.0.0.1:8000", token) as client:  # doctest: +SKIP
        ...     client.send({"id": "41", "author": "ann", "text": "Hello"})
        ...     feed = client.rerank("bob", ["41", "40", "39"])
    """

    def __init__(self, url: str, token: str, *, timeout: float = 0.05, most_waiting: int = 100_000) -> None:
        self._http = httpx.Client(
            base_url=url,
            headers={"Authorization": f"Bearer {token.strip()}"},
            transport=httpx.HTTPTransport(),  # which asks no proxy
        )
        self._timeout = timeout
        self._most_waiting = most_waiting
        self._waiting: deque[bytes] = deque()
        self._changed = threading.Condition()
        self._closing = threading.Event()
        self._is_failing = False
        self._rerankers = ThreadPoolExecutor(_RERANKS_AT_ONCE, "sparseshield rerank")
        threading.Thread(target=self._keep_sending, name="sparseshield events", daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def send(self, event: Mapping[str, Any]) -> bool:
        """Queue an event, and return at once. A thread sends the queue in order, and retries until it is taken.

        Args:
            event: A plain event, or one in a platform's own format.

        Returns:
            Whether it was queued. If the queue is full or the client is closed, a warning is logged too.
        """
        line = json.dumps(dict(event), default=_as_text).encode()
        with self._changed:
            if len(self._waiting) >= self._most_waiting or self._closing.is_set():
                _log.warning("an event was not queued: the client is closed, or too many are waiting")
                return False
            self._waiting.append(line)
            self._changed.notify_all()
        return True

    def rerank(self, viewer: str | int, posts: Sequence[_Id]) -> list[_Id]:
        """Have the service re-rank a feed, in one request.

        Args:
            viewer: The id of the user whose feed it is.
            posts: The ids of the feed's posts, in your own order.

        Returns:
            The same ids with the viewer's demoted posts last or, on any failure, in the order given.
        """
        feed = list(posts)
        asked = None
        try:
            asked = self._rerankers.submit(self._ranked, viewer, feed)
            ranked = asked.result(self._timeout)  # a socket's own timeouts start again with each byte
        except Exception as error:
            if asked:
                asked.cancel()
            if not self._is_failing:
                _log.warning("feeds are shown as they are, since re-ranking fails: %r", error)
            self._is_failing = True
            return feed
        self._is_failing = False
        return ranked

    def flush(self, patience: float = 30) -> bool:
        """Wait until no event is left to send.

        Args:
            patience: The most seconds to wait.

        Returns:
            Whether the queue emptied in time.
        """
        with self._changed:
            return self._changed.wait_for(lambda: not self._waiting, patience)

    def close(self, patience: float = 30) -> None:
        """Send the events that wait, and stop the client's threads.

        Args:
            patience: The most seconds to wait. Events that are still unsent then are lost, with a warning.
        """
        if not self.flush(patience):
            _log.warning("%d events were not sent", len(self._waiting))
        with self._changed:
            self._closing.set()
            self._changed.notify_all()
        self._rerankers.shutdown(wait=False, cancel_futures=True)
        self._http.close()

    def _ranked(self, viewer: str | int, feed: list[_Id]) -> list[_Id]:
        answer = self._http.post("/v1/rerank", json={"viewer": viewer, "posts": feed}, timeout=self._timeout)
        ranked = answer.raise_for_status().json()["posts"]
        if not isinstance(ranked, list) or Counter(ranked) != Counter(feed):
            raise ValueError("the answer has other posts than the feed")
        return ranked

    def _keep_sending(self) -> None:
        """Send the queue in order. A batch that is refused as a whole is halved, until the faulty event is found."""
        size = _BATCH_EVENTS
        pause = _FIRST_PAUSE_SECONDS
        while batch := self._next_batch(size):
            try:
                is_taken = self._post(batch)
            except Exception as error:
                _log.warning("events will be sent again: %r", error)
                self._closing.wait(pause * random.uniform(_MIN_JITTER, 1))
                pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
                continue
            pause = _FIRST_PAUSE_SECONDS
            if not is_taken and len(batch) > 1:
                size = len(batch) // 2
                continue
            size = min(2 * size, _BATCH_EVENTS)
            with self._changed:
                for _ in batch:
                    self._waiting.popleft()
                self._changed.notify_all()

    def _next_batch(self, size: int) -> list[bytes]:
        """Wait for events, and return the oldest without removing them. Return none once the client is closed."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closing.is_set())
            self._changed.wait_for(lambda: len(self._waiting) >= size, _BATCH_SECONDS)
            return [] if self._closing.is_set() else list(islice(self._waiting, size))

    def _post(self, batch: list[bytes]) -> bool:
        """Send a batch, and return whether it was taken. Raise if sending it again might help."""
        answer = self._http.post("/v1/events?wait=false", content=b"\n".join(batch), timeout=_SENDING_SECONDS)
        if answer.status_code in (httpx.codes.BAD_REQUEST, httpx.codes.REQUEST_ENTITY_TOO_LARGE):
            if len(batch) == 1:
                _log.warning("the service refused an event: %s", answer.text)
            return False
        receipt = answer.raise_for_status().json()
        if receipt["skipped_count"]:
            _log.warning("the service skipped %d events: %s", receipt["skipped_count"], receipt["skipped"][0]["cause"])
        return True


def _as_text(value: object) -> str:
    return value.isoformat() if isinstance(value, date) else str(value)
