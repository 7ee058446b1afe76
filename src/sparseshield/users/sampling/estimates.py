"""From a walk to estimates about the whole network. Arrays have an entry for each user, in order of first visit."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sparseshield.graph.network import Floats, Mask
from sparseshield.users.sampling.walk import Walk


@dataclass(frozen=True)
class Visits:
    path: NDArray[np.int64]
    landings: NDArray[np.int64]  # the steps that a jump led to
    links: NDArray[np.int64]
    is_available: Mask

    @classmethod
    def of(cls, walk: Walk) -> "Visits":
        places = {user: place for place, user in enumerate(walk.fetched)}
        return cls(
            np.array([places[user] for user in walk.path]),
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
    """Weights that are right for a walk of any length, and the standard error of the weighted mean of `values`.

    Each jump gives an unbiased estimate (Des Raj's): the users visited before it count as themselves, and the one
    on whom it lands, if new, stands for all the rest. Without the `population`'s size, only landings can count.
    """
    available = visits.is_available.astype(np.float64)
    if population == len(values):
        return available / available.sum(), 0.0
    landed = visits.path[visits.landings]
    known = np.r_[0, np.maximum.accumulate(visits.path) + 1][visits.landings]  # users visited before each jump
    counts_itself = 1 / population if population else 0.0
    stands_in = landed >= known if population else np.ones(len(landed), np.bool_)
    later_jumps = len(known) - np.searchsorted(known, np.arange(len(values)), "right")
    weights = available * (counts_itself * later_jumps + np.bincount(landed[stands_in], minlength=len(values)))
    if not (total := weights.sum()):
        return weights, None
    residuals = available * (values - (weights * values).sum() / total)
    errors = counts_itself * np.r_[0, np.cumsum(residuals)][known] + stands_in * residuals[landed]
    count = len(errors)
    return weights / total, float(np.sqrt(np.square(errors).sum() * count / (count - 1)) / total) if count > 1 else None
