"""A trial runs the whole recipe on a share of the data, to show in minutes that every step works."""

import math

import polars as pl


def share_of(table: pl.DataFrame, share: float) -> pl.DataFrame:
    """Rows from all through the table, in their order."""
    return table.gather_every(round(1 / share))


def scaled(count: int, share: float) -> int:
    return math.ceil(count * share)
