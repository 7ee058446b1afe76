"""A list of who follows whom, as a table with a row for each follow."""

import logging
from collections.abc import Iterator
from itertools import chain

import polars as pl

from sparseshield.errors import InputError
from sparseshield.inputs import Input
from sparseshield.posts.batch import FOLLOW, FOLLOWS, PostBatch
from sparseshield.posts.log import FileLog, ReadLog
from sparseshield.posts.plain.columns import FOLLOW_OF_NAME, USUAL_NAMES, is_set
from sparseshield.posts.rows import conform
from sparseshield.tables import Table, read_table_batches, shown, to_ids, to_times
from sparseshield.tables.constants import constant

_log = logging.getLogger(__name__)


def _with_suffixes(*names: str) -> list[str]:
    return [name + suffix for name in names for suffix in ("", "_id", "_user", "_user_id", "_name")]


_BEFORE_ALL_EVENTS = 0  # the date of a row without one, so that any unfollow or erasure outranks it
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
_OTHER_COLUMNS = {
    "kind": [*USUAL_NAMES["kind"], "relationship"],
    "time": [*USUAL_NAMES["time"], "followed_at", "since"],
    "deleted": [*USUAL_NAMES["deleted"], "unfollowed_at"],
}
_BOTH_WAYS = ["undirected", "mutual"]
_NAMES = [*chain.from_iterable(chain(*_COLUMN_PAIRS)), *chain.from_iterable(_OTHER_COLUMNS.values())]
_TELLING = [*_FOLLOWERS, *_FOLLOWED, *_OTHER_COLUMNS["kind"]]
_MEANINGS = pl.DataFrame(
    [(name, *meaning) for name, meaning in FOLLOW_OF_NAME.items()], ["name", "kind", "stands"], orient="row"
)


def is_follow_list(source: Input) -> bool:
    """Tell whether a table's header, or its column of kinds, itself speaks of following."""
    try:
        first = next(read_table_batches(source, names=_NAMES))
    except InputError:
        return False
    if not _user_roles(first) or first.find(USUAL_NAMES["text"]):
        return False
    return bool(_kinds(first).is_in([*FOLLOW_OF_NAME, *_BOTH_WAYS]).all()) and bool(first.find(_TELLING))


def read_follow_list(source: Input, log: ReadLog) -> Iterator[PostBatch]:
    file = FileLog(source.name)
    log.files.append(file)
    for table in read_table_batches(source, names=_NAMES):
        roles = _user_roles(table)
        if not roles:
            cause = "a follow list needs a header that says who follows whom; name its columns follower and followed"
            raise InputError(cause, file=source.name)
        others = {role: table.find(names) for role, names in _OTHER_COLUMNS.items()}
        roles |= {role: name for role, name in others.items() if name}
        if not file.columns:
            file.format = f"follow list: {roles['follower']} follows {roles['followed']}"
            file.note_columns(table, roles)
            if unused := ", ".join(map(shown, file.unused_columns)):
                _log.warning("%s: not used, though they may hold links or times: %s", source.name, unused)
        file.events += table.frame.height
        yield PostBatch(follows=_follows(table, roles))


def _follows(table: Table, roles: dict[str, str]) -> pl.DataFrame:
    kinds = _kinds(table)
    if "kind" in roles:
        is_known = kinds.is_in([*FOLLOW_OF_NAME, *_BOTH_WAYS]).fill_null(False)
        remedy = "write follow, unfollow, block, unblock or mutual, or rename the column if it says something else"
        table.reject(~is_known, roles["kind"], f"is no kind of follow; {remedy}")
    rows = pl.DataFrame({"target": to_ids(table, roles["follower"]), "source": to_ids(table, roles["followed"])})
    rows = rows.with_columns(kind=kinds, time=pl.lit(_BEFORE_ALL_EVENTS, pl.Int64))
    if "time" in roles:
        rows = rows.with_columns(time=to_times(table, roles["time"]).fill_null(_BEFORE_ALL_EVENTS))
    if "deleted" in roles:
        rows = rows.with_columns(deleted=table.frame[roles["deleted"]]).remove(is_set("deleted"))
    backward = rows.filter(pl.col.kind.is_in(_BOTH_WAYS)).with_columns(source="target", target="source")
    return as_follows(pl.concat([rows, backward]).with_columns(pl.col.kind.replace(_BOTH_WAYS, FOLLOW)))


def as_follows(rows: pl.DataFrame) -> pl.DataFrame:
    """Convert the rows whose `kind` names a follow, a block, or the undoing of one."""
    rows = rows.with_columns(name=pl.col.kind.str.to_lowercase()).drop("kind")
    return conform(rows.join(_MEANINGS, on="name", maintain_order="left"), FOLLOWS)


def _kinds(table: Table) -> pl.Series:
    if column := table.find(_OTHER_COLUMNS["kind"]):
        return table.frame[column].str.to_lowercase().replace("directed", FOLLOW)  # as Gephi has it
    return constant(FOLLOW, pl.String(), table.frame.height)


def _user_roles(table: Table) -> dict[str, str]:
    """Find the columns of the `follower` and of the `followed`. The result is empty unless there are both."""
    for follower_names, followed_names in _COLUMN_PAIRS:
        follower = table.find(follower_names)
        followed = table.find(followed_names)
        if follower and followed:
            return {"follower": follower, "followed": followed}
    return {}
