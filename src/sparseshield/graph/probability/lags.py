"""How long users take to pass a post on, and so how much of a source's chance is still to come."""

import numpy as np
from numpy.typing import NDArray

from sparseshield.graph.network import Floats, Offsets
from sparseshield.jit import inline
from sparseshield.times import SECOND

BUCKETS = 64  # two for each doubling of the seconds
_STARTS = 2 ** (np.arange(BUCKETS + 1) / 2) - 1  # of the buckets, in seconds
# The lags seen so far lack the longest ones, so they are mixed with a log-normal distribution: an hour, give or take a
# factor of seven. It weighs as much as a fixed number of lags, plus a share of those seen.
_ASSUMED = np.exp(-0.5 * (np.log((1 + _STARTS[1:]) / 3600) / 2) ** 2)
_ASSUMED_COUNT = 20
_ASSUMED_SHARE = 0.1


@inline
def bucket(microseconds: int) -> int:
    return min(int(2 * np.log2(1 + microseconds / SECOND)), BUCKETS - 1)


def still_to_come(lag_counts: Offsets, ages: NDArray[np.int64]) -> Floats:
    """Return the share of passes that come later than each age, in microseconds, of the post or repost that draws them.

    >>> still_to_come(np.zeros(BUCKETS, int), np.array([0, 3600, 86400]) * 10**6).round(1)
    array([1. , 0.5, 0. ])
    """
    weights = lag_counts + _ASSUMED * (_ASSUMED_COUNT + _ASSUMED_SHARE * lag_counts.sum()) / _ASSUMED.sum()
    later = np.append(np.cumsum(weights[::-1])[::-1], 0)
    return np.interp(ages / SECOND, _STARTS, later / later[0])
