"""The result of `evaluate`: how well models tell harmful users from normal ones."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import polars as pl

from sparseshield import __version__
from sparseshield.results import Result

METRICS = ("accuracy", "f1", "auc")


@dataclass(frozen=True)
class CrossValidation:
    """How one model did on one set of features. `by_fold` has each metric in each fold, from 0 to 1."""

    task: str | None  # in the paper's table, hateful or suspended
    model: str
    feature_set: str
    feature_count: int
    harmful_count: int
    normal_count: int
    by_fold: dict[str, list[float]]

    def figures(self) -> dict[str, float]:
        """Return each metric's mean over the folds, and its standard deviation as `NAME_deviation`."""
        figures = {}
        for metric in METRICS:
            figures[metric] = float(np.mean(self.by_fold[metric]))
            figures[f"{metric}_deviation"] = float(np.std(self.by_fold[metric]))
        return figures


@dataclass(frozen=True, repr=False)
class Evaluation(Result):
    """`trials` has an entry for each model and feature set. `accuracy`, `f1` and `auc` are those of the first."""

    trials: list[CrossValidation]
    seed: int
    graph: dict[str, Any]
    seconds: float = field(compare=False)
    version: str = __version__

    @property
    def accuracy(self) -> float:
        return self.trials[0].figures()["accuracy"]

    @property
    def f1(self) -> float:
        return self.trials[0].figures()["f1"]

    @property
    def auc(self) -> float:
        return self.trials[0].figures()["auc"]

    def to_dict(self) -> dict[str, Any]:
        trials = [asdict(trial) | trial.figures() for trial in self.trials]
        return trials[0] | asdict(self) | {"trials": trials}

    def to_polars(self) -> pl.DataFrame:
        return pl.DataFrame(self.to_dict()["trials"]).drop("by_fold")

    def _caption(self) -> str:
        return f"Means and standard deviations over {len(self.trials[0].by_fold['auc'])} folds."

    def __repr__(self) -> str:
        rows = [["task", "model", "features", "harmful", "normal", "accuracy", "F1", "AUC"]]
        for trial in self.trials:
            figures = {name: 100 * value for name, value in trial.figures().items()}
            names = [trial.task or "", trial.model, f"{trial.feature_set} ({trial.feature_count:,})"]
            spreads = [f"{figures[name]:.1f} ± {figures[name + '_deviation']:.1f}" for name in METRICS]
            rows.append([*names, f"{trial.harmful_count:,}", f"{trial.normal_count:,}", *spreads])
        columns = list(zip(*rows, strict=True))
        if self.trials[0].task is None:
            del columns[0]
        padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in columns]
        return "\n".join("  ".join(row).rstrip() for row in zip(*padded, strict=True))
