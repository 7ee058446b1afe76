"""What was decided about a flagged post."""

from dataclasses import dataclass, field
from enum import StrEnum


class Outcome(StrEnum):
    SHIELDED = "shielded"
    NO_AUDIENCE = "no known audience"
    NOT_WORTH = "not worth shielding"
    CAPPED = "daily cap reached"  # by everyone who was worth shielding
    LIFTED = "shields lifted"  # all whom the plan had were erased, made exempt, or given up to another post


@dataclass(frozen=True)
class Estimate:
    """A model's estimate, supposing that shields hold as often as a holdout has shown, or else always.

    Reach includes the sources. `saved` adds up each round's estimate, and `reach` is as of the last of them.
    """

    reach: float
    reach_without_plan: float
    saved: float
    interval: tuple[float, float]  # in which about 95% of real savings lie, if the model is right
    reduction: float
    runs: int  # the cascades that were simulated; 0 for a forecast
    reach_by_step: list[float] = field(repr=False)
    reach_by_step_without_plan: list[float] = field(repr=False)


@dataclass(frozen=True)
class Round:
    """A planning round that added users."""

    time: str | None
    source_count: int
    users: list[str]
    gains: list[float]  # the users that each is estimated to save, given all picks before it


@dataclass(frozen=True)
class Decision:
    """The fields from `decided_at` on are as of the last round that added users, or else of the last attempt."""

    post_id: str
    author: str
    posted_at: str | None
    text: str | None = field(repr=False)
    hate: float
    offensive: float | None
    outcome: Outcome
    users: list[str]  # everyone shielded, in the order of picking
    feeds_touched: int
    rounds: list[Round] = field(repr=False)
    decided_at: str | None
    sources: list[str] = field(repr=False)
    audience_count: int  # users whom the author was known to influence directly
    audience_share: float  # of those, the share who are shielded
    estimate: Estimate | None  # None if nobody is shielded and there is no audience
    among_strangers: bool = False  # it spreads among users whom nothing points to, so shielding cannot hold it

    @property
    def onward_reach_without_plan(self) -> float:
        """The estimated reach without the sources, who have the post whatever the plan."""
        source_count = self.rounds[-1].source_count if self.rounds else len(self.sources)
        return max(self.estimate.reach_without_plan - source_count, self.estimate.saved) if self.estimate else 0.0

    @property
    def onward_reach(self) -> float:
        return self.onward_reach_without_plan - self.estimate.saved if self.estimate else 0.0

    @property
    def onward_reduction(self) -> float:
        onward = self.onward_reach_without_plan
        return self.estimate.saved / onward if self.estimate and onward else 0.0


@dataclass(frozen=True)
class CascadePicture:
    """One simulated cascade of a post, close to the mean: each user, and the place of whoever reached them."""

    post_id: str
    users: list[str]
    parents: list[int]  # -1 for a source
    shielded: list[bool]
    still_reached: list[bool]  # with the plan
