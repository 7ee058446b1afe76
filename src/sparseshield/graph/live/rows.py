"""Each user's edges as one row of a shared array. A full row moves to the array's end, with twice the room."""

from typing import Any, NamedTuple

import numpy as np
from numba import uint64

from sparseshield.graph.network import Floats, Offsets
from sparseshield.graph.probability import learned
from sparseshield.graph.user_ids import Users
from sparseshield.growing import MISSING, Records, Table, find, new_table, put, remove
from sparseshield.jit import helper, inline, lean_kernel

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


class Rows(NamedTuple):
    """User u's edges lie from `starts[u]` to `ends[u]`, with room up to `limits[u]`."""

    starts: Offsets
    ends: Offsets
    limits: Offsets
    used: Offsets  # one number: where the room of the last row ends
    heads: Users
    probabilities: Floats
    hazards: Floats
    edges: Records
    places: Table  # from an edge's two users to its place within its row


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
        places=new_table(),
    )


@inline
def _key(tail: int, head: int) -> int:
    return (uint64(tail + 1) << uint64(32)) | uint64(head)  # a key may not be 0


@inline
def find_edge(rows: Rows, tail: int, head: int) -> int:
    """Return the edge's position in the arrays, or MISSING."""
    place = find(rows.places, _key(tail, head))
    return MISSING if place == MISSING else rows.starts[tail] + place


def edge_positions(rows: Rows, tails: Users, heads: Users) -> Offsets:
    """Find many edges from Python. One that is not there gives MISSING."""
    positions = np.empty(len(tails), np.int64)
    _find_edges(rows, np.ascontiguousarray(tails), np.ascontiguousarray(heads), positions)
    return positions


@lean_kernel
def _find_edges(rows: Rows, tails: Users, heads: Users, positions: Offsets) -> None:
    for row in range(len(tails)):
        positions[row] = find_edge(rows, tails[row], heads[row])


@inline
def room_to_grow(rows: Rows, tail: int) -> int:
    """Return how much of the array one more edge from this user may take."""
    return 2 * (rows.ends[tail] - rows.starts[tail]) + 1 if rows.ends[tail] == rows.limits[tail] else 0


@helper
def add_edge(rows: Rows, tail: int, head: int) -> int:
    """Add an edge and return its position. Its record is all zeros, and its probability is yet to be set."""
    if rows.ends[tail] == rows.limits[tail]:
        _move_row(rows, rows, tail, 2.0, 1)
    edge = rows.ends[tail]
    rows.ends[tail] += 1
    rows.heads[edge] = head
    rows.hazards[edge] = rows.hazards[edge - 1] if edge > rows.starts[tail] else 0.0
    put(rows.places, _key(tail, head), edge - rows.starts[tail])
    return edge


@inline
def drop_edge(rows: Rows, tail: int, edge: int) -> None:
    remove(rows.places, _key(tail, rows.heads[edge]))
    rows.edges[edge].count = 0
    rows.probabilities[edge] = 0.0


@helper
def _move_row(old: Rows, new: Rows, tail: int, growth: float, extra: int) -> None:
    """Copy a row without its holes to the end of the new arrays. It gets `growth` times its length, plus `extra`."""
    start = new.used[0]
    end = start
    total = 0.0
    previous = 0.0
    for edge in range(old.starts[tail], old.ends[tail]):
        if old.edges[edge].count:
            total += old.hazards[edge] - previous
            new.heads[end] = old.heads[edge]
            new.probabilities[end] = old.probabilities[edge]
            new.hazards[end] = total
            new.edges[end] = old.edges[edge]
            if end - start != edge - old.starts[tail]:
                put(new.places, _key(tail, old.heads[edge]), end - start)
            end += 1
        previous = old.hazards[edge]
    new.starts[tail] = start
    new.ends[tail] = end
    new.limits[tail] = start + int(growth * (end - start)) + extra
    new.used[0] = new.limits[tail]


@lean_kernel
def _move_all(old: Rows, new: Rows) -> None:
    for tail in range(len(old.starts)):
        _move_row(old, new, tail, 1.25, 0)


def repacked(rows: Rows, edge_count: int) -> Rows:
    """The same rows in a new array, which follows the number of edges and has room for any row to grow."""
    size = 4 * edge_count + 64  # pages are allocated only once they are written
    arrays: dict[str, Any] = {
        name: np.zeros(size, getattr(rows, name).dtype) for name in ("heads", "probabilities", "hazards", "edges")
    }
    new = rows._replace(used=np.zeros(1, np.int64), **arrays)
    _move_all(rows, new)
    return new
