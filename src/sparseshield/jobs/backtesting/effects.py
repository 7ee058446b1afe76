"""What a backtest measures of each way of shielding."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Effect:
    """What one way of shielding would have prevented, of the real engagement after each post's first decision."""

    budget: float | None  # None where the plans are cut by feeds
    prevented_share: float
    interval: tuple[float, float]  # 95%, taking posts (on forums, threads) as the independent units
    feeds_touched: float
    prevented: float  # the sum of the next three
    direct: float  # by shielded users themselves
    descended: float  # came through shielded users, as `via` or a reply tree shows
    inferred: float  # came through them by an inferred path, since a retweet does not say through whom it came
    estimated_saved: float | None  # what the decisions expected; the forecast leaves out what is only inferred


@dataclass(frozen=True)
class Load:
    """How often users were shielded."""

    user_count: int
    median: float
    most: int
    most_in_a_day: int
    most_shielded: list[tuple[str, int]] = field(repr=False)
    users_by_times: list[tuple[int, int]] = field(repr=False)  # times shielded, and how many users were


@dataclass(frozen=True)
class MethodEffect(Effect):
    """A method's effect at its full budget, and with fewer picks."""

    shielded_post_count: int
    at_equal_feeds: Effect  # without its weakest picks, so that it touches as few feeds as the most sparing method
    by_budget: list[Effect] = field(repr=False)
    by_feeds: list[Effect] = field(repr=False)
    load: Load = field(repr=False)


@dataclass(frozen=True)
class ReachGroup:
    """Posts with a similar forecast at their first decision: their mean further reach, had nobody been shielded."""

    post_count: int
    predicted: float
    real: float
