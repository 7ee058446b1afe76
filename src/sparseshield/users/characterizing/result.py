"""What `characterize` finds."""

from dataclasses import asdict, dataclass, field
from typing import Any

import polars as pl

from sparseshield import __version__
from sparseshield.results import Result
from sparseshield.users.characterizing.groups import GROUP_NAMES
from sparseshield.users.characterizing.measures import Measure
from sparseshield.users.characterizing.statistics import LEVEL, Effect, Interval, Summary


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


@dataclass(frozen=True)
class Flow:
    """A cell of Table 1: of the edges from reposters of one group, the share that go to authors of another."""

    reposters: str
    authors: str
    edge_count: int  # from these reposters, to anyone
    share: float
    interval: Interval
    expected: float  # the authors' share of all users
    times_more_likely: float
    times_interval: Interval
    p: float
    corrected_p: float = 1.0


@dataclass(frozen=True, eq=False)
class Characterization(Result):
    user_count: int
    group_sizes: dict[str, int]
    contrasts: list[Contrast] = field(repr=False)
    flows: list[Flow] = field(repr=False)
    shared_neighbour_count: int = field(repr=False)
    graph: dict[str, Any] | None = field(repr=False)
    html: str = field(default="", repr=False)

    @property
    def test_count(self) -> int:
        return len(self.contrasts) + len(self.flows)

    def to_polars(self) -> pl.DataFrame:
        """Figure 1: a row for each measure and pair of groups."""
        return pl.DataFrame([contrast.to_dict() for contrast in self.contrasts], infer_schema_length=None)

    def flow_frame(self) -> pl.DataFrame:
        """Table 1."""
        return pl.DataFrame([asdict(flow) for flow in self.flows])

    def to_dict(self) -> dict[str, Any]:
        return {
            "user_count": self.user_count,
            "groups": {name.lower(): size for name, size in self.group_sizes.items()},
            "test_count": self.test_count,
            "contrasts": [contrast.to_dict() for contrast in self.contrasts],
            "flows": [asdict(flow) for flow in self.flows],
            "graph": self.graph,
            "version": __version__,
        }

    def _caption(self) -> str:
        return ", ".join(f"{size:,} {name.lower()}" for name, size in self.group_sizes.items()) + "."

    def _preview(self) -> pl.DataFrame:
        if not self.contrasts:
            return self.flow_frame()
        columns = "first", "second", "measure", "finding", "delta", "delta_low", "delta_high", "corrected_p"
        return self.to_polars().select(columns).sort("corrected_p", maintain_order=True)
