"""Which accounts were suspended: from a list, a table, or Bluesky's account events."""

import os
from dataclasses import dataclass, field
from typing import Any, NamedTuple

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
from sparseshield.users.accumulator import Accumulator
from sparseshield.users.options import listed_users
from sparseshield.users.user_tables import read_labels

_BY_MODERATORS = ("suspended", "takendown")
_TECHNICAL = ("desynchronized", "throttled")  # these say nothing about whether the account is suspended
_LABEL_NAMES = ("label", "suspended", "is_63_2", "is_suspended", "banned", "status")
_LABEL_CELLS = {"0", "1", "true", "false", "yes", "no", "suspended", "active"}


class SuspensionLabels(NamedTuple):
    labels: pl.DataFrame  # `user` and a Boolean `label`
    others_are_active: bool  # as they are beside a plain list of the suspended


@dataclass(frozen=True, eq=False)
class Suspensions(Result):
    """Whether each account of a Bluesky archive is suspended or active."""

    _frame: pl.DataFrame = field(repr=False)
    statuses: dict[str, int]  # how many accounts have each

    def to_polars(self) -> pl.DataFrame:
        """Return the columns `user`, `label` and `status`."""
        return self._frame

    def to_dict(self) -> dict[str, Any]:
        return {"statuses": self.statuses, "version": __version__}

    def _caption(self) -> str:
        return f"Accounts: {', '.join(f'{count:,} {status}' for status, count in self.statuses.items())}."


def suspensions(archives: Paths, *, out: str | os.PathLike[str] | None = None) -> Suspensions:
    """Label everyone who acts in Bluesky archives as suspended or active, by their last account event.

    An account that was taken down counts as suspended. The label is null for a user who has deactivated or deleted
    their account, unless they did so while suspended. The archives are read once, and memory grows with the accounts.

    Args:
        archives: Files, folders or globs of Jetstream events.
        out: A file to write the labels to.

    Returns:
        Each user's label and last status. It serves as `labels` for the models, and as `suspended` for `characterize`.

    Examples:
        >>> import sparseshield as ss
        >>> ss.users.suspensions("jetstream/").statuses  # doctest: +SKIP
    """
    events = [ACCOUNT_EVENTS.to_frame()]
    actors = Accumulator(pl.DataFrame(schema={"user": pl.String}), pl.DataFrame.unique)
    for batch in read_batches(archives, text=False, details=True):
        if batch.details:
            events.append(batch.details.account_events)
        actors.add(pl.concat([batch.posts["author"], batch.interactions["target"]]).unique().to_frame("user"))
    history = pl.concat(events).filter(~pl.col.status.is_in(_TECHNICAL)).sort("time", "status")
    if history.is_empty():
        raise InputError("the archive has no account events; only Bluesky's Jetstream carries them, so give a list")
    status = pl.col.status
    is_suspended = status.filter(status.is_in([*_BY_MODERATORS, "active"])).last().is_in(_BY_MODERATORS)
    last = history.group_by("user").agg(status.last(), is_suspended=is_suspended)
    actors.add(last.select("user"))
    everyone = actors.result().sort("user")
    rows = everyone.join(last, on="user", how="left", maintain_order="left").with_columns(status.fill_null("active"))
    label = pl.when("is_suspended").then(pl.lit("suspended")).when(status == "active").then(status)
    frame = rows.select("user", label.alias("label"), "status")
    if out is not None:
        write_table(frame, out, private=True)
    return Suspensions(frame, dict(frame["status"].value_counts().sort("status").iter_rows()))


def read_suspended(source: Any) -> SuspensionLabels:
    """Read a list of users, a table of labels, Bluesky archives, or the result of `suspensions`."""
    if isinstance(source, Suspensions):
        frame = source.to_polars()
        labels = frame.select(pseudonyms.of_users(frame["user"]), label=pl.col.label == "suspended")
        return SuspensionLabels(labels, others_are_active=True)
    is_files = isinstance(source, list | tuple) and bool(source) and all(isinstance(one, os.PathLike) for one in source)
    if is_files or isinstance(source, str | os.PathLike):
        files = find_inputs(source)
        if any(map(holds_events, files)):
            return read_suspended(suspensions(files))
        if len(files) > 1:
            raise InputError(f"give one list of suspended users, not {len(files)} files")
        if column := _label_column(files[0]):
            return SuspensionLabels(read_labels(files[0], column=column), others_are_active=False)
        users = read_users(files[0])
    elif isinstance(source, dict) or len(getattr(source, "columns", ())) > 1:
        return SuspensionLabels(read_labels(source), others_are_active=False)
    else:
        users = listed_users(source)
    labels = pl.DataFrame({"user": pl.Series(users, dtype=pl.String)}).unique().with_columns(label=True)
    return SuspensionLabels(labels, others_are_active=True)


def _label_column(file: Input) -> str | None:
    """A table may hold active users too, so a second column of labels must not be passed over."""
    is_json_list = file.head().lstrip().startswith((b'["', b"[]"))
    if is_json_list or file.size is None:  # a pipe cannot be read twice
        return None
    try:
        table = next(read_table_batches(file, names=("user", "user_id", "id", *_LABEL_NAMES)))
    except InputError:
        return None  # the list's reader says what is wrong, if anything is
    if table.frame.width < 2:
        return None
    second = table.frame[:, 1].drop_nulls()
    is_labels = len(second) and {plain_name(cell) for cell in second} <= _LABEL_CELLS
    return table.find(_LABEL_NAMES) or (second.name if is_labels else None)
