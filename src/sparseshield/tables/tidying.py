"""From the cells of a sheet or a text file to the rows that were meant."""

from dataclasses import replace

import polars as pl

from sparseshield.errors import InputError
from sparseshield.tables.layout import Expected
from sparseshield.tables.table import Table, plain_name, shown
from sparseshield.tables.writing import COMMENT

SURPLUS = "\0surplus"  # the first cell to the right of the table
# Text without these bytes has nothing to strip: each is a space or the first byte of one, and quotes may hide more.
_SPACES = (b" ", b"\t", b"\xc2", b"\xe2", b"\xe3", b"\xef", b"\0", b'"')
PADDING = " \t\n\r\0\xa0\u2002\u2003\u2009\u200b\u202f\u3000\ufeff"


def tidied(table: Table, expected: Expected, data: bytes | None = None, separator: str = ",") -> Table:
    """Drop stray spaces, blank rows, comments and repeated headers, and refuse a row that is too long.

    A search of `data`, the raw text, saves needless passes over the cells.
    """

    def may_hold(*marks: bytes) -> bool:
        return data is None or any(mark in data for mark in marks if mark != separator.encode())

    columns = [column for column in table.frame.columns if column != SURPLUS]
    if may_hold(*_SPACES):
        table = replace(table, frame=stripped(table.frame, expected, has_header=table.has_header))
    if not expected.text and may_hold(b"#", b"%"):
        is_snap_like = separator.isspace() or not table.has_header
        table = table.filter(~_is_comment(table.frame, len(columns), is_snap_like=is_snap_like))
    if table.has_header and len(columns) > 1 and (table.frame.to_series() == columns[0]).any():
        repeats = pl.all_horizontal(pl.nth(position) == name for position, name in enumerate(columns))
        table = table.filter(~table.frame.select(repeats.fill_null(False)).to_series())
    if SURPLUS in table.frame.columns:
        if (surplus := table.frame[SURPLUS]).count():
            row = surplus.is_not_null().arg_true()[0]
            cause = f"{shown(surplus[row])} lies past the last column; quote a cell that holds the separator"
            raise InputError(cause, file=table.file, line=table.lines[row])
        table = replace(table, frame=table.frame.drop(SURPLUS))
    return _without_blank_rows(table, expected)


def stripped(frame: pl.DataFrame, expected: Expected, *, has_header: bool = True) -> pl.DataFrame:
    """Strip the spaces around cells, except around posts. A cell of nothing but spaces becomes null."""
    if expected.text and not has_header:
        posts = pl.selectors.all()
    else:
        posts = pl.selectors.by_name([column for column in frame.columns if plain_name(column) in expected.text])
    bare = (~posts).as_expr().str.strip_chars(PADDING)
    return frame.with_columns(
        pl.when(posts.as_expr().str.strip_chars(PADDING) != "").then(posts.as_expr()), pl.when(bare != "").then(bare)
    )


def _without_blank_rows(table: Table, expected: Expected) -> Table:
    if expected.text and table.frame.width == 1:
        return table  # a blank line in a list of posts is a post without text
    if not table.frame.to_series().has_nulls():
        return table
    return table.filter(table.frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series())


def _is_comment(frame: pl.DataFrame, width: int, *, is_snap_like: bool) -> pl.Series:
    """Mark the comments. A hashtag can be an id, so a bare # starts a comment only on a row that could not be data."""
    first = pl.first()
    comment = first.str.contains(f"^{COMMENT}")
    if width > 1:
        comment |= first.str.starts_with("#") & pl.all_horizontal(pl.nth(range(1, width)).is_null())
    if is_snap_like:
        comment |= first.str.contains(r"^#[0-9]+$")
    return frame.select(comment.fill_null(False)).to_series()
