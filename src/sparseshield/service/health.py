"""What is wrong at present, and the threads that report it."""

import logging
import math
import sqlite3
import threading
import time
from collections.abc import Callable

from polars.exceptions import PanicException

from sparseshield.errors import InputError

STORAGE, DETECTOR = "storage", "detector"
FAILURES = (Exception, PanicException)  # a panic is no `Exception`, and would end its thread unnoticed
_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 0.5, 30
_log = logging.getLogger(__name__)


class Health:
    """Anyone may read `/health`, so a cause never holds a post, a user, an address or a path."""

    def __init__(self) -> None:
        self._problems: dict[str, tuple[str, float]] = {}

    @property
    def problems(self) -> dict[str, str]:
        return {part: cause for part, (cause, until) in self._problems.copy().items() if until > time.monotonic()}

    def report(self, part: str, cause: str, seconds: float = math.inf, *, is_news: bool = True) -> None:
        """The problem stands for so many seconds, or until it is resolved."""
        if is_news and self.problems.get(part) != cause:
            _log.warning("%s: %s", part, cause)
        self._problems[part] = cause, time.monotonic() + seconds

    def report_error(self, part: str, error: BaseException, seconds: float = math.inf) -> None:
        if isinstance(error, sqlite3.OperationalError):
            self.report(STORAGE, f"cannot write the ledger: {error}", 2 * _LONGEST_RETRY_SECONDS)
            return
        if part not in self.problems:
            _log.error("%s: %s", part, error, exc_info=None if isinstance(error, InputError) else error)
        self.report(part, f"failed with {type(error).__name__}; the log has the details", seconds)

    def resolve(self, part: str) -> None:
        self._problems.pop(part, None)


class Loops:
    """Background threads that outlive their own failures."""

    def __init__(self, health: Health) -> None:
        self.stopping = threading.Event()
        self._health = health
        self._threads: list[threading.Thread] = []
        self._lock = threading.Lock()

    def start(self, name: str, work: Callable[[], object]) -> None:
        """Run `work` once. It returns soon after `stopping` is set."""
        thread = threading.Thread(target=work, name=name, daemon=True)
        thread.start()
        with self._lock:
            self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]

    def repeat(self, name: str, step: Callable[[], object], pause: float = 0) -> None:
        """Call `step` again and again, in a thread of its own."""

        def work() -> None:
            while self.insist(name, step):
                self.stopping.wait(pause)

        self.start(name, work)

    def insist(self, name: str, step: Callable[[], object]) -> bool:
        """Call `step` until it succeeds, with its failure in the health meanwhile. False if the service stops first."""
        retry = _RETRY_SECONDS
        while not self.stopping.is_set():
            if self.attempt(name, step):
                return True
            self.stopping.wait(retry)
            retry = min(2 * retry, _LONGEST_RETRY_SECONDS)
        return False

    def attempt(self, name: str, step: Callable[[], object]) -> bool:
        """Call `step` once, and note in the health whether it failed."""
        try:
            step()
        except FAILURES as error:
            if not self.stopping.is_set():
                self._health.report_error(name, error)
            return False
        self._health.resolve(name)
        return True

    def stop(self, patience: float = 10) -> None:
        """Nothing is lost by leaving a thread behind, since all that matters is in the ledger."""
        self.stopping.set()
        deadline = time.monotonic() + patience
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))
