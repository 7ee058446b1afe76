"""Measures the time and memory that a method takes to choose."""

import time
import tracemalloc
from collections.abc import Callable
from typing import NamedTuple

from numba.core.event import install_recorder

from sparseshield.graph.user_ids import Users

_BRIEF = 0.05  # seconds; below this, cold caches can multiply the time of a first call


class Choice(NamedTuple):
    """A plan, and the time that it took."""

    users: Users
    seconds: float
    cpu_seconds: float  # of all threads


def timed(choose: Callable[[], Users], calls: int) -> Choice:
    """Time the quickest of up to `calls` calls, if they are brief. A first call that compiles kernels is repeated."""
    choices: list[Choice] = []
    while True:
        with install_recorder("numba:compiler_lock") as compiling:
            started = time.perf_counter()
            cpu_started = time.process_time()
            users = choose()
            choices.append(Choice(users, time.perf_counter() - started, time.process_time() - cpu_started))
        compiled = compiling.buffer and len(choices) == 1
        if not compiled and (len(choices) >= calls or choices[-1].seconds > _BRIEF):
            return min(choices, key=lambda choice: choice.seconds)._replace(users=choices[0].users)


def peak_megabytes(choose: Callable[[], Users]) -> float:
    """Return the most that Python, NumPy and the kernels hold at once. Tracing is slow, so this call is not timed."""
    was_tracing = tracemalloc.is_tracing()
    tracemalloc.start()
    try:
        tracemalloc.reset_peak()
        before = tracemalloc.get_traced_memory()[0]
        choose()
        return (tracemalloc.get_traced_memory()[1] - before) / 1e6
    finally:
        if not was_tracing:
            tracemalloc.stop()
