"""NetShield+ (Chen et al. 2016): a new eigenvector after each batch of picks, by default a tenth of the budget."""

from sparseshield.immunization.methods import Sources
from sparseshield.immunization.problem import Problem, Selection
from sparseshield.immunization.shield_value import shield

SOURCES = Sources.IGNORED


def choose(problem: Problem) -> Selection:
    return Selection(shield(problem, batch=problem.batch or -(-problem.budget // 10)))
