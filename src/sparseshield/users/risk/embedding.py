"""Leading eigenvectors of the graph and of wide features, by a fixed number of block iterations."""

from collections.abc import Callable

import numpy as np

from sparseshield.users.risk.neighbours import Matrix, Neighbours

_SPARE_VECTORS = 16  # they speed up the convergence of the last wanted ones
_ROUNDS = 3
_FILTER_DEGREE = 6
_FIRST_CUT = 0.2  # a guess at the lowest wanted eigenvalue
_ADDED_DEGREE = 2


def spectral_embedding(neighbours: Neighbours, dimensions: int, seed: int) -> Matrix:
    """Return a unit vector for each user, which is alike within a community, and two more columns.

    Those say how well the neighbours' vectors agree with the user's, and with one another. The vectors come from the
    eigenvectors of the normalised adjacency matrix, by Chebyshev-filtered subspace iteration. Adding to every degree
    keeps small components and dangling chains from taking all the leading eigenvectors.
    """
    degrees = neighbours.degrees
    scales = 1 / np.sqrt(degrees + _ADDED_DEGREE)

    def multiply(vectors: Matrix) -> Matrix:
        product = neighbours.sum(vectors * scales)
        product *= scales
        return product

    random = np.random.default_rng(seed)
    vectors: Matrix = random.standard_normal((len(degrees), dimensions + _SPARE_VECTORS), np.float32) * (degrees > 0)
    cut = _FIRST_CUT
    for _ in range(_ROUNDS):
        eigenvalues, vectors = _rayleigh_ritz(_chebyshev_filter(vectors, multiply, cut), multiply)
        cut = max(float(eigenvalues[-1]), 0.0)
    vectors = vectors[:, :dimensions]
    vectors = vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-20)
    means = neighbours.mean(vectors)
    return np.column_stack([vectors, (vectors * means).sum(axis=1), np.linalg.norm(means, axis=1)])


def principal_axes(values: Matrix, count: int, seed: int) -> Matrix:
    """Return the directions in which the rows vary most, each scaled so that the rows vary by 1 along it."""
    centred = values - values.mean(axis=0)

    def multiply(vectors: Matrix) -> Matrix:
        return centred.T @ (centred @ vectors) / len(centred)

    vectors = np.random.default_rng(seed).standard_normal((values.shape[1], count + _SPARE_VECTORS), np.float32)
    if not centred.any():
        return vectors[:, :0]
    for _ in range(_ROUNDS + 1):
        variances, vectors = _rayleigh_ritz(multiply(vectors), multiply)
    return vectors[:, :count] / np.sqrt(np.maximum(variances[:count], 1e-6))


def _chebyshev_filter(vectors: Matrix, multiply: Callable[[Matrix], Matrix], cut: float) -> Matrix:
    """Damp the parts of the vectors whose eigenvalues lie between -1 and the cut."""
    centre = (cut - 1) / 2
    radius = (cut + 1) / 2
    previous = vectors
    current = (multiply(vectors) - centre * vectors) / radius
    for _ in range(_FILTER_DEGREE - 1):
        previous, current = current, (multiply(current) - centre * current) * (2 / radius) - previous
    return current


def _rayleigh_ritz(vectors: Matrix, multiply: Callable[[Matrix], Matrix]) -> tuple[Matrix, Matrix]:
    """Return the best eigenvalues and eigenvectors within the span of the vectors, largest first."""
    precise = vectors.astype(np.float64)
    squared_lengths, rotation = np.linalg.eigh(precise.T @ precise)
    is_independent = squared_lengths > 1e-12 * squared_lengths[-1]
    basis = (precise @ (rotation[:, is_independent] / np.sqrt(squared_lengths[is_independent]))).astype(np.float32)
    eigenvalues, rotation = np.linalg.eigh(basis.T @ multiply(basis))
    return eigenvalues[::-1], basis @ np.ascontiguousarray(rotation[:, ::-1])
