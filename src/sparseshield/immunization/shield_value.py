"""Greedy maximisation of the shield value, which NetShield and every Sparse Shield variant share."""

from collections.abc import Callable

import numpy as np

from sparseshield import progress
from sparseshield.graph.eigenvector import Links, leading_eigenpair, undirected_links
from sparseshield.graph.network import NO_USERS, Floats, Mask, group_by_tail
from sparseshield.graph.user_ids import Users
from sparseshield.immunization.problem import Problem, highest

Solver = Callable[[Links], tuple[float, Floats]]
_NOISE = 1e-5  # of an eigenvector entry, as a share of the largest
_TIE = 1e-6  # scores this close are equal, and the first id wins


def shield(
    problem: Problem,
    *,
    solver: Solver = leading_eigenpair,
    batch: int | None = None,
    removed: Users = NO_USERS,
    passed_over: Users = NO_USERS,
) -> Users:
    """Algorithm 1 of the Sparse Shield paper, taking the highest score.

    The eigenvector is found anew on what remains after `batch` picks, or when no score is clearly positive.
    `removed` users leave the graph first. `passed_over` users compete, but are dropped from the plan when picked.
    """
    links = undirected_links(problem.network)
    gone, free = np.zeros((2, links.size), np.bool_)
    gone[removed], free[passed_over] = True, True
    picks: list[int] = []
    with progress.task("Choosing users", problem.budget) as advance:
        while (wanted := problem.budget - len(picks)) > 0:
            links = links.without(gone) if gone.any() else links
            eligible = (~problem.forbidden | free) & ~gone
            if not (eligible[links.first].any() or eligible[links.second].any()):
                break
            value, vector = solver(links)
            taken = _greedy(links, value, vector, eligible, free, min(wanted, batch or wanted))
            gone[taken if len(taken) else vector > _NOISE * vector.max()] = True  # or a part that nobody may pick from
            picks += taken[~free[taken]].tolist()
            advance(int((~free[taken]).sum()))
    if wanted > 0:  # no link is left to cut, so fill up with those who reach the most others
        rest = np.where(problem.forbidden, -np.inf, problem.network.out_degrees())
        rest[picks] = -np.inf
        picks += highest(rest, wanted).tolist()
    return np.array(picks, np.int32)


def _greedy(links: Links, value: float, vector: Floats, eligible: Mask, free: Mask, wanted: int) -> Users:
    """Scores only fall, so a shortlist of the highest suffices unless the best of it falls below the rest."""
    noise = _NOISE * vector.max()
    hopeful = np.where(eligible & (vector > noise), vector, -np.inf)
    size = _shortlist_size(wanted + int(free.sum()))
    while True:
        ranked = highest(hopeful, size + 1)
        best_of_rest = value * vector[ranked[size]] ** 2 if len(ranked) > size else 0.0
        shortlist = np.sort(ranked[:size])
        taken, lowest = _take(links.among(shortlist), value, vector[shortlist], free[shortlist], wanted, noise)
        if lowest >= best_of_rest * (1 - _TIE):
            return shortlist[taken]
        size *= 16


def _shortlist_size(wanted: int) -> int:
    return 4 * wanted + 1000


def _take(links: Links, value: float, vector: Floats, free: Mask, wanted: int, noise: float) -> tuple[list[int], float]:
    """The picks and the last one's score, which is 0 if the clearly positive scores ran out.

    A user scores λu², less u·w for each picked neighbour w. The paper's alpha multiplies both, and changes nothing.
    """
    offsets, order = group_by_tail(links.size, np.concatenate([links.first, links.second]))
    neighbours = np.concatenate([links.second, links.first])[order]
    scores, taken, best = value * vector**2, [], 0.0
    while wanted and (best := scores.max(initial=0.0)) > 0:
        user = int(np.argmax(scores >= best * (1 - _TIE)))
        near = neighbours[offsets[user] : offsets[user + 1]]
        lowered = scores[near] - vector[user] * vector[near]
        scores[near], scores[user] = np.where(lowered > value * noise * vector[near], lowered, 0), 0
        taken.append(user)
        wanted -= not free[user]
    return taken, best
