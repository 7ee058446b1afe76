"""Degree: the users who influence the most others directly."""

import numpy as np

from sparseshield.immunization.methods import Sources
from sparseshield.immunization.problem import Problem, Selection

SOURCES = Sources.OPTIONAL


def choose(problem: Problem) -> Selection:
    everyone = np.arange(problem.network.size, dtype=np.int32)
    return Selection(problem.best(everyone, problem.network.out_degrees().astype(np.float64)))
