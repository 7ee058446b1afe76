"""The two ends of a task that runs in another process."""

import pickle
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from itertools import islice
from typing import Any

from sparseshield.errors import InputError
from sparseshield.execution.executor import Setup
from sparseshield.execution.relaying import held_warnings, repeat_warnings

_TASKS_PER_SLOT = 4  # under way at once, so that no worker waits for its next
_WATCH_SECONDS = 2


def packed(value: object) -> bytes:
    """Lambdas and a notebook's functions too."""
    import cloudpickle

    try:
        return cloudpickle.dumps(value)
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(f"your function cannot be sent to workers ({error}); let it open what it needs") from error


class Station:
    """A worker process's part in one crew. The setup is loaded with the first task."""

    def __init__(self, load: Callable[[], Setup[Any, Any]], threads: int) -> None:
        self._load: Callable[[], Setup[Any, Any]] | None = load
        self._threads = threads
        self._lock, self._work = threading.Lock(), dict[int, Callable[[Any], Any]]()

    def serve(self, item: bytes) -> bytes:
        """An error is returned rather than raised, as Dask would log it with the item, which may hold posts."""
        result = failure = None
        with held_warnings() as warnings:
            try:
                result = self._own_work()(pickle.loads(item))
            except Exception as error:
                if not isinstance(error, InputError):
                    error.add_note(f"On a worker:\n{traceback.format_exc()}")
                failure = error
        return packed((result, failure, warnings))

    def _own_work(self) -> Callable[[Any], Any]:
        with self._lock:
            if self._load:  # dropping it breaks a cycle, which would keep a graph in memory after its job
                self._setup, self._load = self._load(), None
            if (thread := threading.get_ident()) not in self._work:
                self._work[thread] = self._setup(self._threads)
            return self._work[thread]


def dispatch(
    submit: Callable[[bytes], "Future[bytes]"],
    slots: int,
    items: Iterable[Any],
    watch: Callable[[], object] = lambda: None,
) -> Iterator[tuple[int, Any]]:
    """A `Crew` over anything that runs `Station.serve`. `watch` is called while nothing finishes."""
    waiting = enumerate(items)
    running: dict[Future[bytes], int] = {}
    while True:
        for place, item in islice(waiting, _TASKS_PER_SLOT * slots - len(running)):
            running[submit(packed(item))] = place
        if not running:
            return
        finished = wait(running, _WATCH_SECONDS, FIRST_COMPLETED).done
        if not finished:
            watch()
        for future in sorted(finished, key=running.__getitem__):
            result, failure, warnings = pickle.loads(future.result())
            repeat_warnings(warnings)
            if failure:
                raise failure
            yield running.pop(future), result
