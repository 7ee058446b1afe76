"""What differs between the engine's drivers. None of it is the operator's to decide."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from sparseshield.engine.case import Case
from sparseshield.engine.outlook import Saving
from sparseshield.engine.passes import Passes
from sparseshield.engine.policy import Policy
from sparseshield.engine.store import Feeds, FollowStore
from sparseshield.immunization.own_methods import OwnMethod, name_of


def _is_small(case: Case, saving: Saving) -> bool:
    return saving.reach + saving.gains.sum() <= 1000


def _at_once(work: Callable[[], None]) -> None:
    work()


@dataclass(frozen=True)
class Setting:
    threads: int = 1
    feeds: Feeds | None = None  # by default, every post is in every feed
    risks: Mapping[str, float] | None = None
    own_method: OwnMethod | None = None  # in place of the policy's
    shields_hold: bool = False  # in a history, shielded users repost all the same
    draws_curves: bool = True
    wants_picture: Callable[[Case, Saving], bool] = _is_small
    most_sources: int | None = 1000  # that a plan names
    passes: Passes | None = None  # is told who passes on flagged posts
    may_learn: Callable[[], bool] = lambda: True
    start_learning: Callable[[Callable[[], None]], object] = _at_once
    learners_follows: Callable[[], FollowStore] | None = None  # opens them for a thread that cannot use the engine's

    def method_name(self, policy: Policy) -> str:
        return name_of(self.own_method) if self.own_method else policy.method
