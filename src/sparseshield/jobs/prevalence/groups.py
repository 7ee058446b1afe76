"""The groups of posts whose shares are reported."""

import polars as pl

from sparseshield.errors import InputError
from sparseshield.tables.cells import caseless

COMMUNITY = "community"
ALL = "all"
PERIODS = {"day": "1d", "week": "1w", "month": "1mo"}
GROUPINGS = (*PERIODS, COMMUNITY, ALL)
UNDATED = "undated"
NO_COMMUNITY = "(none)"


def check_grouping(by: str | None) -> None:
    if by is not None and by not in GROUPINGS:
        raise InputError(f"posts cannot be grouped by {by!r}; choose from {', '.join(GROUPINGS)}")


def chosen_grouping(by: str | None, posts: pl.DataFrame) -> str:
    """Check that the posts can be grouped so. The default is weeks, if any post has a date."""
    has_dates = posts["day"].count() > 0
    if by is None:
        return "week" if has_dates else ALL
    if by in PERIODS and not has_dates:
        raise InputError("no post has a date; in a table, name its column with --column time=NAME")
    if by == COMMUNITY and not posts[COMMUNITY].count():
        raise InputError("no post names its community; in a table, name its column with --column community=NAME")
    return by


def commonest_spellings(names: pl.Series) -> pl.Series:
    """Give one spelling to names that differ only in letter case, Unicode form, spacing or a final full stop.

    >>> commonest_spellings(pl.Series("community", ["Cats", "cats.", None, "Cats", "dogs"])).to_list()
    ['Cats', 'Cats', None, 'Cats', 'dogs']
    """
    counts = names.drop_nulls().cast(pl.String).value_counts().sort("count", names.name, descending=[True, False])
    commonest: dict[str, str] = {}
    spellings = {name: commonest.setdefault(caseless(name).rstrip("."), name) for name in counts[names.name]}
    return names.cast(pl.String).replace(spellings)


def group_of(by: str) -> pl.Expr:
    """Name each post's group by its `day` or `community`. A period goes by its first day; weeks start on Monday."""
    if by == ALL:
        return pl.repeat(ALL, pl.len())
    if by == COMMUNITY:
        return pl.col(COMMUNITY).cast(pl.String).fill_null(NO_COMMUNITY)
    return pl.col.day.dt.truncate(PERIODS[by]).cast(pl.String).fill_null(UNDATED)
