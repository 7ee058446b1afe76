"""What `evaluate` and `rank` both do before they start."""

from contextlib import AbstractContextManager
from typing import Any

from threadpoolctl import threadpool_limits

from sparseshield.errors import InputError, whole_number


def checked_seed(seed: int) -> int:
    if whole_number(seed, "the seed") < 0:
        raise InputError(f"the seed must not be negative, not {seed}")
    return int(seed)


def repeatable_sums() -> AbstractContextManager[Any]:
    """A matrix product rounds differently on several threads, so each gets one, and folds run side by side."""
    return threadpool_limits(1, user_api="blas")
