"""DAVA-fast (Zhang and Prakash 2014): the best children of the root in one dominator tree. O(m log n)."""

from sparseshield.immunization.dominator_tree import RootedGraph
from sparseshield.immunization.methods import Sources
from sparseshield.immunization.problem import Problem, Selection

SOURCES = Sources.REQUIRED


def choose(problem: Problem) -> Selection:
    tree = RootedGraph.from_problem(problem).tree()
    return Selection(tree.graph.users[tree.best(problem.budget)])
