"""The three pairs of groups that the paper compares."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from os import PathLike
from typing import Any

import numpy as np
import polars as pl

from sparseshield.errors import InputError
from sparseshield.graph.network import Mask
from sparseshield.inputs import find_input
from sparseshield.tables import read_table_batches, shown
from sparseshield.users.reposts import Reposts, indices_in
from sparseshield.users.suspended import read_suspended
from sparseshield.users.user_tables import UserTable, as_frame, name_of, read_labels

LABELS = "labels"
NEIGHBOURS = "neighbours"
SUSPENSION = "suspension"
GROUP_NAMES = {
    LABELS: ("Hateful", "Normal"),
    NEIGHBOURS: ("Hateful neighbours", "Normal neighbours"),
    SUSPENSION: ("Suspended", "Active"),
}
_PAPER_COLUMNS = ("user_id", "hate", "hate_neigh", "normal_neigh", "is_63_2")
_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Pair:
    """Two groups, as masks over all users. Only the two groups of neighbours can overlap."""

    key: str
    first: Mask
    second: Mask

    @property
    def groups(self) -> dict[str, Mask]:
        """Both masks, by their groups' names."""
        return dict(zip(GROUP_NAMES[self.key], (self.first, self.second), strict=True))


def find_pairs(
    users: pl.Series, features: UserTable, labels: UserTable, suspended: Any, reposts: Reposts | None
) -> list[Pair]:
    """Return the pairs that the inputs allow. `reposts` is over the same `users`.

    If the features are the paper's own file, that supplies whatever is not given.
    """
    papers = _paper_columns(features)
    pairs = []
    if labels is not None:
        pairs.append(_by_label(users, read_labels(labels), name_of(labels, "labels")))
    elif papers is not None:
        pairs.append(_by_label(users, read_labels(papers, column="hate"), name_of(features, "labels")))

    if pairs and reposts:
        hateful, normal = pairs[0].groups.values()
        pairs.append(Pair(NEIGHBOURS, hateful @ reposts.matrix > 0, normal @ reposts.matrix > 0))
    elif labels is None and papers is not None:
        of_hateful = _split(NEIGHBOURS, users, read_labels(papers, column="hate_neigh")).first
        of_normal = _split(NEIGHBOURS, users, read_labels(papers, column="normal_neigh")).first
        pairs.append(Pair(NEIGHBOURS, of_hateful, of_normal))

    if suspended is not None:
        pairs.append(_by_suspension(users, suspended))
    elif papers is not None:
        pairs.append(_split(SUSPENSION, users, read_labels(papers, column="is_63_2")))
    if not pairs:
        raise InputError("give labels, or suspended users, or both")
    return pairs


def _paper_columns(features: UserTable) -> pl.DataFrame | None:
    """Read the columns that `read_features` leaves out of the paper's file. Return None for any other table."""
    frames: Iterator[Any] = iter([features])
    if isinstance(features, str | PathLike):
        file = find_input(features)
        if file.size:  # a pipe cannot be read twice
            frames = (batch.frame for batch in read_table_batches(file, names=_PAPER_COLUMNS))
    first = next(frames)
    if not set(getattr(first, "columns", ())) >= set(_PAPER_COLUMNS):
        return None
    return pl.concat(as_frame(frame[list(_PAPER_COLUMNS)], "features") for frame in chain([first], frames))


def _split(key: str, users: pl.Series, table: pl.DataFrame, *, others_are_second: bool = False) -> Pair:
    """Users with a true label are the first group, and those with a false one the second."""
    rows = indices_in(table["user"], users)
    labels = table["label"].gather(rows)
    if others_are_second:
        labels = labels.set(rows.is_null(), False)
    return Pair(key, labels.fill_null(False).to_numpy(), (~labels).fill_null(False).to_numpy())


def _by_label(users: pl.Series, table: pl.DataFrame, file: str) -> Pair:
    unknown = table["user"].filter(indices_in(users, table["user"]).is_null())
    if len(unknown):
        more = f", nor have {len(unknown) - 1:,} more" if len(unknown) > 1 else ""
        cause = f"user {shown(unknown[0])} has no features{more}; were both made from the same archive?"
        raise InputError(cause, file=file)
    pair = _split(LABELS, users, table)
    for name, members in pair.groups.items():
        if not members.any():
            raise InputError(f"no user is labelled {name.lower()}, so there is nothing to compare", file=file)
    return pair


def _by_suspension(users: pl.Series, source: Any) -> Pair:
    table, others_are_active = read_suspended(source)
    pair = _split(SUSPENSION, users, table, others_are_second=others_are_active or table["label"].all())
    file = name_of(source, "suspended users")
    listed = int(table["label"].sum())
    found = int(np.sum(pair.first))
    if not found or not pair.second.any():
        cause = f"{'every one' if found else 'none'} of the users with features is suspended ({listed:,} listed)"
        raise InputError(f"{cause}, so there is nothing to compare", file=file)
    if found < listed:  # a platform's list covers more than any sample
        _log.warning("%s: %d of %d suspended users are not in the study", file, listed - found, listed)
    return pair
