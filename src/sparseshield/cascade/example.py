"""One typical cascade, to be drawn."""

from typing import NamedTuple

import numpy as np

from sparseshield.cascade.sampler import Sampler
from sparseshield.graph.network import NO_USERS, Mask
from sparseshield.graph.user_ids import Users

_WORLDS = 64


class ExampleCascade(NamedTuple):
    """The users whom a post reaches without a plan, in the order in which it does."""

    users: Users
    parents: Users  # the place of whoever passed it on to each; -1 for a source
    still_reached: Mask  # with the plan


def example_cascade(sampler: Sampler, shielded: Users, reach: float, saved: float) -> ExampleCascade:
    """Return the sampled cascade that is closest to the mean reach and saving, preferring one with any saving."""
    key = sampler.key("example")
    worlds = range(_WORLDS)
    unshielded = sampler.reach(key, worlds, NO_USERS)
    savings = unshielded - sampler.reach(key, worlds, shielded)
    distances = np.abs(unshielded - reach) + np.abs(savings - saved)
    chosen = int(np.lexsort([distances, savings == 0])[0])
    users, live = sampler.trace(key, chosen, NO_USERS)
    heads, first_edges = np.unique(live[:, 1], return_index=True)
    source_count = len(sampler.origins.users)
    parents = np.full(len(users), -1, np.int32)
    parents[source_count:] = live[first_edges[np.searchsorted(heads, users[source_count:])], 0]
    met = np.setdiff1d(sampler.trace(key, chosen, shielded)[0], shielded)
    return ExampleCascade(users, parents, np.isin(users, met))
