"""Counter-based randomness: a coin depends only on the seed, the world, the user and the edge's place in its row.

So a world is the same with any plan, on any thread, and whatever edges are later added to the ends of rows.
Under Linear Threshold a user has one coin, which chooses among the edges into them.
"""

import hashlib

import numpy as np
from numba import uint64

from sparseshield.intrinsics import fold_product
from sparseshield.jit import inline

Key = np.uint64

SHIELD_COIN = -1  # whether a shield holds; edges use the counters from 0 up
THRESHOLD_COINS = 1 << 32  # a world's series with a coin for each user; no user has this number


def stream_key(seed: int, purpose: str) -> Key:
    """The root of an independent series of worlds."""
    return np.uint64(int.from_bytes(hashlib.sha256(f"{purpose} {seed}".encode()).digest()[:8]))


@inline
def child(key: Key, counter: int) -> Key:
    """The wyrand generator's output at a counter: 64 random bits, or the key of a further series."""
    state = key + uint64(counter) * uint64(0xA0761D6478BD642F)
    return fold_product(state, state ^ uint64(0xE7037ED1A0B428DB))


@inline
def uniform(key: Key, counter: int) -> float:
    return np.int64(child(key, counter) >> uint64(11)) * 2.0**-53
