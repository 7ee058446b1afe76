"""Measuring a detector against labelled posts."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from sparseshield import __version__
from sparseshield.detect.labels import labelled_batches
from sparseshield.detect.loading import DetectorSource, load_detector
from sparseshield.detect.metrics import RARE, Estimate, calibration_curve, measure, threshold_curve
from sparseshield.errors import InputError
from sparseshield.inputs import Location, find_input
from sparseshield.outputs import replacing
from sparseshield.results import Result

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
_MOST_GROUPS = 200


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


def evaluate_detector(
    location: Location,
    *,
    detector: DetectorSource = None,
    text_column: str | None = None,
    label_column: str | None = None,
    harmful: Sequence[str] | None = None,
    by: Sequence[str] = (),
    score: str = "hate",
    threshold: float | None = None,
    page: str | os.PathLike[str] | None = None,
    threads: int | None = None,
) -> Evaluation:
    """Score a labelled table a batch at a time, and measure the result overall and for each value of the `by` columns.

    The `offensive` score has no threshold of its own, and uses 0.5 by default. `page` names an HTML file to write.
    """
    score, by = score.lower(), [by] if isinstance(by, str) else by
    if score not in ("hate", "offensive"):
        raise InputError(f"--score takes hate or offensive, not {score!r}")
    if page is not None and Path(page).suffix.lower() not in (".html", ".htm"):
        raise InputError("the page's name must end in .html; for the figures as data, use --json", file=page)
    source = find_input(location)
    model = load_detector(detector, threshold=0.5 if threshold is None and score == "offensive" else threshold)
    parts, values = [], {index: set[str]() for index in range(len(by))}
    for batch in labelled_batches(
        source,
        text_column=text_column,
        label_column=label_column,
        harmful=harmful,
        groups=by,
        with_language=model.reads_languages,
    ):
        groups = batch.drop("text", "label", "language", strict=False).fill_null("")
        for index, column in enumerate(groups):
            values[index].update(column.unique())
            if len(values[index]) > _MOST_GROUPS:
                raise InputError(
                    f"column {by[index]!r} has over {_MOST_GROUPS} values; give --by a coarser one", file=source.name
                )
        answers = model.score(batch["text"], languages=batch.get_column("language", default=None), threads=threads)
        found = pl.Series("score", getattr(answers, score), nan_to_null=True)
        flagged = pl.Series("flagged", answers.flagged if score == "hate" else answers.offensive >= model.threshold)
        parts.append(pl.DataFrame([batch["label"], found, flagged, *groups.cast(pl.Categorical)]))
    posts = pl.concat(parts)
    labels, scores = _arrays(posts)
    harmful_count = int(labels.sum())
    if harmful_count in (0, len(labels)):
        only = "harmful" if harmful_count else "harmless"
        logging.getLogger(__name__).warning(
            "%s: one class only (all %s), so AUC and some other figures are undefined; add the other class for them",
            source,
            only,
        )
    evaluation = Evaluation(
        file=Path(source.name).name,
        detector=model.name,
        score=score,
        threshold=model.threshold,
        post_count=len(posts),
        harmful_count=harmful_count,
        unscored_count=posts["score"].null_count(),
        figures=_figures(posts, model.threshold),
        majority=measure(labels, np.full(len(labels), float(2 * harmful_count > len(labels))), 0.5),
        groups={name: _groups(posts, f"group {index}", model.threshold) for index, name in enumerate(by)},
        thresholds=threshold_curve(labels, scores),
        calibration=calibration_curve(*_arrays(posts.drop_nulls("score"))),
    )
    if page is not None:
        from sparseshield.detect.page import render

        with replacing(page) as file:
            file.write(render(evaluation).encode())
    return evaluation


def _arrays(posts: pl.DataFrame) -> tuple[Any, Any]:
    return posts["label"].to_numpy(), posts["score"].fill_null(-1).to_numpy()


def _figures(posts: pl.DataFrame, threshold: float) -> dict[str, Estimate]:
    return measure(*_arrays(posts), threshold, posts["flagged"].to_numpy())


def _groups(posts: pl.DataFrame, column: str, threshold: float) -> list[Group]:
    found = [
        Group(str(value), len(rows), int(rows["label"].sum()), _figures(rows, threshold))
        for (value,), rows in posts.select("label", "score", "flagged", column).group_by(column)
    ]
    return sorted(found, key=lambda group: group.value)
