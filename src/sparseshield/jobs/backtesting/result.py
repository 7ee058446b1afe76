"""What a backtest found."""

import math
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import polars as pl

from sparseshield import __version__
from sparseshield.engine.policy import Policy
from sparseshield.jobs.backtesting import charts
from sparseshield.jobs.backtesting.effects import Effect, MethodEffect, ReachGroup
from sparseshield.posts import ReadLog
from sparseshield.report import Chart
from sparseshield.results import Result


@dataclass(frozen=True)
class Backtest(Result):
    methods: dict[str, MethodEffect]
    references: dict[str, Effect]  # `most-active` and `regulars` at equal feeds, `everyone` and `nothing`
    winner: str | None  # at equal feeds, if a paired comparison shows one
    post_count: int
    flagged_count: int
    engagement_count: int  # reposts (on forums, replies) after the first decision about their post
    early_count: int  # before it, which no method could prevent
    known_edge_share: float  # of `engagement_count`, what came along an edge that was already known
    predicted_reach: float
    real_reach: int  # on a forum, a reply counts for every flagged post above it
    reach_groups: list[ReachGroup] = field(repr=False)
    probability: str
    detector: str | None  # None if every post counted as flagged
    flags_from: str | None  # in words, if any post brought its own score or label
    sample: float
    policy: Policy
    seed: int
    log: ReadLog = field(repr=False)
    seconds: float = field(compare=False)
    unscored_count: int = 0  # the posts that the detector could not read
    version: str = field(default=__version__, repr=False)

    def counterpart(self, effect: Effect) -> float:
        """What its `estimated_saved` is an estimate of."""
        return effect.prevented - effect.inferred if self.policy.uses_forecast else effect.prevented

    def to_dict(self) -> dict[str, Any]:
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
        """None if there was nothing to prevent, or nobody was shielded."""
        if not self.engagement_count or not any(method.feeds_touched for method in self.methods.values()):
            return []
        drawn = {
            "backtest effect": charts.effect(self.methods, self.references, self.flagged_count),
            "backtest load": charts.load(self.methods),
            "backtest saving": charts.saving(self.methods, self.counterpart),
            "backtest reach": charts.reach(self.reach_groups),
        }
        return [(title, replace(chart, is_generated=self.log.generated)) for title, chart in drawn.items()]

    def _caption(self) -> str:
        posts = f"{self.flagged_count:,} flagged posts"
        return f"What each method would have prevented of the {self.engagement_count:,} engagements with {posts}."

    def to_polars(self) -> pl.DataFrame:
        """One row for each method and budget, then the references. Methods are ranked by `share_at_equal_feeds`."""
        effects = [(name, effect) for name, method in self.methods.items() for effect in method.by_budget]
        rows = []
        for name, effect in [*effects, *self.references.items()]:
            row: dict[str, Any] = {"method": name} | asdict(effect)
            row["low"], row["high"] = row.pop("interval")
            equal = self.methods[name].at_equal_feeds if name in self.methods else None
            row["equal_feeds"] = equal and equal.feeds_touched
            row["share_at_equal_feeds"] = equal and equal.prevented_share
            row["is_winner"] = name == self.winner
            rows.append(row | ({"generated": True} if self.log.generated else {}))
        return pl.DataFrame(rows, infer_schema_length=None)
