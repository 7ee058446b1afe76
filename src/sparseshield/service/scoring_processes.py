"""Scoring events' posts in other processes, which may die at any time."""

import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from sparseshield.detect import Detector
from sparseshield.detect.portable import PortableDetector
from sparseshield.detect.scores import Scores, overwrite
from sparseshield.errors import InputError
from sparseshield.execution import WorkerPool
from sparseshield.execution.local import Processes
from sparseshield.service.health import Health

_MIN_TEXTS = 32  # for a task; fewer are scored sooner than they are sent
_RESTART_SECONDS = 30  # from a failure to new processes


class _Task(NamedTuple):
    texts: pl.Series
    languages: pl.Series | None
    wait: bool


class ScoringProcesses(Detector):
    """Gives the scores of `detector`, from worker processes. What they fail to score is scored in this process."""

    def __init__(self, detector: Detector, count: int, threads: int, health: Health) -> None:
        super().__init__(detector.name, detector.threshold, review_threshold=detector.review_threshold)
        self._detector = detector
        self._setup = partial(_start_worker, PortableDetector(detector))
        self._executor = Processes(max(threads, count), count)
        self._health = health
        self._lock = threading.Lock()
        self._stack = ExitStack()
        self._workers: WorkerPool[_Task, Scores] | None = None
        self._restart_at = 0.0
        self._running_workers()  # which refuses a detector that cannot be sent

    @property
    def reads_languages(self) -> bool:
        return self._detector.reads_languages

    def close(self) -> None:
        """End the workers. What is still to be scored is scored in this process."""
        with self._lock:
            self._workers = None
            self._restart_at = math.inf
            self._stack.close()

    def _opinion(self, texts: pl.Series, languages: pl.Series | None, threads: int, *, wait: bool) -> Scores:
        task_count = min(len(texts) // _MIN_TEXTS, self._executor.slots)
        if task_count and (workers := self._running_workers()):
            shares = [np.arange(first, len(texts), task_count) for first in range(task_count)]
            tasks = [_Task(texts[rows], None if languages is None else languages[rows], wait) for rows in shares]
            scores = Scores.blank(len(texts))
            try:
                for place, found in workers(tasks):
                    overwrite(scores, shares[place], found)
            except (BrokenExecutor, InputError, OSError) as error:
                self._stop_after_failure(workers, error)
            except Exception:  # if it is the detector's own, it is raised again below
                pass
            else:
                return scores
        return self._detector._opinion(texts, languages, threads, wait=wait)

    def _running_workers(self) -> WorkerPool[_Task, Scores] | None:
        with self._lock:
            if not self._workers and time.monotonic() >= self._restart_at:
                self._workers = self._stack.enter_context(self._executor.worker_pool(self._setup))
            return self._workers

    def _stop_after_failure(self, workers: WorkerPool[_Task, Scores], error: Exception) -> None:
        with self._lock:
            if workers is self._workers:  # else another thread has done it
                self._health.report_error("scorers", error, seconds=2 * _RESTART_SECONDS)
                self._workers = None
                self._restart_at = time.monotonic() + _RESTART_SECONDS
                self._stack.close()


def _start_worker(portable: PortableDetector, threads: int) -> Callable[[_Task], Scores]:
    """Return the function with which one worker scores its tasks."""

    def score(task: _Task) -> Scores:
        return portable.detector._opinion(task.texts, task.languages, threads, wait=task.wait)

    return score
