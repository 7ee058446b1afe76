"""The best of several plans, on worlds that had no part in making any of them."""

import math

import numpy as np

from sparseshield.cascade.sampler import Sampler
from sparseshield.graph.user_ids import Users
from sparseshield.immunization.work_limit import MIN_WORLDS, WorkLimit

_OPENING_WORK = 10_000  # for each plan; less would be mostly bookkeeping
_OPENING_SHARE = 1 / 16  # of the worlds, at the least
_WORK_SHARE = 1 / 8  # of the search's work, at the most
_CLEARLY_BEHIND = 2.5  # standard errors
_CLEARLY_AHEAD = 1.5


def race(plans: list[Users], sampler: Sampler, limit: WorkLimit, most_worlds: int, purpose: str) -> int:
    """Return the place of the best plan. The first is the favourite: another wins only by more than the noise.

    Plans that are clearly behind drop out after each batch of worlds.
    """
    places = _distinct_places(plans)
    if len(places) == 1:
        return 0
    key = sampler.key(purpose)
    reach = np.empty((len(places), 0))  # a row for each plan that is still in the race, and a column for each world
    work = 0.0
    fewest_worlds = max(int(_OPENING_SHARE * most_worlds), MIN_WORLDS)
    opening = sampler.affordable(_OPENING_WORK, fewest_worlds, max(most_worlds, MIN_WORLDS))
    for worlds in limit.batches(len(opening), most_worlds, passes=len(places)):
        reach = np.hstack([reach, [sampler.reach(key, worlds, plans[place]) for place in places]])
        work += len(places) * len(worlds) * sampler.pilot.work
        behind = reach - reach[reach.sum(axis=1).argmin()]
        is_staying = behind.mean(axis=1) <= _CLEARLY_BEHIND * behind.std(axis=1, ddof=1) / math.sqrt(worlds.stop)
        is_staying[0] = True
        places = places[is_staying]
        reach = reach[is_staying]
        if len(places) == 1 or work > _WORK_SHARE * limit.work:
            break
    lead = reach[0] - reach
    sure_lead = lead.mean(axis=1) - _CLEARLY_AHEAD * lead.std(axis=1) / math.sqrt(reach.shape[1])
    return int(places[sure_lead.argmax()])


def _distinct_places(plans: list[Users]) -> Users:
    first_places: dict[bytes, int] = {}
    for place, plan in enumerate(plans):
        first_places.setdefault(np.sort(plan).tobytes(), place)
    return np.array(list(first_places.values()), np.int32)
