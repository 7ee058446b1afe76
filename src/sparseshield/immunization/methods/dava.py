"""DAVA (Zhang and Prakash 2014), with pruning: take the root's best child, remove it, and build the tree again."""

import numpy as np

from sparseshield import progress
from sparseshield.immunization.dominator_tree import RootedGraph
from sparseshield.immunization.methods import Sources
from sparseshield.immunization.problem import Problem, Selection

SOURCES = Sources.REQUIRED


def choose(problem: Problem) -> Selection:
    graph = RootedGraph.from_problem(problem)
    picks = []
    left = float(problem.budget)
    with progress.task("Choosing users", problem.budget) as advance:
        while left > 0:
            tree = graph.tree()
            best = tree.best(problem, left, most=1)
            if not len(best):
                break
            picks.append(graph.users[best[0]])
            cost = problem.cost(graph.users[best])
            left -= cost
            graph = tree.pruned(without=best[0])
            advance(cost)
    return Selection(np.array(picks, np.int32))
