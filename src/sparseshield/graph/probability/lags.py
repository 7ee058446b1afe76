"""How long users take to pass a post on, and so how much of a source's chance is still to come."""

import numpy as np
from numpy.typing import NDArray

from sparseshield.graph.network import Floats, Offsets
from sparseshield.jit import inline

BUCKETS = 64  # two for each doubling of the seconds
_STARTS = 2 ** (np.arange(BUCKETS + 1) / 2) - 1
_ASSUMED = np.exp(-0.5 * (np.log((1 + _STARTS[1:]) / 3600) / 2) ** 2)  # an hour, give or take a factor of seven
_ASSUMED_COUNT, _ASSUMED_SHARE = 20, 0.1  # its weight beside the lags seen, which lack the longest ones so far


@inline
def bucket(microseconds: int) -> int:
    return min(int(2 * np.log2(1 + microseconds / 1e6)), BUCKETS - 1)


def still_to_come(lag_counts: Offsets, ages: NDArray[np.int64]) -> Floats:
    """The share of passes that come more than these many microseconds after the post or repost that draws them.

    >>> still_to_come(np.zeros(BUCKETS, int), np.array([0, 3600, 86400]) * 10**6).round(1)
    array([1. , 0.5, 0. ])
    """
    weights = lag_counts + _ASSUMED * (_ASSUMED_COUNT + _ASSUMED_SHARE * lag_counts.sum()) / _ASSUMED.sum()
    later = np.append(np.cumsum(weights[::-1])[::-1], 0)
    return np.interp(ages / 1e6, _STARTS, later / later[0])
