"""A row of a comparison."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Row:
    """One method at one budget: means over the draws. A method that refused has a reason and no figures."""

    method: str
    may_shield_source: bool
    budget: int
    saved: float | None = None
    saved_low: float | None = None  # 95% interval of the mean
    saved_high: float | None = None
    behind: float | None = None  # how many fewer it saves than the best of its kind at this budget
    leading: bool = False  # the 95% interval of that paired difference includes 0, here and in every row above
    reach: float | None = None
    reduction: float | None = None
    shielded: float | None = None
    feeds_touched: float | None = None
    seconds: float | None = field(default=None, compare=False)
    cpu_seconds: float | None = field(default=None, compare=False)
    peak_mb: float | None = field(default=None, compare=False)
    refused: str | None = None
    onward_reduction: float | None = None  # `saved` as a share of the reach without a plan and without the sources

    @property
    def saved_per_reached(self) -> float | None:
        return self.saved / self.reach if self.saved is not None and self.reach else None
