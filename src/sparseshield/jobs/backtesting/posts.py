"""Which posts a backtest decides about."""

import polars as pl

from sparseshield.posts import PostBatch
from sparseshield.posts.archive import Archive
from sparseshield.posts.batch import ALIAS
from sparseshield.posts.events.keys import KeySet, quick_keys


def with_every_post(archive: Archive) -> Archive:
    """Add the posts that are known only because someone passed them on, dated by the first to do so."""
    ids = (posts[name] for posts in archive.frames("posts") for name in ("id", ALIAS) if name in posts)
    known = KeySet(quick_keys(column.drop_nulls()) for column in ids)
    first_passes = []
    for rows in archive.frames("interactions", "post", "source", "target", "passes_on", "time"):
        is_unseen = pl.Series(~known.has(quick_keys(rows["post"])))
        passes = rows.filter("passes_on", is_unseen, pl.col.source != pl.col.target).drop_nulls("time")
        first_passes.append(_earliest(passes.select(id="post", author="source", time="time")))
    unseen = pl.concat([PostBatch().posts, _earliest(pl.concat(first_passes))], how="diagonal")
    return archive.extended(PostBatch(unseen.with_columns(hate=pl.lit(None, pl.Float64))))


def _earliest(posts: pl.DataFrame) -> pl.DataFrame:
    return posts.sort("time", "author").unique("id", keep="first", maintain_order=True)


def with_flags(archive: Archive, *, all_posts: bool, share: float, seed: int) -> Archive:
    """Flag only the posts to decide about. They are drawn by a hash of each id, so no draw depends on other posts."""
    is_drawn = pl.col.id.hash(seed % 2**64) / 2.0**64 < share if share < 1 else pl.lit(True)

    def flag(posts: pl.DataFrame) -> pl.DataFrame:
        uses_own_flags = not all_posts and "flagged" in posts
        is_flagged = pl.col.flagged.fill_null(False) if uses_own_flags else pl.lit(all_posts)
        return posts.with_columns(flagged=is_flagged & is_drawn)

    return archive.changed("posts", flag)
