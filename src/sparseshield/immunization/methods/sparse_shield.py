"""Sparse Shield: NetShield on a sparse eigensolver. One eigenvector, so the cost hardly depends on the budget."""

from sparseshield.immunization.methods import Sources
from sparseshield.immunization.problem import Problem, Selection
from sparseshield.immunization.shield_value import shield

SOURCES = Sources.IGNORED


def choose(problem: Problem) -> Selection:
    return Selection(shield(problem))
