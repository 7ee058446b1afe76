"""From a walk to estimates about the whole network. Arrays have an entry for each user, in order of first visit."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sparseshield.graph.network import Floats, Mask
from sparseshield.users.sampling.walk import Walk


@dataclass(frozen=True)
class Visits:
    """A walk as arrays."""

    path: NDArray[np.int64]  # the user at each step
    landings: NDArray[np.int64]  # the steps that a jump led to
    links: NDArray[np.int64]  # each user's degree in the walk's undirected graph
    is_available: Mask  # whether their neighbours could be fetched

    @classmethod
    def of(cls, walk: Walk) -> "Visits":
        indices = {user: index for index, user in enumerate(walk.fetched)}
        return cls(
            np.array([indices[user] for user in walk.path]),
            np.array(walk.landings),
            np.array([len(walk.links[user]) for user in walk.fetched]),
            np.array([others is not None for others in walk.fetched.values()]),
        )


def durw_weights(visits: Visits, jump_weight: float) -> Floats:
    """DURW's published estimator: each visit counts inversely to the user's links plus the jump weight.

    That is right once the walk has been round the graph many times. Until then a user's own links have not yet led
    the walk back to them, so those who repost many count for too little.
    """
    weights = np.bincount(visits.path) * visits.is_available / (jump_weight + visits.links)
    return weights / weights.sum()


def estimate(visits: Visits, values: Floats, population: int | None) -> tuple[Floats, float | None]:
    """Return weights that are right for a walk of any length, and the standard error of the mean of `values`.

    Each jump gives an unbiased estimate (Des Raj's): the users visited before it count as themselves, and the one
    on whom it lands, if new, stands for all the rest. Without the `population`'s size, only landings can count.
    """
    available = visits.is_available.astype(np.float64)
    if population == len(values):
        return available / available.sum(), 0.0
    landed = visits.path[visits.landings]
    visited_before = np.r_[0, np.maximum.accumulate(visits.path) + 1][visits.landings]  # how many users, at each jump
    if population:
        own_weight = 1 / population
        stands_in = landed >= visited_before  # whether the user on whom each jump landed is new
    else:
        own_weight = 0.0
        stands_in = np.ones(len(landed), np.bool_)
    jump_count = len(landed)
    later_jumps = jump_count - np.searchsorted(visited_before, np.arange(len(values)), "right")
    weights = available * (own_weight * later_jumps + np.bincount(landed[stands_in], minlength=len(values)))
    total = weights.sum()
    if not total:
        return weights, None
    if jump_count < 2:
        return weights / total, None
    residuals = available * (values - (weights * values).sum() / total)
    errors = own_weight * np.r_[0, np.cumsum(residuals)][visited_before] + np.where(stands_in, residuals[landed], 0)
    return weights / total, float(np.sqrt(np.square(errors).sum() * jump_count / (jump_count - 1)) / total)
