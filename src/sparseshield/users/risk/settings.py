"""What makes `evaluate` and `rank` give the same figures on any number of threads."""

from contextlib import AbstractContextManager
from typing import Any

from threadpoolctl import threadpool_limits


def repeatable_sums() -> AbstractContextManager[Any]:
    """A matrix product rounds differently on several threads, so each gets one, and folds run side by side."""
    return threadpool_limits(1, user_api="blas")
