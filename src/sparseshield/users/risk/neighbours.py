"""Each user's neighbours, and sums over them."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparseshield.graph.network import Offsets, frozen, row_offsets
from sparseshield.graph.user_ids import Users
from sparseshield.jit import kernel
from sparseshield.sorting import distinct

Matrix = NDArray[np.floating[Any]]  # in single precision

_VECTOR_WIDTH = 8  # values in one of the processor's vector registers


class Neighbours(NamedTuple):
    """Adjacency lists. The neighbours of user u are `members[offsets[u]:offsets[u + 1]]`."""

    offsets: Offsets
    members: Users

    @classmethod
    def from_pairs(cls, size: int, rows: Users, members: Users) -> "Neighbours":
        """Make the lists of `size` users from pairs of a user and a neighbour. Repeats count once."""
        keys = distinct((rows.astype(np.int64) << 32) | members)
        return cls(row_offsets(size, (keys >> 32).astype(np.int32)), keys.astype(np.int32))

    @property
    def degrees(self) -> Matrix:
        """Each user's number of neighbours, as a matrix with one column."""
        return np.diff(self.offsets).astype(np.float32)[:, None]

    def sum(self, values: Matrix) -> Matrix:
        """Sum the rows of `values` over each user's neighbours."""
        sums = np.zeros((len(self.offsets) - 1, values.shape[1]), np.float32)
        _sum(frozen(self.offsets), frozen(self.members), frozen(np.ascontiguousarray(values, np.float32)), sums)
        return sums

    def mean(self, values: Matrix) -> Matrix:
        """Average the rows of `values` over each user's neighbours. A user without any gets zeros."""
        sums = self.sum(values)
        sums /= np.maximum(self.degrees, 1)
        return sums

    def extremes(self, values: Matrix) -> tuple[Matrix, Matrix]:
        """Return the least and the greatest values among each user's neighbours. A user without any gets zeros."""
        width = values.shape[1]
        padded_width = math.ceil(2 * width / _VECTOR_WIDTH) * _VECTOR_WIDTH
        both_signs = np.zeros((len(values), padded_width), np.float32)  # so that one pass finds both
        both_signs[:, :width] = -values
        both_signs[:, width : 2 * width] = values
        greatest = np.zeros((len(self.offsets) - 1, both_signs.shape[1]), np.float32)
        _greatest(frozen(self.offsets), frozen(self.members), both_signs, greatest)
        return -greatest[:, :width], greatest[:, width : 2 * width]

    def clustering(self) -> Matrix:
        """Return the share of each user's pairs of neighbours who are neighbours too. The graph must be undirected."""
        degrees = self.degrees
        ranks = np.argsort(np.argsort(degrees[:, 0], kind="stable")).astype(np.int32)
        rows = np.repeat(ranks, np.diff(self.offsets))
        members = ranks[self.members]
        is_upward = rows < members
        upward = Neighbours.from_pairs(len(ranks), rows[is_upward], members[is_upward])
        triangles = _count_triangles(upward.offsets, upward.members.view(np.uint32))[ranks, None]
        return (2 * triangles / np.maximum(degrees * (degrees - 1), 1)).astype(np.float32)


@kernel
def _sum(offsets: Offsets, members: Users, values: Matrix, sums: Matrix) -> None:
    for row in range(len(sums)):
        total = sums[row]
        edge = offsets[row]
        end = offsets[row + 1]
        while edge + 4 <= end:  # four at once, so that the total is loaded and stored a quarter as often
            a = values[members[edge]]
            b = values[members[edge + 1]]
            c = values[members[edge + 2]]
            d = values[members[edge + 3]]
            for column in range(len(total)):
                total[column] += (a[column] + b[column]) + (c[column] + d[column])
            edge += 4
        for rest in range(edge, end):
            a = values[members[rest]]
            for column in range(len(total)):
                total[column] += a[column]


@kernel
def _greatest(offsets: Offsets, members: Users, values: Matrix, greatest: Matrix) -> None:
    for row in range(len(greatest)):
        best = greatest[row]
        for edge in range(offsets[row], offsets[row + 1]):
            other = values[members[edge]]
            is_first = edge == offsets[row]
            for column in range(len(best)):  # `|` and not `or`: without a branch, the loop is vectorised
                best[column] = other[column] if is_first | (other[column] > best[column]) else best[column]


@kernel
def _count_triangles(offsets: Offsets, members: NDArray[np.uint32]) -> Offsets:
    """Edges point to the user of higher degree, so a triangle is met once and no hub's long row is walked."""
    size = len(offsets) - 1
    triangles = np.zeros(size, np.int64)
    marks = np.zeros(size, np.int64)  # 1 for the current user's neighbours; adding a mark spares a branch
    for user in range(size):
        row = members[offsets[user] : offsets[user + 1]]
        for member in row:
            marks[member] = 1
        for member in row:
            shared = 0
            for third in members[offsets[member] : offsets[member + 1]]:
                shared += marks[third]
                triangles[third] += marks[third]
            triangles[member] += shared
            triangles[user] += shared
        for member in row:
            marks[member] = 0
    return triangles
