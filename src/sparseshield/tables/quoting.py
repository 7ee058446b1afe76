"""Quoted cells. Polars reads strict CSV only, and misreads the rest without a word."""

import csv
import io
import re
from collections.abc import Callable
from itertools import chain

from sparseshield.tables.blocks import MAX_ROW_CHARACTERS

_QUOTED = r'"[^"]*+(?:""[^"]*+)*"'


class QuotingError(ValueError):
    """A quoted cell is not closed at its end."""

    def __init__(self, lines_before: int) -> None:
        self.lines_before = lines_before  # of the block, above the faulty row


def has_stray_quotes(text: str, separator: str) -> bool:
    """Tell whether there are quotes that no CSV writer would leave. The text may stop anywhere."""
    end = _strict_end(text, separator)
    cut_off_cell = re.compile(rf'(?<![^{separator}\n])"[^"]*+(?:""[^"]*+)*\Z')
    return end < len(text) and not cut_off_cell.match(text, end)


def strictly_quoted(block: str, separator: str, next_line: Callable[[], str], *, is_padded: bool = False) -> str:
    """Rewrite a block as strict CSV, reading it as the csv module does. Further lines may finish its last cell.

    If it `is_padded`, the spaces before each cell are dropped.

    >>> print(strictly_quoted('5" disk, "a, b"\\n', ",", str), end="")
    "5"" disk","a, b"
    """
    stray = 0 if is_padded else _strict_end(block, separator)
    if stray == len(block):
        return block
    start = _start_of_row(block, stray)
    line_count = block.count("\n", start)
    lines = chain(io.StringIO(block[start:]), iter(next_line, ""))
    has_padding = is_padded or bool(re.search(rf'(?m)(^|[{separator}]) +"', block[start:]))
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_CHARACTERS))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=has_padding, strict=True)
    strict = io.StringIO()
    writer = csv.writer(strict, delimiter=separator, lineterminator="\n")
    done = 0
    try:
        while done < line_count:
            writer.writerow(next(reader))
            done = reader.line_num
    except csv.Error:
        raise QuotingError(block.count("\n", 0, start) + done) from None
    return block[:start] + strict.getvalue()


def _strict_end(text: str, separator: str) -> int:
    """Return the position of the first quote that is not strict CSV, or the length of the text."""
    cells = re.compile(rf'(?:[^"]*+(?<![^{separator}\n]){_QUOTED}(?=[{separator}\n])){{1,1000}}')
    start = 0
    while match := cells.match(text, start):
        start = match.end()
    quote = text.find('"', start)
    return len(text) if quote < 0 else quote


def _start_of_row(block: str, stray: int) -> int:
    """Find where the row with the stray quote starts.

    All is strict before that quote, so a line end lies inside a cell if an odd number of quotes lie between the two.
    """
    start = block.rfind("\n", 0, stray) + 1
    quote_count = block.count('"', start, stray)
    while quote_count % 2:
        earlier = block.rfind("\n", 0, start - 1) + 1
        quote_count += block.count('"', earlier, start)
        start = earlier
    return start
