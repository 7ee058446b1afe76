"""Which posts a backtest decides about."""

from dataclasses import replace

import polars as pl

from sparseshield.posts import PostBatch
from sparseshield.posts.batch import ALIAS


def with_every_post(archive: PostBatch) -> PostBatch:
    """Add the posts that are known only because someone passed them on, dated by the first to do so."""
    known = pl.concat(archive.posts[name] for name in ("id", ALIAS) if name in archive.posts)
    is_unseen = ~pl.col.post.is_in(known.implode())
    passes = archive.interactions.filter("passes_on", is_unseen, pl.col.source != pl.col.target).drop_nulls("time")
    firsts = passes.sort("time", "source").unique("post", keep="first", maintain_order=True)
    unseen = firsts.select(id="post", author="source", time="time")
    return replace(archive, posts=pl.concat([archive.posts, unseen], how="diagonal"))


def with_flags(archive: PostBatch, *, all_posts: bool, share: float, seed: int) -> PostBatch:
    """A sample is drawn by a hash of each id, so that no post's lot depends on the others."""
    is_flagged = pl.lit(True) if all_posts else pl.col.flagged.fill_null(False)
    is_drawn = pl.col.id.hash(seed % 2**64) / 2.0**64 < share if share < 1 else pl.lit(True)
    return replace(archive, posts=archive.posts.with_columns(flagged=is_flagged & is_drawn))
