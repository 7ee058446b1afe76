"""Leading eigenvectors by a fixed number of block iterations: of the graph, and of wide features."""

from collections.abc import Callable

import numpy as np

from sparseshield.users.risk.neighbours import Matrix, Neighbours

_SPARE = 16  # further vectors, which speed up the last of the wanted ones
_ROUNDS, _DEGREE = 3, 6
_ADDED_DEGREE = 2


def places(neighbours: Neighbours, count: int, seed: int) -> Matrix:
    """A unit vector for each user, alike within a community, and how well the neighbours' agree with it and together.

    The vectors are eigenvectors of the normalised adjacency matrix, by Chebyshev-filtered subspace iteration. Adding to
    every degree keeps small components and dangling chains from taking them all.
    """
    degrees = neighbours.degrees
    scales = 1 / np.sqrt(degrees + _ADDED_DEGREE)

    def times(vectors: Matrix) -> Matrix:
        product = neighbours.sum(vectors * scales)
        product *= scales
        return product

    random = np.random.default_rng(seed)
    vectors: Matrix = random.standard_normal((len(degrees), count + _SPARE), np.float32) * (degrees > 0)
    cut = 0.2
    for _ in range(_ROUNDS):
        centre, radius = (cut - 1) / 2, (cut + 1) / 2  # of the eigenvalues to damp: -1 to the cut
        before, vectors = vectors, (times(vectors) - centre * vectors) / radius
        for _ in range(_DEGREE - 1):
            before, vectors = vectors, (times(vectors) - centre * vectors) * (2 / radius) - before
        values, vectors = _ritz(vectors, times)
        cut = max(float(values[-1]), 0.0)
    vectors = vectors[:, :count]
    vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-20)
    around = neighbours.mean(vectors)
    return np.column_stack([vectors, (vectors * around).sum(axis=1), np.linalg.norm(around, axis=1)])


def principal_axes(values: Matrix, count: int, seed: int) -> Matrix:
    """Directions in which the rows vary most, each scaled so that the rows vary by 1 along it."""
    centred = values - values.mean(axis=0)

    def times(vectors: Matrix) -> Matrix:
        return centred.T @ (centred @ vectors) / len(centred)

    vectors = np.random.default_rng(seed).standard_normal((values.shape[1], count + _SPARE), np.float32)
    if not centred.any():
        return vectors[:, :0]
    for _ in range(_ROUNDS + 1):
        variances, vectors = _ritz(times(vectors), times)
    return vectors[:, :count] / np.sqrt(np.maximum(variances[:count], 1e-6))


def _ritz(vectors: Matrix, times: Callable[[Matrix], Matrix]) -> tuple[Matrix, Matrix]:
    """The best eigenpairs within the span of the vectors, largest first."""
    precise = vectors.astype(np.float64)
    lengths, turn = np.linalg.eigh(precise.T @ precise)
    kept = lengths > 1e-12 * lengths[-1]
    basis = (precise @ (turn[:, kept] / np.sqrt(lengths[kept]))).astype(np.float32)
    values, turn = np.linalg.eigh(basis.T @ times(basis))
    return values[::-1], basis @ np.ascontiguousarray(turn[:, ::-1])
