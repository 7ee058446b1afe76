"""Arrays and hash tables that kernels fill. Python makes room before each call, so no kernel allocates."""

from typing import Any

import numpy as np
from numba import int64, uint64
from numpy.typing import NDArray

from sparseshield.hashing import home_slot
from sparseshield.intrinsics import prefetch
from sparseshield.jit import helper, inline, lean_kernel
from sparseshield.scratch import IN_MEMORY, Pages

Records = NDArray[Any]
# Maps keys other than 0 to whole numbers, by linear probing. Its length is a power of two, and key 0 marks a free slot.
HashTable = NDArray[Any]

MISSING = -1
LOOKAHEAD = 8  # how many searches ahead a key is expected
_SLOT = np.dtype([("key", "u8"), ("value", "i8")])
_NARROW_SLOT = np.dtype([("key", "u4"), ("value", "u4")])
_FIRST_SLOT_COUNT = 16
_MAX_LOAD_FACTOR = 0.7


def grown(array: Records, length: int, pages: Pages = IN_MEMORY) -> Records:
    """Return the array itself if it has that length, or else a copy that is padded with zeros and at least doubled."""
    if length <= len(array):
        return array
    return pages.copy(array, max(length, 2 * len(array)))


def new_table(*, is_narrow: bool = False) -> HashTable:
    """Make an empty hash table. A narrow one takes half the memory, and holds keys and values of 32 bits."""
    return np.zeros(_FIRST_SLOT_COUNT, _NARROW_SLOT if is_narrow else _SLOT)


def with_room(table: HashTable, count: int) -> HashTable:
    """Return the table itself if it can hold `count` keys, or else a larger copy."""
    if count <= _MAX_LOAD_FACTOR * len(table):
        return table
    larger = np.zeros(1 << int(count / _MAX_LOAD_FACTOR).bit_length(), table.dtype)
    _copy(table, larger)
    return larger


@inline
def _next_slot(table: HashTable, slot: int) -> int:
    return (slot + 1) & (len(table) - 1)


@inline
def _slot_of(table: HashTable, key: int) -> int:
    """Return the slot that holds the key, or the free slot where it would go."""
    slot = home_slot(key, len(table))
    while table[slot].key and table[slot].key != key:
        slot = _next_slot(table, slot)
    return slot


@inline
def expect(table: HashTable, key: int) -> None:
    """Start loading the key's slot into the processor's cache, ahead of a search for it."""
    prefetch(table, home_slot(key, len(table)))


@helper
def find(table: HashTable, key: int) -> int:
    """Return the key's value, or MISSING."""
    slot = table[_slot_of(table, key)]
    return int64(slot.value) if slot.key else MISSING


@helper
def put(table: HashTable, key: int, value: int) -> None:
    slot = table[_slot_of(table, key)]
    slot.key = key
    slot.value = value


@helper
def remove(table: HashTable, key: int) -> None:
    """Remove a key, if it is there. Later keys move back into the gap, so that no search stops short at it."""
    mask = len(table) - 1
    gap = _slot_of(table, key)
    slot = _next_slot(table, gap)
    while table[gap].key and table[slot].key:
        distance_from_home = (slot - home_slot(table[slot].key, len(table))) & mask
        distance_from_gap = (slot - gap) & mask
        if distance_from_home >= distance_from_gap:
            table[gap] = table[slot]
            gap = slot
        slot = _next_slot(table, slot)
    table[gap].key = 0


def found_in(table: HashTable, keys: NDArray[np.uint64]) -> NDArray[np.int64]:
    """Look up many keys from Python. A key that is not in the table gives MISSING."""
    values = np.empty(len(keys), np.int64)
    find_all(table, keys if keys.flags.carray else keys.copy(), values)  # another layout would be compiled anew
    return values


@lean_kernel
def find_all(table: HashTable, keys: NDArray[np.uint64], values: NDArray[np.int64]) -> None:
    for row in range(len(keys)):
        values[row] = find(table, keys[row])


@lean_kernel
def put_all(table: HashTable, keys: NDArray[np.uint64], values: NDArray[np.int64]) -> None:
    for row in range(len(keys)):
        put(table, keys[row], values[row])


@lean_kernel
def _copy(table: HashTable, larger: HashTable) -> None:
    for slot in table:
        if slot.key:
            put(larger, uint64(slot.key), int64(slot.value))
