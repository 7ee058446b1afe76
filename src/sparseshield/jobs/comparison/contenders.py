"""The methods in a comparison: ours by name, and the user's own functions."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from sparseshield.errors import InputError
from sparseshield.graph.core import Graph
from sparseshield.graph.network import NO_USERS
from sparseshield.graph.user_ids import Users
from sparseshield.immunization.methods import METHODS, Sources, load_method, method_name
from sparseshield.immunization.own_methods import OwnMethod, allowed_picks, name_of
from sparseshield.immunization.problem import Problem

Methods = str | OwnMethod | Iterable[str | OwnMethod] | Mapping[str, str | OwnMethod]
# Dense NetShield takes minutes to make sparse-shield's picks.
DEFAULT_METHODS = tuple(name for name in METHODS if name != "netshield")
DEFAULT_PREVENTIVE = ("min-spread", "degree")
PREVENTIVE_SUFFIX = " (preventive)"


class BrokenPlanError(InputError):
    """A function's answer breaks the rules. Unlike a refusal, it ends the comparison."""


@dataclass(frozen=True)
class Contender:
    """A method as it takes part, under the name that its rows have."""

    name: str
    method: str | OwnMethod
    blind: bool  # it is not told the sources, and so may pick one

    def choose(self, graph: Graph, problem: Problem) -> Users:
        """Make a plan, for a `problem` that has the sources and forbids only the excluded users."""
        if self.blind:
            problem = replace(problem, sources=NO_USERS)
        else:
            problem = replace(problem, forbidden=problem.forbidden.copy(), source_weights=None)
            problem.forbidden[problem.sources] = True
        if callable(self.method):
            answer = self.method(graph, problem.budget, graph.users.named(problem.sources))
            try:
                return allowed_picks(answer, graph, problem)
            except InputError as error:
                raise BrokenPlanError(f"method {self.name!r} at budget {problem.budget}: {error}") from None
        problem = problem.fitted()
        return load_method(self.method).choose(problem).users if problem.budget else NO_USERS


def contenders(methods: Methods | None, preventive: Methods | None) -> list[Contender]:
    """Check the arguments of `compare`, and return each method once."""
    if methods is None and preventive is None:
        methods, preventive = DEFAULT_METHODS, DEFAULT_PREVENTIVE
    entered = [_contender(name, method, preventive=False) for name, method in _named(methods)]
    entered += [_contender(name, method, preventive=True) for name, method in _named(preventive)]
    chosen = [contender for place, contender in enumerate(entered) if contender not in entered[:place]]
    if not chosen:
        raise InputError("name at least one method")
    for name, count in Counter(contender.name for contender in chosen).items():
        if count > 1:
            raise InputError(f"two methods are called {name!r}; pass a dictionary that gives each its own name")
    return chosen


def _named(methods: Methods | None) -> list[tuple[str | None, str | OwnMethod]]:
    """Pair each method with the name that a dictionary gives it, or else with None."""
    if isinstance(methods, Mapping):
        return [(str(name), method) for name, method in methods.items()]
    if isinstance(methods, str) or callable(methods):
        return [(None, methods)]
    return [] if methods is None else [(None, method) for method in methods]


def _contender(name: str | None, method: str | OwnMethod, *, preventive: bool) -> Contender:
    suffix = PREVENTIVE_SUFFIX if preventive else ""
    if callable(method):
        return Contender((name or name_of(method)) + suffix, method, preventive)
    method = method_name(method)
    sources = load_method(method).SOURCES
    if preventive and sources is Sources.REQUIRED:
        raise InputError(f"{method} needs the sources, so it cannot be preventive")
    if sources is Sources.IGNORED:
        return Contender(name or method, method, blind=True)
    return Contender((name or method) + suffix, method, preventive)
