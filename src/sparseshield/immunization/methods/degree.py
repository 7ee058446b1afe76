"""Degree: the users who influence the most others directly."""

import numpy as np

from sparseshield.immunization.methods import Sources
from sparseshield.immunization.problem import Problem, Selection, highest

SOURCES = Sources.OPTIONAL


def choose(problem: Problem) -> Selection:
    return Selection(highest(np.where(problem.forbidden, -np.inf, problem.network.out_degrees()), problem.budget))
