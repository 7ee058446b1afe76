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
    """What a detector says about some posts, as arrays with one entry for each post.

    Attributes:
        hate: The score that flags a post, from 0 to 1. It is NaN for an unscored post, which is never flagged.
        offensive: The score for insults and swearing, from 0 to 1, or NaN.
        flagged: Whether the post reached the threshold.
        suspected: Whether the post is not flagged, but should wait for a moderator.
        pending: Whether it is suspected because an endpoint has not answered for it, or was not asked yet.
    """

    hate: Floats
    offensive: Floats
    flagged: Mask
    suspected: Mask
    pending: Mask

    @classmethod
    def blank(cls, count: int) -> "Scores":
        """Return the scores of `count` posts that are all unscored."""
        return cls(*np.full((2, count), np.nan), *np.zeros((3, count), np.bool_))

    def __len__(self) -> int:
        return len(self.hate)

    @property
    def unscored(self) -> Mask:
        """Whether the detector could not read each post."""
        return np.isnan(self.hate)

    def to_polars(self) -> pl.DataFrame:
        """Return the columns `hate`, `offensive` and `flagged`, with null scores where a post is unscored."""
        columns = {"hate": self.hate, "offensive": self.offensive, "flagged": self.flagged}
        return pl.DataFrame(columns, nan_to_null=True)


def overwrite(scores: Scores, rows: Rows, newer: Scores, kept: Mask | None = None) -> None:
    """Copy `newer`, which has an entry for each of `rows`, into `scores`. With `kept`, copy only those entries."""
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
