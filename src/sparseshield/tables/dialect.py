"""Finding a text table's separator and layout from its first lines."""

import csv
import io
import math
import re
from dataclasses import replace
from typing import NamedTuple

from sparseshield.tables.layout import (
    SAMPLE_ROWS,
    Expected,
    Layout,
    Row,
    column_names,
    find_layout,
    named_header,
    sample_rows,
    usual_width,
)
from sparseshield.tables.quoting import has_stray_quotes
from sparseshield.tables.writing import COMMENT

ONE_COLUMN = "\x1f"  # a separator that text does not hold
_SEPARATORS = ("\t", ";", ",", "|", " ")
_SAMPLE_LINES = 10 * SAMPLE_ROWS  # enough for that many rows among blank lines
_MIN_EVEN_SHARE = 0.5  # of the rows, that a separator must split alike
_MIN_EVEN_SHARE_OF_POSTS = 0.9  # higher, since sentences hold commas by chance
_LEADING_COMMENTS = re.compile(rf"(?:[ \t]*(?:(?={COMMENT}).*)?\n)*")
_SPACES_AND_DECIMAL_COMMA = re.compile(r"([^\s,]+ +){2,}\d+,\d+%?( +[^\s,]+)*")


class Dialect(NamedTuple):
    separator: str
    layout: Layout


class _Evenness(NamedTuple):
    """How well a separator splits the rows. The better of two is the greater."""

    share: float = 0  # of the rows, that have the usual width
    width: float = 0


def find_dialect(sample: str, suffix: str, expected: Expected, separator: str | None, file: str) -> Dialect:
    """Find the layout of the table that starts with this text, and its separator unless that is given."""
    leading = _LEADING_COMMENTS.match(sample)
    assert leading
    comments = leading[0]
    comment_line_count = comments.count("\n")
    body = "\n" * comment_line_count + sample[len(comments) :]  # so that rows keep their line numbers
    candidates = [separator] if separator else [*(mark for mark in _SEPARATORS if mark in body), ONE_COLUMN]
    splits = {mark: _split(body, mark, skip_comments=not expected.text) for mark in candidates}
    separator = separator or _best_separator(splits, suffix, expected)
    rows = splits[separator]
    if expected.text and separator == ONE_COLUMN and not expected.header and not named_header(rows, expected):
        return Dialect(separator, Layout(column_names([""]), has_header=False, first_line=1))

    layout = find_layout(rows, expected, file)
    if not layout.has_header and expected.header is None:
        layout = _with_commented_header(layout, comments, separator, expected)
    if not rows:
        layout = replace(layout, first_line=comment_line_count + 1)
    return Dialect(separator, layout)


def single_spaced(text: str) -> str:
    """Make one space of each run of spaces and tabs outside quotes, and drop those that start a line."""
    if '"' in text:
        text = re.sub(r'("[^"\n]*")|[ \t]+', lambda match: match[1] or " ", text)
    else:  # much quicker than a regular expression
        text = text.replace("\t", " ")
        while "  " in text:
            text = text.replace("  ", " ")
    return text.replace("\n ", "\n").removeprefix(" ")


def _with_commented_header(layout: Layout, comments: str, separator: str, expected: Expected) -> Layout:
    """Take the columns' names from a comment that lists them, as in SNAP's files."""
    for comment in _split(re.sub(r"(?m)^[ \t]*[#%]+", "", comments), separator, skip_comments=False):
        if expected.matches(comment.cells) > 1 and len(comment.cells) == len(layout.columns):
            layout = replace(layout, columns=column_names(comment.cells), has_header=True)
    return layout


def _split(sample: str, separator: str, *, skip_comments: bool) -> list[Row]:
    if separator == " ":
        sample = single_spaced("\n".join(sample.split("\n", _SAMPLE_LINES)[:-1]) + "\n")
    quote = None if separator == "\t" and has_stray_quotes(sample, separator) else '"'
    reader = csv.reader(io.StringIO(sample), delimiter=separator, skipinitialspace=True, quotechar=quote)
    rows = sample_rows((reader.line_num, cells) for cells in reader)
    return [row for row in rows if not (skip_comments and re.match(COMMENT, row.cells[0]))]


def _best_separator(splits: dict[str, list[Row]], suffix: str, expected: Expected) -> str:
    """Choose the separator that shows the most expected names or, failing that, the one that splits most rows alike."""
    lines = [row.cells[0] for row in splits[ONE_COLUMN]]
    # These would give one column, with a separator after every cell.
    trailing = [mark for mark, rows in splits.items() if usual_width(rows) == 1 and lines and lines[0].endswith(mark)]
    name_counts = {mark: _name_count(rows, mark, expected, trailing) for mark, rows in splits.items()}
    best = max(name_counts, key=name_counts.__getitem__)
    if name_counts[best]:
        return best
    if expected.text and not expected.header and suffix not in (".csv", ".tsv"):
        return ONE_COLUMN

    evenness = {mark: _evenness(rows, mark) for mark, rows in splits.items()}
    share_by_spaces = 0 if expected.text else evenness.get(" ", _Evenness()).share
    best = max((mark for mark in splits if mark != " "), key=evenness.__getitem__)
    mixes_tabs_and_spaces = best == "\t" and share_by_spaces == 1 and any(row.filled == 1 for row in splits[best])
    if share_by_spaces and (mixes_tabs_and_spaces or all(map(_SPACES_AND_DECIMAL_COMMA.fullmatch, lines))):
        return " "
    if evenness[best].share >= (_MIN_EVEN_SHARE_OF_POSTS if expected.text else _MIN_EVEN_SHARE):
        return best
    if trailing:
        return trailing[0]
    return " " if share_by_spaces else ONE_COLUMN


def _name_count(rows: list[Row], separator: str, expected: Expected, trailing: list[str]) -> int:
    """Count the expected names in the header that this separator gives, or return 0 if it cannot be the right one."""
    header = named_header(rows, expected)
    if header is None or (len(header.cells) == 1 and separator not in (ONE_COLUMN, *trailing)):
        return 0
    matches = expected.matches(header.cells)
    if separator != " ":
        return matches
    # Any sentence has spaces, so they count only on strong evidence.
    has_other_separators = any(mark in cell for cell in header.cells for mark in ",;|")
    return 0 if expected.text or matches < 2 or has_other_separators else matches


def _evenness(rows: list[Row], separator: str) -> _Evenness:
    width = usual_width(rows)
    if width < 2:
        return _Evenness()
    if separator == "\t" and all(len(row.cells) > 1 for row in rows[len(rows) // 2 :]):
        return _Evenness(1, math.inf)  # tabs are never there by chance, however ragged the rows
    return _Evenness(sum(len(row.cells) == width for row in rows) / len(rows), width)
