"""The result of adapting a detector."""

from dataclasses import asdict, dataclass
from typing import Any

import polars as pl

from sparseshield.detect.metrics import Measurement, flattened
from sparseshield.results import Result


@dataclass(frozen=True)
class DetectorQuality:
    """A detector's figures on the labelled posts that were used. `precision` is the share of flags that are right."""

    flag_count: int
    precision: Measurement
    recall: Measurement
    average_precision: float
    auc: Measurement


@dataclass(frozen=True)
class Adaptation(Result):
    """Says whether an adapted detector was installed, and how it compares with the default.

    Each post's part in `after` comes from a model and a threshold that were fitted without it. `sample` is "reviewed"
    for verdicts on flagged and suspected posts, where recall is of those posts alone, and "random" for a sample of all
    posts. `reason` says in a sentence why the detector was installed or not.
    """

    installed: bool
    reason: str
    out: str
    sample: str
    post_count: int
    harmful_count: int
    left_out_count: int  # copies, unscored posts, those that were never sent to review, and the oldest of too many
    wanted_precision: float
    threshold: float | None  # None where no threshold gives the wanted precision
    review_threshold: float | None
    before: DetectorQuality
    after: DetectorQuality
    seed: int
    seconds: float

    def to_dict(self) -> dict[str, Any]:
        figures = {name: _flat(getattr(self, name)) for name in ("before", "after")}
        return asdict(self) | figures

    def to_polars(self) -> pl.DataFrame:
        rows = [{"detector": name} | _flat(getattr(self, name)) for name in ("before", "after")]
        return pl.DataFrame(rows).drop("intervals")

    def summary(self) -> str:
        taken = "verdicts on flagged and suspected posts" if self.sample == "reviewed" else "a sample of all posts"
        lines = [f"{self.post_count:,} labelled posts ({self.harmful_count:,} harmful), taken as {taken}."]
        if self.left_out_count:
            lines.append(f"Left out: {self.left_out_count:,}, as copies, unscored, never sent to review, or too old.")
        lines.append(f"{'Held out':24}{'before':24}after")
        before = _cells(self.before)
        after = _cells(self.after)
        lines += [f"{title:24}{before[title]:24}{after[title]}" for title in before]
        lines.append(self.reason)
        if self.installed:
            lines.append(f"Use it with --detector {self.out}")
        return "\n".join(lines)


def _flat(figures: DetectorQuality) -> dict[str, Any]:
    estimates = {name: value for name, value in vars(figures).items() if isinstance(value, Measurement)}
    return vars(figures) | flattened(estimates)


def _cells(figures: DetectorQuality) -> dict[str, str]:
    def with_interval(share: Measurement) -> str:
        return "n/a" if share.value is None else f"{share.value:.0%} ({share.low:.0%} to {share.high:.0%})"

    return {
        "Flags": f"{figures.flag_count:,}",
        "Flags that are right": with_interval(figures.precision),
        "Harmful posts flagged": with_interval(figures.recall),
        "Average precision": f"{figures.average_precision:.3f}",
    }
