"""One measure, compared between two groups."""

from dataclasses import dataclass
from typing import Any

from sparseshield.graph.network import Floats
from sparseshield.users.characterizing.groups import GROUP_NAMES
from sparseshield.users.characterizing.measures import Measure, Panel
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
        if self.measure.panel == Panel.DATES:
            return "later" if self.effect.delta > 0 else "earlier"
        return "higher" if self.effect.delta > 0 else "lower"

    def to_dict(self) -> dict[str, Any]:
        first_name, second_name = GROUP_NAMES[self.pair]
        return {
            "pair": self.pair,
            "measure": self.measure.column,
            "panel": self.measure.panel.value,
            **_group_columns("first", first_name, self.first),
            **_group_columns("second", second_name, self.second),
            "delta": self.effect.delta,
            "delta_low": self.effect.interval[0],
            "delta_high": self.effect.interval[1],
            "p": self.effect.p,
            "corrected_p": self.p,
            "welch_p": self.effect.welch_p,
            "corrected_welch_p": self.welch_p,
            "finding": self.finding,
        }


def _group_columns(prefix: str, name: str, group: Summary) -> dict[str, Any]:
    low, high = group.mean_interval
    figures = {"count": group.count, "median": group.median, "mean": group.mean, "mean_low": low, "mean_high": high}
    return {prefix: name.lower()} | {f"{prefix}_{key}": value for key, value in figures.items()}
