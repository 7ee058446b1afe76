"""`users labels`: from annotators' votes to labels."""

import os
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from sparseshield import __version__
from sparseshield.errors import InputError
from sparseshield.results import Result
from sparseshield.tables import write_table
from sparseshield.users.annotation.sheets import VOTE_FORM, blank_sheet
from sparseshield.users.annotation.votes import VoteSource, read_votes

DECIDING_VOTES = 3  # three alike are unanimous at first, and a majority of five after a disagreement


@dataclass(frozen=True, eq=False)
class Labels(Result):
    """Each user's label and votes, and how well the annotators agree."""

    _frame: pl.DataFrame = field(repr=False)
    pending: pl.DataFrame = field(repr=False)  # a blank sheet of the users who need another vote
    hateful_count: int
    normal_count: int
    pending_count: int
    vote_count: int
    agreement: float | None  # the chance that two votes on one user are alike
    alpha: float | None  # Krippendorff's: 1 is full agreement, and 0 is what chance would give

    def to_polars(self) -> pl.DataFrame:
        """Return `user`, `label` (null until settled), `votes`, `hateful_votes`, `agreement` and `needed`."""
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
    """Turn annotators' votes into labels.

    A user is labelled once one side leads with three votes or more. Until then, `needed` gives the fewest further votes
    that could settle it. All votes are held in memory, and the time grows with their number.

    Args:
        votes: Files, folders, globs or data frames. Each is a filled sheet, a table of `user`, `vote` and perhaps
            `annotator`, or a table of `user`, `vote_1`, `vote_2` and so on.
        out: A file to write the labels to.
        pending: A file for the next annotator, with a blank sheet of the users who need another vote.

    Returns:
        Each user's label and votes, the annotators' agreement, and Krippendorff's alpha.

    Examples:
        >>> import sparseshield as ss
        >>> votes = pl.DataFrame({"user": ["ann"] * 3 + ["bob"] * 3, "vote": [1, 1, 1, 1, 0, 0]})
        >>> ss.users.labels(votes).to_polars().select("user", "label", "needed").rows()
        [('ann', 'hateful', 0), ('bob', None, 1)]
    """
    rows, accounts = read_votes(votes)
    vote_count = rows["vote"].count()
    if not vote_count:
        raise InputError("no vote has been cast: fill in the column vote with hateful or normal")
    tally = rows.group_by("user").agg(votes=pl.col.vote.count(), hateful_votes=pl.col.vote.sum()).sort("user")
    tally = tally.cast({"votes": pl.Int64, "hateful_votes": pl.Int64})
    frame = _with_labels(tally)
    sheet = blank_sheet(accounts.join(frame.filter(pl.col.needed > 0), on="user", how="semi", maintain_order="left"))
    agreement, alpha = _agreement(tally)
    result = Labels(
        frame,
        pending=sheet,
        hateful_count=int((frame["label"] == "hateful").sum()),
        normal_count=int((frame["label"] == "normal").sum()),
        pending_count=sheet.height,
        vote_count=vote_count,
        agreement=agreement,
        alpha=alpha,
    )
    if pending is not None:
        VOTE_FORM.protect(pending)
        VOTE_FORM.write(sheet, pending)
    if out is not None:
        write_table(frame, out, private=True)
    return result


def _with_labels(tally: pl.DataFrame) -> pl.DataFrame:
    hateful = pl.col.hateful_votes
    normal = pl.col.votes - hateful
    majority = pl.max_horizontal(hateful, normal)
    to_break_a_tie = pl.when(hateful == normal).then(1).otherwise(0)
    needed = pl.max_horizontal(DECIDING_VOTES - majority, to_break_a_tie)
    winner = pl.when(hateful > normal).then(pl.lit("hateful")).otherwise(pl.lit("normal"))
    return tally.select(
        "user",
        pl.when(needed == 0).then(winner).alias("label"),
        "votes",
        "hateful_votes",
        agreement=(majority / pl.col.votes).fill_nan(None),
        needed=needed,
    )


def _agreement(tally: pl.DataFrame) -> tuple[float | None, float | None]:
    """Return the observed agreement and Krippendorff's alpha. Users may have different numbers of votes."""
    votes, hateful = tally.filter(pl.col.votes > 1).select("votes", "hateful_votes").to_numpy().T
    if not len(votes):
        return None, None
    total = float(votes.sum())
    all_hateful = float(hateful.sum())
    disagreement = float((2 * hateful * (votes - hateful) / (votes - 1)).sum() / total)
    by_chance = 2 * all_hateful * (total - all_hateful) / (total * (total - 1))
    alpha = 1 - disagreement / by_chance if by_chance else None
    return 1 - disagreement, alpha
