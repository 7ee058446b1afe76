"""Reading votes: annotators' sheets, a row for each vote, or a column for each annotator."""

import re
from collections.abc import Iterable
from dataclasses import replace
from os import PathLike
from typing import Any, NamedTuple

import polars as pl

from sparseshield import pseudonyms
from sparseshield.errors import InputError
from sparseshield.inputs import Input, find_inputs
from sparseshield.tables import Table, plain_name, read_table, shown, to_ids
from sparseshield.tables.cells import ROUNDED_ID
from sparseshield.users.annotation.sheets import ID_PREFIX
from sparseshield.users.user_tables import answer_words, as_frame, frame_as_table

VoteSource = Any  # files, folders and globs, or data frames

_USER_NAMES = ("user", "user_id", "account", "account_id", "author", "author_id", "did", "id")
_VOTE_NAMES = ("vote", "label", "judgment", "judgement", "answer", "annotation", "hateful", "hate")
_ANNOTATOR_NAMES = tuple(
    name + end for name in ("annotator", "worker", "rater", "coder", "voter") for end in ("", "_id")
)
_NUMBERED = re.compile(r"(vote|label|annotator|rater|coder)([0-9]+|[a-e])")
_HATEFUL = ("hateful", "hate", "yes", "y", "true", "1", "1.0", "1,0")
_NORMAL = ("normal", "not hateful", "no", "n", "false", "0", "0.0", "0,0")
_MEANINGS = dict.fromkeys(_HATEFUL, True) | dict.fromkeys(_NORMAL, False)
_ABSTENTIONS = ("unsure", "not sure", "skip", "other", "?")


class Votes(NamedTuple):
    rows: pl.DataFrame  # `user` and a Boolean `vote`, which is null where none was cast
    accounts: pl.DataFrame  # each `user` once, with the handle and posts that the sheets showed


def read_votes(sources: VoteSource) -> Votes:
    """Read all the votes. A named annotator counts once for each user, and every vote without a name counts."""
    tables = [_with_users(table) for table in _tables(sources)]
    votes = pl.concat(frame for table in tables for frame in _votes_by_column(table))
    named = votes.drop_nulls(["annotator", "vote"])
    named = named.unique(["user", "annotator", "vote"], keep="first", maintain_order=True)
    conflicts = named.filter(~pl.struct("user", "annotator").is_first_distinct())
    if conflicts.height:
        conflict = conflicts.row(0, named=True)
        cause = f"{shown(conflict['annotator'])} has voted both ways on {shown(conflict['user'])}; keep one vote"
        raise InputError(cause, file=conflict["file"], line=conflict["line"])
    others = votes.filter(pl.col.annotator.is_null() | pl.col.vote.is_null())
    accounts = pl.concat(map(_account_cells, tables), how="diagonal")
    accounts = accounts.group_by("user", maintain_order=True).agg(pl.all().drop_nulls().first())
    return Votes(pl.concat([named, others]).select("user", "vote"), accounts)


def _tables(sources: VoteSource) -> list[Table]:
    is_file = isinstance(sources, str | PathLike | Input)
    is_single = is_file or hasattr(sources, "columns") or not isinstance(sources, Iterable)
    given = [sources] if is_single else list(sources)
    if not given:
        raise InputError("name at least one file of votes")
    if all(isinstance(source, str | PathLike | Input) for source in given):
        names = (*_USER_NAMES, *_VOTE_NAMES, *_ANNOTATOR_NAMES, "vote_1", "annotator_1")
        return [read_table(source, names=names, text=["post_1"]) for source in find_inputs(given)]
    return [frame_as_table(as_frame(source, "votes").cast(pl.String), "the votes") for source in given]


def _with_users(table: Table) -> Table:
    column = table.require(_USER_NAMES, "give the columns user and vote")
    rounded = table.frame[column].str.contains(ROUNDED_ID).fill_null(False)
    table.reject(rounded, column, "was rounded by a spreadsheet, so its user is lost; save ids as text")
    users = to_ids(table, column)
    users = pseudonyms.of_users(users.str.strip_prefix(ID_PREFIX))
    return replace(table, frame=table.frame.drop(column).with_columns(user=users))


def _account_cells(table: Table) -> pl.DataFrame:
    cells = table.frame.select("user", r"^(handle|post_[0-9]+)$")
    if names := pseudonyms.in_use():
        return pl.DataFrame([names.texts(column) for column in cells.drop("handle", strict=False)])
    return cells


def _votes_by_column(table: Table) -> list[pl.DataFrame]:
    """Return `user`, `annotator`, `vote`, `file` and `line` for each column of votes."""
    numbered = [name for name in table.frame.columns if _NUMBERED.fullmatch(plain_name(name))]
    annotator = None if numbered else table.find(_ANNOTATOR_NAMES)
    columns = numbered or [table.require(_VOTE_NAMES, "give the columns user and vote, or vote_1, vote_2 and so on")]
    signature = pl.col(annotator) if annotator else pl.lit(None, pl.String)
    lines = table.lines.cast(pl.Int64)
    frames = []
    for column in columns:
        words = answer_words(table.frame[column])
        votes = words.replace_strict(_MEANINGS, default=None, return_dtype=pl.Boolean)
        faulty = votes.is_null() & ~words.is_in(_ABSTENTIONS).fill_null(True)
        table.reject(faulty, column, "is not a vote; write hateful, normal or unsure, or leave the cell empty")
        frames.append(table.frame.select("user", annotator=signature, vote=votes, file=pl.lit(table.file), line=lines))
    return frames
