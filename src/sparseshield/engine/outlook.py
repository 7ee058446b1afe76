"""What a round needs to know about how a post would spread from here. Users are numbers."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from scipy.optimize import isotonic_regression

from sparseshield.cascade.example import ExampleCascade
from sparseshield.graph.network import NO_USERS, Floats, Mask, Offsets
from sparseshield.graph.user_ids import Users
from sparseshield.immunization.problem import Problem

ROUND_EFFORT = 0.05  # the `effort` that a method gets in a round, where `immunize` gives it 1

Barred = Callable[[Users], Mask]  # says which of some users may not be picked
Choose = Callable[[Problem, Users], Users]  # a method: given a problem and its users, it returns the picks' places


class ShieldRanking(NamedTuple):
    """Whom to shield, best first."""

    users: Users = NO_USERS
    gains: Floats = np.zeros(0)  # what each would save, given those before it
    priorities: Floats = np.zeros(0)  # the highest price of a feed at which each is picked now; they never rise

    @classmethod
    def in_order(cls, users: Users, gains: Floats) -> "ShieldRanking":
        """Rank users in a given order. One who comes before a better one shares in that one's priority."""
        return cls(users, gains, isotonic_regression(gains, increasing=False).x) if len(users) else cls()

    def first(self, count: int) -> "ShieldRanking":
        return ShieldRanking(self.users[:count], self.gains[:count], self.priorities[:count])


class Picks(NamedTuple):
    """The users whom a round adds to a plan."""

    users: Users = NO_USERS
    priorities: Floats = np.zeros(0)  # as in a `ShieldRanking`
    cost: int = 0  # what they take of the budget
    silenced: Users = NO_USERS  # shielded sources, whose audiences are among the users
    is_worth_review: bool = False  # time alone may make more users worth shielding


class Saving(NamedTuple):
    """What a round's picks add to the earlier ones."""

    reach: float  # with all of them
    gains: Floats  # of each, given those before it
    variance: float  # of what they would really save together
    runs: int  # the cascades that were simulated, if any


class Outlook(Protocol):
    """A model of a post's further spread, in which a round ranks users and estimates what its picks save."""

    stake: float  # the further reach without new picks

    @property
    def audience(self) -> Users:
        """The users whom the author influences directly."""

    @property
    def exposed(self) -> Users:
        """The users, other than sources, to whom some source could pass the post directly."""

    @property
    def is_among_strangers(self) -> bool:
        """Whether it is spreading among users whom nothing points to."""

    def rank(self, choose: Choose | None, budget: int, is_barred: Barred) -> ShieldRanking:
        """Rank up to `budget` users by the method `choose`, or by `min-spread` if there is none."""

    def saving(self, picks: Users) -> Saving:
        """Estimate what the picks add to the earlier shields."""

    def curves(self, picks: Users, saving: Saving) -> tuple[Floats, Floats]:
        """Return the reach by the end of each step, without the picks and with them."""

    def example(self, picks: Users, saving: Saving) -> ExampleCascade:
        """Return one typical cascade, for a picture."""


def among(users: Users, others: Users | Offsets) -> Mask:
    """Like `np.isin`, without its cost for small arrays."""
    if not len(others):
        return np.zeros(len(users), np.bool_)
    ordered = np.sort(others)
    return ordered.searchsorted(users, "right") > ordered.searchsorted(users)
