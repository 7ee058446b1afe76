"""An upper bound on what any plan within the budget saves.

A plan saves at most the users below it in route trees. That count is submodular: for any set of users, no plan covers
more than the set does plus the most that single users add to it. This bounds every plan on the sampled worlds, the best
plan among them. The best plan does not depend on the sample, so one margin for sampling error is enough.
"""

import math

import numpy as np

from sparseshield.cascade.simulation import Z_95
from sparseshield.graph.network import Floats, Offsets
from sparseshield.immunization.forest import SIZE, USER, Forest, TreeSampler, TreeSettings
from sparseshield.immunization.pool import Pool
from sparseshield.immunization.problem import Problem, highest
from sparseshield.immunization.worth import Worth
from sparseshield.parallel import split

_BATCHES = 16
_GREEDY_SHARES = (0, 0.125, 0.25, 0.5, 1, 2)  # of the budget, for the sets that are tried


def upper_bound(problem: Problem, trees: TreeSampler, worlds: int) -> float:
    """Return a bound from so many fresh worlds. It holds with 97.5% confidence, in the normal approximation."""
    forest = _sample_routes(problem, trees, worlds)
    pool = Pool(forest, problem.network.size)
    costs = problem.costs_of(pool.index.users)
    covered = len(forest.rows)
    for share in _GREEDY_SHARES:
        picks = pool.pick(share * problem.budget, problem.forbidden, problem.costs)
        covered = min(covered, picks.gains.sum() + _most_within(picks.left, costs, problem.budget))
    return _upper_limit(covered / pool.size, float(np.diff(forest.offsets).max()), pool.size)


def _sample_routes(problem: Problem, trees: TreeSampler, worlds: int) -> Forest:
    """Sample route trees that go round the busiest users. Any routes give a true bound, but these a tighter one."""
    key = trees.sampler.key("upper bound")
    carried = Worth(problem.network.size)
    avoided = np.zeros(problem.network.size, np.bool_)
    forests = []
    for part in split(range(worlds), _BATCHES):
        forest = trees.sample(key, part, TreeSettings(routes_below=worlds, avoided=avoided)).forest
        forests.append(forest)
        carried.add(forest.rows[:, USER], forest.rows[:, SIZE], len(part))
        avoided[carried.users] = False
        avoided[problem.best(carried.users, carried.means)] = True
    return Forest.joining(forests)


def _most_within(gains: Offsets, costs: Floats, budget: float) -> float:
    """Return the most gain that the budget can buy, if a part of a user may be bought too."""
    order = highest(np.where(costs <= budget, gains / costs, -np.inf), len(gains))
    spent = np.concatenate([[0], np.cumsum(costs[order])])
    bought = np.concatenate([[0], np.cumsum(gains[order])])
    return float(np.interp(budget, spent, bought))


def _upper_limit(mean: float, largest: float, count: int) -> float:
    """Return Wilson's limit for a mean of values between 0 and `largest`, which allows for any variance."""
    slack = Z_95**2 * largest / count
    margin = math.sqrt(slack * (mean * (1 - mean / max(largest, 1)) + slack / 4))
    return (mean + slack / 2 + margin) / (1 + Z_95**2 / count)
