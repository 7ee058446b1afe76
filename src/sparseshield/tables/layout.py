"""Where a table starts under its titles and comments, and what its columns are called."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from sparseshield.tables.table import plain_name
from sparseshield.tables.writing import GUARD

SAMPLE_ROWS = 200
_TITLE_ROWS = 30  # among which the header must be
_SHORT_TITLE_ROWS = 3
_NUMBER = re.compile(r"[-+]?(\d[\d.,]*|\.\d+)([eE][-+]?\d+)? ?%?")


@dataclass(frozen=True)
class Expected:
    """What the caller knows about the table. Names are plain names."""

    names: frozenset[str]  # of all the columns that the caller will look for
    text: frozenset[str]  # of those that hold posts
    header: bool | None  # whether there is one, if that is known
    min_names: int  # that a row must hold to be the header

    def matches(self, cells: Iterable[str]) -> int:
        """Count the expected names among the cells."""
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
    """Collect the first rows that hold anything, given each row's last line and cells."""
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
    """Return the commonest number of cells in a row, and the larger one in a tie."""
    counts = Counter(len(row.cells) for row in rows)
    return max(counts, key=lambda width: (counts[width], width), default=0)


def named_header(rows: Sequence[Row], expected: Expected) -> Row | None:
    """Find the row that holds the most expected names. One name is enough only if the rows above can be a title."""
    if expected.header is False:
        return None
    best = None
    most = expected.min_names - 1
    for index, row in enumerate(rows[:_TITLE_ROWS]):
        matches = expected.matches(row.cells)
        if matches > most and (matches > 1 or (best is None and _can_be_title(rows[:index], row))):
            best = row
            most = matches
    return best


def _can_be_title(above: Sequence[Row], header: Row) -> bool:
    """Tell whether the rows are all narrower than the header, or a short phrase with a blank line below it."""
    if all(row.filled < header.filled for row in above):
        return True
    has_blank_line = above[-1].last_line + 1 < header.line
    return has_blank_line and len(above) <= _SHORT_TITLE_ROWS and " " in above[0].cells[0]


def find_layout(rows: Sequence[Row], expected: Expected, file: str) -> Layout:
    """Find the layout of a table that starts with these rows."""
    header = named_header(rows, expected)
    titles = rows[: rows.index(header) if header else _title_count(rows)]
    if doubtful := [title.line for title in titles if header is None or title.filled >= header.filled]:
        logging.getLogger(__name__).warning("%s: skipped as a title, up to line %d", file, doubtful[-1])
    if header is None:
        rows = rows[len(titles) :]
        if rows and (expected.header or (expected.header is None and _has_words_over_numbers(rows))):
            header = rows[0]
    if header is None:
        widths = {len(row.cells) for row in rows} or {1}
        is_ragged = len(widths) > 1 and not expected.text
        first_line = rows[0].line if rows else 1
        return Layout(column_names([""] * max(widths)), has_header=False, first_line=first_line, is_ragged=is_ragged)
    below = [row for row in rows if row.line > header.line]
    names = header.cells
    if not expected.text:  # a column may lack a name; among posts, long rows are more likely unquoted separators
        names = names + [""] * (usual_width(below) - len(names))
    if (
        len(below) > 1
        and all(len(row.cells) == len(header.cells) + 1 for row in below)
        and _starts_with_row_numbers(below)
    ):
        names = ["", *header.cells]  # R leaves its row names out of the header
    return Layout(column_names(names), has_header=True, first_line=header.last_line + 1)


def column_names(cells: Iterable[str]) -> list[str]:
    """Give every column a distinct name.

    >>> column_names(["", "a", "a"])
    ['column_1', 'a', 'a (2)']
    """
    names: dict[str, None] = {}
    for position, cell in enumerate((re.sub(GUARD, r"\1", cell) for cell in cells), 1):
        name = cell or f"column_{position}"
        copy = 1
        while name in names:
            copy += 1
            name = f"{cell or 'column'} ({copy})"
        names[name] = None
    return list(names)


def _title_count(rows: Sequence[Row]) -> int:
    """Count the rows that are titles, in a table whose header holds no expected name."""
    width = usual_width(rows)
    if width <= 1:
        return 0
    candidates = rows[:-1][:_TITLE_ROWS]
    for index, row in enumerate(candidates):
        set_apart = row.last_line + 1 < rows[index + 1].line and not any(map(_NUMBER.fullmatch, row.cells[:2]))
        is_phrase = row.filled == 1 and " " in row.cells[-1]
        if len(row.cells) == width or not (is_phrase or set_apart or row.cells[0].startswith(("#", "%", "sep="))):
            return index
    return len(candidates)


def _has_words_over_numbers(rows: Sequence[Row]) -> bool:
    """Tell whether the first row is all words, and one of them stands over a column of numbers."""
    first, *below = rows
    if any(map(_NUMBER.fullmatch, first.cells)):
        return False
    columns = ([cell for row in below for cell in row.cells[at : at + 1] if cell] for at in range(len(first.cells)))
    return any(cells and all(map(_NUMBER.fullmatch, cells)) for cells in columns)


def _starts_with_row_numbers(rows: Sequence[Row]) -> bool:
    return all(row.cells[0] == str(number) for number, row in enumerate(rows, 1))
