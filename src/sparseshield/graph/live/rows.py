"""Each user's edges as one row of a shared array. A full row moves to the array's end, where it gets more room.

When the array is full, all rows move to a new one.

*Compact* rows are for a graph that is read only once, at its end. They have no `probabilities` or `hazards`, and never
move: the edges lie in the order of their making, each linked to the one before it in its row.
"""

from typing import NamedTuple

import numpy as np
from numba import int64, uint64

from sparseshield.graph.network import Floats, Offsets
from sparseshield.graph.probability import learned
from sparseshield.graph.user_ids import Users
from sparseshield.growing import LOOKAHEAD, MISSING, HashTable, Records, expect, find, grown, new_table, put, remove
from sparseshield.jit import helper, inline, lean_kernel

_GROWTH = 2.0  # a full row's new room, as a multiple of its length
_TIGHT_GROWTH = 1.25  # the same for every row in a new array
_SLOTS_PER_EDGE = 4  # in a new array
_SPARE_SLOTS = 64

EDGE = np.dtype(
    [
        *learned.EDGE.descr,
        ("count", "i4"),  # of its events. At 0 the edge is gone, and leaves a hole in its row
        ("post_passes", "i4"),  # these two never fade, so that those of one epoch can be counted
        ("repost_passes", "i4"),
        ("born", "i8"),  # the event that made it
        ("last_time", "i8"),  # the latest date of its events
    ],
    align=True,
)
_LINK = np.dtype(  # of an edge in a compact row
    [
        ("tail", "i4"),  # a hole has its head here, and so reads as a loop
        ("earlier", "u4"),  # the position of the edge before it in its row, plus one
    ]
)


class Rows(NamedTuple):
    """User u's edges lie from `starts[u]` to `ends[u]`, with room up to `limits[u]`.

    A compact row starts at 0, and ends just after its latest edge.
    """

    starts: Offsets
    ends: Offsets
    limits: Offsets
    used: Offsets  # one number: where the room of the last row ends
    heads: Users
    probabilities: Floats
    hazards: Floats
    edges: Records
    links: Records  # empty, unless the rows are compact
    places: HashTable  # from an edge's two users to its place within its row


def no_rows() -> Rows:
    return Rows(
        starts=np.zeros(0, np.int64),
        ends=np.zeros(0, np.int64),
        limits=np.zeros(0, np.int64),
        used=np.zeros(1, np.int64),
        heads=np.zeros(0, np.int32),
        probabilities=np.zeros(0),
        hazards=np.zeros(0),
        edges=np.zeros(0, EDGE),
        links=np.zeros(0, _LINK),
        places=new_table(),
    )


@inline
def _is_compact(rows: Rows) -> bool:
    return len(rows.links) > 0


@inline
def _key(tail: int, head: int) -> int:
    return (uint64(tail + 1) << uint64(32)) | uint64(head)  # a key may not be 0


@inline
def find_edge(rows: Rows, tail: int, head: int) -> int:
    """Return the edge's position in the arrays, or MISSING."""
    place = find(rows.places, _key(tail, head))
    return MISSING if place == MISSING else rows.starts[tail] + place


@inline
def expect_edge(rows: Rows, tail: int, head: int) -> None:
    expect(rows.places, _key(tail, head))


def edge_positions(rows: Rows, tails: Users, heads: Users) -> Offsets:
    """Find many edges from Python. One that is not there gives MISSING."""
    positions = np.empty(len(tails), np.int64)
    _find_edges(rows, np.ascontiguousarray(tails), np.ascontiguousarray(heads), positions)
    return positions


@lean_kernel
def _find_edges(rows: Rows, tails: Users, heads: Users, positions: Offsets) -> None:
    for row in range(len(tails)):
        ahead = min(row + LOOKAHEAD, len(tails) - 1)
        expect_edge(rows, tails[ahead], heads[ahead])
        positions[row] = find_edge(rows, tails[row], heads[row])


def list_edges(rows: Rows, edge_count: int, step: int = 1) -> tuple[Users, Offsets]:
    """Return the tail and the position of every edge, or of one in every `step`, in the order of their tails."""
    length = len(range(0, edge_count, step))
    tails = np.empty(length, np.int32)
    positions = np.empty(length, np.int64)
    if len(rows.links):
        _list_compact_edges(rows, step, np.zeros(len(rows.starts) + 1, np.int64), tails, positions)
    else:
        _list_edges(rows, step, tails, positions)
    return tails, positions


@lean_kernel
def _list_edges(rows: Rows, step: int, tails: Users, positions: Offsets) -> None:
    seen = listed = 0
    for tail in range(len(rows.starts)):
        for edge in range(rows.starts[tail], rows.ends[tail]):
            if rows.edges[edge].count:
                if seen == listed * step and listed < len(tails):
                    tails[listed] = tail
                    positions[listed] = edge
                    listed += 1
                seen += 1


@lean_kernel
def _list_compact_edges(rows: Rows, step: int, ranks: Offsets, tails: Users, positions: Offsets) -> None:
    """A counting sort. `ranks` starts as zeros, and becomes the rank among all edges of each tail's next one."""
    for edge in range(rows.used[0]):
        tail = rows.links[edge].tail
        ranks[tail + 1] += tail != rows.heads[edge]
    for tail in range(len(rows.starts)):
        ranks[tail + 1] += ranks[tail]
    for edge in range(rows.used[0]):
        tail = rows.links[edge].tail
        if tail != rows.heads[edge]:
            if ranks[tail] % step == 0:
                tails[ranks[tail] // step] = tail
                positions[ranks[tail] // step] = edge
            ranks[tail] += 1


@inline
def edge_before(rows: Rows, edge: int) -> int:
    """Return the position before this one in its row. Before a row's first, that is less than the row's start."""
    return int64(rows.links[edge].earlier) - 1 if _is_compact(rows) else edge - 1


@inline
def room_to_grow(rows: Rows, tail: int) -> int:
    """Return the most that one more edge from this user may take of the array."""
    if _is_compact(rows):
        return 1
    if rows.ends[tail] < rows.limits[tail]:
        return 0
    return int(_GROWTH * (rows.ends[tail] - rows.starts[tail])) + 1


@helper
def add_edge(rows: Rows, tail: int, head: int) -> int:
    """Add an edge and return its position. Its record is all zeros, and its probability is yet to be set."""
    if _is_compact(rows):
        edge = rows.used[0]
        rows.used[0] += 1
        rows.links[edge].tail = tail
        rows.links[edge].earlier = rows.ends[tail]
    else:
        if rows.ends[tail] == rows.limits[tail]:
            _move_row(rows, rows, tail, _GROWTH, 1)
        edge = rows.ends[tail]
        rows.hazards[edge] = rows.hazards[edge - 1] if edge > rows.starts[tail] else 0.0
    rows.ends[tail] = edge + 1
    rows.heads[edge] = head
    put(rows.places, _key(tail, head), edge - rows.starts[tail])
    return edge


@inline
def drop_edge(rows: Rows, tail: int, edge: int) -> None:
    remove(rows.places, _key(tail, rows.heads[edge]))
    rows.edges[edge].count = 0
    if _is_compact(rows):
        rows.links[edge].tail = rows.heads[edge]
    else:
        rows.probabilities[edge] = 0.0


@helper
def _move_row(old: Rows, new: Rows, tail: int, growth: float, extra: int) -> None:
    """Copy a row without its holes to the end of the new arrays. It gets `growth` times its length, plus `extra`."""
    start = new.used[0]
    _move_probabilities(old, new, tail, start)
    end = start
    for edge in range(old.starts[tail], old.ends[tail]):
        if old.edges[edge].count:
            new.heads[end] = old.heads[edge]
            new.edges[end] = old.edges[edge]
            if end - start != edge - old.starts[tail]:
                put(new.places, _key(tail, old.heads[edge]), end - start)
            end += 1
    new.starts[tail] = start
    new.ends[tail] = end
    new.limits[tail] = start + int(growth * (end - start)) + extra
    new.used[0] = new.limits[tail]


@inline
def _move_probabilities(old: Rows, new: Rows, tail: int, position: int) -> None:
    """Copy a row's probabilities, and sum its hazards again without those of its holes."""
    total = previous = 0.0
    for edge in range(old.starts[tail], old.ends[tail]):
        if old.edges[edge].count:
            total += old.hazards[edge] - previous
            new.probabilities[position] = old.probabilities[edge]
            new.hazards[position] = total
            position += 1
        previous = old.hazards[edge]


@lean_kernel
def _move_rows(old: Rows, new: Rows, tails: Offsets) -> None:
    for tail in tails:
        _move_row(old, new, tail, _TIGHT_GROWTH, 0)


def repacked(rows: Rows, edge_count: int) -> Rows:
    """Move the rows to new arrays, whose size follows the number of edges and leaves room for any row to grow."""
    size = _SLOTS_PER_EDGE * edge_count + _SPARE_SLOTS  # pages are allocated only once they are written
    new = rows._replace(
        used=np.zeros(1, np.int64),
        heads=np.zeros(size, np.int32),
        probabilities=np.zeros(size),
        hazards=np.zeros(size),
        edges=np.zeros(size, EDGE),
    )
    _move_rows(rows, new, np.arange(len(rows.starts)))
    return new


def with_compact_room(rows: Rows, edge_count: int) -> Rows:
    """Give compact or empty rows room for so many edges in all.

    They stay in memory. Events change edges all over the array, so a mapped file would be written out again and again.
    """
    size = edge_count + _SPARE_SLOTS
    return rows._replace(
        heads=grown(rows.heads, size),
        links=grown(rows.links, size),
        edges=grown(rows.edges, size),
    )
