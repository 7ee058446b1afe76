"""The hash functions that kernels use on integers.

Seeded results depend on every bit of `hash_pair`, `hash_edge` and `wyrand_mix`, so none of the three can replace
another. `home_slot` only lays out tables in memory, and may change.
"""

import numpy as np
from numba import int64, uint64

from sparseshield.intrinsics import fold_product, scale_down
from sparseshield.jit import inline

GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # 2**64 divided by it, which spreads consecutive numbers most evenly
WYRAND_STEP = np.uint64(0xA0761D6478BD642F)  # from one state of the wyrand generator to the next
_WYRAND_MASK = np.uint64(0xE7037ED1A0B428DB)
_SECOND_MULTIPLIER = np.uint64(0xD6E8FEB86659FD93)
_HALF_WORD = np.uint64(32)


@inline
def home_slot(key: int, slot_count: int) -> int:
    """Return where the search for a key starts, in a table of any length (Fibonacci hashing).

    Keys lie in the same order in tables of all lengths, so copying a table into a longer one is one pass through both.
    """
    return int64(scale_down(uint64(key) * GOLDEN_RATIO, uint64(slot_count)))


@inline
def hash_pair(first: int, second: int) -> int:
    """Hash two numbers to 64 bits. The result is never 0, so it can be the key of a hash table."""
    combined = ((uint64(first) * GOLDEN_RATIO) ^ uint64(second)) * _SECOND_MULTIPLIER
    return _xorshift_multiply(combined, GOLDEN_RATIO) | uint64(1)


@inline
def hash_edge(tail: int, head: int) -> np.uint64:
    """Hash the two user numbers of an edge to 32 bits."""
    combined = ((uint64(tail) << _HALF_WORD) | uint64(head)) * GOLDEN_RATIO
    return _xorshift_multiply(combined, _SECOND_MULTIPLIER) >> _HALF_WORD


@inline
def wyrand_mix(state: np.uint64) -> np.uint64:
    """Return the 64 random bits that the wyrand generator gives in this state."""
    return fold_product(state, state ^ _WYRAND_MASK)


@inline
def to_unit_interval(bits: int | np.uint64) -> float:
    """Turn 64 random bits into a number from 0 up to but not including 1. A float holds the top 53 of them."""
    return int64(bits >> uint64(11)) * 2.0**-53


@inline
def _xorshift_multiply(value: np.uint64, multiplier: np.uint64) -> np.uint64:
    return (value ^ (value >> _HALF_WORD)) * multiplier
