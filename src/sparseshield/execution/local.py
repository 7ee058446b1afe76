"""Executors on this machine."""

import multiprocessing
import os
import pickle
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from sparseshield.errors import InputError
from sparseshield.execution.executor import Executor, Item, Result, Setup, WorkerPool
from sparseshield.execution.tasks import TaskRunner, dispatch, pickled
from sparseshield.parallel import thread_count

_IDLE_SECONDS = 60  # after which a process ends by itself
_runner: TaskRunner  # set in each process of a pool


class Local(Executor):
    """Runs one task after another in this process, each with all the threads."""

    def __init__(self, threads: int | None = None) -> None:
        self.threads = thread_count(threads)

    @contextmanager
    def worker_pool(self, setup: Setup[Item, Result]) -> Iterator[WorkerPool[Item, Result]]:
        work = setup(self.threads)
        yield lambda items: enumerate(map(work, items))

    def with_processes(self, processes: int) -> Executor:
        slots = min(processes, self.threads)
        if slots < 2 or multiprocessing.current_process().daemon:  # a daemon may have no children
            return self
        return Processes(self.threads, slots)


class Processes(Executor):
    """Runs tasks in a pool of processes. Unlike the standard library's, loky's do not run the caller's script again."""

    def __init__(self, threads: int, slots: int) -> None:
        self.threads = threads
        self.slots = slots

    @contextmanager
    def worker_pool(self, setup: Setup[Item, Result]) -> Iterator[WorkerPool[Item, Result]]:
        import loky

        threads = self.threads // self.slots
        pool = loky.ProcessPoolExecutor(
            self.slots,
            timeout=_IDLE_SECONDS,
            initializer=_start_process,
            initargs=(pickled(setup), threads, os.getpid()),
            env=dict.fromkeys(("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(threads)),
        )
        try:
            yield partial(dispatch, partial(pool.submit, _run_task), self.slots)
        except loky.BrokenProcessPool as error:
            raise InputError("a process was killed, most likely for lack of memory; try fewer --threads") from error
        finally:
            pool.shutdown(kill_workers=True)


def _start_process(setup: bytes, threads: int, parent: int) -> None:
    global _runner
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C reaches the whole group, and is the parent's to handle
    threading.Thread(target=_end_with_parent, args=(parent,), daemon=True).start()
    _runner = TaskRunner(partial(pickle.loads, setup), threads)


def _end_with_parent(parent: int) -> None:
    """Exit once the parent has died. Windows does not show that, so there a process ends only when it has been idle."""
    while os.name == "nt" or os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


def _run_task(item: bytes) -> bytes:
    return _runner.run(item)
