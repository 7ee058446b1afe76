"""Dividing posts into strata by group and score, and drawing a sample from each."""

import heapq
from enum import IntEnum

import numpy as np
import polars as pl
from numpy.typing import NDArray

Counts = NDArray[np.int64]


class Band(IntEnum):
    """A range of scores."""

    NO_TEXT = 0  # nobody could label these, so they are counted apart
    UNSCORED = 1
    LOW = 2
    MIDDLE = 3
    HIGH = 4
    FLAGGED = 5


_MIDDLE_FROM, _HIGH_FROM = 0.6, 0.9  # quantiles of the scores that flag nothing
_MERGED_BANDS = {Band.MIDDLE.value: Band.LOW.value, Band.FLAGGED.value: Band.HIGH.value}
_FEWEST = 2  # drawn from each stratum, which lets its variance be estimated
_DRAWS_FOR_A_BAND, _DRAWS_FOR_A_MERGED_BAND = 8, 3  # on average; a smaller sample gets fewer strata
SMALLEST_SAMPLE = 10  # enough for the merged bands of a single group
_LEAST_SHARE = 0.005  # of hate that a stratum is assumed to hold, however harmless its scores


def bands(posts: pl.DataFrame) -> pl.Series:
    passed = posts.filter(~pl.col.flagged)["hate"].drop_nulls()
    middle, high = (passed.quantile(share, "lower") or 0.0 for share in (_MIDDLE_FROM, _HIGH_FROM))
    band = (
        pl.when(pl.col.hate.is_null() & ~pl.col.has_text)
        .then(Band.NO_TEXT.value)
        .when(pl.col.hate.is_null())
        .then(Band.UNSCORED.value)
        .when("flagged")
        .then(Band.FLAGGED.value)
        .when(pl.col.hate > high)
        .then(Band.HIGH.value)
        .when(pl.col.hate > middle)
        .then(Band.MIDDLE.value)
        .otherwise(Band.LOW.value)
    )
    return posts.select(band=band.cast(pl.UInt8)).to_series()


def merged_band() -> pl.Expr:
    """Three in place of five: unscored, low and high."""
    return pl.col.band.replace(_MERGED_BANDS)


def stratify(posts: pl.DataFrame, size: int) -> pl.Series:
    """Each post's stratum, by its `group` and `band`, or null if it has no text.

    There are as many strata as a sample of this size can serve. First bands are merged, and then the smallest groups.
    """
    is_counted = pl.col.band != Band.NO_TEXT.value
    counted = posts.filter(is_counted)
    level, block = pl.col.band, pl.col.group
    if size < counted.height and counted.n_unique(["group", "band"]) * _DRAWS_FOR_A_BAND > size:
        level = merged_band()
        groups = counted.group_by("group").agg(pl.len(), strata=level.n_unique())
        groups = groups.sort("len", "group", descending=[True, False])
        most = size // _DRAWS_FOR_A_MERGED_BAND
        if groups["strata"].sum() > most:
            own = groups.filter(pl.col.strata.cum_sum() <= most - counted.select(level.n_unique()).item())
            block = pl.when(block.is_in(own["group"].implode())).then(block)
    keys = posts.select(block=block, level=level)
    strata = keys.filter(posts.select(is_counted).to_series()).unique().sort("block", "level").with_row_index("stratum")
    return keys.join(strata, on=keys.columns, how="left", nulls_equal=True, maintain_order="left")["stratum"]


def size_for_every_group(posts: pl.DataFrame) -> int:
    """The smallest sample in which each group has strata of its own."""
    counted = posts.filter(pl.col.band != Band.NO_TEXT.value)
    return counted.select("group", merged_band()).n_unique() * _DRAWS_FOR_A_MERGED_BAND


def draw(posts: pl.DataFrame, size: int, random: np.random.Generator) -> Counts:
    """The rows of a simple random sample from each `stratum`, in the order in which they are to be labelled.

    One post of each stratum comes first, so that a sheet that is only begun leaves none out. Both parts are shuffled.
    """
    rows = posts.with_row_index("row").drop_nulls("stratum")
    strata = rows.group_by("stratum").agg("row", pl.len(), pl.col.group.min(), pl.col.hate.mean()).sort("stratum")
    counts = allocate(strata["len"].to_numpy().astype(np.int64), _weights(strata), size)
    drawn = [
        random.choice(members.to_numpy(), count, replace=False)
        for members, count in zip(strata["row"], counts, strict=True)
    ]
    firsts = [members[0] for members in drawn]
    others = np.concatenate([members[1:] for members in drawn])
    return np.concatenate([random.permutation(firsts), random.permutation(others)]).astype(np.int64)


def _weights(strata: pl.DataFrame) -> NDArray[np.float64]:
    """Each stratum's claim on the sample.

    Half of the sample is shared equally among the groups, and half by their sizes. Within a group, half follows
    Neyman's rule with the mean score as a guess at the share of hate, and half the sizes, in case that guess is poor.
    """
    size = pl.col.len
    guess = pl.col.hate.fill_null(0).clip(_LEAST_SHARE, 0.5)
    neyman = size * (guess * (1 - guess)).sqrt()
    within_group = (neyman / neyman.sum()).over("group") + (size / size.sum()).over("group")
    of_group = 1 / pl.col.group.n_unique() + size.sum().over("group") / size.sum()
    return strata.select(within_group * of_group).to_series().to_numpy()


def allocate(sizes: Counts, weights: NDArray[np.float64], total: int) -> Counts:
    """Share out the draws in proportion to the weights, by Webster's method, but never more than a stratum has.

    >>> allocate(np.array([100, 100, 3]), np.array([3.0, 1.0, 9.0]), 23).tolist()
    [15, 5, 3]
    """
    if total >= sizes.sum():
        return sizes
    counts = np.minimum(sizes, _FEWEST)
    claims = [(-weights[at] / (counts[at] + 0.5), at) for at in np.flatnonzero(counts < sizes)]
    heapq.heapify(claims)
    for _ in range(total - counts.sum()):
        _, at = heapq.heappop(claims)
        counts[at] += 1
        if counts[at] < sizes[at]:
            heapq.heappush(claims, (-weights[at] / (counts[at] + 0.5), at))
    return counts
