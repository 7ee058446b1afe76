"""Seeded results depend on every bit of these hashes, so each is pinned by a twin in Python's own integers."""

import numpy as np
import pytest

from sparseshield.cascade.coins import child
from sparseshield.hashing import hash_edge, hash_pair

WORD = 2**64
GOLDEN, SECOND = 0x9E3779B97F4A7C15, 0xD6E8FEB86659FD93

pytestmark = pytest.mark.parametrize(("first", "second"), [(0, 0), (1, 2), (2**31 - 1, 2**31 - 2)])


def test_a_pair(first, second):
    value = (first * GOLDEN ^ second) * SECOND % WORD
    assert hash_pair(first, second) == (value ^ value >> 32) * GOLDEN % WORD | 1


def test_an_edge(first, second):
    value = (first << 32 | second) * GOLDEN % WORD
    assert hash_edge(first, second) == (value ^ value >> 32) * SECOND % WORD >> 32


def test_a_coin(first, second):
    state = (first + second * 0xA0761D6478BD642F) % WORD
    high, low = divmod(state * (state ^ 0xE7037ED1A0B428DB), WORD)
    assert child(np.uint64(first), second) == high ^ low
