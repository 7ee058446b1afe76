"""Which accounts were suspended: from a list, a table, or Bluesky's account events."""

import os
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from sparseshield import __version__, pseudonyms
from sparseshield.errors import InputError
from sparseshield.graph.files.user_lists import read_users
from sparseshield.inputs import Input, find_inputs
from sparseshield.posts import read_batches
from sparseshield.posts.details import ACCOUNT_EVENTS
from sparseshield.posts.read.archives import Paths
from sparseshield.posts.read.recognition import holds_events
from sparseshield.results import Result
from sparseshield.tables import plain_name, read_table_batches, write_table
from sparseshield.users.options import listed_users
from sparseshield.users.user_tables import read_labels

_BY_MODERATORS = ("suspended", "takendown")
_TECHNICAL = ("desynchronized", "throttled")  # these say nothing about the account's standing
_LABEL_NAMES = ("label", "suspended", "is_63_2", "is_suspended", "banned", "status")


@dataclass(frozen=True, eq=False)
class Suspensions(Result):
    _frame: pl.DataFrame = field(repr=False)
    statuses: dict[str, int]  # how many accounts have each

    def to_polars(self) -> pl.DataFrame:
        """`user`, `label` and `status`."""
        return self._frame

    def to_dict(self) -> dict[str, Any]:
        return {"statuses": self.statuses, "version": __version__}

    def _caption(self) -> str:
        return f"Accounts: {', '.join(f'{count:,} {status}' for status, count in self.statuses.items())}."


def suspensions(archives: Paths, *, out: str | os.PathLike[str] | None = None) -> Suspensions:
    """Label everyone who acts in Bluesky archives, by their last account event.

    The label is `suspended` (taken down too) or `active`, and null for a user who has deactivated or deleted their
    account. One who does so while suspended stays suspended.
    """
    events, actors = [ACCOUNT_EVENTS.to_frame()], [pl.Series("user", dtype=pl.String)]
    for batch in read_batches(archives, text=False, details=True):
        events += [batch.details.account_events] if batch.details else []
        actors.append(pl.concat([batch.posts["author"], batch.interactions["target"]]).unique().alias("user"))
        if sum(map(len, actors)) > 2 * len(actors[0]):
            actors = [pl.concat(actors).unique()]
    history = pl.concat(events).filter(~pl.col.status.is_in(_TECHNICAL)).sort("time", "status")
    if history.is_empty():
        raise InputError("the archive has no account events; only Bluesky's Jetstream carries them, so give a list")
    status = pl.col.status
    standing = status.filter(status.is_in([*_BY_MODERATORS, "active"])).last()
    last = history.group_by("user").agg(status.last(), is_suspended=standing.is_in(_BY_MODERATORS))
    everyone = pl.concat([*actors, last["user"]]).unique().sort().to_frame()
    rows = everyone.join(last, on="user", how="left", maintain_order="left").with_columns(status.fill_null("active"))
    label = pl.when("is_suspended").then(pl.lit("suspended")).when(status == "active").then(status)
    frame = rows.select("user", label.alias("label"), "status")
    if out is not None:
        write_table(frame, out, private=True)
    return Suspensions(frame, dict(frame["status"].value_counts().sort("status").iter_rows()))


def read_suspended(source: Any) -> tuple[pl.DataFrame, bool]:
    """`user` and a Boolean `label`, and whether everyone else is active, as they are beside a plain list."""
    if isinstance(source, Suspensions):
        frame = source.to_polars()
        return frame.select(pseudonyms.of_users(frame["user"]), label=pl.col.label == "suspended"), True
    is_files = isinstance(source, list | tuple) and bool(source) and all(isinstance(one, os.PathLike) for one in source)
    if is_files or isinstance(source, str | os.PathLike):
        files = find_inputs(source)
        if any(map(holds_events, files)):
            return read_suspended(suspensions(files))
        if len(files) > 1:
            raise InputError(f"give one list of suspended users, not {len(files)} files")
        if column := _label_column(files[0]):
            return read_labels(files[0], column=column), False
        users = read_users(files[0])
    elif isinstance(source, dict) or len(getattr(source, "columns", ())) > 1:
        return read_labels(source), False
    else:
        users = listed_users(source)
    return pl.DataFrame({"user": pl.Series(users, dtype=pl.String)}).unique().with_columns(label=True), True


def _label_column(file: Input) -> str | None:
    """A table may hold active users too, so a second column of labels must not be passed over."""
    if file.head().lstrip().startswith((b'["', b"[]")) or file.size is None:
        return None
    try:
        table = next(read_table_batches(file, names=("user", "user_id", "id", *_LABEL_NAMES)))
    except InputError:
        return None  # the list's reader says what is wrong, if anything is
    if table.frame.width < 2:
        return None
    second = table.frame[:, 1].drop_nulls()
    is_labels = len(second) and {plain_name(cell) for cell in second} <= {
        "0",
        "1",
        "true",
        "false",
        "yes",
        "no",
        "suspended",
        "active",
    }
    return table.find(_LABEL_NAMES) or (second.name if is_labels else None)
