"""Quotes as people leave them, rewritten as the strict CSV that Polars reads."""

import re
from collections.abc import Callable

_QUOTED = r'"[^"]*+(?:""[^"]*+)*"'


class UnclosedQuoteError(ValueError):
    """A cell opens with a quote that nothing closes. The argument is the number of lines before it."""


def quoted(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'


def has_stray_quotes(text: str, separator: str) -> bool:
    """Whether there are quotes that no CSV writer would leave. The text may stop anywhere."""
    end = _strict_end(text, 0, separator)
    return end < len(text) and not re.compile(rf'(?<![^{separator}\n])"[^"]*+(?:""[^"]*+)*\Z').match(text, end)


def strictly_quoted(block: str, separator: str, next_line: Callable[[], str]) -> str:
    """The block with stray quotes made part of their cells, and with the lines that finish its last cell.

    >>> print(strictly_quoted('5" disk, "a, b" ,"hi" she said\\n', ",", str), end="")
    "5"" disk","a, b",\"""hi"" she said"
    """
    padding = "" if separator == " " else " *"
    padded_cell = re.compile(rf"{padding}({_QUOTED}){padding}(?=[{separator}\n])")
    bare_cell = re.compile(rf"[^{separator}\n]*")
    pieces, done = [], 0
    while (quote := _strict_end(block, done, separator)) < len(block):
        start = max(block.rfind(separator, done, quote) + 1, block.rfind("\n", done, quote) + 1, done)
        opens = not block[start:quote].strip(" ")
        if opens and not _closes(block, quote + 1):
            block += _rest_of_cell(next_line)
        if cell := padded_cell.match(block, start):
            pieces += [block[done:start], cell[1]]
        elif opens and not _closes(block[quote + 1 : block.index("\n", quote)]):
            raise UnclosedQuoteError(block.count("\n", 0, quote))
        else:
            cell = bare_cell.match(block, start)
            assert cell
            pieces += [block[done:start], quoted(cell[0])]
        done = cell.end()
    return "".join([*pieces, block[done:]])


def _strict_end(text: str, start: int, separator: str) -> int:
    """The place of the first quote that is not strict CSV, or the end."""
    cells = re.compile(rf'(?:[^"]*+(?<![^{separator}\n]){_QUOTED}(?=[{separator}\n])){{1,1000}}')
    while match := cells.match(text, start):
        start = match.end()
    quote = text.find('"', start)
    return len(text) if quote < 0 else quote


def _closes(text: str, start: int = 0) -> bool:
    return bool(re.compile(r'[^"]*+(?:""[^"]*+)*"(?!")').match(text, start))


def _rest_of_cell(next_line: Callable[[], str]) -> str:
    lines = []
    for line in iter(next_line, ""):
        lines.append(line)
        if _closes(line):
            break
    return "".join(lines)
