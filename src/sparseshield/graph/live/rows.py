"""The live graph's edges: a record for each, which never moves, and for each user a row that lists theirs.

The rows share one array. A full row moves to the array's end, where it gets more room. When the array is full, all rows
move to a new one.
"""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64
from numpy.typing import NDArray

from sparseshield.graph.network import Floats, Offsets
from sparseshield.graph.probability import learned
from sparseshield.graph.user_ids import Users
from sparseshield.growing import (
    LOOKAHEAD,
    MISSING,
    TO_NUMBERS,
    HashTable,
    Records,
    expect,
    find,
    moved,
    new_table,
    put,
    remove,
    with_room,
)
from sparseshield.intrinsics import prefetch
from sparseshield.jit import helper, inline, lean_kernel
from sparseshield.scratch import IN_MEMORY, discard

HOLE = 0  # in a row, the number of an edge that has gone. That record is never used, so its `count` is 0
MAX_PASSES = np.iinfo(np.uint16).max

_GROWTH = 1.5  # a full row's new room, as a multiple of its length
_TIGHT_GROWTH = 1.2  # the same for every row in a new array
_SLOTS_PER_EDGE = 2  # in a new array
_SPARE_SLOTS = 1024
_ROWS_AT_ONCE = 1 << 14

EDGE = np.dtype(
    [
        ("born", "i8"),  # the event that made it
        ("last_time", "i8"),  # the latest date of its events
        *learned.EDGE.descr,
        ("count", "i4"),  # of its events
        ("place", "u4"),  # within its row. A free record has the number of the next free one here
        ("post_passes", "u2"),  # these two never fade. They count from when the edge was last sampled
        ("repost_passes", "u2"),
    ]
)
_USE = np.dtype(
    [
        ("slots", "i8"),  # where the room of the last row ends
        ("last_edge", "i8"),  # the highest number that an edge has had
        ("free_edge", "i8"),  # the number that was freed last, or HOLE
    ]
)


class Rows(NamedTuple):
    """User u's row lies from `starts[u]` to `ends[u]`, with room up to `limits[u]`.

    An edge has a *position* in the four arrays of the rows, which changes, and a *number* in `edges`, which does not.
    A graph that never reads `probabilities` or `hazards` leaves them empty.
    """

    use: Records  # one record
    starts: Offsets
    ends: Offsets
    limits: Offsets
    total_hazards: Floats  # of each row
    heads: Users
    numbers: NDArray[np.uint32]
    probabilities: Floats
    hazards: Floats
    edges: Records
    by_pair: HashTable  # from an edge's two users to its number


def no_rows(*, has_probabilities: bool, has_hazards: bool) -> Rows:
    return Rows(
        use=np.zeros(1, _USE),
        starts=np.zeros(0, np.int64),
        ends=np.zeros(0, np.int64),
        limits=np.zeros(0, np.int64),
        total_hazards=np.zeros(0),
        heads=np.zeros(_SPARE_SLOTS, np.int32),
        numbers=np.zeros(_SPARE_SLOTS, np.uint32),
        probabilities=np.zeros(_SPARE_SLOTS if has_probabilities else 0),
        hazards=np.zeros(_SPARE_SLOTS if has_hazards else 0),
        edges=np.zeros(1, EDGE),
        by_pair=new_table(TO_NUMBERS),
    )


def with_records(rows: Rows, edge_count: int) -> Rows:
    """Make room for the records of so many edges in all. The old `rows` must not be used again."""
    return rows._replace(edges=moved(rows.edges, edge_count + 1), by_pair=with_room(rows.by_pair, edge_count))


@inline
def _key(tail: int, head: int) -> int:
    return (uint64(tail + 1) << uint64(32)) | uint64(head)  # a key may not be 0


@inline
def find_edge(rows: Rows, tail: int, head: int) -> int:
    """Return the edge's number, or MISSING."""
    return find(rows.by_pair, _key(tail, head))


@inline
def expect_edge(rows: Rows, tail: int, head: int) -> None:
    expect(rows.by_pair, _key(tail, head))


@inline
def expect_row(rows: Rows, tail: int) -> None:
    prefetch(rows.starts, tail)
    prefetch(rows.ends, tail)
    prefetch(rows.limits, tail)


@inline
def expect_record(rows: Rows, tail: int, head: int) -> None:
    """Start loading the edge's record or, if it has none, the position that it would get."""
    number = find_edge(rows, tail, head)
    if number == MISSING:
        prefetch(rows.heads, rows.ends[tail])
        prefetch(rows.numbers, rows.ends[tail])
    else:
        prefetch(rows.edges, number)


def edge_numbers(rows: Rows, tails: Users, heads: Users) -> Offsets:
    """Find many edges from Python. One that is not there gives MISSING."""
    numbers = np.empty(len(tails), np.int64)
    _find_edges(rows, np.ascontiguousarray(tails), np.ascontiguousarray(heads), numbers)
    return numbers


@lean_kernel
def _find_edges(rows: Rows, tails: Users, heads: Users, numbers: Offsets) -> None:
    for row in range(len(tails)):
        ahead = min(row + LOOKAHEAD, len(tails) - 1)
        expect_edge(rows, tails[ahead], heads[ahead])
        numbers[row] = find_edge(rows, tails[row], heads[row])


def list_edges(rows: Rows, edge_count: int, step: int = 1) -> tuple[Users, Offsets]:
    """Return the tail and the position of every edge, or of one in every `step`, in the order of their tails."""
    length = len(range(0, edge_count, step))
    tails = np.empty(length, np.int32)
    positions = np.empty(length, np.int64)
    _list_edges(rows, step, tails, positions)
    return tails, positions


@lean_kernel
def _list_edges(rows: Rows, step: int, tails: Users, positions: Offsets) -> None:
    seen = listed = 0
    for tail in range(len(rows.starts)):
        for position in range(rows.starts[tail], rows.ends[tail]):
            if rows.numbers[position] != HOLE:
                if seen == listed * step and listed < len(tails):
                    tails[listed] = tail
                    positions[listed] = position
                    listed += 1
                seen += 1


@inline
def room_to_grow(rows: Rows, tail: int) -> int:
    """Return the most that one more edge from this user may take of the array."""
    if rows.ends[tail] < rows.limits[tail]:
        return 0
    return int(_GROWTH * (rows.ends[tail] - rows.starts[tail])) + 1


@helper
def add_edge(rows: Rows, tail: int, head: int) -> int:
    """Add an edge at the end of its row, and return its number. Its counts and its probability are 0."""
    use = rows.use[0]
    number = use.free_edge
    if number == HOLE:
        use.last_edge += 1
        number = use.last_edge
    else:
        use.free_edge = rows.edges[number].place
        rows.edges[number] = rows.edges[HOLE]
    if rows.ends[tail] == rows.limits[tail]:
        _move_row(rows, rows, tail, _GROWTH, int64(1))
    position = rows.ends[tail]
    rows.ends[tail] += 1
    rows.heads[position] = head
    rows.numbers[position] = number
    if len(rows.hazards):
        rows.hazards[position] = rows.total_hazards[tail]
    rows.edges[number].place = position - rows.starts[tail]
    put(rows.by_pair, _key(tail, head), number)
    return number


@inline
def position_of(rows: Rows, tail: int, number: int) -> int:
    return rows.starts[tail] + rows.edges[number].place


@inline
def drop_edge(rows: Rows, tail: int, position: int) -> None:
    """Leave a hole in the edge's row, and free its record."""
    use = rows.use[0]
    number = rows.numbers[position]
    remove(rows.by_pair, _key(tail, rows.heads[position]))
    rows.edges[number].count = 0
    rows.edges[number].place = use.free_edge
    use.free_edge = number
    rows.numbers[position] = HOLE
    if len(rows.probabilities):
        rows.probabilities[position] = 0.0


@helper
def _move_row(old: Rows, new: Rows, tail: int, growth: float, extra: int) -> None:
    """Copy a row without its holes to the end of the new arrays. It gets `growth` times its length, plus `extra`."""
    old_start = old.starts[tail]
    start = new.use[0].slots
    if len(old.hazards):
        _move_hazards(old, new, tail, start)
    end = start
    for position in range(old_start, old.ends[tail]):
        number = old.numbers[position]
        if number != HOLE:
            new.heads[end] = old.heads[position]
            new.numbers[end] = number
            if len(old.probabilities):
                new.probabilities[end] = old.probabilities[position]
            if end - start != position - old_start:
                new.edges[number].place = end - start
            end += 1
    new.starts[tail] = start
    new.ends[tail] = end
    new.limits[tail] = start + int(growth * (end - start)) + extra
    new.use[0].slots = new.limits[tail]


@inline
def _move_hazards(old: Rows, new: Rows, tail: int, end: int) -> None:
    """Sum a row's hazards again, without those of its holes."""
    total = previous = 0.0
    for position in range(old.starts[tail], old.ends[tail]):
        if old.numbers[position] != HOLE:
            total += old.hazards[position] - previous
            new.hazards[end] = total
            end += 1
        previous = old.hazards[position]
    new.total_hazards[tail] = total


@lean_kernel
def _move_rows(old: Rows, new: Rows, tails: Offsets) -> None:
    for tail in tails:
        _move_row(old, new, tail, _TIGHT_GROWTH, int64(0))


def repacked(rows: Rows, edge_count: int) -> Rows:
    """Move the rows to new arrays, whose size follows the number of edges. The old `rows` must not be used again."""
    longest = int((rows.ends - rows.starts).max(initial=0))
    # An event may make two rows grow. The pages of the room that is left are allocated only once they are written.
    size = _SLOTS_PER_EDGE * edge_count + int(2 * _GROWTH * longest) + _SPARE_SLOTS
    columns = {name: getattr(rows, name) for name in ("heads", "numbers", "probabilities", "hazards")}
    columns = {name: column for name, column in columns.items() if len(column)}
    new = rows._replace(**{name: IN_MEMORY.zeros(size, column.dtype) for name, column in columns.items()})
    new.use["slots"] = 0

    tails = np.flatnonzero(rows.limits > rows.starts)
    tails = tails[np.argsort(rows.starts[tails], kind="stable")]
    for first in range(0, len(tails), _ROWS_AT_ONCE):
        some = tails[first : first + _ROWS_AT_ONCE]
        done_until = int(rows.ends[some[-1]])
        _move_rows(rows, new, some)
        for column in columns.values():
            discard(column, done_until)
    return new
