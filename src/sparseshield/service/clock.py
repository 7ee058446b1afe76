"""The stream's own time, by which the window slides."""

import time
from sqlite3 import Connection

import numpy as np
import polars as pl

from sparseshield.ledger.chunks import ARRIVAL
from sparseshield.ledger.database import fact, set_fact
from sparseshield.posts import PostBatch

_SKEW = 300 * 10**6  # a date further ahead of the machine's clock is false
_MANY_DATES, _STRAY_GAP = 20, 7 * 86_400 * 10**6
_DELAY = "clock delay"


def wall_time() -> int:
    return time.time_ns() // 1000


def latest_true_time() -> int:
    return wall_time() + _SKEW


def can_be_true(time_us: int) -> bool:
    return time_us <= latest_true_time()


class Clock:
    """The latest date that events have carried, running on by itself between them, and never ahead of the machine's.

    So an archive from any year can be replayed, and a date in the future moves nothing. Times are microseconds.
    """

    def __init__(self, db: Connection) -> None:
        self._delay: int | None = fact(db, _DELAY)

    def now(self) -> int:
        return wall_time() - (self._delay or 0)

    def save(self, db: Connection) -> None:
        set_fact(db, _DELAY, self._delay)

    def dated(self, events: PostBatch) -> PostBatch:
        """Move on to the batch's latest date. Missing and false dates become the present.

        Each post also gets `shown`, when it first reached feeds: a post that arrives now is new, whatever its date.
        """
        wall, before = wall_time(), None if self._delay is None else self.now()
        if (latest := latest_time(events)) is not None:
            self._delay = max(wall - max(latest, before or latest), 0)
        elif self._delay is None and (events.posts.height or events.interactions.height):
            self._delay = 0
        now = wall - (self._delay or 0)

        def true(name: str) -> pl.Expr:
            return pl.col(name).clip(upper_bound=now)

        time, shown = (
            true("time").fill_null(now),
            pl.coalesce("seen", pl.max_horizontal("time", pl.lit(before, pl.Int64))),
        )
        edited = pl.col.edited.clip(upper_bound=wall)  # it orders a post's versions, and may lie ahead of the stream
        posts = events.posts.with_columns(time, true("seen"), edited).with_columns(shown=shown)
        return PostBatch(posts, events.interactions.with_columns(time), events.removals.with_columns(time))


def latest_time(events: PostBatch) -> int | None:
    """Of those that can be true. In an old archive, one date long after many others would empty the window."""
    series = events.posts.select(ARRIVAL).to_series(), events.interactions["time"], events.removals["time"]
    times = np.unique(pl.concat(series).drop_nulls().to_numpy())
    times = times[times <= latest_true_time()]
    is_stray = len(times) >= _MANY_DATES and times[-2] + _STRAY_GAP < times[-1] < wall_time() - _STRAY_GAP
    return int(times[-1 - is_stray]) if len(times) else None
