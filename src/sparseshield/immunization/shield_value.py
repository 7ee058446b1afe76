"""Greedy maximisation of the shield value, which NetShield and every Sparse Shield variant share."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sparseshield import progress
from sparseshield.graph.eigenvector import Links, leading_eigenpair, undirected_links
from sparseshield.graph.network import NO_USERS, Floats, Mask, group_by_tail
from sparseshield.graph.user_ids import Users
from sparseshield.immunization.problem import WITH_ROUNDING, Problem, highest

Solver = Callable[[Links], tuple[float, Floats]]
_NOISE = 1e-5  # of an eigenvector entry, as a share of the largest
_TIE = 1e-6  # scores this close are equal, and the first id wins
_SHORTLIST_GROWTH = 16


class _Spending(NamedTuple):
    """What the picks from one eigenvector may cost."""

    left: float  # of the budget
    batch: float  # once this much is spent, a new eigenvector is due

    @property
    def most(self) -> float:
        return min(self.left, self.batch)


def shield(
    problem: Problem,
    *,
    solver: Solver = leading_eigenpair,
    batch: int | None = None,
    removed: Users = NO_USERS,
    passed_over: Users = NO_USERS,
) -> Users:
    """Pick users by Algorithm 1 of the Sparse Shield paper, taking the highest score for its cost.

    The eigenvector is found anew on what remains after `batch` picks, or when no score is clearly positive.
    `removed` users leave the graph first. `passed_over` users compete, but are dropped from the plan when picked.
    """
    links = undirected_links(problem.network)
    gone, free = np.zeros((2, links.size), np.bool_)
    gone[removed] = True
    free[passed_over] = True  # they cost nothing
    picks = NO_USERS
    left = float(problem.budget)
    with progress.task("Choosing users", problem.budget) as advance:
        while left > 0:
            if gone.any():
                links = links.without(gone)
            eligible = (~problem.forbidden | free) & ~gone
            if problem.costs is not None:
                eligible &= free | (problem.costs <= left * WITH_ROUNDING)
            if not (eligible[links.first].any() or eligible[links.second].any()):
                break
            value, vector = solver(links)
            taken = _greedy(problem, links, value, vector, eligible, free, _Spending(left, batch or left))
            if len(taken):
                gone[taken] = True
            else:  # the eigenvector lies on a part of the graph in which nobody may be picked
                gone[vector > _NOISE * vector.max()] = True
            added = taken[~free[taken]]
            picks = np.concatenate([picks, added])
            left = problem.budget - problem.cost(picks)
            advance(problem.cost(added))
    if left <= 0:
        return picks
    # No link is left to cut, so fill up with those who reach the most others.
    degrees = problem.network.out_degrees().astype(np.float64)
    degrees[picks] = -np.inf
    return np.concatenate([picks, problem.best(np.arange(links.size, dtype=np.int32), degrees, left)])


def _greedy(
    problem: Problem, links: Links, value: float, vector: Floats, eligible: Mask, free: Mask, spending: _Spending
) -> Users:
    """Pick by one eigenvector. Scores only fall, so a shortlist suffices unless its best falls below the rest."""
    noise = _NOISE * vector.max()
    merit = vector if problem.costs is None else vector / np.sqrt(problem.costs)
    eligible_merit = np.where(eligible & (vector > noise), merit, -np.inf)
    size = _shortlist_size(int(spending.most) + int(free.sum()))
    while True:
        ranked = highest(eligible_merit, size + 1)
        best_of_rest = value * merit[ranked[size]] ** 2 if len(ranked) > size else 0.0
        shortlist = np.sort(ranked[:size])
        costs = problem.costs_of(shortlist)
        taken, lowest = _pick_from(
            links.among(shortlist), value, vector[shortlist], costs, free[shortlist], spending, noise
        )
        if lowest >= best_of_rest * (1 - _TIE):
            return shortlist[taken]
        size *= _SHORTLIST_GROWTH


def _shortlist_size(wanted: int) -> int:
    return 4 * wanted + 1000


def _pick_from(
    links: Links, value: float, vector: Floats, costs: Floats, free: Mask, spending: _Spending, noise: float
) -> tuple[list[int], float]:
    """Return the picks, and the last one's score for its cost, which is 0 if the clearly positive scores ran out.

    A user scores λu², less u·w for each picked neighbour w. The paper's alpha multiplies both, and changes nothing.
    """
    offsets, order = group_by_tail(links.size, np.concatenate([links.first, links.second]))
    neighbours = np.concatenate([links.second, links.first])[order]
    scores = value * vector**2
    prices = np.where(free, 0, costs)
    taken: list[int] = []
    best = 0.0
    spent = 0.0
    while spent < spending.most:
        if not scores.any():
            return taken, 0.0
        rates = np.where(spent + prices <= spending.left * WITH_ROUNDING, scores / costs, 0)
        if not rates.any():
            break
        best = rates.max()
        user = int(np.argmax(rates >= best * (1 - _TIE)))
        near = neighbours[offsets[user] : offsets[user + 1]]
        lowered = scores[near] - vector[user] * vector[near]
        scores[near] = np.where(lowered > value * noise * vector[near], lowered, 0)
        scores[user] = 0
        taken.append(user)
        spent += prices[user]
    return taken, best
