"""What the experiments found."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from sparseshield import __version__
from sparseshield.jobs.comparison.result import Comparison
from sparseshield.jobs.paper.charts import Panel, charts_of
from sparseshield.jobs.paper.claims import Finding, findings
from sparseshield.jobs.paper.graphs import TABLE_1
from sparseshield.jobs.paper.studies import STUDY_OF_FIGURE, Scale
from sparseshield.outputs import replacing
from sparseshield.report import render_page
from sparseshield.results import Figure, Result
from sparseshield.tables import write_table

TABLE_FILE = "experiments.csv"
PAGE_FILE = "experiments.html"


@dataclass(frozen=True)
class Experiments(Result):
    """The comparisons behind the paper's figures. A *study* is one set of settings, which serves one figure or two."""

    studies: dict[str, dict[str, Comparison]] = field(repr=False)  # by study, then by graph
    figures: list[int]
    generated: list[str]  # the graphs that are not real
    scale: Scale = field(repr=False)
    quick: bool
    probability: str
    seed: int
    threads: int

    @property
    def findings(self) -> list[Finding]:
        """The paper's claims, as ratios on each graph."""
        return findings(self.studies, self.scale)

    def to_polars(self) -> pl.DataFrame:
        """Return a row for each study, graph, method and budget."""
        return pl.concat(
            result.to_polars().select(
                pl.lit(study).alias("study"),
                pl.lit(name).alias("graph"),
                pl.lit(name in self.generated).alias("generated"),
                pl.all(),
            )
            for study, results in self.studies.items()
            for name, result in results.items()
        )

    def to_dict(self) -> dict[str, Any]:
        settings = {name: getattr(self, name) for name in ("figures", "generated", "quick", "probability", "seed")}
        found = [finding._asdict() for finding in self.findings]
        return settings | {"version": __version__, "findings": found, "rows": self.to_polars().to_dicts()}

    def save(self, folder: str | PathLike[str]) -> None:
        """Write `experiments.csv` and `experiments.html`."""
        with replacing(Path(folder, PAGE_FILE)) as page:
            page.write(self._page().encode())
            write_table(self.to_polars(), Path(folder, TABLE_FILE))

    def charts(self) -> Iterator[tuple[str, Figure]]:
        for figure in self.figures:
            for panel in self._charts_of(figure):
                yield f"experiments {figure} {panel.title}", panel.chart

    def _charts_of(self, figure: int) -> Iterator[Panel]:
        return charts_of(figure, self.studies[STUDY_OF_FIGURE[figure]], self.generated, self.scale)

    def _page(self) -> str:
        graphs: dict[str, Comparison] = {}  # for each graph, a comparison in which it is least trimmed
        for results in self.studies.values():
            for name, comparison in results.items():
                if name not in graphs or comparison.graph["node_count"] > graphs[name].graph["node_count"]:
                    graphs[name] = comparison
        charts = {figure: list(self._charts_of(figure)) for figure in self.figures}
        template = Path(__file__).with_name("page.html")
        return render_page(template, result=self, graphs=graphs, charts=charts, table_1=TABLE_1)
