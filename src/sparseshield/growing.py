"""Arrays and hash tables that kernels fill. Python makes room before each call, so no kernel allocates."""

from typing import Any

import numpy as np
from numba import int64, uint64
from numpy.typing import NDArray

from sparseshield.hashing import home_slot
from sparseshield.intrinsics import prefetch
from sparseshield.jit import helper, inline, lean_kernel
from sparseshield.scratch import IN_MEMORY, Pages, copy_bytes, discard

# Where speed matters, select records with `take` and `compress`. Indexing copies them field by field, 30 times slower.
Records = NDArray[Any]
# Maps keys other than 0 to whole numbers, by linear probing. Key 0 marks a free slot.
HashTable = NDArray[Any]

MISSING = -1
LOOKAHEAD = 8  # how many searches ahead a key is expected
# The slots that a hash table may have.
TO_TIMES = np.dtype([("key", "u8"), ("value", "i8")])
TO_NUMBERS = np.dtype([("key", "u8"), ("value", "u4")])
TAGS_TO_NUMBERS = np.dtype([("key", "u4"), ("value", "u4")])
_FIRST_SLOT_COUNT = 16
_MAX_LOAD_FACTOR = 0.75
_LARGE_TABLE = 1 << 22  # slots, from which memory matters more than the time to grow


def grown(array: Records, length: int, pages: Pages = IN_MEMORY) -> Records:
    """Return the array itself if it has that length, or else a copy that is padded with zeros and at least doubled."""
    if length <= len(array):
        return array
    return pages.copy(array, max(length, 2 * len(array)))


def moved(array: Records, length: int) -> Records:
    """Do as `grown` does, without ever holding the content twice. The old array must not be used again."""
    if length <= len(array):
        return array
    longer = IN_MEMORY.zeros(max(length, 2 * len(array)), array.dtype)
    for stretch in IN_MEMORY.stretches(array):
        copy_bytes(array[stretch], longer[stretch])
        discard(array, stretch.stop)
    return longer


def new_table(slot: np.dtype[Any]) -> HashTable:
    return np.zeros(_FIRST_SLOT_COUNT, slot)


def with_room(table: HashTable, count: int) -> HashTable:
    """Return the table itself if it can hold `count` keys, or else a larger one, to which its keys have moved."""
    if count <= _MAX_LOAD_FACTOR * len(table):
        return table
    growth = 2 if len(table) < _LARGE_TABLE else 1.25
    larger = IN_MEMORY.zeros(int(max(count / _MAX_LOAD_FACTOR + 1, growth * len(table))), table.dtype)
    for stretch in IN_MEMORY.stretches(table):
        _copy(table[stretch], larger)
        discard(table, stretch.stop)
    return larger


@inline
def _next_slot(table: HashTable, slot: int) -> int:
    return slot + 1 if slot + 1 < len(table) else 0


@inline
def _steps(table: HashTable, start: int, slot: int) -> int:
    """Return how many steps lead from one slot to another."""
    return slot - start if slot >= start else slot - start + len(table)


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
    gap = _slot_of(table, key)
    slot = _next_slot(table, gap)
    while table[gap].key and table[slot].key:
        if _steps(table, home_slot(table[slot].key, len(table)), slot) >= _steps(table, gap, slot):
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
