"""What measuring a detector gives."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from sparseshield import __version__
from sparseshield.detect.evaluation_charts import charts_of
from sparseshield.detect.metrics import RARE, Estimate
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
    value: str
    post_count: int
    harmful_count: int
    figures: dict[str, Estimate]


@dataclass(frozen=True)
class Evaluation(Result):
    """An unscored post counts as not flagged, and ranks lowest. It is left out of the calibration curve."""

    file: str
    detector: str
    score: str
    threshold: float
    post_count: int
    harmful_count: int
    unscored_count: int
    figures: dict[str, Estimate]
    majority: dict[str, Estimate]  # of giving every post the commoner label
    groups: dict[str, list[Group]]
    thresholds: list[dict[str, float | None]]
    calibration: list[dict[str, float | None]]

    def to_dict(self) -> dict[str, Any]:
        def flat(figures: dict[str, Estimate]) -> dict[str, Any]:
            intervals = {name: None if value is None else [low, high] for name, (value, low, high) in figures.items()}
            return {name: figure.value for name, figure in figures.items()} | {"intervals": intervals}

        rest = {key: value for key, value in vars(self).items() if key != "figures"}
        groups = {
            column: [
                {key: value for key, value in vars(group).items() if key != "figures"} | flat(group.figures)
                for group in found
            ]
            for column, found in self.groups.items()
        }
        return flat(self.figures) | rest | {"majority": flat(self.majority), "groups": groups, "version": __version__}

    def to_polars(self) -> pl.DataFrame:
        """A row for each figure with its interval: first for all posts, then for each `group` of each `column`."""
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
                f"{title:30}{spelt(name, figure.value):>7}  {interval(name, figure):18}"
                f"{spelt(name, self.majority[name].value):>14}"
            )
        if self.unscored_count:
            lines.append(f"Unscored, and counted as not flagged: {self.unscored_count:,}.")
        for column, groups in self.groups.items():
            lines.append(
                f"\n{column[:28]!r:30}{'posts':>9}{'accuracy':>12}{'recall':>12}{'false flags':>12}{'AUC':>12}"
            )
            for group in groups:
                cells = "".join(f"{spelt(name, group.figures[name].value):>12}" for name in GROUP_FIGURES)
                lines.append(f"{group.value[:28]!r:30}{group.post_count:>9,}{cells}")
        return "\n".join(lines)


def spelt(name: str, value: float | None) -> str:
    return "n/a" if value is None else f"{value:.3f}" if name == "auc" else f"{value:.1%}"


def interval(name: str, figure: Estimate) -> str:
    return "" if figure.value is None else f"{spelt(name, figure.low)} to {spelt(name, figure.high)}"
