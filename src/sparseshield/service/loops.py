"""The service's background threads."""

import threading
import time
from collections.abc import Callable

from sparseshield.service.backoff import Backoff
from sparseshield.service.health import FAILURES, Health

_STOP_SECONDS = 10


class Loops:
    """Runs work in threads that outlive their own failures, and shows those failures in the health."""

    def __init__(self, health: Health) -> None:
        self.stopping = threading.Event()
        self._health = health
        self._threads: list[threading.Thread] = []
        self._lock = threading.Lock()

    def start(self, name: str, work: Callable[[], object]) -> None:
        """Run `work` once, in a thread of its own. It must return soon after `stopping` is set."""
        thread = threading.Thread(target=work, name=name, daemon=True)
        thread.start()
        with self._lock:
            self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]

    def repeat(self, name: str, step: Callable[[], object], pause: float = 0) -> None:
        """Call `step` again and again, in a thread of its own."""

        def work() -> None:
            while self.retry(name, step):
                self.stopping.wait(pause)

        self.start(name, work)

    def retry(self, name: str, step: Callable[[], object]) -> bool:
        """Call `step` until it succeeds. Return False if the service stops first."""
        backoff = Backoff()
        while not self.stopping.is_set():
            if self.attempt(name, step):
                return True
            self.stopping.wait(backoff.next_pause())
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

    def stop(self) -> None:
        """Ask the threads to end, and wait a while. One that is left behind loses nothing, as the ledger has all."""
        self.stopping.set()
        deadline = time.monotonic() + _STOP_SECONDS
        for thread in self._threads:
            thread.join(max(deadline - time.monotonic(), 0))
