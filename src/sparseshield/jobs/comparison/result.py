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

TABLE_FILE = "comparison.csv"
PAGE_FILE = "comparison.html"
# The title of each kind of method, by whether it may shield a source.
KINDS = {False: "Told the sources, and never shield one", True: "Blind to the sources, and may shield one"}
_BUDGET_UNITS = {
    None: "users",
    "feeds": "the feeds touched",
    "audience": "the audiences of the users shielded",
    "given": "the given costs of the users shielded",
}


@dataclass(frozen=True)
class JudgedPlan:
    """One plan, and what it saved on one draw of sources."""

    method: str
    budget: int
    draw: int
    users: list[str]
    saved: float
    feeds_touched: int


@dataclass(frozen=True)
class Comparison(Result):
    """What each method saved at each budget, as `compare` found it.

    Attributes:
        rows: One for each method and budget, in order of kind, then of budget, and then best first.
        trials: Each plan, with what it saved on its draw of sources.
        sources: The sources of each draw.
        source_description: How the sources were chosen, in words.
        reach_without_plan: The mean number of users reached without a plan, sources included.
        costs: What a budget counts: `feeds`, `audience` or `given`, or None for users.
        graph: The graph's size, probability model and fingerprint.

    Examples:
        >>> import sparseshield as ss
        >>> graph = ss.Graph.from_edges([("a", "b", 1.0), ("b", "c", 1.0)])
        >>> ss.compare(graph, "dava", budgets=1, sources=["a"]).row("dava", 1).saved
        2.0
    """

    rows: list[Row] = field(repr=False)
    trials: list[JudgedPlan] = field(repr=False)
    sources: list[list[str]] = field(repr=False)
    source_description: str
    reach_without_plan: float
    runs: int
    diffusion: str
    costs: str | None
    efficacy: float
    seed: int
    threads: int = field(compare=False)
    graph: dict[str, Any] = field(repr=False)
    version: str = field(default=__version__, repr=False)

    @property
    def onward_reach_without_plan(self) -> float:
        """The reach without the sources, who have the post whatever the plan."""
        return self.reach_without_plan - len(self.sources[0])

    @property
    def budget_unit(self) -> str:
        """A sentence that says what a budget counts."""
        return f"A budget counts {_BUDGET_UNITS[self.costs]}."

    def row(self, method: str, budget: int) -> Row:
        """Return the row of this method at this budget."""
        return {(row.method, row.budget): row for row in self.rows}[method, budget]

    def by_kind(self) -> dict[str, list[Row]]:
        """Return the rows under a title for each kind of method. The kinds are not to be ranked together."""
        kinds = {title: [row for row in self.rows if row.may_shield_source == kind] for kind, title in KINDS.items()}
        return {title: rows for title, rows in kinds.items() if rows}

    def to_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        return asdict(self) | {"probability": self.graph["probability"]}

    def to_polars(self) -> "pl.DataFrame":
        """Return a row for each method and budget, with the settings beside it."""
        import polars as pl

        types: dict[str, Any] = dict.fromkeys(Row.__annotations__, pl.Float64)
        types |= {"method": pl.String, "budget": pl.Int64, "refused": pl.String}
        types |= {"may_shield_source": pl.Boolean, "leading": pl.Boolean}
        settings = {name: getattr(self, name) for name in ("reach_without_plan", "runs", "efficacy", "seed", "version")}
        settings |= {"draws": len(self.sources), **self.graph, "diffusion": self.diffusion}
        frame = pl.DataFrame([asdict(row) for row in self.rows], schema=types)
        frame = frame.with_columns(pl.lit(value).alias(name) for name, value in settings.items())
        # These two come last, so that the released columns keep their places.
        return frame.select(pl.exclude("onward_reduction"), "onward_reduction", costs=pl.lit(self.costs, pl.String))

    def _caption(self) -> str:
        reach = f"Without a plan the post reaches {self.reach_without_plan:,.1f} users under {self.diffusion}."
        return f"{reach} Sources: {self.source_description}."

    def _preview(self) -> "pl.DataFrame":
        saving = "saved", "saved_low", "saved_high"
        return self.to_polars().select("method", "may_shield_source", "budget", *saving, "feeds_touched", "seconds")

    def _figures(self) -> dict[str, str]:
        from sparseshield.jobs.comparison.charts import charts_of

        images = {}
        for kind, rows in self.by_kind().items():
            if charts := list(charts_of(rows).values()):
                images[kind] = charts[0].image
        return images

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
