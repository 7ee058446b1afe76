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
from sparseshield.execution.executor import Crew, Executor, Item, Result, Setup
from sparseshield.execution.tasks import Station, dispatch, packed
from sparseshield.parallel import thread_count

_IDLE_SECONDS = 60  # after which a process ends by itself
_station: Station  # of a pool's process


class Local(Executor):
    """One task after another in this process, each with all the threads."""

    def __init__(self, threads: int | None = None) -> None:
        self.threads = thread_count(threads)

    @contextmanager
    def crew(self, setup: Setup[Item, Result]) -> Iterator[Crew[Item, Result]]:
        work = setup(self.threads)
        yield lambda items: enumerate(map(work, items))

    def widened(self, processes: int) -> Executor:
        if min(processes, self.threads) < 2 or multiprocessing.current_process().daemon:  # which may have no children
            return self
        return Processes(self.threads, min(processes, self.threads))


class Processes(Executor):
    """Unlike the standard library's, loky's processes do not run the caller's script again."""

    def __init__(self, threads: int, slots: int) -> None:
        self.threads, self.slots = threads, slots

    @contextmanager
    def crew(self, setup: Setup[Item, Result]) -> Iterator[Crew[Item, Result]]:
        import loky

        threads = self.threads // self.slots
        pool = loky.ProcessPoolExecutor(
            self.slots,
            timeout=_IDLE_SECONDS,
            initializer=_begin,
            initargs=(packed(setup), threads, os.getpid()),
            env=dict.fromkeys(("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(threads)),
        )
        try:
            yield partial(dispatch, partial(pool.submit, _serve), self.slots)
        except loky.BrokenProcessPool as error:
            raise InputError("a process was killed, most likely for lack of memory; try fewer --threads") from error
        finally:
            pool.shutdown(kill_workers=True)


def _begin(setup: bytes, threads: int, parent: int) -> None:
    global _station
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C reaches the whole group, and is the parent's to handle
    threading.Thread(target=_end_with_parent, args=(parent,), daemon=True).start()
    _station = Station(partial(pickle.loads, setup), threads)


def _end_with_parent(parent: int) -> None:
    """On Windows a process keeps its parent's number, and ends only when it has been idle."""
    while os.name == "nt" or os.getppid() == parent:
        time.sleep(1)
    os._exit(1)


def _serve(item: bytes) -> bytes:
    return _station.serve(item)
