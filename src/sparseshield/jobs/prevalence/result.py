"""The shares that `prevalence` found."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import msgspec
import polars as pl

from sparseshield import __version__
from sparseshield.errors import InputError
from sparseshield.jobs.prevalence.charts import charts_of
from sparseshield.jobs.prevalence.groups import ALL
from sparseshield.jobs.prevalence.labels import Labels, LabelSource, check_order, count_skipped, read_labels
from sparseshield.jobs.prevalence.shares import LABEL_COUNTS, shares_by
from sparseshield.jobs.prevalence.survey import CELLS, Survey
from sparseshield.report import Chart
from sparseshield.report.formatting import fine_percent
from sparseshield.results import Figure, Result

_NO_VERDICTS = {"row": pl.Int64, "is_harmful": pl.Boolean}


@dataclass(frozen=True, eq=False)
class Prevalence(Result):
    """The shares of flagged and of harmful posts that `prevalence` found.

    `overall` has the shares of all posts, and `to_polars()` those of each group. The harmful shares are None until
    there are labels.

    Attributes:
        by: How the posts are grouped.
        survey: The sample's key, by which its labels are weighed.
        sheet: The sample to label, if one has just been drawn.

    Examples:
        >>> found = sparseshield.prevalence("dumps/", sample=500)  # doctest: +SKIP
        >>> found.overall["flagged_share"], found.sheet  # doctest: +SKIP
    """

    by: str
    survey: Survey = field(repr=False)
    sheet: pl.DataFrame | None = field(default=None, repr=False)
    _verdicts: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=_NO_VERDICTS), repr=False)

    def with_labels(self, labels: LabelSource) -> "Prevalence":
        """Return a copy that has the harmful shares.

        Args:
            labels: The filled sheet, as a data frame or as files.
        """
        found = labels if isinstance(labels, Labels) else read_labels(labels)
        if found.sample_name != self.survey.name:
            raise InputError(f"these labels are of the sample {found.sample_name}, and this is {self.survey.name}")
        check_order(found.verdicts, len(self.survey.sampled_cells))
        return replace(self, _verdicts=found.verdicts)

    @property
    def is_labelled(self) -> bool:
        """Whether any row of the sheet has been answered."""
        return self._verdicts.height > 0

    @property
    def skipped_count(self) -> int:
        """The number of rows without an answer before the last that has one."""
        return count_skipped(self._verdicts)

    @property
    def fewest_labels(self) -> int:
        """The number of rows at the top of the sheet that together hold a post from every stratum."""
        return len(set(self.survey.cells.stratum) - {None})

    @property
    def remedy_for_borrowing(self) -> str:
        """A sentence that says what would give every group's strata a label."""
        first_rows = self._verdicts.filter(pl.col.row < self.fewest_labels)
        if first_rows["is_harmful"].count() < self.fewest_labels:
            return f"Label the first {self.fewest_labels:,} rows yes or no."
        if self.by != self.survey.by:
            return f"This sample was drawn --by {self.survey.by}; draw one --by {self.by}."
        return "Draw a larger sample."

    @cached_property
    def overall(self) -> dict[str, Any]:
        """The counts and shares of all posts together."""
        return shares_by(ALL, self._cells).drop("group").row(0, named=True)

    def to_polars(self) -> pl.DataFrame:
        """Return a row for each group. The first column is named as `by` is."""
        groups = self.groups.rename({"group": self.by})
        return groups.with_columns(generated=True) if self.survey.source.is_generated else groups

    @cached_property
    def groups(self) -> pl.DataFrame:
        """The counts and shares of each group."""
        return shares_by(self.by, self._cells)

    def shown_groups(self, most: int) -> list[dict[str, Any]]:
        """Return the rows of the largest groups, in their usual order."""
        is_shown = pl.col.post_count.rank("ordinal", descending=True) <= most
        return self.groups.filter(is_shown).to_dicts()

    @property
    def bands(self) -> pl.DataFrame:
        """The numbers of posts, sampled posts and labels in each range of scores."""
        return self._cells.group_by("band").agg(pl.col("posts", "sampled", *LABEL_COUNTS).sum()).sort("band")

    def to_dict(self) -> dict[str, Any]:
        """Return what `--json` prints and `prevalence.json` holds."""
        source = self.survey.source
        return self.overall | {
            "by": self.by,
            "groups": self.groups.to_dicts(),
            "sample": self.survey.name if self.survey.sampled_cells else None,
            "skipped_row_count": self.skipped_count,
            "flags_from": source.flags_from,
            "threshold": source.threshold,
            "options": source.options,
            "seed": self.survey.seed,
            "generated": source.is_generated,
            "read": source.read,
            "version": __version__,
        }

    @cached_property
    def _cells(self) -> pl.DataFrame:
        """The survey's cells, each with its numbers of sampled posts and of each kind of label."""
        sample = pl.DataFrame({"cell": self.survey.sampled_cells}, {"cell": pl.UInt32})
        sample = sample.with_columns(row=pl.int_range(pl.len()))
        sample = sample.join(self._verdicts.with_columns(is_answered=True), on="row", how="left")
        tallies = sample.group_by("cell").agg(
            sampled=pl.len(),
            harmful=pl.col.is_harmful.sum(),
            harmless=(~pl.col.is_harmful).sum(),
            unsure=pl.col.is_answered.sum() - pl.col.is_harmful.count(),
        )
        cells = pl.DataFrame(msgspec.structs.asdict(self.survey.cells), CELLS).with_row_index("cell")
        counts = pl.col("sampled", *LABEL_COUNTS).fill_null(0).cast(pl.Int64)
        return cells.join(tallies, on="cell", how="left", maintain_order="left").with_columns(counts)

    def charts_by_kind(self) -> dict[str, Chart]:
        return charts_of(self.groups, self.by, is_generated=self.survey.source.is_generated)

    def charts(self) -> list[tuple[str, Figure]]:
        return [(f"prevalence {kind}", drawn) for kind, drawn in self.charts_by_kind().items()]

    def _figures(self) -> dict[str, str]:
        return {f"Share of {kind} posts": drawn.image for kind, drawn in self.charts_by_kind().items()}

    def _caption(self) -> str:
        kind = "harmful" if self.is_labelled else "flagged"
        share, low, high = (fine_percent(self.overall[f"{kind}_{end}"]) for end in ("share", "low", "high"))
        return f"Share of {kind} posts: {share} (95% interval {low} to {high})."

    def _preview(self) -> pl.DataFrame:
        return self.to_polars().select(self.by, "post_count", r"^(unscored|flagged|harmful)_(share|low|high)$")
