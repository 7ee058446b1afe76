"""The result of measuring a detector."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from sparseshield import __version__
from sparseshield.detect.evaluation_charts import charts_of
from sparseshield.detect.metrics import RARE, Measurement, flattened
from sparseshield.results import Figure, Result

TITLES = {
    "accuracy": "Accuracy",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1, harmful class",
    "f1_macro": "F1, macro average",
    "f1_weighted": "F1, weighted average",
    "auc": "AUC",
    "false_flag_rate": "Harmless posts flagged",
    "precision_if_rare": f"Precision if {RARE:.0%} are harmful",
}
GROUP_FIGURES = ("accuracy", "recall", "false_flag_rate", "auc")


@dataclass(frozen=True)
class Group:
    """The figures of the posts that share one value of a column."""

    value: str
    post_count: int
    harmful_count: int
    figures: dict[str, Measurement]


@dataclass(frozen=True)
class Evaluation(Result):
    """A detector's figures on labelled posts.

    An unscored post counts as not flagged and ranks lowest. It is left out of the calibration curve.
    """

    file: str
    detector: str
    score: str
    threshold: float
    post_count: int
    harmful_count: int
    unscored_count: int
    figures: dict[str, Measurement]
    majority: dict[str, Measurement]  # of giving every post the commoner label
    groups: dict[str, list[Group]]
    thresholds: list[dict[str, float | None]]
    calibration: list[dict[str, float | None]]

    def to_dict(self) -> dict[str, Any]:
        def other_fields(record: Group | Evaluation) -> dict[str, Any]:
            return {key: value for key, value in vars(record).items() if key != "figures"}

        groups = {
            column: [other_fields(group) | flattened(group.figures) for group in found]
            for column, found in self.groups.items()
        }
        nested = {"majority": flattened(self.majority), "groups": groups, "version": __version__}
        return flattened(self.figures) | other_fields(self) | nested

    def to_polars(self) -> pl.DataFrame:
        """Return a row for each figure and its interval: for all posts, then for each `group` of each `column`."""
        groups = [(column, group.value, group.figures) for column, found in self.groups.items() for group in found]
        rows = [
            (column, value, name, *figure)
            for column, value, figures in [(None, None, self.figures), *groups]
            for name, figure in figures.items()
        ]
        names = dict.fromkeys(("column", "group", "figure"), pl.String)
        return pl.DataFrame(rows, names | dict.fromkeys(("value", "low", "high"), pl.Float64), orient="row")

    def charts(self) -> list[tuple[str, Figure]]:
        charts = charts_of(self.thresholds, self.calibration, self.threshold, TITLES)
        return [(f"evaluation {name}", drawn) for name, drawn in charts.items()]

    def summary(self) -> str:
        lines = [
            f"{self.detector} on {self.post_count:,} posts ({self.harmful_count:,} harmful), "
            f"{self.score} score {self.threshold:.3g} or more:",
            f"{'':30}{'':>7}  {'95% interval':18}{'majority class':>14}",
        ]
        for name, title in TITLES.items():
            figure = self.figures[name]
            lines.append(
                f"{title:30}{format_figure(name, figure.value):>7}  {format_interval(name, figure):18}"
                f"{format_figure(name, self.majority[name].value):>14}"
            )
        if self.unscored_count:
            lines.append(f"Unscored, and counted as not flagged: {self.unscored_count:,}.")
        for column, groups in self.groups.items():
            lines.append(
                f"\n{column[:28]!r:30}{'posts':>9}{'accuracy':>12}{'recall':>12}{'false flags':>12}{'AUC':>12}"
            )
            for group in groups:
                cells = "".join(f"{format_figure(name, group.figures[name].value):>12}" for name in GROUP_FIGURES)
                lines.append(f"{group.value[:28]!r:30}{group.post_count:>9,}{cells}")
        return "\n".join(lines)


def format_figure(name: str, value: float | None) -> str:
    if value is None:
        return "n/a"
    return f"{value:.3f}" if name == "auc" else f"{value:.1%}"


def format_interval(name: str, figure: Measurement) -> str:
    return "" if figure.value is None else f"{format_figure(name, figure.low)} to {format_figure(name, figure.high)}"
