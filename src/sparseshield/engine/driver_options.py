"""What differs between the engine's drivers. None of it is the operator's to decide."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from sparseshield.engine.case import Case
from sparseshield.engine.outlook import Saving
from sparseshield.engine.passes import Passes
from sparseshield.engine.policy import Policy
from sparseshield.engine.store import Feeds, FollowStore
from sparseshield.forecast.fits import Fits
from sparseshield.immunization.own_methods import OwnMethod, name_of

_LARGEST_PICTURE = 1000  # users in a cascade


def _is_small(case: Case, saving: Saving) -> bool:
    return saving.reach + saving.gains.sum() <= _LARGEST_PICTURE


@dataclass(frozen=True)
class DriverOptions:
    """The options by which `run`, `backtest` and `serve` fit the engine to their needs."""

    threads: int = 1
    feeds: Feeds | None = None  # by default, every post is in every feed
    risks: Mapping[str, float] | None = None
    own_method: OwnMethod | None = None  # in place of the policy's
    shields_hold: bool = False  # for a backtest: ignore what shielded users did in the history, and what came of it
    draws_curves: bool = True
    wants_picture: Callable[[Case, Saving], bool] = _is_small
    most_sources: int | None = 1000  # the most reposters that a plan names
    passes: Passes | None = None  # is told who passes on flagged posts
    fits: Fits | None = None  # of the forecast, learnt beforehand from the same history
    may_learn: Callable[[], bool] = lambda: True
    start_learning: Callable[[Callable[[], None]], object] | None = None  # in another thread; else at once
    learners_follows: Callable[[], FollowStore] | None = None  # opens the follows for the thread that refits

    def method_name(self, policy: Policy) -> str:
        return name_of(self.own_method) if self.own_method else policy.method
