"""The dates of plain events. The usual spellings are read at once, and any others as a table's column."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import polars as pl

from sparseshield.tables import Table, to_times
from sparseshield.times import SECOND, from_datetime

_ISO = re.compile(r"(19|20)\d\d-\d\d-\d\d([T ]\d\d:\d\d|$)")
_CLOCK_ALONE = re.compile(r"\d\d?:\d\d")
_FIRST_SECOND = 1e8  # a number is a Unix time if it falls between 1973 and 2286
_LAST_SECOND = 1e10


def usual_date(value: object) -> int | None:
    """Read an ISO 8601 date, or Unix seconds or milliseconds. Return None for anything else.

    >>> usual_date("2001-09-09T01:46:40Z"), usual_date(1e9), usual_date(10**12), usual_date("31/01/2024")
    (1000000000000000, 1000000000000000, 1000000000000000, None)
    """
    if isinstance(value, str):
        try:
            return from_datetime(datetime.fromisoformat(value)) if _ISO.match(value) else None
        except ValueError:
            return None
    if isinstance(value, int | float):
        if _FIRST_SECOND <= value < _LAST_SECOND:
            return round(value * SECOND)
        if _FIRST_SECOND * 1000 <= value < _LAST_SECOND * 1000:
            return round(value * 1000)
    return None


def is_whole_day(value: object) -> bool:
    return isinstance(value, str) and len(value) <= len("2024-01-31")


@dataclass
class _Unread:
    """Holds the place of a date in the rows, until it is resolved."""

    text: str
    line: int
    date: int | None = None


class Dates:
    """Reads one file's dates. Unusual ones wait, since only a later line may show if 01/02/2024 has the day first."""

    def __init__(self, file: str) -> None:
        self._file = file
        self._unread: dict[str, list[_Unread]] = defaultdict(list)  # by key
        self._notes: dict[tuple[str, str], bool] = {}

    def read(self, value: object, day: object, key: str, line: int) -> object:
        """Return the date, or a placeholder that `resolve` replaces with it. `day` completes a time of day."""
        date = usual_date(value)
        if date is not None:
            return date
        text = str(value).strip()
        if day is not None and _CLOCK_ALONE.match(text):
            text = f"{day} {text}"
        if not text:
            return None
        unread = _Unread(text, line)
        self._unread[key].append(unread)
        return unread

    def resolve(self, lists: Iterable[list[Any]]) -> None:
        """Replace each placeholder in these lists with its date."""
        if not self._unread:
            return
        for key, cells in self._unread.items():
            column = pl.DataFrame({key: [cell.text for cell in cells]})
            table = Table(self._file, column, pl.Series([cell.line for cell in cells]), notes=self._notes)
            for cell, date in zip(cells, to_times(table, key), strict=True):
                cell.date = date
        self._unread.clear()
        for values in lists:
            values[:] = [value.date if type(value) is _Unread else value for value in values]
