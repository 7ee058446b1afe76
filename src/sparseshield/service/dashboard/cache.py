"""A cache for answers that take a pass over a whole table."""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from threading import Lock
from typing import Generic, TypeVar

_Value = TypeVar("_Value")
_TIMEOUT_SECONDS = 0.2
_PAUSE_FACTOR = 100  # between passes, in multiples of the time that the last one took


class CachedValue(Generic[_Value]):
    """A value that is renewed when asked for, in at most a hundredth of the time. A slow pass holds up no page."""

    def __init__(self, work: Callable[[], _Value]) -> None:
        self._work = work
        self._worker = ThreadPoolExecutor(1, "dashboard count")
        self._lock = Lock()
        self._value: _Value | None = None
        self._pass: Future[None] | None = None
        self._good_until = 0.0

    def get(self) -> _Value | None:
        """Return the latest value, or None until the first is ready."""
        with self._lock:
            if not self._pass or (self._pass.done() and time.monotonic() >= self._good_until):
                self._pass = self._worker.submit(self._renew)
        with suppress(TimeoutError):
            self._pass.result(_TIMEOUT_SECONDS)
        return self._value

    def _renew(self) -> None:
        started = time.thread_time()
        self._value = self._work()
        self._good_until = time.monotonic() + _PAUSE_FACTOR * (time.thread_time() - started)
