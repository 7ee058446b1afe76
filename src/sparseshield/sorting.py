"""Repeated values in large arrays, found by sorting."""

from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

_Array = TypeVar("_Array", bound=NDArray[Any])


def distinct(values: _Array) -> _Array:
    """Do the work of `np.unique`, whose hash table is many times slower than a sort on millions of integers."""
    ordered = np.sort(values)
    return cast(_Array, ordered[starts_of_runs(ordered)])


def starts_of_runs(values: NDArray[Any]) -> NDArray[np.bool_]:
    """Mark each value that differs from the one before it."""
    is_start = np.ones(len(values), np.bool_)
    np.not_equal(values[1:], values[:-1], out=is_start[1:])
    return is_start
