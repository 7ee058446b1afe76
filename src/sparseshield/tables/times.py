"""Times from the text of a column, as microseconds since 1970 in UTC."""

from dataclasses import replace

import polars as pl

from sparseshield.tables.cells import blanked, without_missing
from sparseshield.tables.constants import constant
from sparseshield.tables.table import Table

_REMEDY = "write times like 2024-01-31 18:00:00"
_UNIX = r"^-?[0-9]+([.,][0-9]+)?([eE]\+?[0-9]+)?$"
_COMPACT_DATE = r"^(19|20)[0-9]{2}(0[1-9]|1[0-2])(0[1-9]|[12][0-9]|3[01])([0-9]{6})?$"
_SPREADSHEET_DAYS = (30_000, 60_000)  # 1982 to 2064
_YEARS = (1900, 2100)
_CLOCKS = (" %H:%M:%S%.f", " %H:%M:%S%.f%#z", " %H:%M", " %H:%M%#z", " %I:%M:%S %p", " %I:%M %p", "")
_FORMATS = (
    *(date + clock for date in ("%Y-%m-%d", "%d %B %Y") for clock in _CLOCKS),
    "%B %d %H:%M:%S%#z %Y",  # Twitter
    "%Y%m%d",
    "%Y%m%d%H%M%S",
)
_RESPELLINGS = (
    (r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ", ""),
    (r"([0-9])T([0-9])", "$1 $2"),
    (r"[,\s]+", " "),
    (r"(?i) ?(Z|UTC|GMT)$", ""),
    (r" ([-+][0-9]{2}:?[0-9]{2})", "$1"),
    (r"^([0-9]{1,2}[-/.]([0-9]{1,2}|[A-Za-z]{3})[-/.])([0-6][0-9])( |$)", "${1}20$3$4"),
    (r"^([0-9]{1,2}[-/.]([0-9]{1,2}|[A-Za-z]{3})[-/.])([7-9][0-9])( |$)", "${1}19$3$4"),
    (r"^([0-9]{4})/([0-9]{1,2})/", "$1-$2-"),
    (r"^([0-9]{1,2})\.([0-9]{1,2})\.([0-9]{4})", "$3-$2-$1"),
    (r"^([0-9]{1,2})-([A-Za-z]+)-", "$1 $2 "),
    (r"^([A-Za-z]+) ([0-9]{1,2}) ([0-9]{4})", "$2 $1 $3"),
)
_CLOCK_ALONE = r"^[0-9]{1,2}:[0-9]{2}"
_DAY_AND_MONTH = r"^([0-9]{1,2})[-/]([0-9]{1,2})[-/]([0-9]{4})"


def to_times(table: Table, column: str, *, required: bool = False) -> pl.Series:
    """Int64 times, from Unix seconds, milli-, micro- or nanoseconds, ISO 8601 and common spellings.

    A time without a zone is in UTC. An empty cell, `NA` and the like are null, or a fault if a time is `required`.
    """
    table = _with_both_halves(table, column)
    cells = table.frame[column]
    times = _from_unix(table, column, cells)
    if times.null_count() > cells.null_count():
        times = times.fill_null(_from_iso(cells))
    if times.null_count() > cells.null_count():
        cells = without_missing(cells)
        times = times.fill_null(_from_spellings(table, column, cells.set(times.is_not_null(), None)))
        table.reject(cells.is_not_null() & times.is_null(), column, f"is not a time; {_REMEDY}, or as Unix seconds")
    if required and times.has_nulls():
        table.reject(times.is_null(), column, "gives no time; fill it in or remove the row")
    return times.alias(column)


def _with_both_halves(table: Table, column: str) -> Table:
    """The time of day may stand in one column, and the date in another."""
    first = table.frame[column].head(100).drop_nulls()
    if not first.str.contains(_CLOCK_ALONE).any() or not (day := table.find(["date", "day"])) or day == column:
        return table
    whole = pl.concat_str(day, column, separator=" ", ignore_nulls=True).replace("", None)
    return replace(table, frame=table.frame.with_columns(whole.alias(column)))


def _from_unix(table: Table, column: str, cells: pl.Series) -> pl.Series:
    whole = cells.cast(pl.Int64, strict=False)
    number = whole.cast(pl.Float64)
    if whole.null_count() > cells.null_count() and (is_unix := cells.str.contains(_UNIX)).any():
        number = blanked(cells, ~is_unix).str.replace(",", ".").cast(pl.Float64)
    if not number.count():
        return whole
    if not table.notes.get((column, "unix")):
        if cells.filter(number.is_not_null()).str.contains(_COMPACT_DATE).all():
            return constant(None, pl.Int64(), len(whole))
        if number.is_between(*_SPREADSHEET_DAYS).all():
            table.reject(number.is_not_null(), column, f"may be seconds or a spreadsheet's count of days; {_REMEDY}")
        if number.is_between(*_YEARS).all():
            table.reject(number.is_not_null(), column, f"may be seconds or a year; {_REMEDY}")
        table.notes[column, "unix"] = True
    # Each unit is told by its size: 1e11 seconds is the year 5138, and 1e11 milliseconds 1973.
    size = pl.lit(number).abs()
    scale = pl.when(size < 1e11).then(1e6).when(size < 1e14).then(1e3).when(size < 1e17).then(1.0).otherwise(1e-3)
    rounded = (scale * number).round().cast(pl.Int64, strict=False)
    return pl.select(pl.coalesce(pl.when(size >= 1e17).then(whole // 1000), rounded)).to_series()


def _from_iso(cells: pl.Series) -> pl.Series:
    """The commonest spellings, read without respelling."""
    first = cells.drop_nulls()[0]
    zone = "Z" if first.endswith("Z") else "%#z" if "+" in first or first.count("-") > 2 else ""
    return _parsed(cells, f"%Y-%m-%d{'T' if 'T' in first else ' '}%H:%M:%S%.f{zone}")


def _from_spellings(table: Table, column: str, cells: pl.Series) -> pl.Series:
    for pattern, replacement in _RESPELLINGS:
        cells = cells.str.replace_all(pattern, replacement)
    cells = _year_first(table, column, cells)
    times = constant(None, pl.Int64(), len(cells))
    while (left := cells.filter(times.is_null()).drop_nulls()).len():
        spelling = next((spelling for spelling in _FORMATS if _parsed(left[:1], spelling).count()), None)
        if spelling is None:
            break
        times = times.fill_null(_parsed(cells, spelling))
    return times


def _year_first(table: Table, column: str, cells: pl.Series) -> pl.Series:
    """Dates like 31/01/2024 or 1/31/2024, respelled once some row has shown which number is the day."""
    first, second = (cells.str.extract(_DAY_AND_MONTH, group).cast(pl.Int64) for group in (1, 2))
    for order, day, month in (("day first", first, second), ("month first", second, first)):
        if ((day > 12) & (month <= 12)).any():
            table.notes[column, order] = True
    day_first = table.notes.get((column, "day first"), False)
    if day_first == table.notes.get((column, "month first"), False):
        unclear = (first != second) & ((first <= 12) | (second <= 12))
        table.reject(unclear, column, f"may have the day or the month first; {_REMEDY}")
    return cells.str.replace(_DAY_AND_MONTH, "$3-$2-$1" if day_first else "$3-$1-$2")


def _parsed(cells: pl.Series, spelling: str) -> pl.Series:
    times = cells.str.to_datetime(spelling, time_unit="us", strict=False)
    return blanked(times.to_physical(), times.dt.year() < 1000)  # %Y also accepts two digits
