"""The limit on BLAS threads that makes `evaluate` and `rank` give the same figures on any number of threads."""

from contextlib import AbstractContextManager
from typing import Any

from threadpoolctl import threadpool_limits


def single_threaded_blas() -> AbstractContextManager[Any]:
    """Give each matrix product one thread, since it rounds differently on several. Folds run side by side instead."""
    return threadpool_limits(1, user_api="blas")
