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
_BATCH_EVENTS, _BATCH_SECONDS = 500, 0.05
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 30.0
_SENDING_SECONDS = 60
_RERANKS_AT_ONCE = 16
_log = logging.getLogger(__name__)


class Client:
    """Threads may share it. Make it after any fork, and close it, since waiting events are held in memory.

    `token` is the platform's. `timeout` is the most seconds that re-ranking takes, and `most_waiting` the most events
    that are held while the service is away.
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
        """Queue an event, and return at once. False, with a warning, if the queue is full or the client is closed."""
        line = json.dumps(dict(event), default=_as_text).encode()
        with self._changed:
            if len(self._waiting) >= self._most_waiting or self._closing.is_set():
                _log.warning("an event was not queued: the client is closed, or too many are waiting")
                return False
            self._waiting.append(line)
            self._changed.notify_all()
        return True

    def rerank(self, viewer: str | int, posts: Sequence[_Id]) -> list[_Id]:
        """The feed in the service's order, or on any failure as it was given."""
        feed, asked = list(posts), None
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
        """Wait until no event is left to send. False if that takes more than so many seconds."""
        with self._changed:
            return self._changed.wait_for(lambda: not self._waiting, patience)

    def close(self, patience: float = 30) -> None:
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
        """In order. A batch that is refused as a whole is halved, until the event that is at fault is found."""
        size, pause = _BATCH_EVENTS, _FIRST_PAUSE
        while batch := self._next_batch(size):
            try:
                is_taken = self._post(batch)
            except Exception as error:
                _log.warning("events will be sent again: %r", error)
                self._closing.wait(pause * random.uniform(0.75, 1))
                pause = min(2 * pause, _LONGEST_PAUSE)
                continue
            pause = _FIRST_PAUSE
            if not is_taken and len(batch) > 1:
                size = len(batch) // 2
                continue
            size = min(2 * size, _BATCH_EVENTS)
            with self._changed:
                for _ in batch:
                    self._waiting.popleft()
                self._changed.notify_all()

    def _next_batch(self, size: int) -> list[bytes]:
        """Empty once the client is closed."""
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closing.is_set())
            self._changed.wait_for(lambda: len(self._waiting) >= size, _BATCH_SECONDS)
            return [] if self._closing.is_set() else list(islice(self._waiting, size))

    def _post(self, batch: list[bytes]) -> bool:
        """False if sending the same again would not help."""
        answer = self._http.post("/v1/events?wait=false", content=b"\n".join(batch), timeout=_SENDING_SECONDS)
        if answer.status_code in (400, 413):
            if len(batch) == 1:
                _log.warning("the service refused an event: %s", answer.text)
            return False
        receipt = answer.raise_for_status().json()
        if receipt["skipped_count"]:
            _log.warning("the service skipped %d events: %s", receipt["skipped_count"], receipt["skipped"][0]["cause"])
        return True


def _as_text(value: object) -> str:
    return value.isoformat() if isinstance(value, date) else str(value)
