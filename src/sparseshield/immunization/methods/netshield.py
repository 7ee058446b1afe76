"""NetShield (Tong et al. 2010) on a dense matrix, as the Sparse Shield paper's baseline: O(n³) time, O(n²) memory."""

import numpy as np
from scipy.linalg import eigh

from sparseshield.errors import InputError
from sparseshield.graph.eigenvector import Links
from sparseshield.graph.network import Floats
from sparseshield.immunization.methods import Sources
from sparseshield.immunization.problem import Problem, Selection
from sparseshield.immunization.shield_value import shield

SOURCES = Sources.IGNORED
MAX_MATRIX_BYTES = 2e9  # 15,811 users, which already take minutes


def choose(problem: Problem) -> Selection:
    needed = 8 * problem.network.size**2
    if needed > MAX_MATRIX_BYTES:
        raise InputError(
            f"netshield would need {needed / 1e9:,.1f} GB of memory for a dense matrix of {problem.network.size:,} "
            f"users, and its limit is {MAX_MATRIX_BYTES / 1e9:.0f} GB; sparse-shield makes the same picks without one"
        )
    return Selection(shield(problem, solver=_dense_eigenpair))


def _dense_eigenpair(links: Links) -> tuple[float, Floats]:
    matrix = np.zeros((links.size, links.size), order="F")
    matrix[links.first, links.second] = matrix[links.second, links.first] = 1
    values, vectors = eigh(matrix, subset_by_index=[links.size - 1] * 2, overwrite_a=True, check_finite=False)
    return values[0], np.abs(vectors[:, 0])
