"""Arrays and hash tables that kernels fill. Python makes room before each call, so no kernel allocates."""

from typing import Any

import numpy as np
from numba import int64, uint64
from numpy.typing import NDArray

from sparseshield.jit import helper, inline, lean_kernel
from sparseshield.scratch import IN_MEMORY, Pages

Records = NDArray[Any]
Table = NDArray[Any]  # from keys other than 0 to whole numbers, by linear probing; its length is a power of two

MISSING = -1
_SLOT = np.dtype([("key", "u8"), ("value", "i8")])
_NARROW_SLOT = np.dtype([("key", "u4"), ("value", "u4")])
_FULLEST = 0.7


def grown(array: Records, length: int, pages: Pages = IN_MEMORY) -> Records:
    """The array itself if it is that long, or else a longer copy with zeros behind."""
    if length <= len(array):
        return array
    return pages.copy(array, max(length, 2 * len(array)))


def new_table(*, is_narrow: bool = False) -> Table:
    """A narrow one takes half the memory, and holds keys and values of 32 bits."""
    return np.zeros(16, _NARROW_SLOT if is_narrow else _SLOT)


def with_room(table: Table, count: int) -> Table:
    """The table itself if it can hold so many keys, or else a larger copy."""
    if count <= _FULLEST * len(table):
        return table
    larger = np.zeros(1 << int(count / _FULLEST).bit_length(), table.dtype)
    _copy(table, larger)
    return larger


@inline
def mixed(first: int, second: int) -> int:
    """One well spread key for two numbers. It is never 0."""
    key = (uint64(first) * uint64(0x9E3779B97F4A7C15) ^ uint64(second)) * uint64(0xD6E8FEB86659FD93)
    return (key ^ key >> uint64(32)) * uint64(0x9E3779B97F4A7C15) | uint64(1)


@inline
def _home(table: Table, key: int) -> int:
    return int64(uint64(key) * uint64(0x9E3779B97F4A7C15) >> uint64(32)) & len(table) - 1


@inline
def _slot_of(table: Table, key: int) -> int:
    """Where the key is, or the empty slot where it would go."""
    slot = _home(table, key)
    while table[slot].key and table[slot].key != key:
        slot = slot + 1 & len(table) - 1
    return slot


@helper
def find(table: Table, key: int) -> int:
    slot = table[_slot_of(table, key)]
    return int64(slot.value) if slot.key else MISSING


@helper
def put(table: Table, key: int, value: int) -> None:
    slot = table[_slot_of(table, key)]
    slot.key = key
    slot.value = value


@helper
def remove(table: Table, key: int) -> None:
    """Later keys of the same run move up, so that no search stops short at the gap."""
    last = len(table) - 1
    gap = _slot_of(table, key)
    slot = gap + 1 & last
    while table[gap].key and table[slot].key:
        if slot - _home(table, table[slot].key) & last >= slot - gap & last:
            table[gap] = table[slot]
            gap = slot
        slot = slot + 1 & last
    table[gap].key = 0


def found_in(table: Table, keys: NDArray[np.uint64]) -> NDArray[np.int64]:
    """MISSING for a key that is not there."""
    values = np.empty(len(keys), np.int64)
    find_all(table, keys if keys.flags.carray else keys.copy(), values)  # another layout would be compiled anew
    return values


@lean_kernel
def find_all(table: Table, keys: NDArray[np.uint64], values: NDArray[np.int64]) -> None:
    for row in range(len(keys)):
        values[row] = find(table, keys[row])


@lean_kernel
def put_all(table: Table, keys: NDArray[np.uint64], values: NDArray[np.int64]) -> None:
    for row in range(len(keys)):
        put(table, keys[row], values[row])


@lean_kernel
def _copy(table: Table, larger: Table) -> None:
    for slot in table:
        if slot.key:
            put(larger, uint64(slot.key), int64(slot.value))
