"""Quoted cells. Polars reads strict CSV only, and misreads the rest without a word."""

import csv
import io
import re
from collections.abc import Callable
from itertools import chain

from sparseshield.tables.blocks import MAX_ROW_CHARACTERS

_QUOTED = r'"[^"]*+(?:""[^"]*+)*"'


class QuotingError(ValueError):
    """The argument is the number of lines before the faulty row."""


def has_stray_quotes(text: str, separator: str) -> bool:
    """Whether there are quotes that no CSV writer would leave. The text may stop anywhere."""
    end = _strict_end(text, separator)
    return end < len(text) and not re.compile(rf'(?<![^{separator}\n])"[^"]*+(?:""[^"]*+)*\Z').match(text, end)


def strictly_quoted(block: str, separator: str, next_line: Callable[[], str]) -> str:
    """The block as the csv module reads it, with the lines that finish its last cell.

    >>> print(strictly_quoted('5" disk, "a, b"\\n', ",", str), end="")
    "5"" disk","a, b"
    """
    stray = _strict_end(block, separator)
    if stray == len(block):
        return block
    start = _start_of_row(block, stray)
    line_count = block.count("\n", start)
    lines = chain(io.StringIO(block[start:]), iter(next_line, ""))
    has_padding = bool(re.search(rf'(?m)(^|[{separator}]) +"', block[start:]))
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
    """The place of the first quote that is not strict CSV, or the end."""
    cells = re.compile(rf'(?:[^"]*+(?<![^{separator}\n]){_QUOTED}(?=[{separator}\n])){{1,1000}}')
    start = 0
    while match := cells.match(text, start):
        start = match.end()
    quote = text.find('"', start)
    return len(text) if quote < 0 else quote


def _start_of_row(block: str, stray: int) -> int:
    """All is strict before the stray quote, so a line end lies inside a cell if an odd number of quotes follow it."""
    start = block.rfind("\n", 0, stray) + 1
    quote_count = block.count('"', start, stray)
    while quote_count % 2:
        earlier = block.rfind("\n", 0, start - 1) + 1
        quote_count += block.count('"', earlier, start)
        start = earlier
    return start
