"""The steps of a round: survey a post's cascades, propose picks, and forecast what they save."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sparseshield.cascade.sampler import Pilot, Sampler
from sparseshield.cascade.simulation import Cascades
from sparseshield.cascade.walk import Origins
from sparseshield.engine.policy import Policy
from sparseshield.graph.network import NO_USERS, Floats, Mask
from sparseshield.graph.user_ids import Users
from sparseshield.immunization.methods import load_method
from sparseshield.immunization.pool import Pool
from sparseshield.immunization.problem import Problem

_WORK = 150_000  # users met plus live edges, for each look at the cascades: a few milliseconds
_FEWEST_WORLDS, _MOST_WORLDS = 32, 1000
_SECONDS_OF_WORK = 1e-8
_EFFORT = 0.05
_HURRY = 4  # a hurried round looks at this many times fewer worlds

Barred = Callable[[Users], Mask]


class Forecast(NamedTuple):
    """What a round's picks add to the earlier ones, on worlds that had no part in choosing them."""

    reach: float  # with all of them
    gains: Floats  # of each, given those before it
    variance: float  # of the estimate of their sum
    runs: int


def survey(sampler: Sampler, shielded: Users, *, is_hurried: bool) -> Forecast:
    """The reach with no further pick. This also stands in for the sampler's own pilot, which costs more."""
    key, first = sampler.key("survey"), range(_FEWEST_WORLDS)
    sampler.pilot = Pilot(1.0, 0.0, _SECONDS_OF_WORK)
    reach = sampler.reach(key, first, shielded)
    work = 2 * float(reach.mean())
    if is_hurried:
        work = _HURRY * max(work, _WORK / _MOST_WORLDS)  # as if each world took so much, so that fewer are drawn
    sampler.pilot = Pilot(work, 0.0, work * _SECONDS_OF_WORK)
    if rest := _worlds(sampler)[len(first) :]:
        reach = np.concatenate([reach, sampler.reach(key, rest, shielded)])
    return Forecast(float(reach.mean()), np.empty(0), 0.0, len(reach))


def propose(
    sampler: Sampler, policy: Policy, budget: int, earlier: Users, is_barred: Barred, *, is_quick: bool
) -> Users:
    """At most `budget` more picks, none of them barred, with the `earlier` shields in place.

    The method sees only the users whom sampled cascades reach. So its cost follows the cascade rather than the graph,
    and it cannot pad the plan with users whom the post does not reach. A quick proposal is one greedy pass.
    """
    network, sources, worlds = sampler.network, sampler.origins.users, _worlds(sampler)
    region = sampler.region(sampler.key("region"), worlds, earlier)
    forbidden = is_barred(region)
    if not (budget := min(int(budget), len(region) - int(forbidden.sum()))):
        return NO_USERS
    local, local_sources = network.among(region), np.searchsorted(region, sources).astype(np.int32)
    if is_quick:
        local_sampler = Sampler(local, Origins(local_sources), sampler.seed, sampler.threads)
        local_sampler.pilot = sampler.pilot
        pool = Pool(local_sampler)
        pool.grow(2 * len(worlds))
        picks, _ = pool.pick(budget, forbidden)
    else:
        problem = Problem(local, budget, local_sources, forbidden, sampler.seed, sampler.threads, effort=_EFFORT)
        picks = load_method(policy.method).choose(problem).users
    return _worthwhile(sampler, worlds, earlier, region[picks], policy)


def within_reach(sampler: Sampler, shielded: Users, users: Users) -> Users:
    """Those of the users whom sampled cascades reach with the shields in place."""
    return users[among(users, sampler.region(sampler.key("region"), _worlds(sampler), shielded))]


def forecast(sampler: Sampler, earlier: Users, picks: Users) -> Forecast:
    worlds, shielded = _worlds(sampler, 4), np.concatenate([earlier, picks])
    found = sampler.release(sampler.key("forecast"), worlds, shielded, fixed=len(earlier), in_turn=True)
    runs = len(worlds)
    return Forecast(float(found.reach.mean()), found.costs[len(earlier) :] / runs, found.released.var() / runs, runs)


def reach_by_step(sampler: Sampler, shielded: Users, runs: int) -> Floats:
    """The mean users reached by the end of each step, in the worlds of `forecast`."""
    return Cascades.joining(sampler.walk(sampler.key("forecast"), range(runs), shielded)).by_step


def among(users: Users, others: Users) -> Mask:
    """Like `np.isin`, without its cost for small arrays."""
    ordered = np.sort(others)
    return np.searchsorted(ordered, users, "right") > np.searchsorted(ordered, users)


def _worlds(sampler: Sampler, looks: int = 1) -> range:
    return range(min(looks * max(int(_WORK / sampler.pilot.work), _FEWEST_WORLDS), _MOST_WORLDS))


def _worthwhile(sampler: Sampler, worlds: range, earlier: Users, picks: Users, policy: Policy) -> Users:
    """Drop the picks that the other shields keep the post from, then the tail that does not earn its feeds."""
    key, fixed = sampler.key("trim"), len(earlier)
    if len(picks) > 1:
        alone = sampler.release(key, worlds, np.concatenate([earlier, picks]), fixed=fixed, follow_up_to=1)
        picks = picks[alone.costs[fixed:] > 0]
    gains = sampler.release(key, worlds, np.concatenate([earlier, picks]), fixed=fixed, in_turn=True).costs[fixed:]
    gains /= len(worlds)
    kept = int(np.argmax(np.concatenate([[0], np.cumsum(gains - policy.min_gain)])))
    return picks[:kept] if gains[:kept].sum() >= policy.min_saving else NO_USERS
