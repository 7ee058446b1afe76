"""What was decided about a flagged post."""

from dataclasses import dataclass, field
from enum import StrEnum


class Outcome(StrEnum):
    """How planning for a flagged post turned out. A post with any outcome but `SHIELDED` needs review."""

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
    """What was decided about one flagged post: an item of `Run.decisions`, and a line of `decisions.jsonl`.

    The fields from `decided_at` on are as of the last round that added users, or else of the last attempt.

    Attributes:
        post_id: The post's id.
        author: Its author's id.
        posted_at: Its date in ISO 8601, if it has one.
        text: The flagged text.
        hate: The score that flagged it.
        offensive: Its score for offence, if the detector gives one.
        outcome: `shielded`, or the reason why nobody is.
        users: Everyone who is shielded, in the order of picking.
        feeds_touched: The number of feeds in which the post ranks last.
        rounds: Each round that added users, with its `time`, `source_count`, `users` and their estimated `gains`.
        decided_at: The time of the last of those rounds.
        sources: The author, and the users who had reposted it by then.
        audience_count: The number of users whom the author was known to influence directly.
        audience_share: The share of those who are shielded.
        estimate: The estimated `saved`, `reach` and `reach_without_plan`. None if the post has no known audience.
        among_strangers: Whether it spreads among users whom nothing points to, so that shielding cannot hold it.

    Examples:
        >>> import sparseshield as ss
        >>> for decision in ss.run("archive.jsonl.gz").decisions:  # doctest: +SKIP
        ...     print(decision.post_id, decision.outcome, decision.users)
    """

    post_id: str
    author: str
    posted_at: str | None
    text: str | None = field(repr=False)
    hate: float
    offensive: float | None
    outcome: Outcome
    users: list[str]
    feeds_touched: int
    rounds: list[Round] = field(repr=False)
    decided_at: str | None
    sources: list[str] = field(repr=False)
    audience_count: int
    audience_share: float
    estimate: Estimate | None
    among_strangers: bool = False

    @property
    def onward_reach_without_plan(self) -> float:
        """The estimated reach without the sources, who have the post whatever the plan."""
        source_count = self.rounds[-1].source_count if self.rounds else len(self.sources)
        return max(self.estimate.reach_without_plan - source_count, self.estimate.saved) if self.estimate else 0.0

    @property
    def onward_reach(self) -> float:
        """The estimated reach with the plan, without the sources."""
        return self.onward_reach_without_plan - self.estimate.saved if self.estimate else 0.0

    @property
    def onward_reduction(self) -> float:
        """The estimated saving, as a share of `onward_reach_without_plan`."""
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
