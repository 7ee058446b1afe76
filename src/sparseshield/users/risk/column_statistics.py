"""How much each column, taken alone, says about the label."""

from typing import NamedTuple

import numpy as np

from sparseshield.graph.network import Mask
from sparseshield.users.risk.neighbours import Matrix

_EPSILON = 1e-6  # keeps a constant column from dividing by zero
_MIN_VARIANCE_SHARE = 0.05  # distances from the mean hardly vary in a column with two values


class ColumnStatistics(NamedTuple):
    """A value for each column. Evidence is a chi-squared statistic, so it is about 1 for a column that says nothing."""

    means: Matrix
    deviations: Matrix
    signs: Matrix  # of the correlation with the label
    linear_evidence: Matrix  # that the classes differ in their mean
    evidence: Matrix  # that they differ in their mean or in their spread

    @classmethod
    def of(cls, matrix: Matrix, harmful: Mask) -> "ColumnStatistics":
        count = len(matrix)
        target = ((harmful - harmful.mean()) / harmful.std()).astype(np.float32)
        means = matrix.mean(axis=0, dtype=np.float64).astype(np.float32)
        centred = matrix - means
        variances = np.einsum("ij,ij->j", centred, centred) / count
        products = target @ centred
        linear_evidence = products**2 / (count * variances + _EPSILON)

        distances = np.abs(centred, out=centred)
        distance_variances = np.maximum(variances - distances.mean(axis=0) ** 2, _MIN_VARIANCE_SHARE * variances)
        spread_evidence = (target @ distances) ** 2 / (count * distance_variances + _EPSILON)
        evidence = np.maximum(linear_evidence, spread_evidence / 2)
        return cls(means, np.sqrt(variances), np.sign(products), linear_evidence, evidence)
