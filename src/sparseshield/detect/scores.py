"""What a detector says about some posts."""

from dataclasses import dataclass, fields

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sparseshield.results import Result

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Rows = NDArray[np.intp]


@dataclass(frozen=True)
class Scores(Result):
    """One entry for each post. An unscored post has NaN for both scores, and is never flagged.

    A `suspected` post is not flagged, and should wait for a moderator. A `pending` post is suspected because a slow
    detector has not answered for it, or was not asked yet.
    """

    hate: Floats
    offensive: Floats
    flagged: Mask
    suspected: Mask
    pending: Mask

    @classmethod
    def blank(cls, count: int) -> "Scores":
        """Of posts that are all unscored."""
        return cls(*np.full((2, count), np.nan), *np.zeros((3, count), np.bool_))

    def __len__(self) -> int:
        return len(self.hate)

    @property
    def unscored(self) -> Mask:
        return np.isnan(self.hate)

    def to_polars(self) -> pl.DataFrame:
        """The columns `hate`, `offensive` and `flagged`, with null scores where a post is unscored."""
        columns = {"hate": self.hate, "offensive": self.offensive, "flagged": self.flagged}
        return pl.DataFrame(columns, nan_to_null=True)


def overwrite(scores: Scores, rows: Rows, newer: Scores, kept: Mask | None = None) -> None:
    """`newer` has an entry for each of `rows`. Take those that are `kept`, or all."""
    chosen = slice(None) if kept is None else kept
    for column in fields(Scores):
        getattr(scores, column.name)[rows[chosen]] = getattr(newer, column.name)[chosen]


def leave_pending(scores: Scores, rows: Rows) -> None:
    scores.flagged[rows] = False
    scores.suspected[rows] = True
    scores.pending[rows] = True


def log_odds(probabilities: Floats) -> Floats:
    bounded = np.clip(probabilities, 1e-9, 1 - 1e-9)
    return np.log(bounded / (1 - bounded))


def sigmoid(logits: NDArray[np.floating]) -> Floats:
    return 1 / (1 + np.exp(-np.maximum(logits, -30), dtype=np.float64))
