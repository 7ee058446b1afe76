"""Where a table starts under its titles and comments, and what its columns are called."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from sparseshield.tables.table import plain_name
from sparseshield.tables.writing import GUARD

SAMPLE_ROWS = 200
_TITLE_ROWS = 30
_NUMBER = re.compile(r"[-+]?(\d[\d.,]*|\.\d+)([eE][-+]?\d+)? ?%?")


@dataclass(frozen=True)
class Expected:
    """What the caller knows about the table. Names are plain names."""

    names: frozenset[str]
    text: frozenset[str]
    header: bool | None
    min_names: int

    def matches(self, cells: Iterable[str]) -> int:
        return len(self.names.intersection(map(plain_name, cells)))


@dataclass(frozen=True)
class Row:
    """A row that is not blank, with its cells stripped and none empty at the end."""

    line: int
    last_line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


@dataclass(frozen=True)
class Layout:
    columns: list[str]
    has_header: bool
    first_line: int  # of the data
    is_ragged: bool = False  # rows have no set length, so cells past the last column are no fault


def sample_rows(rows: Iterable[tuple[int, Sequence[str | None]]]) -> list[Row]:
    """The first rows that hold anything, from each row's last line and cells."""
    sample: list[Row] = []
    line = 1
    for last_line, raw in rows:
        cells = [(cell or "").strip() for cell in raw]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            sample.append(Row(line, last_line, cells))
        if len(sample) == SAMPLE_ROWS:
            break
        line = last_line + 1
    return sample


def usual_width(rows: Sequence[Row]) -> int:
    counts = Counter(len(row.cells) for row in rows)
    return max(counts, key=lambda width: (counts[width], width), default=0)


def named_header(rows: Sequence[Row], expected: Expected) -> Row | None:
    """The row that holds the most expected names, if what stands above it can be a title."""
    best, most = None, expected.min_names - 1
    for index, row in enumerate(rows[:_TITLE_ROWS] if expected.header is not False else ()):
        matches = expected.matches(row.cells)
        if matches <= most:
            continue
        set_apart = 0 < index <= 3 and rows[index - 1].last_line + 1 < row.line and " " in rows[0].cells[0]
        if matches > 1 or (best is None and (set_apart or all(above.filled < row.filled for above in rows[:index]))):
            best, most = row, matches
    return best


def find_layout(rows: Sequence[Row], expected: Expected, file: str) -> Layout:
    """The layout of a table that starts with these rows."""
    header = named_header(rows, expected)
    titles = rows[: rows.index(header) if header else _title_count(rows)]
    if doubtful := [title.line for title in titles if header is None or title.filled >= header.filled]:
        logging.getLogger(__name__).warning("%s: skipped as a title, up to line %d", file, doubtful[-1])
    if header is None:
        rows = rows[len(titles) :]
        if rows and (expected.header or (expected.header is None and _names_numbers(rows))):
            header = rows[0]
    if header is None:
        widths = {len(row.cells) for row in rows} or {1}
        is_ragged = len(widths) > 1 and not expected.text
        return Layout(column_names([""] * max(widths)), False, rows[0].line if rows else 1, is_ragged)
    below = [row for row in rows if row.line > header.line]
    # A column may lack a name, but a few long rows are faults.
    names = header.cells + [""] * (usual_width(below) - len(header.cells)) * (not expected.text)
    if len(below) > 1 and all(len(row.cells) == len(header.cells) + 1 for row in below) and _counts_rows(below):
        names = ["", *header.cells]  # R leaves its row names out of the header
    return Layout(column_names(names), True, header.last_line + 1)


def column_names(cells: Iterable[str]) -> list[str]:
    """A distinct name for every column.

    >>> column_names(["", "a", "a"])
    ['column_1', 'a', 'a (2)']
    """
    names: dict[str, None] = {}
    for position, cell in enumerate((re.sub(GUARD, r"\1", cell) for cell in cells), 1):
        name, copy = cell or f"column_{position}", 1
        while name in names:
            copy += 1
            name = f"{cell or 'column'} ({copy})"
        names[name] = None
    return list(names)


def _title_count(rows: Sequence[Row]) -> int:
    width = usual_width(rows)
    for index, row in enumerate(rows[:-1][:_TITLE_ROWS] if width > 1 else ()):
        set_apart = row.last_line + 1 < rows[index + 1].line and not any(map(_NUMBER.fullmatch, row.cells[:2]))
        is_phrase = row.filled == 1 and " " in row.cells[-1]
        if len(row.cells) == width or not (is_phrase or set_apart or row.cells[0].startswith(("#", "%", "sep="))):
            return index
    return max(0, min(len(rows) - 1, _TITLE_ROWS)) if width > 1 else 0


def _names_numbers(rows: Sequence[Row]) -> bool:
    """Whether the first row is all words, and one of them stands over a column of numbers."""
    first, *below = rows
    if any(map(_NUMBER.fullmatch, first.cells)):
        return False
    columns = ([cell for row in below for cell in row.cells[at : at + 1] if cell] for at in range(len(first.cells)))
    return any(cells and all(map(_NUMBER.fullmatch, cells)) for cells in columns)


def _counts_rows(rows: Sequence[Row]) -> bool:
    return all(row.cells[0] == str(number) for number, row in enumerate(rows, 1))
