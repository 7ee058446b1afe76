"""One measure, compared between two groups."""

from dataclasses import dataclass
from typing import Any

from sparseshield.graph.network import Floats
from sparseshield.users.characterizing.groups import GROUP_NAMES
from sparseshield.users.characterizing.measures import Measure
from sparseshield.users.characterizing.statistics import LEVEL, Effect, Summary

Samples = dict[tuple[Measure, str], tuple[Floats, Floats]]  # both groups' values, by measure and pair


@dataclass(frozen=True)
class Contrast:
    """One measure in one pair of groups. The p-values here are corrected; those in `effect` are not."""

    pair: str
    measure: Measure
    first: Summary
    second: Summary
    effect: Effect
    p: float = 1.0
    welch_p: float | None = None

    @property
    def finding(self) -> str:
        """How the first group differs from the second."""
        if self.p >= LEVEL:
            return "unclear"
        return (("lower", "higher"), ("earlier", "later"))[self.measure.panel == "b"][self.effect.delta > 0]

    def to_dict(self) -> dict[str, Any]:
        row: dict[str, Any] = {"pair": self.pair, "measure": self.measure.column, "panel": self.measure.panel}
        for side, name, group in zip(
            ("first", "second"), GROUP_NAMES[self.pair], (self.first, self.second), strict=True
        ):
            low, high = group.mean_interval
            figures = {
                "count": group.count,
                "median": group.median,
                "mean": group.mean,
                "mean_low": low,
                "mean_high": high,
            }
            row |= {side: name.lower()} | {f"{side}_{key}": value for key, value in figures.items()}
        low, high = self.effect.interval
        tests = {
            "p": self.effect.p,
            "corrected_p": self.p,
            "welch_p": self.effect.welch_p,
            "corrected_welch_p": self.welch_p,
        }
        return row | {
            "delta": self.effect.delta,
            "delta_low": low,
            "delta_high": high,
            **tests,
            "finding": self.finding,
        }
