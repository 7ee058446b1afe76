"""Scoring events' posts in other processes, which may die at any time."""

import math
import threading
import time
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack
from functools import partial

import numpy as np
import polars as pl

from sparseshield.detect import Detector
from sparseshield.detect.scores import Scores, overwrite
from sparseshield.detect.travelling import Travelling
from sparseshield.errors import InputError
from sparseshield.execution import Crew
from sparseshield.execution.local import Processes
from sparseshield.service.health import Health

_FEWEST_TEXTS = 32  # for a task; fewer are scored sooner than they are sent
_REST_SECONDS = 30

_Task = tuple[pl.Series, pl.Series | None, bool]


class ScoringProcesses(Detector):
    """It gives the scores of `detector`. What the processes fail to score is scored in this one."""

    def __init__(self, detector: Detector, count: int, threads: int, health: Health) -> None:
        super().__init__(detector.name, detector.threshold, review_threshold=detector.review_threshold)
        self._detector = detector
        self._setup = partial(partial, _scores, Travelling(detector))
        self._executor = Processes(max(threads, count), count)
        self._health = health
        self._lock = threading.Lock()
        self._stack = ExitStack()
        self._crew: Crew[_Task, Scores] | None = None
        self._rested_at = 0.0
        self._running_crew()  # which refuses a detector that cannot be sent

    @property
    def reads_languages(self) -> bool:
        return self._detector.reads_languages

    def close(self) -> None:
        """What is still to be scored is scored in this process."""
        with self._lock:
            self._crew = None
            self._rested_at = math.inf
            self._stack.close()

    def _opinion(self, texts: pl.Series, languages: pl.Series | None, threads: int, *, wait: bool) -> Scores:
        task_count = min(len(texts) // _FEWEST_TEXTS, self._executor.slots)
        if task_count and (crew := self._running_crew()):
            shares = [np.arange(first, len(texts), task_count) for first in range(task_count)]
            tasks = [(texts[rows], None if languages is None else languages[rows], wait) for rows in shares]
            scores = Scores.blank(len(texts))
            try:
                for place, found in crew(tasks):
                    overwrite(scores, shares[place], found)
            except (BrokenExecutor, InputError, OSError) as error:
                self._dismiss(crew, error)
            except Exception:  # if it is the detector's own, it is raised again below
                pass
            else:
                return scores
        return self._detector._opinion(texts, languages, threads, wait=wait)

    def _running_crew(self) -> Crew[_Task, Scores] | None:
        with self._lock:
            if not self._crew and time.monotonic() >= self._rested_at:
                self._crew = self._stack.enter_context(self._executor.crew(self._setup))
            return self._crew

    def _dismiss(self, crew: Crew[_Task, Scores], error: Exception) -> None:
        with self._lock:
            if crew is self._crew:  # else another thread has done it
                self._health.report_error("scorers", error, seconds=2 * _REST_SECONDS)
                self._crew = None
                self._rested_at = time.monotonic() + _REST_SECONDS
                self._stack.close()


def _scores(travelling: Travelling, threads: int, task: _Task) -> Scores:
    texts, languages, wait = task
    return travelling.detector._opinion(texts, languages, threads, wait=wait)
