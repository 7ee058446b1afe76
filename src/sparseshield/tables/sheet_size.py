"""The size of an xlsx file's sheets. The library lays out every cell up to the farthest, and aborts if it cannot."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO

from sparseshield.errors import InputError

MAX_CELLS = 30_000_000  # from A1 to the last row and column in use
MAX_UNPACKED_BYTES = 2 << 30
_SMALL_CELLS = 2_000_000  # up to this size, a sheet may be as sparse as it likes
_MAX_CELLS_FOR_EACH_FILLED = 100
_LONGEST_TAG = 1000  # bytes, of a cell's opening tag
_BLOCK_BYTES = 1 << 22
_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Z]{1,7})(\d{1,10})["'][^<>]*+(?<!/)>""")


def check_size(data: bytes, file: str) -> None:
    if not data.startswith(b"PK"):
        return  # the old xls format has 256 columns at most
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as workbook:
            if sum(part.file_size for part in workbook.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(f"unpacks to more than {MAX_UNPACKED_BYTES >> 30} GB; save it as CSV", file=file)
            for name in workbook.namelist():
                if "sheets/" in name.lower() and name.lower().endswith(".xml"):
                    with workbook.open(name) as sheet:
                        _check_sheet(sheet, file)
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
        raise InputError("this is not a table, or it is a damaged or locked spreadsheet", file=file) from error


def _check_sheet(sheet: IO[bytes], file: str) -> None:
    filled_count = last_row = 0
    last_column = b"A"
    for block in _whole_tags(sheet):
        if cells := _FILLED_CELL.findall(block):
            columns, rows = zip(*cells, strict=True)
            filled_count += len(cells)
            last_row = max(last_row, *map(int, set(rows)))
            last_column = max(last_column, *set(columns), key=_column_number)
    cell_count = last_row * _column_number(last_column)
    reach = f"a sheet reaches to column {last_column.decode()} and row {last_row:,}"
    if cell_count > max(_SMALL_CELLS, _MAX_CELLS_FOR_EACH_FILLED * filled_count):
        raise InputError(f"{reach}, far past its table; clear the stray cell there", file=file)
    if cell_count > MAX_CELLS:
        raise InputError(f"{reach}, past the limit of {MAX_CELLS:,} cells; save it as CSV", file=file)


def _whole_tags(sheet: IO[bytes]) -> Iterator[bytes]:
    """Yield the sheet's XML in blocks that end before a tag, so that none is cut in two."""
    unfinished = b""
    while block := sheet.read(_BLOCK_BYTES):
        whole, mark, rest = (unfinished + block).rpartition(b"<")
        unfinished = mark + rest[:_LONGEST_TAG]
        yield whole


def _column_number(letters: bytes) -> int:
    """Convert a column's letters to its number.

    >>> _column_number(b"A"), _column_number(b"XFD")
    (1, 16384)
    """
    number = 0
    for letter in letters:
        number = number * 26 + letter - ord("A") + 1
    return number
