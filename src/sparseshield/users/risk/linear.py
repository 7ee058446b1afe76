"""Ridge regression for many penalties at once, and how much each column alone says of the label."""

from typing import NamedTuple

import numpy as np

from sparseshield.graph.network import Floats, Mask, Offsets
from sparseshield.users.risk.neighbours import Matrix

PENALTIES = np.logspace(1, -4, 11)  # for each user, as a multiple of the mean variance of the weighted columns
_STEPS = 32
_RARE_DEVIATION = 0.02


class Survey(NamedTuple):
    """The evidence is a chi-squared statistic, so it is about 1 for a column that says nothing."""

    means: Matrix
    deviations: Matrix
    signs: Matrix  # of the correlation with the label
    linear_evidence: Matrix
    evidence: Matrix  # also counts a difference in spread

    @classmethod
    def of(cls, matrix: Matrix, harmful: Mask) -> "Survey":
        target = ((harmful - harmful.mean()) / harmful.std()).astype(np.float32)
        means = matrix.mean(axis=0, dtype=np.float64).astype(np.float32)
        centred = matrix - means
        variances = np.einsum("ij,ij->j", centred, centred) / len(matrix)
        products = target @ centred
        linear = products**2 / (len(matrix) * variances + 1e-6)
        distances = np.abs(centred, out=centred)
        spreads = np.maximum(variances - distances.mean(axis=0) ** 2, 0.05 * variances)
        curved = (target @ distances) ** 2 / (len(matrix) * spreads + 1e-6)
        return cls(means, np.sqrt(variances), np.sign(products), linear, np.maximum(linear, curved / 2))


def ridge_weights(matrix: Matrix, harmful: Mask, survey: Survey, groups: Offsets) -> Matrix:
    """A column of weights for each of `PENALTIES`, for rows less `survey.means`.

    A column is penalised less, the more evidence there is in it and in its group, so that few labels are not spent on
    groups that say nothing. One Krylov subspace serves all the penalties.
    """
    excess = survey.linear_evidence - 1
    group_excess = np.bincount(groups, excess) / np.maximum(np.bincount(groups), 1)
    trust = np.sqrt(np.maximum(group_excess[groups], 0) + np.maximum(excess - 3, 0) + 0.05)
    scales = (trust / np.linalg.norm(trust) / np.maximum(survey.deviations, _RARE_DEVIATION)).astype(np.float32)

    def correlations(targets: Matrix) -> Floats:
        return ((targets - targets.mean()) @ matrix * scales).astype(np.float64) / len(matrix)

    first = correlations(harmful.astype(np.float32))
    basis, images, following = np.empty((0, len(scales))), np.empty((0, len(scales))), first
    for _ in range(_STEPS):
        fresh = following - (basis @ following) @ basis
        fresh -= (basis @ fresh) @ basis
        if np.linalg.norm(fresh) <= 1e-5 * np.linalg.norm(following):
            break
        basis = np.vstack([basis, fresh / np.linalg.norm(fresh)])
        following = correlations(matrix @ (basis[-1] * scales).astype(np.float32))
        images = np.vstack([images, following])
    variances, turn = np.linalg.eigh(basis @ images.T)
    solutions = (turn.T @ basis @ first)[:, None] / (np.maximum(variances, 0)[:, None] + PENALTIES)
    return (scales[:, None] * (basis.T @ turn @ solutions)).astype(np.float32)
