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
_START_OF_1971 = 365 * DAY  # an earlier date is a zero that stands for a missing one
_START_OF_1980 = 3652 * DAY  # an archive that is mostly earlier counts its own time from zero


def without_false_dates(archive: Archive, log: ReadLog) -> Archive:
    """Make unknown the dates that are still to come, and the zeros that stand for a missing date.

    A simulated archive may lie in the future, run on into it without a day's gap, or count its time from zero.
    Its dates stay.
    """
    posts = archive.columns("posts", "time", "edited", "seen")
    interactions = archive.columns("interactions", "time")
    times = pl.concat([posts["time"], interactions["time"]])
    latest = machine_time() + DAY
    if times.is_between(_START_OF_1971, latest).all() and not (posts["edited"] > latest).any():
        return archive
    middle = times.quantile(0.5, "lower")
    if middle is None or not _START_OF_1980 <= middle <= latest:
        return archive
    ahead = pl.concat([pl.Series([latest]), times.filter(times > latest).sort()])
    is_after_gap = (ahead.diff() > DAY).fill_null(False).cum_max()
    latest = ahead.filter(~is_after_gap)[-1]
    is_false = ~pl.col.time.is_between(_START_OF_1971, latest)
    is_false_post = is_false & pl.col.seen.is_null()  # else it is decided by when it was seen
    count = posts.select(is_false_post.sum()).item() + interactions.select(is_false.sum()).item()
    log.unresolved["dates in the future or before 1971, taken as unknown"] += count
    post_time = pl.when(is_false_post).then(None).otherwise("time")
    edited = pl.when(pl.col.edited > latest).then(post_time.fill_null(0)).otherwise("edited")
    archive = archive.changed("posts", lambda rows: rows.with_columns(time=post_time, edited=edited))
    return archive.changed("interactions", lambda rows: rows.with_columns(time=pl.when(~is_false).then("time")))


def without_future_dates(events: Records, arrived: int) -> None:
    """Make unknown, in place, the dates of live events that are more than a day ahead.

    A date that is ahead by less comes from a clock that runs fast, and still puts versions in order.
    """
    latest = arrived + DAY
    events["time"][events["time"] > latest] = NO_DATE
    is_false_edit = events["version"] > latest
    if is_false_edit.any():
        events["version"][is_false_edit] = NO_DATE
        events["flags"][is_false_edit] |= UNDATED_EDIT


@inline
def note_date(state: Any, lags: Times, date: int, arrived: int) -> None:
    """Let an event's date vote on `state.lag`, which is how long before the present the window ends.

    The lag is the median of the latest events' lags, so no one event moves it. Once enough have voted, the window
    only moves forward, and history that is sent late does not drag it back.
    """
    lag = max(arrived - date, 0)
    lags[state.votes % VOTERS] = lag
    state.votes += 1
    state.latest_date = max(state.latest_date, arrived - lag)
    is_settled = state.votes > VOTERS
    if is_settled and lag >= state.lag:
        return
    count = min(state.votes, VOTERS)
    for candidate in lags[:count]:  # the median by counting, since a lean kernel cannot make a sorted copy
        below = 0
        not_above = 0
        for other in lags[:count]:
            below += other < candidate
            not_above += other <= candidate
        if below <= count // 2 < not_above:
            state.lag = min(state.lag, candidate) if is_settled else candidate
            return
