"""What `characterize` finds."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

import polars as pl

from sparseshield import __version__
from sparseshield.results import Figure, Result
from sparseshield.users.characterizing.charts import panel_charts
from sparseshield.users.characterizing.contrast import Contrast, Samples
from sparseshield.users.characterizing.statistics import Interval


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
    """The comparisons of Figure 1 and the flows of Table 1, with the report that shows them."""

    user_count: int  # who have features
    compared_user_count: int  # of those, the ones who are in any contrast
    group_sizes: dict[str, int]
    contrasts: list[Contrast] = field(repr=False)
    flows: list[Flow] = field(repr=False)
    shared_neighbour_count: int = field(repr=False)
    graph: dict[str, Any] | None = field(repr=False)
    samples: Samples = field(repr=False)
    uncompared_feature_count: int = field(repr=False)
    html: str = field(default="", repr=False)

    @property
    def test_count(self) -> int:
        return len(self.contrasts) + len(self.flows)

    def to_polars(self) -> pl.DataFrame:
        """Return Figure 1, with a row for each measure and pair of groups."""
        return pl.DataFrame([contrast.to_dict() for contrast in self.contrasts], infer_schema_length=None)

    def flow_frame(self) -> pl.DataFrame:
        """Return Table 1, with a row for each group of reposters and group of authors."""
        return pl.DataFrame([asdict(flow) for flow in self.flows])

    def to_dict(self) -> dict[str, Any]:
        return {
            "user_count": self.user_count,
            "compared_user_count": self.compared_user_count,
            "groups": {name.lower(): size for name, size in self.group_sizes.items()},
            "test_count": self.test_count,
            "contrasts": [contrast.to_dict() for contrast in self.contrasts],
            "flows": [asdict(flow) for flow in self.flows],
            "graph": self.graph,
            "version": __version__,
        }

    def charts(self) -> Iterator[tuple[str, Figure]]:
        for panel in dict.fromkeys(contrast.measure.panel for contrast in self.contrasts):
            for title, drawn in panel_charts(panel, self.contrasts, self.samples):
                yield f"characterization {panel} {title}", drawn

    def _caption(self) -> str:
        return ", ".join(f"{size:,} {name.lower()}" for name, size in self.group_sizes.items()) + "."

    def _preview(self) -> pl.DataFrame:
        if not self.contrasts:
            return self.flow_frame()
        columns = "first", "second", "measure", "finding", "delta", "delta_low", "delta_high", "corrected_p"
        return self.to_polars().select(columns).sort("corrected_p", maintain_order=True)
