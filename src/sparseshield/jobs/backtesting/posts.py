"""Which posts a backtest decides about."""

import polars as pl

from sparseshield.graph.history import END_OF_TIME, History

_COLUMNS = ("id", "author", "time", "seen", "edited")


def every_post(posts: pl.DataFrame, history: History, others: pl.Series) -> pl.DataFrame:
    """The archive's own posts, and those known only because someone passed them on, dated by the first to do so.

    `others` are the ids of posts that the archive has but that are out of scope.
    """
    passed_on = history.frame.filter("passes_on", pl.col.time < END_OF_TIME, ~pl.col.post.is_in(others.implode()))
    unseen = passed_on.unique("post", keep="first", maintain_order=True).select(id="post", author="source", time="time")
    own = posts.select(_COLUMNS).with_columns(edited=pl.lit(None, pl.Int64))  # the text plays no part
    return pl.concat([own, unseen], how="diagonal")


def sampled(posts: pl.DataFrame, share: float, seed: int) -> pl.DataFrame:
    """By a hash of each id, so that no post's lot depends on the others."""
    return posts if share == 1 else posts.filter(pl.col.id.hash(seed % 2**64) / 2.0**64 < share)
