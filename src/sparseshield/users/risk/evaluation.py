"""How well models tell harmful users from normal ones."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import polars as pl

from sparseshield import __version__
from sparseshield.results import Result

MEASURES = ("accuracy", "f1", "auc")


@dataclass(frozen=True)
class Trial:
    """One model on one set of features, with each fold's figures from 0 to 1."""

    task: str | None  # in the paper's table, hateful or suspended
    model: str
    feature_set: str
    feature_count: int
    harmful_count: int
    normal_count: int
    by_fold: dict[str, list[float]]

    def figures(self) -> dict[str, float]:
        """Means over the folds, and standard deviations."""
        return {
            measure + suffix: float(summary(self.by_fold[measure]))
            for measure in MEASURES
            for suffix, summary in (("", np.mean), ("_deviation", np.std))
        }


@dataclass(frozen=True, repr=False)
class Evaluation(Result):
    """`accuracy`, `f1` and `auc` are those of the first trial."""

    trials: list[Trial]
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
            spreads = [f"{figures[name]:.1f} ± {figures[name + '_deviation']:.1f}" for name in MEASURES]
            rows.append([*names, f"{trial.harmful_count:,}", f"{trial.normal_count:,}", *spreads])
        columns = list(zip(*rows, strict=True))[self.trials[0].task is None :]
        padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in columns]
        return "\n".join("  ".join(row).rstrip() for row in zip(*padded, strict=True))
