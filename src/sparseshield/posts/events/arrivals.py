"""When an archive's events would have arrived, and in which order.

Dated events arrive at their dates, whatever the order of the input, and undated ones after them. Plain events have
`places` in their stream, which settle what their dates leave open.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sparseshield.growing import Records
from sparseshield.posts.batch import NO_PLACE
from sparseshield.posts.events.dates import Times
from sparseshield.posts.events.keys import Hashes
from sparseshield.posts.events.record import DELETION, ERASURE, POST, SEEN
from sparseshield.times import DAY, FOREVER, HOUR, NO_DATE

Rows = NDArray[np.int64]

NO_TURN = -1
# The last few events of an archive may be wrongly dated if they come after a long pause.
_OUTLIER_SHARE = 0.1
_OUTLIER_PAUSE = 14 * DAY
_POSTS_FIRST, _INTERACTIONS_NEXT, _REMOVALS_LAST = range(3)  # among events that arrive at one time


class Unordered(NamedTuple):
    """Events in the order of their rows."""

    events: Records
    places: Rows  # in their stream, or NO_PLACE


class Arrivals(NamedTuple):
    """When each event of an archive arrives."""

    times: Times  # of each event
    turns: Rows  # among events that arrive at one time, those with an earlier turn come first
    in_stream: Rows  # the events that have a place
    places: Rows  # the places of those, ascending


class _Outline(NamedTuple):
    """The little that must be known of all events at once."""

    dates: Times
    firsts: Rows  # the first versions that only their author has dated
    first_ids: Hashes
    in_stream: Rows
    places: Rows
    stream_ids: Hashes
    removals: Rows  # that have no place


def arrivals_of(batches: Callable[[], Iterable[Unordered]]) -> Arrivals:
    """Work out when each event arrives. Rows are numbered on through all batches.

    The batches are gone through twice at most, and only one is held at a time.
    """
    outline = _outline(batches())
    times = outline.dates
    if len(outline.firsts):
        _precede_reposts(outline, batches())
    by_place = np.argsort(outline.places, kind="stable")
    in_stream = outline.in_stream[by_place]
    places = outline.places[by_place]
    turns = np.full(len(times), NO_TURN)
    if len(in_stream):
        ids = outline.stream_ids[by_place]
        streamed = _in_stream_order(times[in_stream], ids)
        takes_turn = streamed != times[in_stream]
        if takes_turn.any() and not takes_turn.all():  # so do all other events with the same ids
            takes_turn |= np.isin(ids, ids[takes_turn & (ids != 0)])
        times[in_stream] = streamed
        turns[in_stream[takes_turn]] = places[takes_turn]
    is_undated = (times == NO_DATE) | (times == FOREVER)
    if is_undated.any():
        times[is_undated] = _last_usual_date(times[~is_undated]) + HOUR
        last = outline.removals[is_undated[outline.removals]]
        times[last] = times.max()
        turns[last] = FOREVER
    return Arrivals(times, turns, in_stream, places)


def arrival_order(
    batch: Unordered, arrivals: Times, turns: Rows, tie_breakers: Callable[[Rows], list[pl.Series]]
) -> Rows:
    """Return the rows sorted by arrival, then turn, then kind. `tie_breakers` is asked only if some still tie."""
    events, places = batch
    order = np.argsort(arrivals, kind="stable")
    ties = tied_places(arrivals[order])
    if len(ties):
        tied = order[ties]
        kinds = events["kind"][tied]
        is_removal = (kinds == DELETION) | (kinds == ERASURE)
        stages = np.select([kinds == POST, is_removal], [_POSTS_FIRST, _REMOVALS_LAST], _INTERACTIONS_NEXT)
        keys = [arrivals[tied], turns[tied], stages]
        order_so_far = np.lexsort(keys[::-1])
        still_tie = np.logical_and.reduce([np.diff(key[order_so_far]) == 0 for key in keys])
        if still_tie.any():
            copies = np.where(places[tied] != NO_PLACE, places[tied], events["digest"][tied])
            order_so_far = _order_by([*map(pl.Series, keys), *tie_breakers(tied), pl.Series(copies)])
        order[ties] = tied[order_so_far]
    return order


def _order_by(keys: list[pl.Series]) -> NDArray[np.int64]:
    frame = pl.DataFrame({str(place): key for place, key in enumerate(keys)})
    return frame.select(pl.arg_sort_by(frame.columns, maintain_order=True)).to_series().to_numpy()


def tied_places(ascending: Times) -> NDArray[np.int64]:
    """Return the indices of the values that equal a neighbour."""
    is_tied = np.zeros(len(ascending), np.bool_)
    is_tied[1:] = ascending[1:] == ascending[:-1]
    is_tied[:-1] |= is_tied[1:]
    return np.flatnonzero(is_tied)


def _outline(batches: Iterable[Unordered]) -> _Outline:
    outlines = []
    start = 0
    for events, places in batches:
        is_first = (events["kind"] == POST) & (events["version"] == NO_DATE) & (events["flags"] & SEEN == 0)
        has_place = places != NO_PLACE
        outline = _Outline(
            dates=_dates(events),
            firsts=start + np.flatnonzero(is_first),
            first_ids=events["id"][is_first],
            in_stream=start + np.flatnonzero(has_place),
            places=places[has_place],
            stream_ids=events["id"][has_place],
            removals=start + np.flatnonzero((events["kind"] >= DELETION) & ~has_place),
        )
        outlines.append(outline)
        start += len(events)
    return outlines[0] if len(outlines) == 1 else _Outline(*map(np.concatenate, zip(*outlines, strict=True)))


def _dates(events: Records) -> Times:
    return np.maximum(events["time"], events["version"])


def _precede_reposts(outline: _Outline, batches: Iterable[Unordered]) -> None:
    """Move each post back to the first event that names it, if its author gave it a later date or none."""
    ids, own_ids = np.unique(outline.first_ids, return_inverse=True)
    earliest = np.full(len(ids), FOREVER)
    for events, _ in batches:
        dates = _dates(events)
        is_naming = (events["post"] != 0) & (dates != NO_DATE)
        named = events["post"][is_naming]
        named_ids = np.searchsorted(ids, named) % len(ids)
        is_found = ids[named_ids] == named
        np.minimum.at(earliest, named_ids[is_found], dates[is_naming][is_found])
    own_dates = outline.dates[outline.firsts]
    is_late = earliest[own_ids] < np.where(own_dates == NO_DATE, FOREVER, own_dates)
    outline.dates[outline.firsts[is_late]] = earliest[own_ids[is_late]]


def _in_stream_order(dates: Times, ids: NDArray[np.uint64]) -> Times:
    """Return arrivals for a stream's events.

    An undated event comes with the latest date before it, and none overtakes an earlier one with the same id.
    """
    arrivals = np.where(dates == NO_DATE, np.maximum.accumulate(dates), dates)
    arrivals[arrivals == NO_DATE] = FOREVER
    by_id = np.flatnonzero(ids)
    by_id = by_id[np.argsort(ids[by_id], kind="stable")]
    is_new_id = ids[by_id][1:] != ids[by_id][:-1]
    overtakes = ~is_new_id & (np.diff(arrivals[by_id]) < 0)
    if not overtakes.any():
        return arrivals
    # Lifting each id's ranks above those of the ids before it lets one running maximum serve for all.
    values, ranks = np.unique(arrivals[by_id], return_inverse=True)
    lifts = np.append(0, np.cumsum(is_new_id)) * len(values)
    arrivals[by_id] = values[np.maximum.accumulate(ranks + lifts) - lifts]
    return arrivals


def _last_usual_date(dates: Times) -> int:
    """Return the last date, but for a few events long after the rest, whose dates may be wrong."""
    if not len(dates):
        return 0
    dates = np.sort(dates)
    dates = dates[np.append(True, np.diff(dates) > 0)]
    latest = dates[int((1 - _OUTLIER_SHARE) * (len(dates) - 1)) :]
    before_pauses = latest[:-1][np.diff(latest) >= _OUTLIER_PAUSE]
    return int(before_pauses[0] if len(before_pauses) else latest[-1])
