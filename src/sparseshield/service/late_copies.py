"""Keeping out what was deleted, when a sender repeats it or its deletion has overtaken it."""

from sqlite3 import Connection

import polars as pl

from sparseshield.ledger import erasure
from sparseshield.ledger.database import fact
from sparseshield.posts import PostBatch
from sparseshield.service.clock import latest_true_time


def without_deleted(db: Connection, events: PostBatch) -> PostBatch:
    """What is dated after its deletion stays: a like that is made again, or all that an erased user does later.

    A stream in time order has nothing from before the latest deletion, and so costs no look-up.
    """
    if (latest := fact(db, erasure.LATEST_DELETION)) is None:
        return events

    def true(name: str) -> pl.Expr:
        return pl.when(pl.col(name) <= latest_true_time()).then(name)

    def is_gone(rows: pl.DataFrame, key: str, time: pl.Expr) -> pl.Series:
        """An undated row may be a copy of any deleted id, but is no older than an account's deletion."""
        is_account = key != "id"
        rows = rows.select(key, time=time, is_early=(time <= latest).fill_null(not is_account))
        if not rows["is_early"].any():
            return rows["is_early"]
        names = rows[key].filter(rows["is_early"]).drop_nulls().unique().to_list()
        if not (deleted := erasure.deletion_times(db, names, of_accounts=is_account)):
            return rows["is_early"] & False
        until = rows[key].replace_strict(deleted, default=None, return_dtype=pl.Int64)
        return rows["is_early"] & until.is_not_null() & (rows["time"] <= until).fill_null(True)

    posts, acts = events.posts, events.interactions
    gone_posts = is_gone(posts, "id", true("seen")) | is_gone(posts, "author", pl.coalesce(true("seen"), true("time")))
    gone_acts = acts["id"].is_in(posts["id"].filter(gone_posts).implode()).fill_null(False)
    for key in "id", "source", "target":
        gone_acts |= is_gone(acts, key, true("time"))
    return PostBatch(posts.filter(~gone_posts), acts.filter(~gone_acts), events.removals)
