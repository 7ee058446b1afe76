"""A list of who follows whom, as a table with a row for each follow."""

from collections.abc import Iterator
from itertools import chain

import polars as pl

from sparseshield.errors import InputError
from sparseshield.inputs import Input
from sparseshield.posts.batch import FOLLOW, FOLLOWS, PostBatch
from sparseshield.posts.log import FileLog, ReadLog
from sparseshield.posts.plain.columns import FOLLOW_OF_NAME, OTHER_KINDS, USUAL_NAMES
from sparseshield.posts.rows import conform
from sparseshield.tables import Table, read_table_batches, to_ids, to_times
from sparseshield.tables.constants import constant


def _with_suffixes(*names: str) -> list[str]:
    return [name + suffix for name in names for suffix in ("", "_id", "_user", "_user_id", "_name")]


_FOLLOWERS = _with_suffixes("follower")
_FOLLOWED = _with_suffixes("followed", "followee", "following", "follows")
_USERS = _with_suffixes("user", "account")
_COLUMN_PAIRS = (  # who follows, and whom
    (_FOLLOWERS, _FOLLOWED),
    (_FOLLOWERS, _USERS),
    (_USERS, _FOLLOWED),
    (["account_id"], ["target_account_id"]),  # Mastodon's own table
    (_USERS + _with_suffixes("target"), _with_suffixes("source")),  # as everywhere, influence runs from the source
)
_NAMES = [*chain.from_iterable(chain(*_COLUMN_PAIRS)), *USUAL_NAMES["time"], *USUAL_NAMES["kind"]]
_TELLING = [*_FOLLOWERS, *_FOLLOWED, *USUAL_NAMES["kind"]]
_MEANINGS = pl.DataFrame(
    [(name, *meaning) for name, meaning in FOLLOW_OF_NAME.items()], ["name", "kind", "stands"], orient="row"
)


def is_follow_list(source: Input) -> bool:
    """Whether its header, or its column of kinds, itself speaks of following."""
    try:
        first = next(read_table_batches(source, names=_NAMES))
    except InputError:
        return False
    if not _ends(first) or first.find(USUAL_NAMES["text"]):
        return False
    return bool(_kinds(first).is_in(list(FOLLOW_OF_NAME)).all()) and bool(first.find(_TELLING))


def read_follow_list(source: Input, log: ReadLog) -> Iterator[PostBatch]:
    file = FileLog(source.name)
    log.files.append(file)
    for table in read_table_batches(source, names=_NAMES):
        if not (ends := _ends(table)):
            cause = "a follow list needs a header that says who follows whom; name its columns follower and followed"
            raise InputError(cause, file=source.name)
        file.format = f"follow list: {ends[0]} follows {ends[1]}"
        file.events += table.frame.height
        rows = pl.DataFrame({"target": to_ids(table, ends[0]), "source": to_ids(table, ends[1]), "kind": _kinds(table)})
        if time := table.find(USUAL_NAMES["time"]):
            rows = rows.with_columns(time=to_times(table, time))
        follows = as_follows(rows)
        log.ignored[OTHER_KINDS] += rows.height - follows.height
        yield PostBatch(follows=follows)


def as_follows(rows: pl.DataFrame) -> pl.DataFrame:
    """Those of the rows whose `kind` names a follow, a block, or the undoing of one."""
    rows = rows.with_columns(name=pl.col.kind.str.to_lowercase()).drop("kind")
    return conform(rows.join(_MEANINGS, on="name", maintain_order="left"), FOLLOWS)


def _kinds(table: Table) -> pl.Series:
    if column := table.find(USUAL_NAMES["kind"]):
        return table.frame[column].str.to_lowercase().replace("directed", FOLLOW)  # as Gephi has it
    return constant(FOLLOW, pl.String(), table.frame.height)


def _ends(table: Table) -> tuple[str, str] | None:
    for followers, followed in _COLUMN_PAIRS:
        if (follower := table.find(followers)) and (other := table.find(followed)):
            return follower, other
    return None
