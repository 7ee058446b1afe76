"""The directed unbiased random walk, DURW (Ribeiro, Wang, Murai and Towsley, 2012)."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random

from sparseshield import progress

_FRUITLESS_JUMPS = 10_000  # in a row, before a population of unknown size is taken to be used up


@dataclass
class Walk:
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
    done = Walk()
    fetched, links, user, fruitless = done.fetched, done.links, None, 0
    with progress.task("Walking", size) as advance:
        while len(fetched) < size and (is_reachable or fruitless < _FRUITLESS_JUMPS):
            if user is None:
                done.landings.append(len(done.path))
                user, fruitless = jump(), fruitless + 1
            own = links[user]
            if user not in fetched:
                fetched[user], fruitless = fetch(user), 0
                for other in fetched[user] or ():
                    if other not in fetched:
                        own.append(other)
                        links[other].append(user)
                advance(1)
            done.path.append(user)
            choice = random.random() * (len(own) + jump_weight)
            user = own[int(choice)] if choice < len(own) else None
    return done
