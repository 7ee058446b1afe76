"""What a method is asked, and what it answers."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from sparseshield.graph.network import NO_USERS, Floats, Mask, Network
from sparseshield.graph.user_ids import Users


@dataclass(frozen=True)
class Problem:
    """Choose at most `budget` users, none of them forbidden."""

    network: Network
    budget: int
    sources: Users
    forbidden: Mask  # includes the sources, unless the method is blind to them
    seed: int = 0
    threads: int = 1
    deadline: float = np.inf  # on the clock of `time.perf_counter`
    effort: float = 1.0  # scales how many worlds are sampled
    source_weights: Floats | None = None  # without sources: how likely each user is to be one
    source_count: int = 1  # without sources: how many a post has
    batch: int | None = None  # picks between eigenvectors in NetShield+

    def among(self, users: Users) -> "Problem":
        """The same problem on the part of the network among these users: ascending, with every source."""
        sources = np.searchsorted(users, self.sources).astype(np.int32)
        return replace(self, network=self.network.among(users), sources=sources, forbidden=self.forbidden[users])


class Estimate(NamedTuple):
    """A plan's worth, on worlds that had no part in choosing it."""

    gains: Floats  # what each pick adds to those before it
    interval: tuple[float, float]  # of their sum
    reach_without_plan: float


@dataclass(frozen=True)
class Selection:
    users: Users = field(default_factory=lambda: NO_USERS)  # best first
    estimate: Estimate | None = None
    timed_out: bool = False


def highest(scores: Floats, count: int) -> Users:
    """The places of the `count` highest finite scores, highest first. A tie goes to the earlier place."""
    places = np.flatnonzero(np.isfinite(scores))
    if 0 < count < len(places):
        places = places[scores[places] >= np.partition(scores[places], -count)[-count]]
    return places[np.argsort(-scores[places], kind="stable")[:count]].astype(np.int32)
