"""A user's own method: a function from a graph, a budget and the sources to the users whom it would shield."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from sparseshield.errors import InputError
from sparseshield.graph.core import Graph
from sparseshield.graph.network import NO_USERS
from sparseshield.graph.user_ids import Users
from sparseshield.immunization.methods import Sources
from sparseshield.immunization.problem import Problem, Selection

OwnMethod = Callable[[Graph, int, list[str]], Any]  # (graph, budget, sources) to user ids or a plan


def name_of(method: OwnMethod) -> str:
    function = getattr(method, "func", method)  # a `partial` has no name of its own
    return getattr(function, "__name__", "own").strip("<_>") or "own"


@dataclass
class FunctionMethod:
    """A function in the shape of a built-in method."""

    function: OwnMethod
    graph: Graph
    SOURCES: Sources = Sources.OPTIONAL

    def choose(self, problem: Problem) -> Selection:
        answer = self.function(self.graph, problem.budget, self.graph.users.named(problem.sources))
        try:
            return Selection(allowed_picks(answer, self.graph, problem))
        except InputError as error:
            raise InputError(f"method {name_of(self.function)!r}: {error}") from None


def choose_on_network(method: OwnMethod, problem: Problem, names: Sequence[str]) -> Users:
    """Run the function for a round of the engine. It cannot know who is forbidden, so such picks are dropped."""
    network = problem.network
    ids = pl.Series([name or f"(unnamed {place})" for place, name in enumerate(names)])
    everyone = np.arange(network.size, dtype=np.int32)
    edges = network.edges_from(everyone)
    if not len(edges):
        return NO_USERS
    frame = pl.DataFrame(
        {
            "source": ids.gather(np.repeat(everyone, network.out_degrees())),
            "target": ids.gather(network.heads[edges]),
            "probability": network.probabilities[edges],
        }
    )
    graph = Graph.from_edges(frame, users=ids)
    answer = method(graph, problem.budget, ids.gather(problem.sources).to_list())
    try:
        picks = _numbers_of(answer, graph, problem.budget)
    except InputError as error:
        raise InputError(f"method {name_of(method)!r}: {error}") from None
    places = np.argsort(graph.users.numbers(ids.to_list()))[picks].astype(np.int32)
    return places[~problem.forbidden[places]]


def allowed_picks(answer: Any, graph: Graph, problem: Problem) -> Users:
    """Return the numbers of the users in a function's answer, and refuse an answer that the problem does not allow."""
    picks = _numbers_of(answer, graph, problem.budget if problem.costs is None else graph.node_count)
    if not problem.can_pay(picks):
        raise InputError(f"its users cost {problem.cost(picks):,.10g}, which is more than the budget allows")
    forbidden = picks[problem.forbidden[picks]]
    if len(forbidden):
        pick = forbidden[0]
        why = "a source; only a preventive method may" if pick in problem.sources else "excluded"
        raise InputError(f"it chose {graph.users[int(pick)]!r}, who is {why}")
    return picks


def _numbers_of(answer: Any, graph: Graph, budget: int) -> Users:
    users = getattr(answer, "users", answer)
    if isinstance(users, str | bytes) or not isinstance(users, Iterable):
        raise InputError(f"it must return a list of user ids or a plan, not {type(answer).__name__}")
    ids = graph.users.ids_of(list(islice(users, budget + 1)))
    if len(ids) > budget:
        raise InputError("it chose more users than the budget allows")
    if len(set(ids)) < len(ids):
        ((user, _),) = Counter(ids).most_common(1)
        raise InputError(f"it chose {user!r} more than once")
    return graph.users.numbers(ids)
