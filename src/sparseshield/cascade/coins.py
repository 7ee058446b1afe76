"""Counter-based randomness: a coin depends only on the seed, the world, the user and the edge's place in its row.

So a world is the same with any plan, on any thread, and whatever edges are later added to the ends of rows.
Under Linear Threshold a user has one coin, which chooses among the edges into them.
"""

import hashlib

import numpy as np
from numba import uint64

from sparseshield.hashing import WYRAND_STEP, to_unit_interval, wyrand_mix
from sparseshield.jit import inline

Key = np.uint64

SHIELD_COIN = -1  # whether a shield holds; edges use the counters from 0 up
THRESHOLD_COINS = 1 << 32  # a world's series with a coin for each user; no user has this number


def stream_key(seed: int, purpose: str) -> Key:
    """Return the key of a series of worlds. Series with different seeds or purposes are independent."""
    return np.uint64(int.from_bytes(hashlib.sha256(f"{purpose} {seed}".encode()).digest()[:8]))


@inline
def child(key: Key, counter: int) -> Key:
    """Return the wyrand generator's output at a counter: 64 random bits, which can also key a further series."""
    return wyrand_mix(key + uint64(counter) * WYRAND_STEP)


@inline
def uniform(key: Key, counter: int) -> float:
    """Return the coin at a counter as a number from 0 up to but not including 1."""
    return to_unit_interval(child(key, counter))
