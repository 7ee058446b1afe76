"""Each user's neighbours, and sums over them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparseshield.graph.network import Offsets, distinct, frozen, row_offsets
from sparseshield.graph.user_ids import Users
from sparseshield.jit import kernel

Matrix = NDArray[np.floating[Any]]  # in single precision


class Neighbours(NamedTuple):
    """Row u holds `members[offsets[u]:offsets[u + 1]]`."""

    offsets: Offsets
    members: Users

    @classmethod
    def from_pairs(cls, size: int, rows: Users, members: Users) -> "Neighbours":
        keys = distinct((rows.astype(np.int64) << 32) | members)
        return cls(row_offsets(size, (keys >> 32).astype(np.int32)), keys.astype(np.int32))

    @property
    def degrees(self) -> Matrix:
        """As a column."""
        return np.diff(self.offsets).astype(np.float32)[:, None]

    def sum(self, values: Matrix) -> Matrix:
        """For each row, the sum of its members' values."""
        sums = np.zeros((len(self.offsets) - 1, values.shape[1]), np.float32)
        _gather(frozen(self.offsets), frozen(self.members), frozen(np.ascontiguousarray(values, np.float32)), sums)
        return sums

    def mean(self, values: Matrix) -> Matrix:
        """Zero for a row without members."""
        sums = self.sum(values)
        sums /= np.maximum(self.degrees, 1)
        return sums

    def extremes(self, values: Matrix) -> list[Matrix]:
        """The least and the greatest of each row's members' values; zero for a row without members."""
        width = values.shape[1]
        both_signs = np.zeros((len(values), -(-width // 4) * 8), np.float32)  # whole vector registers
        both_signs[:, :width], both_signs[:, width : 2 * width] = -values, values
        greatest = np.zeros((len(self.offsets) - 1, both_signs.shape[1]), np.float32)
        _greatest(frozen(self.offsets), frozen(self.members), both_signs, greatest)
        return [-greatest[:, :width], greatest[:, width : 2 * width]]

    def clustering(self) -> Matrix:
        """The share of each user's pairs of neighbours who are neighbours too. The rows must be symmetric."""
        degrees = self.degrees
        ranks = np.argsort(np.argsort(degrees[:, 0], kind="stable")).astype(np.int32)
        rows, members = np.repeat(ranks, np.diff(self.offsets)), ranks[self.members]
        upward = Neighbours.from_pairs(len(ranks), rows[rows < members], members[rows < members])
        triangles = _count_triangles(upward.offsets, upward.members.view(np.uint32))[ranks, None]
        return (2 * triangles / np.maximum(degrees * (degrees - 1), 1)).astype(np.float32)


@kernel
def _gather(offsets: Offsets, members: Users, values: Matrix, sums: Matrix) -> None:
    for row in range(len(sums)):
        total, place, end = sums[row], offsets[row], offsets[row + 1]
        while place + 4 <= end:  # four at once, so that the total is loaded and stored a quarter as often
            a, b = values[members[place]], values[members[place + 1]]
            c, d = values[members[place + 2]], values[members[place + 3]]
            for column in range(len(total)):
                total[column] += (a[column] + b[column]) + (c[column] + d[column])
            place += 4
        for rest in range(place, end):
            a = values[members[rest]]
            for column in range(len(total)):
                total[column] += a[column]


@kernel
def _greatest(offsets: Offsets, members: Users, values: Matrix, greatest: Matrix) -> None:
    for row in range(len(greatest)):
        best = greatest[row]
        for place in range(offsets[row], offsets[row + 1]):
            other, is_first = values[members[place]], place == offsets[row]
            for column in range(len(best)):
                best[column] = other[column] if is_first | (other[column] > best[column]) else best[column]


@kernel
def _count_triangles(offsets: Offsets, members: NDArray[np.uint32]) -> Offsets:
    """Edges point to the user of higher degree, so a triangle is met once and no hub's long row is walked."""
    size = len(offsets) - 1
    triangles, marks = np.zeros(size, np.int64), np.zeros(size, np.int64)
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
