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
from sparseshield.users.reposts import Reposts, places_in
from sparseshield.users.suspended import read_suspended
from sparseshield.users.user_tables import UserTable, as_frame, name_of, read_labels

LABELS, NEIGHBOURS, SUSPENSION = "labels", "neighbours", "suspension"
GROUP_NAMES = {
    LABELS: ("Hateful", "Normal"),
    NEIGHBOURS: ("Hateful neighbours", "Normal neighbours"),
    SUSPENSION: ("Suspended", "Active"),
}
_PAPER_COLUMNS = ("user_id", "hate", "hate_neigh", "normal_neigh", "is_63_2")


@dataclass(frozen=True, eq=False)
class Pair:
    """Two masks over all users. Only neighbourhoods can overlap."""

    key: str
    first: Mask
    second: Mask

    @property
    def names(self) -> tuple[str, str]:
        return GROUP_NAMES[self.key]


def find_pairs(
    users: pl.Series, features: UserTable, labels: UserTable, suspended: Any, reposts: Reposts | None
) -> list[Pair]:
    """`reposts` is over the same `users`. What is not given is taken from the paper's feature file, if this is it."""
    own = _paper_columns(features)
    pairs = []
    if labels is not None or own.width:
        source = features if labels is None else labels
        table = read_labels(own, column="hate") if labels is None else read_labels(labels)
        _check_known(users, table, name_of(source, "labels"))
        pairs.append(pair := _split(LABELS, users, table))
        for name, members in zip(pair.names, (pair.first, pair.second), strict=True):
            if not members.any():
                cause = f"no user is labelled {name.lower()}, so there is nothing to compare"
                raise InputError(cause, file=name_of(source, "labels"))
        if reposts:
            pairs.append(Pair(NEIGHBOURS, *(members @ reposts.matrix > 0 for members in (pair.first, pair.second))))
        elif labels is None and own.width:
            sides = (read_labels(own, column=name) for name in ("hate_neigh", "normal_neigh"))
            pairs.append(Pair(NEIGHBOURS, *(_split(NEIGHBOURS, users, side).first for side in sides)))
    if suspended is not None:
        pairs.append(_suspension(users, suspended))
    elif own.width:
        pairs.append(_split(SUSPENSION, users, read_labels(own, column="is_63_2")))
    if not pairs:
        raise InputError("give labels, or suspended users, or both")
    return pairs


def _paper_columns(features: UserTable) -> pl.DataFrame:
    """The columns that `read_features` leaves out of the paper's file, in one pass. Empty for any other table."""
    frames: Iterator[Any] = iter([features])
    if isinstance(features, str | PathLike) and (file := find_input(features)).size:
        frames = (batch.frame for batch in read_table_batches(file, names=_PAPER_COLUMNS))
    first = next(frames)
    if not set(getattr(first, "columns", ())) >= set(_PAPER_COLUMNS):
        return pl.DataFrame()
    return pl.concat(as_frame(frame[list(_PAPER_COLUMNS)], "features") for frame in chain([first], frames))


def _split(key: str, users: pl.Series, table: pl.DataFrame, *, rest: bool | None = None) -> Pair:
    places = places_in(table["user"], users)
    labels = table["label"].gather(places)
    labels = labels if rest is None else labels.set(places.is_null(), rest)
    return Pair(key, labels.fill_null(False).to_numpy(), (~labels).fill_null(False).to_numpy())


def _check_known(users: pl.Series, table: pl.DataFrame, file: str) -> None:
    if len(strangers := table["user"].filter(places_in(users, table["user"]).is_null())):
        more = f", nor have {len(strangers) - 1:,} more" * (len(strangers) > 1)
        cause = f"user {shown(strangers[0])} has no features{more}; were both made from the same archive?"
        raise InputError(cause, file=file)


def _suspension(users: pl.Series, source: Any) -> Pair:
    table, rest_is_active = read_suspended(source)
    pair = _split(SUSPENSION, users, table, rest=False if rest_is_active or table["label"].all() else None)
    name, listed, found = name_of(source, "suspended users"), int(table["label"].sum()), int(np.sum(pair.first))
    if not found or not pair.second.any():
        cause = f"{'none' if not found else 'every one'} of the users with features is suspended ({listed:,} listed)"
        raise InputError(f"{cause}, so there is nothing to compare", file=name)
    if found < listed:  # a platform's list covers more than any sample
        logging.getLogger(__name__).warning(
            "%s: %d of %d suspended users are not in the study", name, listed - found, listed
        )
    return pair
