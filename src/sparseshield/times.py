"""Every moment is a whole number of microseconds since 1970 in UTC, and every duration one of microseconds."""

import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
FOREVER = 1 << 61  # longer than any history, yet two of them can be added
NO_DATE = -(1 << 62)  # stands for a missing date in an array, and sorts before every real one

Clock = Callable[[], int]

_CLOCK_SKEW = 5 * MINUTE  # by which another machine's clock may be ahead
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def machine_time() -> int:
    return time.time_ns() // 1000


def can_be_true(moment: int) -> bool:
    """Tell whether a moment has already come, allowing for clocks that differ."""
    return moment <= machine_time() + _CLOCK_SKEW


def duration(amount: float, unit: int) -> int:
    """Convert an amount of some unit to microseconds, with FOREVER as the most.

    >>> duration(1.5, SECOND), duration(float("inf"), DAY) == FOREVER
    (1500000, True)
    """
    return round(min(amount * unit, FOREVER))


def from_datetime(moment: datetime) -> int:
    """Convert a datetime to a moment. One without a zone is taken to be in UTC."""
    since = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH
    return since.days * DAY + since.seconds * SECOND + since.microseconds


def to_text(moment: int | None, *, whole_seconds: bool = False) -> str | None:
    """Write a moment in ISO 8601. A missing date gives None, and so does one outside the years 1 to 9999.

    >>> to_text(DAY), to_text(1500), to_text(1500, whole_seconds=True), to_text(NO_DATE)
    ('1970-01-02T00:00:00Z', '1970-01-01T00:00:00.001Z', '1970-01-01T00:00:00Z', None)
    """
    if moment is None:
        return None
    try:
        date = _EPOCH + timedelta(microseconds=moment)
    except OverflowError:
        return None
    precision = "seconds" if whole_seconds or not moment % SECOND else "milliseconds"
    return date.isoformat(timespec=precision).replace("+00:00", "Z")
