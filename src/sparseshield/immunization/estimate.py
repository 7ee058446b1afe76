"""What a plan saves, and what any plan could, on worlds that had no part in choosing it."""

import math

import numpy as np

from sparseshield.cascade.simulation import mean_interval
from sparseshield.graph.user_ids import Users
from sparseshield.immunization.forest import TreeSampler
from sparseshield.immunization.problem import PlanEstimate, Problem
from sparseshield.immunization.upper_bound import upper_bound
from sparseshield.immunization.work_limit import MIN_WORLDS, TREE_PASSES, WorkLimit

_INTERVAL_WIDTH = 0.09  # as a share of the saving
_WORLDS_FOR_A_BOUND = 128  # if affordable, even where the estimate needs few: the bound's margin is wider
_ESTIMATE_SHARE = 0.2  # of the search's work
_BOUND_SHARE = 0.05


def estimate(problem: Problem, plan: Users, trees: TreeSampler, limit: WorkLimit) -> PlanEstimate:
    """Sample worlds until the saving's interval is narrow or the work is spent, and then bound what any plan saves."""
    sampler = trees.sampler
    key = sampler.key("estimate")
    affordable = limit.work / sampler.pilot.work
    parts = []
    for worlds in limit.batches(limit.first_worlds(), _ESTIMATE_SHARE * affordable, passes=2):
        parts.append(sampler.release(key, worlds, plan, in_turn=True))
        saved = np.concatenate([part.released for part in parts])
        low, high = mean_interval(saved)
        # The pilot may have missed a rare outbreak. Releasing the shields takes a second pass at most.
        world_work = max(sampler.pilot.work, sum(part.work for part in parts) / len(saved) / 2)
        affordable = limit.work / world_work
        is_narrow = high - low <= _INTERVAL_WIDTH / math.sqrt(limit.effort) * high
        if is_narrow or len(saved) >= _ESTIMATE_SHARE * affordable:
            break
    gains = np.sum([part.costs for part in parts], axis=0) / len(saved)
    reach = np.concatenate([part.reach for part in parts]) + saved

    # Each of the two bounds holds with 97.5% confidence, so the lower one holds with 95%.
    is_sample_enough = len(reach) >= MIN_WORLDS  # a time limit may leave too few to be confident
    most_reached = mean_interval(reach)[1] if is_sample_enough else problem.network.size
    bound = most_reached - max(len(problem.sources), 1)
    bound_worlds = min(int(_BOUND_SHARE * affordable), max(len(saved) // 2, _WORLDS_FOR_A_BOUND))
    if bound > high and bound_worlds >= MIN_WORLDS and not limit.out_of_time():
        bound = min(bound, upper_bound(problem, trees, limit.in_time(bound_worlds, TREE_PASSES)))
    return PlanEstimate(gains, (low, high), float(reach.mean()), float(max(bound, high)), limit.timed_out)
