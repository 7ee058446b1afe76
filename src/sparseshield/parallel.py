"""Threads for kernels that release the GIL."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import TypeVar

from sparseshield.errors import InputError

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def thread_count(threads: int | None) -> int:
    """Return how many threads to use: one for every core that this process may run on, unless a number is given."""
    if threads is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if threads < 1:
        raise InputError(f"threads must be at least 1, not {threads}")
    return threads


def parallel_map(function: Callable[[_Item], _Result], items: Sequence[_Item], threads: int) -> list[_Result]:
    """Call the function on each item in a pool of threads, and return the results in the order of the items."""
    if threads == 1 or len(items) <= 1:
        return [function(item) for item in items]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, items))


def split(whole: range, parts: int) -> list[range]:
    """Split a range into at most `parts` consecutive ranges of nearly equal length.

    >>> split(range(10, 15), 2)
    [range(10, 12), range(12, 15)]
    """
    bounds = [len(whole) * part // parts for part in range(parts + 1)]
    return [whole[start:stop] for start, stop in pairwise(bounds) if start < stop]
