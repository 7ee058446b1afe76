"""NetShield+ (Chen et al. 2016): a new eigenvector after each batch of picks, by default a tenth of the budget."""

import math

from sparseshield.immunization.methods import Sources
from sparseshield.immunization.problem import Problem, Selection
from sparseshield.immunization.shield_value import shield

SOURCES = Sources.IGNORED
_DEFAULT_BATCHES = 10


def choose(problem: Problem) -> Selection:
    batch = problem.batch or math.ceil(problem.budget / _DEFAULT_BATCHES)
    return Selection(shield(problem, batch=batch))
