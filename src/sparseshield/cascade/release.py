"""What each shield is worth: lift it after a cascade has ended, and count who else is reached."""

import numpy as np
from numba import int64

from sparseshield.cascade.coins import Key, child, uniform
from sparseshield.cascade.walk import (
    SEEN,
    SHIELDED,
    SOURCE,
    Origins,
    Walker,
    forget,
    place_sources,
    spread_fully,
    spread_step,
)
from sparseshield.graph.network import Floats, Network
from sparseshield.graph.user_ids import Users
from sparseshield.jit import kernel

_ROULETTE_COIN = -2


@kernel
def release_worlds(
    network: Network,
    origins: Origins,
    shielded: Users,
    fixed: int,
    in_turn: bool,
    follow_up_to: float,
    key: Key,
    first: int,
    walker: Walker,
    reach: Floats,
    released: Floats,
) -> tuple[Floats, int]:
    """Lift each shield alone, or `in_turn` from the last to the first, leaving them lifted. The first `fixed` stay.

    Fills, for each world, `reach` with all shields and the users `released` in all. Returns each shield's sum over the
    worlds, and the work done. An outbreak past `follow_up_to` users is followed only by chance, with a weight that
    keeps the mean unbiased. All sums are whole numbers, so their order does not matter.
    """
    marks, queue = walker.marks, walker.queue
    costs, work = np.zeros(len(shielded)), 0
    for run in range(len(reach)):
        world = child(key, first + run)
        ended, live_count = spread_fully(network, world, walker, place_sources(origins, world, walker))
        work += ended + live_count + len(shielded) // 16
        reach[run], released[run] = ended, 0.0
        for user in shielded:
            reach[run] -= marks[user] == SEEN | SHIELDED
        for index in range(len(shielded) - 1, fixed - 1, -1):
            user = shielded[index]
            marks[user] &= ~SHIELDED
            if marks[user] & SEEN:
                queue[ended] = user
                start, end, weight = ended, ended + 1, 1.0
                cost = 0.0 if marks[user] & SOURCE else 1.0  # a source was counted already
                luck = uniform(child(world, user), _ROULETTE_COIN)
                while start < end and luck * weight < 1:
                    new_end, live_count, _ = spread_step(network, world, walker, start, end, int64(0), 1.0)
                    reached = 0
                    for place in range(end, new_end):
                        reached += not marks[queue[place]] & SHIELDED
                    cost += weight * reached
                    work += end - start + live_count
                    start, end = end, new_end
                    weight = 1 + np.floor((end - ended) / follow_up_to)
                costs[index] += cost
                released[run] += cost
                if in_turn:
                    ended = end
                else:
                    forget(walker, ended + 1, end)
            if not in_turn:
                marks[user] |= SHIELDED
        forget(walker, 0, ended)
        for user in shielded:
            marks[user] = SHIELDED
    return costs, work
