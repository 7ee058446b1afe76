"""Posts for reposts that name none, as in a timed edge list."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sparseshield.graph.network import frozen
from sparseshield.graph.user_ids import Users, number_keys
from sparseshield.jit import kernel

DAY = 86_400_000_000  # in microseconds, like every time


def with_stand_in_posts(interactions: pl.DataFrame) -> pl.DataFrame:
    """Rows with the same author and `topic`, if there is one, stand for one post for a day from the first of them.

    The rows are in time order. An undated row is a post of its own. A post's id is its author and a row number.
    """
    rows = (interactions["passes_on"] & interactions["post"].is_null()).arg_true()
    if not len(rows):
        return interactions
    unnamed = interactions.select(pl.selectors.by_name("source", "topic", "time", require_all=False))[rows]
    groups, _ = number_keys(unnamed.drop("time").cast(pl.String).hash_rows().to_numpy())
    dated = unnamed["time"].null_count()
    firsts = _first_of_day(groups[dated:], frozen(unnamed["time"][dated:].to_numpy()))
    ids = unnamed["source"].cast(pl.String) + "/" + pl.Series(np.r_[-1 - np.arange(dated), firsts]).cast(pl.String)
    posts = interactions["post"].clone()
    return interactions.with_columns(posts.scatter(rows, ids if posts.dtype == pl.String else ids.hash()))


@kernel
def _first_of_day(groups: Users, times: NDArray[np.int64]) -> Users:
    opened, firsts = np.full(groups.max() + 1 if len(groups) else 0, -1, np.int32), np.empty(len(groups), np.int32)
    for row, group in enumerate(groups):
        if opened[group] < 0 or times[row] - times[opened[group]] >= DAY:
            opened[group] = row
        firsts[row] = opened[group]
    return firsts
