"""The apostrophes that keep a spreadsheet from running a cell as a formula. Our writer adds them."""

from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sparseshield.errors import InputError
from sparseshield.tables.layout import Expected
from sparseshield.tables.table import Table, plain_name
from sparseshield.tables.writing import GUARD, NEGATIVE_NUMBER

_FORMULA_SIGNS = (b"=", b"+", b"-", b"@")


class Guards:
    """Removes those apostrophes from the batches of one file, unless that would merge ids like `@ann` and `'@ann`."""

    def __init__(self, expected: Expected) -> None:
        self._expected = expected
        self._bare: list[NDArray[np.uint64]] = []  # hashes of the cells that would need a guard, and have none
        self._guarded: list[NDArray[np.uint64]] = []  # and of the guarded cells, without their guard
        self._are_part_of_ids = False

    def removed(self, table: Table, data: bytes | None, separator: str) -> Table:
        """Return the batch without its guards. A search of `data`, its raw text, saves passes over the cells."""
        if self._are_part_of_ids:
            return table
        has_apostrophes = data is None or b"'" in data
        if has_apostrophes or _starts_a_cell_with_a_sign(data or b"", separator.encode()):
            self._look_for_clashes(table)
        if self._are_part_of_ids or not has_apostrophes:
            return table
        guarded = [column.name for column in table.frame if column.str.starts_with("'").any()]
        return replace(table, frame=table.frame.with_columns(pl.selectors.by_name(guarded).str.replace(GUARD, "$1")))

    def _look_for_clashes(self, table: Table) -> None:
        """Look for an id that comes both with a guard and without. The apostrophes are then part of the ids."""
        if self._expected.text and not table.has_header:
            return
        columns = [column for column in table.frame if plain_name(column.name) not in self._expected.text]
        if not columns:
            return
        cells = pl.concat(columns, rechunk=False)
        cells = cells.filter(cells.str.head(1).is_in(list("'=+-@")))
        if cells.is_empty():
            return
        cells = cells.filter(~cells.str.contains(NEGATIVE_NUMBER)).unique()
        is_guarded = cells.str.contains(GUARD)
        has_removed_guards = bool(self._guarded)
        if is_guarded.any():
            self._guarded.append(cells.filter(is_guarded).str.slice(1).hash().to_numpy())
        if not is_guarded.all():
            self._bare.append(cells.filter(~is_guarded).hash().to_numpy())
        if self._guarded and self._bare and np.isin(np.concatenate(self._guarded), np.concatenate(self._bare)).any():
            if has_removed_guards:
                cause = "two ids differ only by a leading apostrophe, like @ann and '@ann; save the table as Parquet"
                raise InputError(cause, file=table.file)
            self._are_part_of_ids = True


def _starts_a_cell_with_a_sign(data: bytes, separator: bytes) -> bool:
    signs = [sign for sign in _FORMULA_SIGNS if sign in data]
    starts = (separator, b"\n", b'"', b" ")
    return any(data.startswith(sign) or start + sign in data for sign in signs for start in starts)
