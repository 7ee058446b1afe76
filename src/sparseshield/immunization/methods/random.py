"""Random: a uniform draw, as a baseline."""

import numpy as np

from sparseshield.cascade.coins import stream_key
from sparseshield.immunization.methods import Sources
from sparseshield.immunization.problem import Problem, Selection, affordable

SOURCES = Sources.OPTIONAL


def choose(problem: Problem) -> Selection:
    candidates = np.flatnonzero(~problem.forbidden).astype(np.int32)
    generator = np.random.default_rng(stream_key(problem.seed, "random"))
    if problem.costs is not None:
        return Selection(affordable(generator.permutation(candidates), problem.budget, problem.costs))
    return Selection(generator.choice(candidates, min(problem.budget, len(candidates)), replace=False))
