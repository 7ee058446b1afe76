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
# A Unix time's unit is told by its size: 1e11 seconds is the year 5138, and 1e11 milliseconds 1973.
_MAX_SECONDS = 1e11
_MAX_MILLISECONDS = 1e14
_MAX_MICROSECONDS = 1e17
_SAMPLE_ROWS = 100
_CLOCKS = (" %H:%M:%S%.f", " %H:%M:%S%.f%#z", " %H:%M", " %H:%M%#z", " %I:%M:%S %p", " %I:%M %p", "")
_FORMATS = (
    *(date + clock for date in ("%Y-%m-%d", "%d %B %Y") for clock in _CLOCKS),
    "%B %d %H:%M:%S%#z %Y",  # Twitter
    "%Y%m%d",
    "%Y%m%d%H%M%S",
)
_RESPELLINGS = (  # in order; they bring a time to one of the formats above
    (r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ", ""),  # a weekday
    (r"([0-9])T([0-9])", "$1 $2"),
    (r"[,\s]+", " "),
    (r"(?i) ?(Z|UTC|GMT)$", ""),
    (r" ([-+][0-9]{2}:?[0-9]{2})", "$1"),  # a space before the zone
    (r"^([0-9]{1,2}[-/.]([0-9]{1,2}|[A-Za-z]{3})[-/.])([0-6][0-9])( |$)", "${1}20$3$4"),  # 31.01.24
    (r"^([0-9]{1,2}[-/.]([0-9]{1,2}|[A-Za-z]{3})[-/.])([7-9][0-9])( |$)", "${1}19$3$4"),  # 31.01.99
    (r"^([0-9]{4})/([0-9]{1,2})/", "$1-$2-"),  # 2024/01/31
    (r"^([0-9]{1,2})\.([0-9]{1,2})\.([0-9]{4})", "$3-$2-$1"),  # 31.01.2024
    (r"^([0-9]{1,2})-([A-Za-z]+)-", "$1 $2 "),  # 31-Jan-2024
    (r"^([A-Za-z]+) ([0-9]{1,2}) ([0-9]{4})", "$2 $1 $3"),  # Jan 31 2024
)
_CLOCK_ALONE = r"^[0-9]{1,2}:[0-9]{2}"
_DAY_AND_MONTH = r"^([0-9]{1,2})[-/]([0-9]{1,2})[-/]([0-9]{4})"


def to_times(table: Table, column: str, *, required: bool = False) -> pl.Series:
    """Read a column as times: Unix seconds, milli-, micro- or nanoseconds, ISO 8601 and common spellings.

    A time without a zone is in UTC. Unix times and ISO 8601 are the quickest; each other spelling takes further passes.
    `01/02/2024` is refused unless another date in the column shows which number is the day.

    Args:
        table: The table, or one batch of it.
        column: The column's name, as `Table.find` gives it.
        required: Refuse an empty cell, `NA` and the like, which otherwise give null.

    Returns:
        Int64 microseconds since 1970.

    Examples:
        >>> table = Table("posts.csv", pl.DataFrame({"time": ["2 Jan 1970", "86400"]}), pl.Series([2, 3]))
        >>> to_times(table, "time").to_list()
        [86400000000, 86400000000]
    """
    table = _with_date_joined(table, column)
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


def _with_date_joined(table: Table, column: str) -> Table:
    """Put the date before a column of times of day, if another column holds it."""
    if not table.frame[column].head(_SAMPLE_ROWS).drop_nulls().str.contains(_CLOCK_ALONE).any():
        return table
    day = table.find(["date", "day"])
    if not day or day == column:
        return table
    whole = pl.concat_str(day, column, separator=" ", ignore_nulls=True).replace("", None)
    return replace(table, frame=table.frame.with_columns(whole.alias(column)))


def _from_unix(table: Table, column: str, cells: pl.Series) -> pl.Series:
    """Read the cells that are Unix times, and leave the others null."""
    whole = cells.cast(pl.Int64, strict=False)
    number = whole.cast(pl.Float64)
    if whole.null_count() > cells.null_count() and (is_unix := cells.str.contains(_UNIX)).any():
        number = blanked(cells, ~is_unix).str.replace(",", ".").cast(pl.Float64)
    if not number.count():
        return whole
    if (column, "unix") not in table.notes:
        if cells.filter(number.is_not_null()).str.contains(_COMPACT_DATE).all():
            return constant(None, pl.Int64(), len(whole))
        if number.is_between(*_SPREADSHEET_DAYS).all():
            table.reject(number.is_not_null(), column, f"may be seconds or a spreadsheet's count of days; {_REMEDY}")
        if number.is_between(*_YEARS).all():
            table.reject(number.is_not_null(), column, f"may be seconds or a year; {_REMEDY}")
        table.notes[column, "unix"] = True
    size = pl.lit(number).abs()
    scale = pl.when(size < _MAX_SECONDS).then(1e6).when(size < _MAX_MILLISECONDS).then(1e3)
    scale_to_microseconds = scale.when(size < _MAX_MICROSECONDS).then(1.0).otherwise(1e-3)
    rounded = (scale_to_microseconds * number).round().cast(pl.Int64, strict=False)
    exact_nanoseconds = pl.when(size >= _MAX_MICROSECONDS).then(whole // 1000)  # a float would lose their last digits
    return pl.select(pl.coalesce(exact_nanoseconds, rounded)).to_series()


def _from_iso(cells: pl.Series) -> pl.Series:
    """Read the cells that are in the same form of ISO 8601 as the first, and leave the others null."""
    first = cells.drop_nulls()[0]
    if first.endswith("Z"):
        zone = "Z"
    elif "+" in first or first.count("-") > 2:
        zone = "%#z"
    else:
        zone = ""
    separator = "T" if "T" in first else " "
    return _parsed(cells, f"%Y-%m-%d{separator}%H:%M:%S%.f{zone}")


def _from_spellings(table: Table, column: str, cells: pl.Series) -> pl.Series:
    """Respell the cells, then try on all of them each format that fits the first one that is still unread."""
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
    """Respell dates like 31/01/2024 or 1/31/2024, once some row has shown which number is the day."""
    first, second = (cells.str.extract(_DAY_AND_MONTH, group).cast(pl.Int64) for group in (1, 2))
    for order, day, month in (("day first", first, second), ("month first", second, first)):
        if ((day > 12) & (month <= 12)).any():
            table.notes[column, order] = True
    day_first = (column, "day first") in table.notes
    month_first = (column, "month first") in table.notes
    if day_first == month_first:
        unclear = (first != second) & ((first <= 12) | (second <= 12))
        table.reject(unclear, column, f"may have the day or the month first; {_REMEDY}")
    return cells.str.replace(_DAY_AND_MONTH, "$3-$2-$1" if day_first else "$3-$1-$2")


def _parsed(cells: pl.Series, spelling: str) -> pl.Series:
    times = cells.str.to_datetime(spelling, time_unit="us", strict=False)
    return blanked(times.to_physical(), times.dt.year() < 1000)  # %Y also accepts two digits
