"""The rules for dates: which cannot be true, when an archive's events arrive, and where the window stands."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sparseshield.growing import Records
from sparseshield.jit import inline
from sparseshield.posts.batch import PostBatch
from sparseshield.posts.events.record import DELETION, ERASURE, POST, SEEN, UNDATED_EDIT
from sparseshield.posts.log import ReadLog
from sparseshield.times import DAY, FOREVER, HOUR, NO_DATE, machine_time

Times = NDArray[np.int64]

VOTERS = 31  # the latest dated events, whose median says how far the stream is behind the clock
_FIRST_YEAR_END, _CALENDAR_START = 365 * DAY, 3652 * DAY  # 1971 and 1980
_STRAY_SHARE, _STRAY_GAP = 0.1, 14 * DAY


def without_false_dates(archive: PostBatch, log: ReadLog) -> PostBatch:
    """Dates still to come, and the zeros that stand for a missing date, become unknown.

    A simulated archive may lie in the future, run on into it without a day's gap, or count its time from zero.
    Its dates stay.
    """
    posts, interactions = archive.posts, archive.interactions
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
    posts = posts.with_columns(time=pl.when(is_false_post).then(None).otherwise("time"))
    posts = posts.with_columns(
        edited=pl.when(pl.col.edited > latest).then(pl.col.time.fill_null(0)).otherwise("edited")
    )
    return replace(archive, posts=posts, interactions=interactions.with_columns(time=pl.when(~is_false).then("time")))


def without_future_dates(events: Records, arrived: int) -> None:
    """The same for live events. A date that is ahead by less is a clock that runs fast, and still orders versions."""
    latest = arrived + DAY
    events["time"][events["time"] > latest] = NO_DATE
    is_false_edit = events["version"] > latest
    if is_false_edit.any():
        events["version"][is_false_edit] = NO_DATE
        events["flags"][is_false_edit] |= UNDATED_EDIT


def arrival_order(
    events: Records, places: Times, tie_breakers: Callable[[NDArray[np.int64]], list[pl.Series]]
) -> tuple[NDArray[np.int64], Times]:
    """The order in which events would have come, and when each would have.

    Dated events arrive at their dates, whatever the order of the input, and undated ones after them. Plain events
    have `places` in their stream, which settle what their dates leave open.
    """
    dates = np.maximum(events["time"], events["version"])
    _precede_reposts(events, dates)
    arrivals = np.where(dates == NO_DATE, FOREVER, dates)
    turns = np.full(len(events), -1)
    in_stream = np.flatnonzero(places >= 0)
    if len(in_stream):
        in_stream = in_stream[np.argsort(places[in_stream], kind="stable")]
        streamed = _in_stream_order(dates[in_stream], events["id"][in_stream])
        arrivals[in_stream] = streamed
        takes_turn = streamed != dates[in_stream]
        if takes_turn.any() and not takes_turn.all():
            ids = events["id"][in_stream]
            takes_turn |= np.isin(ids, ids[takes_turn & (ids != 0)])
        turns[in_stream[takes_turn]] = places[in_stream[takes_turn]]
    is_undated = arrivals == FOREVER
    if is_undated.any():
        arrivals[is_undated] = _last_usual_date(arrivals[~is_undated]) + HOUR
        is_last = is_undated & (events["kind"] >= DELETION) & (places < 0)
        arrivals[is_last] = arrivals.max()
        turns[is_last] = FOREVER

    order = np.argsort(arrivals, kind="stable")
    ties = tied_places(arrivals[order])
    if len(ties):
        tied = order[ties]
        kinds = events["kind"][tied]
        stages = np.where(kinds == POST, 0, np.where((kinds == DELETION) | (kinds == ERASURE), 2, 1))
        keys = [arrivals[tied], turns[tied], stages]
        order_so_far = np.lexsort(keys[::-1])
        if np.logical_and.reduce([np.diff(key[order_so_far]) == 0 for key in keys]).any():
            copies = np.where(places[tied] >= 0, places[tied], events["digest"][tied])
            order_so_far = _order_by([*map(pl.Series, keys), *tie_breakers(tied), pl.Series(copies)])
        order[ties] = tied[order_so_far]
    return order, arrivals


def _order_by(keys: list[pl.Series]) -> NDArray[np.int64]:
    frame = pl.DataFrame({str(place): key for place, key in enumerate(keys)})
    return frame.select(pl.arg_sort_by(frame.columns, maintain_order=True)).to_series().to_numpy()


def tied_places(ascending: Times) -> NDArray[np.int64]:
    is_tied = np.zeros(len(ascending), np.bool_)
    is_tied[1:] = ascending[1:] == ascending[:-1]
    is_tied[:-1] |= is_tied[1:]
    return np.flatnonzero(is_tied)


def _precede_reposts(events: Records, dates: Times) -> None:
    """No post is later than the first event that names it, whatever date its author gave it."""
    firsts = np.flatnonzero((events["kind"] == POST) & (events["version"] == NO_DATE) & (events["flags"] & SEEN == 0))
    naming = np.flatnonzero((events["post"] != 0) & (dates != NO_DATE))
    if not len(firsts) or not len(naming):
        return
    ids, own_ids = np.unique(events["id"][firsts], return_inverse=True)
    named_ids = np.searchsorted(ids, events["post"][naming]) % len(ids)
    is_found = ids[named_ids] == events["post"][naming]
    earliest = np.full(len(ids), FOREVER)
    np.minimum.at(earliest, named_ids[is_found], dates[naming[is_found]])
    own_dates = np.where(dates[firsts] == NO_DATE, FOREVER, dates[firsts])
    is_late = earliest[own_ids] < own_dates
    dates[firsts[is_late]] = earliest[own_ids[is_late]]


def _in_stream_order(dates: Times, ids: NDArray[np.uint64]) -> Times:
    """An undated event comes with the latest date before it, and none overtakes an earlier one with the same id."""
    arrivals = np.where(dates == NO_DATE, np.maximum.accumulate(dates), dates)
    arrivals[arrivals == NO_DATE] = FOREVER
    by_id = np.flatnonzero(ids)
    by_id = by_id[np.argsort(ids[by_id], kind="stable")]
    is_new_id = ids[by_id][1:] != ids[by_id][:-1]
    if not (~is_new_id & (np.diff(arrivals[by_id]) < 0)).any():
        return arrivals
    # Lifting each id's ranks above those of the ids before it lets one running maximum serve for all.
    values, ranks = np.unique(arrivals[by_id], return_inverse=True)
    lifts = np.append(0, np.cumsum(is_new_id)) * len(values)
    arrivals[by_id] = values[np.maximum.accumulate(ranks + lifts) - lifts]
    return arrivals


def _last_usual_date(dates: Times) -> int:
    """The last date, but for a few events long after the rest, whose dates may be wrong."""
    if not len(dates):
        return 0
    dates = np.sort(dates)
    dates = dates[np.append(True, np.diff(dates) > 0)]
    latest = dates[int((1 - _STRAY_SHARE) * (len(dates) - 1)) :]
    before_pauses = latest[:-1][np.diff(latest) >= _STRAY_GAP]
    return int(before_pauses[0] if len(before_pauses) else latest[-1])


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
