"""`users labels`: from annotators' votes to labels."""

import os
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from sparseshield import __version__
from sparseshield.errors import InputError
from sparseshield.results import Result
from sparseshield.tables import write_table
from sparseshield.users.annotation.ballots import VoteSource, read_votes
from sparseshield.users.annotation.sheets import VOTE_FORM, blank_sheet

DECIDING_VOTES = 3  # three alike are unanimous at first, and a majority of five after a disagreement


@dataclass(frozen=True, eq=False)
class Labels(Result):
    _frame: pl.DataFrame = field(repr=False)
    pending: pl.DataFrame = field(repr=False)  # a blank sheet of the users who need another vote
    hateful_count: int
    normal_count: int
    pending_count: int
    vote_count: int
    agreement: float | None  # the chance that two votes on one user are alike
    alpha: float | None  # Krippendorff's: 1 is full agreement, and 0 is what chance would give

    def to_polars(self) -> pl.DataFrame:
        """`user`, `label` (null until settled), `votes`, `hateful_votes`, `agreement` and `needed`."""
        return self._frame

    def to_dict(self) -> dict[str, Any]:
        figures = {name: value for name, value in vars(self).items() if not isinstance(value, pl.DataFrame)}
        pending = dict(self._frame.filter(pl.col.needed > 0).select("user", "needed").iter_rows())
        return {"user_count": self._frame.height, **figures, "pending": pending, "version": __version__}

    def _caption(self) -> str:
        return f"{self.hateful_count:,} hateful, {self.normal_count:,} normal, {self.pending_count:,} not settled."


def labels(
    votes: VoteSource, *, out: str | os.PathLike[str] | None = None, pending: str | os.PathLike[str] | None = None
) -> Labels:
    """A user is labelled once one side leads with three votes or more. `needed` is the fewest that could settle it.

    `out` gets the labels, and `pending` a sheet for the next annotator.

    >>> votes = pl.DataFrame({"user": ["ann"] * 3 + ["bob"] * 3, "vote": [1, 1, 1, 1, 0, 0]})
    >>> labels(votes).to_polars().select("user", "label", "needed").rows()
    [('ann', 'hateful', 0), ('bob', None, 1)]
    """
    cast, contents = read_votes(votes)
    if not cast["vote"].count():
        raise InputError("no vote has been cast: fill in the column vote with hateful or normal")
    tally = cast.group_by("user").agg(votes=pl.col.vote.count(), hateful_votes=pl.col.vote.sum()).sort("user")
    tally = tally.cast({"votes": pl.Int64, "hateful_votes": pl.Int64})
    hateful, normal = pl.col.hateful_votes, pl.col.votes - pl.col.hateful_votes
    most = pl.max_horizontal(hateful, normal)
    needed = pl.max_horizontal(DECIDING_VOTES - most, (hateful == normal).cast(pl.Int64))
    winner = pl.when(hateful > normal).then(pl.lit("hateful")).otherwise(pl.lit("normal"))
    frame = tally.select(
        "user",
        pl.when(needed == 0).then(winner).alias("label"),
        "votes",
        "hateful_votes",
        agreement=(most / pl.col.votes).fill_nan(None),
        needed=needed,
    )
    sheet = blank_sheet(contents.join(frame.filter(pl.col.needed > 0), on="user", how="semi", maintain_order="left"))
    counts = (int((frame["label"] == label).sum()) for label in ("hateful", "normal"))
    result = Labels(frame, sheet, next(counts), next(counts), sheet.height, cast["vote"].count(), *_agreement(tally))
    if pending is not None:
        VOTE_FORM.protect(pending)
        VOTE_FORM.write(sheet, pending)
    if out is not None:
        write_table(frame, out, private=True)
    return result


def _agreement(tally: pl.DataFrame) -> tuple[float | None, float | None]:
    """Krippendorff's coincidences, which allow each user another number of votes."""
    votes, hateful = tally.filter(pl.col.votes > 1).select("votes", "hateful_votes").to_numpy().T
    if not len(votes):
        return None, None
    total, all_hateful = float(votes.sum()), float(hateful.sum())
    observed = float((2 * hateful * (votes - hateful) / (votes - 1)).sum() / total)
    expected = 2 * all_hateful * (total - all_hateful) / (total * (total - 1))
    return 1 - observed, 1 - observed / expected if expected else None
