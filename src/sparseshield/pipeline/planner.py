"""One round of planning for one post, on the network as it stands."""

from dataclasses import dataclass

import numpy as np

from sparseshield.cascade.sampler import Sampler
from sparseshield.cascade.simulation import mean_interval, padded, run_cascades
from sparseshield.graph.network import NO_USERS, Floats
from sparseshield.graph.user_ids import Users
from sparseshield.immunization.methods import load_method
from sparseshield.immunization.problem import Problem
from sparseshield.pipeline.decision import Estimate
from sparseshield.policy import Policy

_WORK = 150_000  # users met plus live edges, for each look at the cascades: a few milliseconds
_EFFORT = 0.05


@dataclass(frozen=True)
class Proposal:
    """Users to add to a post's plan."""

    users: Users
    gains: Floats  # of each, given the earlier plan and the picks before it
    has_audience: bool


def propose(sampler: Sampler, policy: Policy, budget: int, earlier: Users, barred: Users) -> Proposal:
    """At most `budget` more picks, none of them `barred`, with the `earlier` shields in place.

    The method sees only the users whom sampled cascades reach. So its cost follows the cascade rather than the graph,
    and it cannot pad the plan with users whom the post does not reach.
    """
    network, sources = sampler.network, sampler.origins.users
    if not len(sources):
        return Proposal(NO_USERS, np.empty(0), has_audience=False)
    worlds = sampler.affordable(_WORK, 32, 1000)
    region = sampler.region(sampler.key("region"), worlds, earlier)
    forbidden = np.isin(region, np.concatenate([sources, barred]))
    picks, gains = NO_USERS, np.empty(0)
    if budget := min(budget, int((~forbidden).sum())):
        local_sources = np.searchsorted(region, sources).astype(np.int32)
        problem = Problem(
            network.among(region), budget, local_sources, forbidden, sampler.seed, sampler.threads, effort=_EFFORT
        )
        picks = region[load_method(policy.method).choose(problem).users]
        picks, gains = _worthwhile(sampler, worlds, earlier, picks, policy.min_gain)
    if gains.sum() < policy.min_saving:
        picks, gains = NO_USERS, np.empty(0)
    return Proposal(
        picks, gains, has_audience=len(region) > len(sources) or not np.isin(network.audience(sources), sources).all()
    )


def estimate(sampler: Sampler, shielded: Users) -> Estimate:
    """The same fresh cascades without the plan and with it."""
    runs = len(sampler.affordable(4 * _WORK, 64, 1000))
    free = run_cascades(sampler, NO_USERS, runs)
    planned = run_cascades(sampler, shielded, runs) if len(shielded) else free
    saved = free.reach - planned.reach
    return Estimate(
        reach=float(planned.reach.mean()),
        reach_without_plan=float(free.reach.mean()),
        saved=float(saved.mean()),
        interval=mean_interval(saved),
        reduction=float(saved.sum() / free.reach.sum()),
        runs=runs,
        reach_by_step=padded(planned.by_step, len(free.by_step)).tolist(),
        reach_by_step_without_plan=padded(free.by_step, len(planned.by_step)).tolist(),
    )


def _worthwhile(sampler: Sampler, worlds: range, earlier: Users, picks: Users, min_gain: float) -> tuple[Users, Floats]:
    """Drop the picks that the other shields keep the post from, then the tail that does not earn its feeds."""
    key = sampler.key("trim")
    alone = sampler.release(key, worlds, np.concatenate([earlier, picks]), follow_up_to=1).costs[len(earlier) :]
    picks = picks[alone > 0]
    gains = sampler.release(key, worlds, np.concatenate([earlier, picks]), in_turn=True).costs[len(earlier) :]
    gains /= len(worlds)
    kept = int(np.argmax(np.concatenate([[0], np.cumsum(gains - min_gain)])))
    return picks[:kept], gains[:kept]
