"""Ridge regression for several penalties at once."""

import numpy as np

from sparseshield.graph.network import Floats, Mask, Offsets
from sparseshield.users.risk.column_statistics import ColumnStatistics
from sparseshield.users.risk.neighbours import Matrix

PENALTIES = np.logspace(1, -4, 11)  # for each user, as a multiple of the mean variance of the weighted columns
_STEPS = 32
_TOLERANCE = 1e-5
_LEAST_DEVIATION = 0.02  # so that a rare flag is not blown up
_CHANCE_EXCESS = 3  # a single column's evidence counts only past this, since some of many reach it by chance
_LEAST_RELEVANCE = 0.05


def ridge_weights(matrix: Matrix, harmful: Mask, statistics: ColumnStatistics, groups: Offsets) -> Matrix:
    """Return a column of weights for each of `PENALTIES`. They apply to rows less `statistics.means`.

    `groups` numbers the group of each column. The more evidence there is in a column and in its group, the less it is
    penalised, so that a few labels are not spent on groups that say nothing.
    """
    excess = statistics.linear_evidence - 1
    group_excess = np.bincount(groups, excess) / np.maximum(np.bincount(groups), 1)
    relevance = np.sqrt(np.maximum(group_excess[groups], 0) + np.maximum(excess - _CHANCE_EXCESS, 0) + _LEAST_RELEVANCE)
    deviations = np.maximum(statistics.deviations, _LEAST_DEVIATION)
    scales = (relevance / np.linalg.norm(relevance) / deviations).astype(np.float32)
    return (scales[:, None] * solve(matrix, scales, harmful.astype(np.float32))).astype(np.float32)


def solve(matrix: Matrix, scales: Matrix, targets: Matrix) -> Floats:
    """Regress on the centred columns times their scales, within one Krylov subspace that serves all the penalties."""

    def covariances(values: Matrix) -> Floats:
        return ((values - values.mean()) @ matrix * scales).astype(np.float64) / len(matrix)

    first = covariances(targets)
    basis = np.empty((0, len(scales)))
    images = np.empty((0, len(scales)))  # the covariance matrix times each vector of the basis
    latest = first
    for _ in range(_STEPS):
        direction = latest - (basis @ latest) @ basis
        direction -= (basis @ direction) @ basis  # a second pass removes what rounding left
        if np.linalg.norm(direction) <= _TOLERANCE * np.linalg.norm(latest):
            break
        basis = np.vstack([basis, direction / np.linalg.norm(direction)])
        latest = covariances(matrix @ (basis[-1] * scales).astype(np.float32))
        images = np.vstack([images, latest])
    variances, rotation = np.linalg.eigh(basis @ images.T)
    solutions = (rotation.T @ basis @ first)[:, None] / (np.maximum(variances, 0)[:, None] + PENALTIES)
    return basis.T @ rotation @ solutions
