"""DAVA-fast (Zhang and Prakash 2014): the best children of the root in one dominator tree. O(m log n)."""

from sparseshield.immunization.dominator_tree import RootedGraph
from sparseshield.immunization.methods import Sources
from sparseshield.immunization.problem import Problem, Selection

SOURCES = Sources.REQUIRED


def choose(problem: Problem) -> Selection:
    tree = RootedGraph.from_problem(problem).tree()
    most = problem.budget if problem.costs is None else problem.network.size
    return Selection(tree.graph.users[tree.best(problem, problem.budget, most)])
