"""Ridge regression in which each column is penalised by how little it seems to say."""

import math

import numpy as np
from scipy.sparse.linalg import lsqr

from sparseshield.graph.network import Floats, Mask, Offsets
from sparseshield.users.risk.column_statistics import ColumnStatistics
from sparseshield.users.risk.neighbours import Matrix

PENALTIES = np.logspace(1, -4, 11)  # for each user, as a multiple of the mean variance of the weighted columns
_MAX_ITERATIONS = 32
_MIN_DEVIATION = 0.02  # so that a rare flag is not blown up
_CHANCE_EXCESS = 3  # a single column's evidence counts only past this, since some of many reach it by chance
_MIN_RELEVANCE = 0.05


def ridge_weights(
    matrix: Matrix, harmful: Mask, statistics: ColumnStatistics, groups: Offsets, penalties: Floats
) -> Matrix:
    """Return a column of weights for each penalty. They apply to rows less `statistics.means`.

    `groups` numbers the group of each column. The more evidence there is in a column and in its group, the less it is
    penalised, so that a few labels are not spent on groups that say nothing.
    """
    excess = statistics.linear_evidence - 1
    group_excess = np.bincount(groups, excess) / np.maximum(np.bincount(groups), 1)
    relevance = np.sqrt(np.maximum(group_excess[groups], 0) + np.maximum(excess - _CHANCE_EXCESS, 0) + _MIN_RELEVANCE)
    deviations = np.maximum(statistics.deviations, _MIN_DEVIATION)
    scales = (relevance / np.linalg.norm(relevance) / deviations).astype(np.float32)
    scaled = matrix - statistics.means
    scaled *= scales
    targets = (harmful - harmful.mean()).astype(np.float32)
    # An exact solver takes time in the cube of the width, and 10,000 features make over 20,000 columns.
    dampings = [math.sqrt(penalty * len(matrix)) for penalty in penalties]
    solutions = [lsqr(scaled, targets, damping, iter_lim=_MAX_ITERATIONS)[0] for damping in dampings]
    return (scales[:, None] * np.column_stack(solutions)).astype(np.float32)
