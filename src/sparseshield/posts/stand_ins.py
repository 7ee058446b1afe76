"""Posts for reposts that name none, as in a timed edge list."""

from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sparseshield.jit import kernel
from sparseshield.posts.archive import Archive
from sparseshield.posts.batch import PostBatch, joined
from sparseshield.times import DAY

_NEEDS_POST = pl.col.passes_on & pl.col.post.is_null()


def with_stand_in_posts(batch: PostBatch) -> PostBatch:
    """Make up a post id for each repost that has none.

    Rows with the same source, and the same `topic` if there is one, share a post for a day from the first of them.
    An undated row gets a post of its own.
    """
    interactions = batch.interactions
    if not interactions["post"].has_nulls():
        return batch
    rows = interactions.select(_NEEDS_POST).to_series().arg_true()
    if not len(rows):
        return batch
    names = [name for name in ("source", "topic") if name in interactions]
    unnamed = interactions[rows].select(pl.col(names).cast(pl.String), "time", "target", row=rows)
    unnamed = unnamed.with_columns(group=pl.struct(names).hash()).sort("group", "time", pl.col.target.cast(pl.String))
    starts = _starts_of_days(
        unnamed["group"].to_numpy(writable=True), unnamed["time"].fill_null(0).to_numpy(writable=True)
    )
    start = pl.when(pl.col.time.is_null()).then(pl.int_range(pl.len())).otherwise(pl.Series(starts))
    ids = unnamed.select(pl.concat_str(*names, start, separator="/", ignore_nulls=True)).to_series()
    if interactions["post"].dtype != pl.String:  # a compact batch
        ids = ids.hash()
    posts = interactions["post"].clone().scatter(unnamed["row"], ids)
    return replace(batch, interactions=interactions.with_columns(posts))


def with_stand_ins_throughout(archive: Archive) -> Archive:
    """Do the same for a whole archive. All rows that need a post are held in memory."""
    if not any(rows.select(_NEEDS_POST.any()).item() for rows in archive.frames("interactions", "passes_on", "post")):
        return archive
    unnamed = joined(PostBatch(interactions=rows.filter(_NEEDS_POST)) for rows in archive.frames("interactions"))
    named = archive.changed("interactions", lambda rows: rows.remove(_NEEDS_POST))
    return named.extended(with_stand_in_posts(unnamed))


@kernel
def _starts_of_days(groups: NDArray[np.uint64], times: NDArray[np.int64]) -> NDArray[np.int64]:
    starts = times.copy()
    for row in range(1, len(times)):
        if groups[row] == groups[row - 1] and times[row] - starts[row - 1] < DAY:
            starts[row] = starts[row - 1]
    return starts
