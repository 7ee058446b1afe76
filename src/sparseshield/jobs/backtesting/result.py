"""What a backtest found."""

import math
from dataclasses import asdict, dataclass, field
from typing import Any

import polars as pl

from sparseshield import __version__
from sparseshield.engine.policy import Policy
from sparseshield.jobs.backtesting import charts
from sparseshield.jobs.backtesting.effects import Effect, MethodEffect, ReachGroup
from sparseshield.posts import ReadLog
from sparseshield.report import Chart, marked_if_generated
from sparseshield.results import Result


@dataclass(frozen=True)
class Backtest(Result):
    """What each method would have prevented of the engagement that really followed the flagged posts.

    Attributes:
        methods: The effect of each method, by its name.
        references: The effects of `most-active` and `regulars` at equal feeds, and of `everyone` and `nothing`.
        winner: The method that is best at equal feeds, if a paired comparison shows one.
        flagged_count: The posts that were decided about.
        engagement_count: The reposts (on forums, replies) after the first decision about their post.
        early_count: Those before it, which no method could prevent.
        known_edge_share: The share of `engagement_count` that came along an edge that was already known.
        predicted_reach: The onward reach that the first decisions predicted, summed over posts.
        real_reach: The onward reach that came. On a forum, a reply counts for every flagged post above it.
        reach_groups: The same two reaches, as means over posts with a similar prediction.
        detector: The detector's name, or None if every post counted as flagged.
        flags_from: Where the flags came from, in words, if any post brought its own score or label.
        unscored_count: The posts that the detector could not read.

    Examples:
        >>> result = sparseshield.backtest("archive.jsonl.gz")  # doctest: +SKIP
        >>> result.winner, result.methods["min-spread"].prevented_share  # doctest: +SKIP
    """

    methods: dict[str, MethodEffect]
    references: dict[str, Effect]
    winner: str | None
    post_count: int
    flagged_count: int
    engagement_count: int
    early_count: int
    known_edge_share: float
    predicted_reach: float
    real_reach: int
    reach_groups: list[ReachGroup] = field(repr=False)
    probability: str
    detector: str | None
    flags_from: str | None
    sample: float
    policy: Policy
    seed: int
    log: ReadLog = field(repr=False)
    seconds: float = field(compare=False)
    unscored_count: int = 0
    version: str = field(default=__version__, repr=False)

    def counterpart(self, effect: Effect) -> float:
        """Return the real count that an effect's `estimated_saved` estimates. The forecast claims no inferred path."""
        return effect.prevented - effect.inferred if self.policy.uses_forecast else effect.prevented

    def to_dict(self) -> dict[str, Any]:
        """Return what `--json` prints and `backtest.json` holds."""
        result = {name: value for name, value in asdict(self).items() if name not in ("policy", "log")}
        return result | {
            "budget": self.policy.budget,
            "feeds_per_post": self.policy.feeds_per_post if math.isfinite(self.policy.feeds_per_post) else None,
            "delay": self.policy.delay_seconds,
            "window": self.policy.window_days if math.isfinite(self.policy.window_days) else None,
            "skipped_count": self.log.skipped_count,
            "generated": self.log.generated,
            "read": self.log.to_dict(),
        }

    def charts(self) -> list[tuple[str, Chart]]:
        """Draw the page's figures. There are none if there was nothing to prevent, or nobody was shielded."""
        if not self.engagement_count or not any(method.feeds_touched for method in self.methods.values()):
            return []
        drawn = {
            "backtest effect": charts.effect(self.methods, self.references, self.flagged_count),
            "backtest load": charts.load(self.methods),
            "backtest saving": charts.saving(self.methods, self.counterpart),
            "backtest reach": charts.reach(self.reach_groups),
        }
        return list(marked_if_generated(drawn, self.log.generated).items())

    def _caption(self) -> str:
        posts = f"{self.flagged_count:,} flagged posts"
        return f"What each method would have prevented of the {self.engagement_count:,} engagements with {posts}."

    def to_polars(self) -> pl.DataFrame:
        """Return a row for each method and budget, then the references. Rank methods by `share_at_equal_feeds`."""
        effects = [(name, effect) for name, method in self.methods.items() for effect in method.by_budget]
        rows = []
        for name, effect in [*effects, *self.references.items()]:
            row: dict[str, Any] = {"method": name} | asdict(effect)
            row["low"], row["high"] = row.pop("interval")
            equal = self.methods[name].at_equal_feeds if name in self.methods else None
            row["equal_feeds"] = equal and equal.feeds_touched
            row["share_at_equal_feeds"] = equal and equal.prevented_share
            row["is_winner"] = name == self.winner
            if self.log.generated:
                row["generated"] = True
            rows.append(row)
        return pl.DataFrame(rows, infer_schema_length=None)
