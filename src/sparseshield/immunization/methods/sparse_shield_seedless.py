"""Sparse Shield Seedless: Sparse Shield's picks in their order, passing over the sources."""

from sparseshield.immunization.methods import Sources
from sparseshield.immunization.problem import Problem, Selection
from sparseshield.immunization.shield_value import shield

SOURCES = Sources.OPTIONAL


def choose(problem: Problem) -> Selection:
    return Selection(shield(problem, passed_over=problem.sources))
