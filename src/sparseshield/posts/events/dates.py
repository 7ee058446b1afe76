"""The rules for dates: which cannot be true, and where the window stands."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sparseshield.growing import Records
from sparseshield.jit import inline
from sparseshield.posts.archive import Archive
from sparseshield.posts.events.record import UNDATED_EDIT
from sparseshield.posts.log import ReadLog
from sparseshield.times import DAY, NO_DATE, machine_time

Times = NDArray[np.int64]

VOTERS = 31  # the latest dated events, whose median says how far the stream is behind the clock
_FIRST_YEAR_END, _CALENDAR_START = 365 * DAY, 3652 * DAY  # 1971 and 1980


def without_false_dates(archive: Archive, log: ReadLog) -> Archive:
    """Dates still to come, and the zeros that stand for a missing date, become unknown.

    A simulated archive may lie in the future, run on into it without a day's gap, or count its time from zero.
    Its dates stay.
    """
    posts = archive.columns("posts", "time", "edited", "seen")
    interactions = archive.columns("interactions", "time")
    times = pl.concat([posts["time"], interactions["time"]])
    latest = machine_time() + DAY
    if times.is_between(_FIRST_YEAR_END, latest).all() and not (posts["edited"] > latest).any():
        return archive
    middle = times.quantile(0.5, "lower")
    if middle is None or not _CALENDAR_START <= middle <= latest:
        return archive
    ahead = pl.concat([pl.Series([latest]), times.filter(times > latest).sort()])
    latest = ahead.filter(~(ahead.diff() > DAY).fill_null(False).cum_max())[-1]
    is_false = ~pl.col.time.is_between(_FIRST_YEAR_END, latest)
    is_false_post = is_false & pl.col.seen.is_null()  # else it is decided by when it was seen
    count = posts.select(is_false_post.sum()).item() + interactions.select(is_false.sum()).item()
    log.unresolved["dates in the future or before 1971, taken as unknown"] += count
    post_time = pl.when(is_false_post).then(None).otherwise("time")
    edited = pl.when(pl.col.edited > latest).then(post_time.fill_null(0)).otherwise("edited")
    archive = archive.changed("posts", lambda rows: rows.with_columns(time=post_time, edited=edited))
    return archive.changed("interactions", lambda rows: rows.with_columns(time=pl.when(~is_false).then("time")))


def without_future_dates(events: Records, arrived: int) -> None:
    """The same for live events. A date that is ahead by less is a clock that runs fast, and still orders versions."""
    latest = arrived + DAY
    events["time"][events["time"] > latest] = NO_DATE
    is_false_edit = events["version"] > latest
    if is_false_edit.any():
        events["version"][is_false_edit] = NO_DATE
        events["flags"][is_false_edit] |= UNDATED_EDIT


@inline
def note_date(state: Any, lags: Times, date: int, arrived: int) -> None:
    """The window ends `state.lag` before the present: the median of the latest events' lags, so no one event moves it.

    Once enough have come, it only moves forward, and history that is sent late does not drag it back.
    """
    lag = max(arrived - date, 0)
    lags[state.votes % VOTERS] = lag
    state.votes += 1
    state.latest_date = max(state.latest_date, arrived - lag)
    is_settled = state.votes > VOTERS
    if is_settled and lag >= state.lag:
        return
    count = min(state.votes, VOTERS)
    for candidate in lags[:count]:
        below = 0
        not_above = 0
        for other in lags[:count]:
            below += other < candidate
            not_above += other <= candidate
        if below <= count // 2 < not_above:
            state.lag = min(state.lag, candidate) if is_settled else candidate
            return
