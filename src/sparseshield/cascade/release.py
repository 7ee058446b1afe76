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
from sparseshield.jit import kernel, lean_kernel

SHIELDS_PER_WORK = 16  # looking at so many shields takes about as long as meeting one user
_ROULETTE_COIN = -2  # whether a large outbreak is followed further


@lean_kernel
def lift_shields(
    network: Network,
    world: Key,
    walker: Walker,
    ended: int,
    shielded: Users,
    in_turn: bool,
    follow_up_to: float,
    costs: Floats,
) -> tuple[float, int, int]:
    """In one world, whose cascade is `queue[:ended]`, add to `costs` the users that each shield holds back.

    An outbreak past `follow_up_to` users is followed only by chance, with a weight that keeps the mean unbiased.
    Returns the users released in all, the new end of the queue, and the work done.
    """
    marks = walker.marks
    queue = walker.queue
    released = 0.0
    work = 0
    for index in range(len(shielded) - 1, -1, -1):
        user = shielded[index]
        marks[user] &= ~SHIELDED
        if marks[user] & SEEN:
            queue[ended] = user
            start = ended
            end = ended + 1
            weight = 1.0
            cost = 0.0 if marks[user] & SOURCE else 1.0  # a source was counted already
            luck = uniform(child(world, user), _ROULETTE_COIN)
            while start < end and luck * weight < 1:
                new_end, live_count, _ = spread_step(network, world, walker, start, end, int64(0), 1.0)
                reached = 0
                for place in range(end, new_end):
                    reached += not marks[queue[place]] & SHIELDED  # no branch in a hot loop
                cost += weight * reached
                work += end - start + live_count
                start = end
                end = new_end
                weight = 1 + np.floor((end - ended) / follow_up_to)
            costs[index] += cost
            released += cost
            if in_turn:
                ended = end
            else:
                forget(walker, ended + 1, end)
        if not in_turn:
            marks[user] |= SHIELDED
    return released, ended, work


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
    worlds, and the work done. All sums are whole numbers, so their order does not matter.
    """
    marks = walker.marks
    costs = np.zeros(len(shielded))
    work = 0
    for run in range(len(reach)):
        world = child(key, first + run)
        ended, live_count = spread_fully(network, world, walker, place_sources(origins, world, walker))
        work += ended + live_count + len(shielded) // SHIELDS_PER_WORK
        reach[run] = ended
        for user in shielded:
            reach[run] -= marks[user] == SEEN | SHIELDED  # met but stopped, unless a source; no branch in a hot loop
        released[run], ended, lifting_work = lift_shields(
            network, world, walker, ended, shielded[fixed:], in_turn, follow_up_to, costs[fixed:]
        )
        work += lifting_work
        forget(walker, 0, ended)
        for user in shielded:
            marks[user] = SHIELDED
    return costs, work
