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

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def machine_time() -> int:
    return time.time_ns() // 1000


def can_be_true(moment: int) -> bool:
    """Whether it is not ahead of the machine's clock, or by no more than clocks differ."""
    return moment <= machine_time() + 5 * MINUTE


def duration(amount: float, unit: int) -> int:
    """
    >>> duration(1.5, SECOND), duration(float("inf"), DAY) == FOREVER
    (1500000, True)
    """
    return round(min(amount * unit, FOREVER))


def from_datetime(moment: datetime) -> int:
    """A time without a zone is in UTC."""
    since = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH
    return since.days * DAY + since.seconds * SECOND + since.microseconds


def to_text(moment: int | None, *, whole_seconds: bool = False) -> str | None:
    """None for a missing date, and for one that no calendar holds.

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
