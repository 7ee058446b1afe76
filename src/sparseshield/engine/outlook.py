"""What a round needs to know about how a post would spread from here. Users are numbers."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from scipy.optimize import isotonic_regression

from sparseshield.cascade.example import ExampleCascade
from sparseshield.graph.network import NO_USERS, Floats, Mask, Offsets
from sparseshield.graph.user_ids import Users
from sparseshield.immunization.problem import Problem

Barred = Callable[[Users], Mask]
Choose = Callable[[Problem, Users], Users]  # a method: from a problem, and who its users are, to places in it


class Ranking(NamedTuple):
    """Whom to shield, best first."""

    users: Users = NO_USERS
    gains: Floats = np.zeros(0)  # what each would save, given those before it
    priorities: Floats = np.zeros(0)  # the highest price of a feed at which each is picked now; they never rise

    @classmethod
    def in_order(cls, users: Users, gains: Floats) -> "Ranking":
        """For an order that is given. A user who opens the way to a better one shares in that one's gain."""
        return cls(users, gains, isotonic_regression(gains, increasing=False).x) if len(users) else cls()

    def first(self, count: int) -> "Ranking":
        return Ranking(self.users[:count], self.gains[:count], self.priorities[:count])


class Saving(NamedTuple):
    """What a round's picks add to the earlier ones."""

    reach: float  # with all of them
    gains: Floats  # of each, given those before it
    variance: float  # of what they would really save together
    runs: int  # the cascades that were simulated, if any


class Outlook(Protocol):
    stake: float  # the further reach without new picks

    @property
    def audience(self) -> Users:
        """The author's."""

    @property
    def exposed(self) -> Users:
        """Whom a source could pass the post to directly, other than sources."""

    @property
    def is_among_strangers(self) -> bool:
        """Whether it is spreading among users whom nothing points to."""

    def rank(self, choose: Choose | None, budget: int, is_barred: Barred) -> Ranking:
        """By `min-spread`, unless another method is to `choose`."""

    def saving(self, picks: Users) -> Saving: ...

    def curves(self, picks: Users, saving: Saving) -> tuple[Floats, Floats]:
        """The reach by the end of each step, without the picks and with them."""

    def example(self, picks: Users, saving: Saving) -> ExampleCascade: ...


def among(users: Users, others: Users | Offsets) -> Mask:
    """Like `np.isin`, without its cost for small arrays."""
    if not len(others):
        return np.zeros(len(users), np.bool_)
    ordered = np.sort(others)
    return ordered.searchsorted(users, "right") > ordered.searchsorted(users)
