"""Columns of one value, and empty frames. Polars takes 0.1 ms for each, which a live stream's small batches feel."""

from functools import cache

import polars as pl


def constant(value: object, dtype: pl.DataType, length: int) -> pl.Series:
    """Make a column that repeats one value.

    >>> constant(None, pl.Int64(), 2).to_list(), constant("a", pl.String(), 0).to_list()
    ([None, None], [])
    """
    return _single(value, dtype).new_from_index(0, length)


def empty_frame(schema: pl.Schema) -> pl.DataFrame:
    return _empty(tuple(schema.items())).clone()


@cache
def _single(value: object, dtype: pl.DataType) -> pl.Series:
    return pl.Series([value], dtype=dtype)


@cache
def _empty(columns: tuple[tuple[str, pl.DataType], ...]) -> pl.DataFrame:
    return pl.Schema(columns).to_frame()
