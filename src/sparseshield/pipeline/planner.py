"""One round of planning for one post, on the network as it stands."""

from typing import NamedTuple

import numpy as np

from sparseshield.cascade.sampler import Sampler
from sparseshield.graph.network import NO_USERS, Floats, Mask
from sparseshield.graph.user_ids import Users
from sparseshield.immunization.methods import load_method
from sparseshield.immunization.problem import Problem
from sparseshield.policy import Policy

_WORK = 150_000  # users met plus live edges, for each look at the cascades: a few milliseconds
_EFFORT = 0.05


class Forecast(NamedTuple):
    """What a round's picks add to the earlier ones, on worlds that had no part in choosing them."""

    reach: float  # with all of them
    gains: Floats  # of each, given those before it
    variance: float  # of the estimate of their sum
    runs: int


def propose(sampler: Sampler, policy: Policy, budget: int, earlier: Users, engaged: Users, is_exempt: Mask) -> Users:
    """At most `budget` more picks, none of them engaged or exempt, with the `earlier` shields in place.

    The method sees only the users whom sampled cascades reach. So its cost follows the cascade rather than the graph,
    and it cannot pad the plan with users whom the post does not reach.
    """
    network, sources, worlds = sampler.network, sampler.origins.users, sampler.affordable(_WORK, 32, 1000)
    if not budget or sampler.reach(sampler.key("region"), worlds, earlier).mean() - len(sources) < policy.min_saving:
        return NO_USERS
    region = sampler.region(sampler.key("region"), worlds, earlier)
    forbidden = among(region, np.concatenate([sources, engaged])) | is_exempt[region]
    if not (budget := min(budget, len(region) - np.count_nonzero(forbidden))):
        return NO_USERS
    local_sources = np.searchsorted(region, sources).astype(np.int32)
    problem = Problem(
        network.among(region), int(budget), local_sources, forbidden, sampler.seed, sampler.threads, effort=_EFFORT
    )
    return _worthwhile(sampler, worlds, earlier, region[load_method(policy.method).choose(problem).users], policy)


def forecast(sampler: Sampler, earlier: Users, picks: Users) -> Forecast:
    worlds, shielded = sampler.affordable(4 * _WORK, 64, 1000), np.concatenate([earlier, picks])
    found = sampler.release(sampler.key("forecast"), worlds, shielded, fixed=len(earlier), in_turn=True)
    runs = len(worlds)
    return Forecast(float(found.reach.mean()), found.costs[len(earlier) :] / runs, found.released.var() / runs, runs)


def reach_by_step(sampler: Sampler, shielded: Users, runs: int) -> Floats:
    """The mean users reached by the end of each step, in the worlds of `forecast`."""
    parts = [arrivals for _, arrivals in sampler.walk(sampler.key("forecast"), range(runs), shielded)]
    arrivals = np.zeros(max(map(len, parts)), np.int64)
    for part in parts:
        arrivals[: len(part)] += part
    return np.cumsum(np.trim_zeros(arrivals, "b")) / runs


def among(users: Users, others: Users) -> Mask:
    """Like `np.isin`, without its cost for small arrays."""
    ordered = np.sort(others)
    return np.searchsorted(ordered, users, "right") > np.searchsorted(ordered, users)


def _worthwhile(sampler: Sampler, worlds: range, earlier: Users, picks: Users, policy: Policy) -> Users:
    """Drop the picks that the other shields keep the post from, then the tail that does not earn its feeds."""
    key, fixed = sampler.key("trim"), len(earlier)
    alone = sampler.release(key, worlds, np.concatenate([earlier, picks]), fixed=fixed, follow_up_to=1).costs[fixed:]
    picks = picks[alone > 0]
    gains = sampler.release(key, worlds, np.concatenate([earlier, picks]), fixed=fixed, in_turn=True).costs[fixed:]
    gains /= len(worlds)
    kept = int(np.argmax(np.concatenate([[0], np.cumsum(gains - policy.min_gain)])))
    return picks[:kept] if gains[:kept].sum() >= policy.min_saving else NO_USERS
