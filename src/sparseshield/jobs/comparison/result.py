"""What a comparison found."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sparseshield import __version__
from sparseshield.jobs.comparison.row import Row
from sparseshield.outputs import replacing
from sparseshield.results import Figure, Result

if TYPE_CHECKING:
    import polars as pl

TABLE_FILE, PAGE_FILE = "comparison.csv", "comparison.html"
KINDS = {False: "Told the sources, and never shield one", True: "Blind to the sources, and may shield one"}
_BUDGET_UNITS = {
    None: "users",
    "feeds": "the feeds touched",
    "audience": "the audiences of the users shielded",
    "given": "the given costs of the users shielded",
}


@dataclass(frozen=True)
class Trial:
    """One plan on one draw of sources."""

    method: str
    budget: int
    draw: int
    users: list[str]
    saved: float
    feeds_touched: int


@dataclass(frozen=True)
class Comparison(Result):
    """`rows` are in order of kind, then of budget, then best first."""

    rows: list[Row] = field(repr=False)
    trials: list[Trial] = field(repr=False)
    sources: list[list[str]] = field(repr=False)  # of each draw
    source_description: str
    reach_without_plan: float
    runs: int
    diffusion: str
    costs: str | None  # what a budget counts: feeds, audience or given; or else users
    efficacy: float
    seed: int
    threads: int = field(compare=False)
    graph: dict[str, Any] = field(repr=False)
    version: str = field(default=__version__, repr=False)

    @property
    def onward_reach_without_plan(self) -> float:
        """Without the sources, who have the post whatever the plan."""
        return self.reach_without_plan - len(self.sources[0])

    @property
    def budget_unit(self) -> str:
        """In a sentence."""
        return f"A budget counts {_BUDGET_UNITS[self.costs]}."

    def row(self, method: str, budget: int) -> Row:
        return {(row.method, row.budget): row for row in self.rows}[method, budget]

    def by_kind(self) -> dict[str, list[Row]]:
        """The rows under a title for each kind of method. The kinds are not to be ranked together."""
        kinds = {title: [row for row in self.rows if row.may_shield_source == kind] for kind, title in KINDS.items()}
        return {title: rows for title, rows in kinds.items() if rows}

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"probability": self.graph["probability"]}

    def to_polars(self) -> "pl.DataFrame":
        """One row for each method and budget, with the settings beside it."""
        import polars as pl

        types: dict[str, Any] = dict.fromkeys(Row.__annotations__, pl.Float64)
        types |= {"method": pl.String, "budget": pl.Int64, "refused": pl.String}
        types |= {"may_shield_source": pl.Boolean, "leading": pl.Boolean}
        settings = {name: getattr(self, name) for name in ("reach_without_plan", "runs", "efficacy", "seed", "version")}
        settings |= {"draws": len(self.sources), **self.graph, "diffusion": self.diffusion}
        frame = pl.DataFrame([asdict(row) for row in self.rows], schema=types)
        frame = frame.with_columns(pl.lit(value).alias(name) for name, value in settings.items())
        return frame.select(pl.exclude("onward_reduction"), "onward_reduction", costs=pl.lit(self.costs, pl.String))

    def _caption(self) -> str:
        reach = f"Without a plan the post reaches {self.reach_without_plan:,.1f} users under {self.diffusion}."
        return f"{reach} Sources: {self.source_description}."

    def _preview(self) -> "pl.DataFrame":
        shown = (
            "method",
            "may_shield_source",
            "budget",
            "saved",
            "saved_low",
            "saved_high",
            "feeds_touched",
            "seconds",
        )
        return self.to_polars().select(shown)

    def _figures(self) -> dict[str, str]:
        from sparseshield.jobs.comparison.charts import charts_of

        firsts = (next(iter(charts_of(rows).values()), None) for rows in self.by_kind().values())
        return {kind: drawn.image for kind, drawn in zip(self.by_kind(), firsts, strict=True) if drawn}

    def charts(self) -> Iterator[tuple[str, Figure]]:
        from sparseshield.jobs.comparison.charts import charts_of

        for rows in self.by_kind().values():
            kind = "blind" if rows[0].may_shield_source else "told"
            for title, drawn in charts_of(rows).items():
                yield f"comparison {kind} {title}", drawn

    def save(self, folder: str | PathLike[str]) -> None:
        """Write `comparison.csv` and `comparison.html`."""
        from sparseshield.jobs.comparison import table
        from sparseshield.jobs.comparison.charts import charts_of
        from sparseshield.report import render_page
        from sparseshield.tables import write_table

        charts = {title: charts_of(rows) for title, rows in self.by_kind().items()}
        html = render_page(Path(__file__).with_name("page.html"), result=self, charts=charts, table=table)
        with replacing(Path(folder, PAGE_FILE)) as page:
            page.write(html.encode())
            write_table(self.to_polars(), Path(folder, TABLE_FILE))
