"""Spreadsheets: xlsx, and the xls and ods that the same library reads."""

from dataclasses import replace
from functools import partial
from typing import Any

import polars as pl

from sparseshield.errors import InputError
from sparseshield.tables.guards import Guards
from sparseshield.tables.layout import Expected, Row, find_layout, named_header, sample_rows
from sparseshield.tables.sheet_size import check_size
from sparseshield.tables.table import Table
from sparseshield.tables.tidying import tidied


def read_sheet(data: bytes, file: str, expected: Expected) -> Table:
    """Read the first visible sheet with an expected column name, or else the first with any cells."""
    import fastexcel

    check_size(data, file)
    chosen: tuple[pl.DataFrame, list[Row]] | None = None
    try:
        workbook = fastexcel.read_excel(data)
        load = partial(workbook.load_sheet, header_row=None, skip_rows=0)
        for name in workbook.sheet_names:
            sheet = load(name, dtypes="string")
            frame = sheet.to_polars()
            rows = sample_rows(enumerate(frame.iter_rows(), 1)) if sheet.visible == "visible" else []
            has_names = named_header(rows, expected)
            if has_names or (rows and chosen is None):
                frame = _with_exact_numbers(frame, load(name, dtypes="float"), load(name, dtypes="boolean"))
                chosen = frame, rows
            if has_names:
                break
    except fastexcel.FastExcelError as error:
        raise InputError("this is not a table, or it is a damaged or locked spreadsheet", file=file) from error
    if chosen is None:
        raise InputError("the spreadsheet is empty", file=file)
    frame, rows = chosen
    layout = find_layout(rows, expected, file)
    frame = frame.select(pl.nth(at).alias(name) for at, name in enumerate(layout.columns))
    above = tuple(" ".join(row.cells) for row in rows if row.line < layout.first_line)
    table = Table(file, frame, pl.int_range(1, frame.height + 1, eager=True), layout.has_header, lines_above=above)
    table = tidied(table.filter(table.lines >= layout.first_line), expected)
    table = Guards(expected).removed(table, None, "")
    unused = [column.name for column in table.frame if column.name.startswith("column_") and not column.count()]
    return replace(table, frame=table.frame.drop(unused)) if layout.has_header else table


def _with_exact_numbers(text: pl.DataFrame, floats: Any, booleans: Any) -> pl.DataFrame:
    """Write the numeric cells again from their values, since the library rounds their text to nine decimals.

    A cell is numeric if the library can read it as a boolean although it is not one.
    """
    return text.with_columns(
        pl.when(boolean.is_not_null() & ~cells.is_in(["true", "false"]))
        .then(number.cast(pl.String).str.strip_suffix(".0"))
        .otherwise(cells)
        .alias(cells.name)
        for cells, number, boolean in zip(text, floats.to_polars(), booleans.to_polars(), strict=True)
    )
