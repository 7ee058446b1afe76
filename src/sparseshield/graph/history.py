"""Interactions in time order, laid over the edges that they make."""

from dataclasses import dataclass
from datetime import date, datetime

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sparseshield.errors import InputError
from sparseshield.graph.network import Mask, Offsets, group_by_tail
from sparseshield.graph.user_ids import Users, number_ids, number_keys
from sparseshield.posts import PostBatch
from sparseshield.tables import Table, to_times

Times = NDArray[np.int64]
Moment = datetime | date | str | float

END_OF_TIME = 1 << 62  # where undated events go, so that no dated decision can learn from them
NEVER = END_OF_TIME + 1


@dataclass(frozen=True)
class Scope:
    """Which events count: those from `since` up to but not including `until`, in a language."""

    since: Moment | None = None
    until: Moment | None = None
    language: str | None = None

    def select(self, events: pl.DataFrame) -> pl.DataFrame:
        tests = []
        if self.since is not None:
            tests.append(pl.col("time") >= to_microseconds(self.since))
        if self.until is not None:
            tests.append(pl.col("time") < to_microseconds(self.until))
        if self.language is not None:
            code = pl.col("language").cast(pl.String).str.to_lowercase().str.extract("^([a-z]+)")
            tests.append(code == self.language.lower().split("-")[0])
        for column in {name for test in tests for name in test.meta.root_names()}:
            if column not in events.columns:
                raise InputError(f"cannot filter by {column}, because the input does not give it")
        return events.filter(tests) if tests else events


def to_microseconds(moment: Moment) -> int:
    """Any spelling that a table may use. A time without a zone is in UTC.

    >>> to_microseconds("1970-01-02")
    86400000000
    """
    table = Table("", pl.DataFrame({"time": [str(moment)]}), pl.Series([0]))
    try:
        return to_times(table, "time", required=True)[0]
    except InputError:
        raise InputError(f"{str(moment)!r} is not a clear time; write it as 2026-03-31 or 2026-03-31T18:00Z") from None


def to_text(time: int | None) -> str | None:
    if time is None or time >= END_OF_TIME:
        return None
    return f"{np.datetime_as_string(np.datetime64(time, 'us'), 'ms' if time % 1_000_000 else 's')}Z"


@dataclass(frozen=True)
class History:
    """Users are numbered, and each row's edges placed, by first appearance: later events change nothing earlier."""

    users: pl.Series
    offsets: Offsets
    tails: Users
    heads: Users

    # For each interaction between two users, in time order:
    events: pl.DataFrame
    times: Times
    edges: Users
    passes_on: Mask
    removed: Times  # NEVER unless it was undone

    # For each post by one of the users, in time order:
    post_times: Times
    post_authors: Users

    @classmethod
    def of(cls, archive: PostBatch) -> "History":
        events = _undated_last(archive.interactions.filter(pl.col("source") != pl.col("target")))
        posts = _undated_last(archive.posts.select("author", "time").drop_nulls("author"))
        ids, numbers = number_ids(pl.concat([events["source"], events["target"], posts["author"]]))
        pairs, authors = numbers[: 2 * len(events)].reshape(2, -1).T.ravel(), numbers[2 * len(events) :]
        renumbered, first_rows = number_keys(pairs.astype(np.uint64))
        places = np.full(len(ids), -1, np.int32)
        places[pairs[first_rows]] = np.arange(len(first_rows))
        users, authors = ids.gather(pairs[first_rows]).cast(pl.String), places[authors]

        edge_numbers, first_events = number_keys(renumbered.view(np.uint64))
        tails, heads = renumbered.reshape(-1, 2)[first_events].T
        offsets, order = group_by_tail(len(users), tails)
        slots = np.empty(len(order), np.int32)
        slots[order] = np.arange(len(order))
        return cls(
            users=users,
            offsets=offsets,
            tails=tails[order],
            heads=heads[order],
            events=events,
            times=events["time"].to_numpy(),
            edges=slots[edge_numbers],
            passes_on=events["passes_on"].to_numpy(),
            removed=events["removed"].fill_null(NEVER).to_numpy() if "removed" in events else np.empty(0, np.int64),
            post_times=posts["time"].to_numpy()[authors >= 0],
            post_authors=authors[authors >= 0],
        )


def _undated_last(frame: pl.DataFrame) -> pl.DataFrame:
    """A merged batch is in time order, with its undated rows first."""
    undated = frame["time"].null_count()
    return pl.concat([frame[undated:], frame[:undated].with_columns(time=pl.lit(END_OF_TIME, pl.Int64))])
