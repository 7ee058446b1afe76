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


_MIDDLE_FROM = 0.6  # a quantile of the scores that flag nothing
_HIGH_FROM = 0.9
_MERGED_BANDS = {Band.MIDDLE.value: Band.LOW.value, Band.FLAGGED.value: Band.HIGH.value}
_FEWEST = 2  # drawn from each stratum, which lets its variance be estimated
_DRAWS_FOR_A_BAND = 8  # on average; a smaller sample gets fewer strata
_DRAWS_FOR_A_MERGED_BAND = 3
SMALLEST_SAMPLE = 10  # enough for the merged bands of a single group
_MIN_SHARE = 0.005  # of hate that a stratum is assumed to hold, however harmless its scores


def bands(posts: pl.DataFrame) -> pl.Series:
    """Return each post's `Band`."""
    unflagged = posts.filter(~pl.col.flagged)["hate"].drop_nulls()
    middle = unflagged.quantile(_MIDDLE_FROM, "lower") or 0.0
    high = unflagged.quantile(_HIGH_FROM, "lower") or 0.0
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
    """Merge the five bands into three: unscored, low and high."""
    return pl.col.band.replace(_MERGED_BANDS)


def stratify(posts: pl.DataFrame, size: int) -> pl.Series:
    """Return each post's stratum, by its `group` and `band`, or null if it has no text.

    There are as many strata as a sample of this size can serve. First bands are merged, and then the smallest groups.
    """
    is_counted = pl.col.band != Band.NO_TEXT.value
    counted = posts.filter(is_counted)
    band = pl.col.band
    group = pl.col.group
    if size < counted.height and counted.n_unique(["group", "band"]) * _DRAWS_FOR_A_BAND > size:
        band = merged_band()
        groups = counted.group_by("group").agg(pl.len(), strata=band.n_unique())
        groups = groups.sort("len", "group", descending=[True, False])
        most_strata = size // _DRAWS_FOR_A_MERGED_BAND
        if groups["strata"].sum() > most_strata:
            shared_count = counted.select(band.n_unique()).item()
            largest = groups.filter(pl.col.strata.cum_sum() <= most_strata - shared_count)
            group = pl.when(group.is_in(largest["group"].implode())).then(group)  # the others share the group null
    keys = posts.select(group=group, band=band)
    strata = keys.filter(posts.select(is_counted).to_series()).unique().sort("group", "band").with_row_index("stratum")
    return keys.join(strata, on=keys.columns, how="left", nulls_equal=True, maintain_order="left")["stratum"]


def size_for_every_group(posts: pl.DataFrame) -> int:
    """Return the size of the smallest sample in which each group has strata of its own."""
    counted = posts.filter(pl.col.band != Band.NO_TEXT.value)
    return counted.select("group", merged_band()).n_unique() * _DRAWS_FOR_A_MERGED_BAND


def draw(posts: pl.DataFrame, size: int, random: np.random.Generator) -> Counts:
    """Draw a simple random sample from each `stratum`, and return its rows in the order of labelling.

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
    """Return each stratum's claim on the sample.

    Half of the sample is shared equally among the groups, and half by their sizes. Within a group, half follows
    Neyman's rule with the mean score as a guess at the share of hate, and half the sizes, in case that guess is poor.
    """
    size = pl.col.len
    guess = pl.col.hate.fill_null(0).clip(_MIN_SHARE, 0.5)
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

    def claim(stratum: int) -> tuple[float, int]:
        return -weights[stratum] / (counts[stratum] + 0.5), stratum  # the heap gives the least first

    claims = [claim(stratum) for stratum in np.flatnonzero(counts < sizes).tolist()]
    heapq.heapify(claims)
    for _ in range(total - counts.sum()):
        _, stratum = heapq.heappop(claims)
        counts[stratum] += 1
        if counts[stratum] < sizes[stratum]:
            heapq.heappush(claims, claim(stratum))
    return counts
