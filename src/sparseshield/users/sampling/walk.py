"""The directed unbiased random walk, DURW (Ribeiro, Wang, Murai and Towsley, 2012)."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random

from sparseshield import progress

_FRUITLESS_JUMPS = 10_000  # in a row, before a population of unknown size is taken to be used up


@dataclass
class Walk:
    """Where a walk has been, and what it found there."""

    fetched: dict[str, list[str] | None] = field(default_factory=dict)  # out-neighbours, in order of first visit
    links: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # the undirected graph
    path: list[str] = field(default_factory=list)
    landings: list[int] = field(default_factory=list)  # the steps that a jump led to


def walk(
    fetch: Callable[[str], list[str] | None],
    jump: Callable[[], str],
    *,
    size: int,
    jump_weight: float,
    random: Random,
    is_reachable: bool,
) -> Walk:
    """Walk until `size` users have been visited, or, unless that size `is_reachable`, until jumps find nobody new.

    On a user's first visit, their edges to users not yet visited become undirected links. No link is added to a
    user after that, so their share of the visits tends to be in proportion to `jump_weight` plus their links.
    """
    state = Walk()
    fetched = state.fetched
    user = None  # before a jump
    fruitless_jumps = 0
    with progress.task("Walking", size) as advance:
        while len(fetched) < size and (is_reachable or fruitless_jumps < _FRUITLESS_JUMPS):
            if user is None:
                state.landings.append(len(state.path))
                user = jump()
                fruitless_jumps += 1
            links = state.links[user]
            if user not in fetched:
                fetched[user] = fetch(user)
                fruitless_jumps = 0
                for other in fetched[user] or ():
                    if other not in fetched:
                        links.append(other)
                        state.links[other].append(user)
                advance(1)
            state.path.append(user)
            choice = random.random() * (len(links) + jump_weight)
            user = links[int(choice)] if choice < len(links) else None
    return state
