"""The two ends of a task that runs in another process."""

import pickle
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from itertools import islice
from typing import Any, NamedTuple

from sparseshield.errors import InputError
from sparseshield.execution.executor import Setup
from sparseshield.execution.relaying import held_warnings, repeat_warnings

_TASKS_PER_SLOT = 4  # under way at once, so that no worker waits for its next
_WATCH_SECONDS = 2


class TaskOutcome(NamedTuple):
    """What a worker sends back for one task."""

    result: Any
    error: Exception | None
    warnings: list[str]


def pickled(value: object) -> bytes:
    """Pickle a value for a worker. Lambdas and a notebook's functions work too."""
    import cloudpickle

    try:
        return cloudpickle.dumps(value)
    except (TypeError, pickle.PicklingError) as error:
        raise InputError(f"your function cannot be sent to workers ({error}); let it open what it needs") from error


class TaskRunner:
    """Runs the tasks of one job in a worker process. The job's setup is loaded with the first task."""

    def __init__(self, load: Callable[[], Setup[Any, Any]], threads: int) -> None:
        self._load: Callable[[], Setup[Any, Any]] | None = load
        self._threads = threads
        self._lock = threading.Lock()
        self._functions: dict[int, Callable[[Any], Any]] = {}  # by thread

    def run(self, item: bytes) -> bytes:
        """Do one task, and return its pickled `TaskOutcome`.

        An error is returned rather than raised, as Dask would log it with the item, which may hold posts.
        """
        with held_warnings() as warnings:
            try:
                function = self._function_of_this_thread()
                outcome = TaskOutcome(function(pickle.loads(item)), None, warnings)
            except Exception as error:
                if not isinstance(error, InputError):
                    error.add_note(f"On a worker:\n{traceback.format_exc()}")
                outcome = TaskOutcome(None, error, warnings)
        return pickled(outcome)

    def _function_of_this_thread(self) -> Callable[[Any], Any]:
        with self._lock:
            if self._load:
                self._setup = self._load()
                self._load = None  # breaks a cycle of references, which would keep a graph in memory after its job
            thread = threading.get_ident()
            if thread not in self._functions:
                self._functions[thread] = self._setup(self._threads)
            return self._functions[thread]


def dispatch(
    submit: Callable[[bytes], "Future[bytes]"],
    slots: int,
    items: Iterable[Any],
    watch: Callable[[], object] = lambda: None,
) -> Iterator[tuple[int, Any]]:
    """Submit a task for each item, a few at a time, and yield each item's position and result as it finishes.

    `submit` must have `TaskRunner.run` called on a worker. `watch` is called from time to time while nothing finishes.
    """
    waiting = enumerate(items)
    running: dict[Future[bytes], int] = {}
    while True:
        for place, item in islice(waiting, _TASKS_PER_SLOT * slots - len(running)):
            running[submit(pickled(item))] = place
        if not running:
            return
        finished = wait(running, _WATCH_SECONDS, FIRST_COMPLETED).done
        if not finished:
            watch()
        for future in sorted(finished, key=running.__getitem__):
            outcome: TaskOutcome = pickle.loads(future.result())
            repeat_warnings(outcome.warnings)
            if outcome.error:
                raise outcome.error
            yield running.pop(future), outcome.result
