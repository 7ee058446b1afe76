"""The best of several plans, on worlds that had no part in making any of them."""

import math

import numpy as np

from sparseshield.cascade.sampler import Sampler
from sparseshield.graph.user_ids import Users
from sparseshield.immunization.allowance import FEWEST_WORLDS, Allowance

_OPENING_WORK = 10_000  # for each plan; less would be mostly bookkeeping
_CLEARLY_BEHIND = 2.5  # standard errors
_CLEARLY_AHEAD = 1.5


def race(plans: list[Users], sampler: Sampler, allowance: Allowance, most_worlds: int, purpose: str) -> int:
    """The place of the winner. The first plan is the favourite: another wins only by more than the noise."""
    places = _distinct_places(plans)
    key = sampler.key(purpose)
    reach = np.empty((len(places), 0))
    work = 0.0
    if len(places) == 1:
        return 0
    opening = sampler.affordable(_OPENING_WORK, max(most_worlds // 16, FEWEST_WORLDS), max(most_worlds, FEWEST_WORLDS))
    for worlds in allowance.batches(len(opening), most_worlds, passes=len(places)):
        reach = np.hstack([reach, [sampler.reach(key, worlds, plans[place]) for place in places]])
        work += len(places) * len(worlds) * sampler.pilot.work
        behind = reach - reach[reach.sum(axis=1).argmin()]
        is_staying = behind.mean(axis=1) <= _CLEARLY_BEHIND * behind.std(axis=1, ddof=1) / math.sqrt(worlds.stop)
        is_staying[0] = True
        places, reach = places[is_staying], reach[is_staying]
        if len(places) == 1 or work > allowance.work / 8:
            break
    lead = reach[0] - reach
    sure_lead = lead.mean(axis=1) - _CLEARLY_AHEAD * lead.std(axis=1) / math.sqrt(reach.shape[1])
    return int(places[sure_lead.argmax()])


def _distinct_places(plans: list[Users]) -> Users:
    first_places: dict[bytes, int] = {}
    for place, plan in enumerate(plans):
        first_places.setdefault(np.sort(plan).tobytes(), place)
    return np.array(list(first_places.values()), np.int32)
