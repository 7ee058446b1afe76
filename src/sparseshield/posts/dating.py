"""Dates that cannot be true: those still to come, and the zeros that stand for a missing date."""

import time

import polars as pl

from sparseshield.posts.log import ReadLog

_DAY = 86_400 * 10**6
_FIRST_YEAR_END, _CALENDAR_START = 365 * _DAY, 3652 * _DAY  # 1971 and 1980


def without_false_dates(
    posts: pl.DataFrame, interactions: pl.DataFrame, log: ReadLog
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Such rows become undated, so that they cannot move the window or fade what was learned.

    A simulated archive may lie in the future, run on into it without a day's gap, or count its time from zero.
    Its dates stay.
    """
    times, latest = pl.concat([posts["time"], interactions["time"]]), time.time_ns() // 1000 + _DAY
    if times.is_between(_FIRST_YEAR_END, latest).all() and not (posts["edited"] > latest).any():
        return posts, interactions
    middle = times.quantile(0.5, "lower")
    if middle is None or not _CALENDAR_START <= middle <= latest:
        return posts, interactions
    ahead = pl.concat([pl.Series([latest]), times.filter(times > latest).sort()])
    latest = ahead.filter(~(ahead.diff() > _DAY).fill_null(False).cum_max())[-1]
    is_false = ~pl.col.time.is_between(_FIRST_YEAR_END, latest)
    is_false_post = is_false & pl.col.seen.is_null()  # else it is decided by when it was seen
    count = posts.select(is_false_post.sum()).item() + interactions.select(is_false.sum()).item()
    log.unresolved["dates in the future or before 1971, taken as unknown"] += count
    posts = posts.with_columns(time=pl.when(is_false_post).then(None).otherwise("time"))
    return (
        posts.with_columns(edited=pl.when(pl.col.edited > latest).then(pl.col.time.fill_null(0)).otherwise("edited")),
        interactions.with_columns(time=pl.when(~is_false).then("time")),
    )
