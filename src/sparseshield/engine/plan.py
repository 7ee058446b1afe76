"""A flagged post's rounds so far, as people read them: names, estimates, curves and a picture."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace

import numpy as np

from sparseshield.cascade.simulation import Z_95, padded
from sparseshield.engine.decision import CascadePicture, Estimate, Outcome, Round
from sparseshield.engine.outlook import Saving
from sparseshield.graph.network import Floats

ERASED_USER = "(erased)"  # stands in a plan for someone whose account has gone
_NOTHING_SAVED = Estimate(
    reach=0.0,
    reach_without_plan=0.0,
    saved=0.0,
    interval=(0.0, 0.0),
    reduction=0.0,
    runs=0,
    reach_by_step=[0.0],
    reach_by_step_without_plan=[0.0],
)


@dataclass(frozen=True, kw_only=True)
class CasePlan:
    """The rounds of one case, summed up.

    The fields from `decided_at` to `method` are as of the last round that added users, or else of the last attempt.
    """

    outcome: Outcome = Outcome.NO_AUDIENCE
    users: list[str] = field(default_factory=list)  # in the order of picking, without those whose shields were lifted
    feeds_touched: int = 0
    rounds: list[Round] = field(default_factory=list)
    decided_at: str | None = None
    sources: list[str] = field(default_factory=list)
    audience_count: int = 0
    audience_share: float = 0.0
    estimate: Estimate | None = None
    candidate_share: float = 0.0  # of the author's audience, the share whose feeds we control
    among_strangers: bool = False
    efficacy: float = 1.0  # the share of shields that the estimate takes to hold
    method: str
    fell_back: bool = False  # some users came from a quick first round, because planning was behind
    budget: int
    spent: int = 0  # a shielded source counts once, whatever their audience
    shielded_sources: list[str] = field(default_factory=list)
    seconds: float  # from the post's arrival to its first attempt
    probability: str
    seed: int
    version: str
    ties: list[str] = field(default_factory=list, repr=False)  # a `Tie` for each user of each round
    picture: CascadePicture | None = field(default=None, repr=False)

    @property
    def shielded(self) -> list[str]:
        return [user for user in self.users if user != ERASED_USER]

    @property
    def gains(self) -> list[float]:
        """What each of the `shielded` was estimated to save."""
        picked = {user: gain for added in self.rounds for user, gain in zip(added.users, added.gains, strict=True)}
        return [picked[user] for user in self.shielded]

    def lifted(self, users: Collection[str]) -> "CasePlan":
        """Remove these users' shields, and what they were estimated to save. The rounds still name them."""
        gone = set(users).intersection(self.shielded)
        if not gone:
            return self
        gains = dict(zip(self.shielded, self.gains, strict=True))
        left = len(self.shielded) - len(gone)
        assert self.estimate
        kept_saving = max(self.estimate.saved - sum(gains[user] for user in gone), 0.0) if left else 0.0
        return replace(
            self,
            outcome=Outcome.SHIELDED if left else Outcome.LIFTED,
            users=[user for user in self.users if user not in gone],
            feeds_touched=left,
            audience_share=self.audience_share * left / len(self.shielded),
            spent=self.spent if self.shielded_sources else left,
            estimate=_scaled_down_to(self.estimate, kept_saving),
        )

    def unnamed(self, accounts: Collection[str]) -> "CasePlan":
        """Replace these accounts' names by `ERASED_USER`."""
        return self.renamed(lambda user: ERASED_USER if user in accounts else user)

    def renamed(self, new_name: Callable[[str], str]) -> "CasePlan":
        def renamed(users: list[str]) -> list[str]:
            return [user if user == ERASED_USER else new_name(user) for user in users]

        return replace(
            self,
            users=renamed(self.users),
            sources=renamed(self.sources),
            rounds=[replace(added, users=renamed(added.users)) for added in self.rounds],
            shielded_sources=renamed(self.shielded_sources),
            picture=self.picture and replace(self.picture, users=renamed(self.picture.users)),
        )


def estimate_with(
    so_far: Estimate | None, saving: Saving, before: Floats, after: Floats, efficacy: float = 1
) -> Estimate:
    """Add a round to the estimate so far. `before` and `after` are its reach by step without and with its picks."""
    so_far = so_far or _NOTHING_SAVED
    saved_so_far = np.subtract(so_far.reach_by_step_without_plan, so_far.reach_by_step)
    steps = max(len(before), len(after), len(saved_so_far))
    before = padded(before, steps)
    after = before - efficacy * np.maximum(before - padded(after, steps), 0)
    added = float(saving.gains.sum())
    saved = so_far.saved + efficacy * added
    reach = saving.reach + (1 - efficacy) * added
    earlier_margin = so_far.interval[1] - so_far.saved
    margin = math.hypot(earlier_margin, Z_95 * (efficacy * saving.variance) ** 0.5)
    return Estimate(
        reach=reach,
        reach_without_plan=reach + saved,
        saved=saved,
        interval=(max(saved - margin, 0), saved + margin),
        reduction=saved / max(reach + saved, 1),
        runs=saving.runs,
        reach_by_step=after.tolist(),
        reach_by_step_without_plan=(before + padded(saved_so_far, steps)).tolist(),
    )


def _scaled_down_to(estimate: Estimate, saved: float) -> Estimate:
    share = saved / estimate.saved if estimate.saved else 0.0
    unshielded = np.array(estimate.reach_by_step_without_plan)
    return replace(
        estimate,
        reach=estimate.reach_without_plan - saved,
        saved=saved,
        interval=(share * estimate.interval[0], share * estimate.interval[1]),
        reduction=saved / estimate.reach_without_plan,
        reach_by_step=(unshielded - share * (unshielded - estimate.reach_by_step)).tolist(),
    )
