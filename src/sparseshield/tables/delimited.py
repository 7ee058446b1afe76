"""Text tables: cells between commas, semicolons, tabs, bars or spaces."""

import csv
import io
import math
import re
from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from sparseshield.errors import InputError
from sparseshield.tables.blocks import NOT_TEXT, Blocks
from sparseshield.tables.guards import Guards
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
from sparseshield.tables.quoting import QuotingError, has_stray_quotes, strictly_quoted
from sparseshield.tables.table import Table, plain_name
from sparseshield.tables.tidying import SURPLUS, tidied
from sparseshield.tables.writing import COMMENT

ONE_COLUMN = "\x1f"  # a separator that text does not hold
_SEPARATORS = ("\t", ";", ",", "|", " ")
_SAMPLE_CHARACTERS = 130_000  # the csv module refuses a longer cell
_SPARE_COLUMNS = 8
_LEADING_COMMENTS = re.compile(rf"(?:[ \t]*(?:(?={COMMENT}).*)?\n)*")
_NETWORKX_ROW = re.compile(r"^[^\s,;]+[ \t][^\s,;]+[ \t]\{('.*)?\}$", re.MULTILINE)
_SPACES_AND_DECIMAL_COMMA = re.compile(r"([^\s,]+ +){2,}\d+,\d+%?( +[^\s,]+)*")


def read_delimited(blocks: Blocks, suffix: str, expected: Expected, separator: str | None) -> Iterator[Table]:
    block = blocks.read()
    sample = block[:_SAMPLE_CHARACTERS]
    if sample.count("\0") > len(sample) // 10:
        raise InputError(NOT_TEXT, file=blocks.file)
    if len(sample) < len(block):
        sample = sample[: sample.rfind("\n") + 1] or sample
    has_dictionaries = not expected.text and bool(_NETWORKX_ROW.search(sample))
    if has_dictionaries:
        sample, separator = _quote_dictionaries(sample), separator or " "
    separator, layout = _find_dialect(sample, suffix, expected, separator, blocks.file)
    is_plain_list = separator == ONE_COLUMN and expected.text and not layout.has_header and suffix != ".csv"
    # Tab-separated files and lists are often written with no quoting at all.
    has_quoting = not is_plain_list and not (separator == "\t" and has_stray_quotes(sample, separator))

    *skipped, block = block.split("\n", layout.first_line - 1)
    blocks.line += len(skipped)
    notes: dict[tuple[str, str], bool] = {}
    guards = Guards(expected)
    while True:
        if has_dictionaries:
            block = _quote_dictionaries(block)
        if blocks.ended and block.endswith("\n\n"):
            block = block.rstrip("\n") + "\n"
        frame, lines, data = _parse(block, blocks, separator, layout, has_quoting=has_quoting)
        table = Table(blocks.file, frame, lines, layout.has_header, notes, tuple(skipped))
        table = guards.removed(tidied(table, expected, data, separator), data, separator)
        yield _with_line_breaks(table, expected) if expected.text and b"\\n" in data else table
        if not (block := blocks.read()):
            return


def _find_dialect(sample: str, suffix: str, expected: Expected, separator: str | None, file: str) -> tuple[str, Layout]:
    comments = _LEADING_COMMENTS.match(sample)
    assert comments
    body = "\n" * comments[0].count("\n") + sample[comments.end() :]
    candidates = [separator] if separator else [*(mark for mark in _SEPARATORS if mark in body), ONE_COLUMN]
    splits = {mark: _split(body, mark, skip_comments=not expected.text) for mark in candidates}
    separator = separator or _best_separator(splits, suffix, expected)
    rows = splits[separator]
    if expected.text and separator == ONE_COLUMN and not expected.header and not named_header(rows, expected):
        return separator, Layout(column_names([""]), has_header=False, first_line=1)
    layout = find_layout(rows, expected, file)
    if not layout.has_header and expected.header is None:
        for comment in _split(re.sub(r"(?m)^[ \t]*[#%]+", "", comments[0]), separator, skip_comments=False):
            if expected.matches(comment.cells) > 1 and len(comment.cells) == len(layout.columns):
                layout = replace(layout, columns=column_names(comment.cells), has_header=True)
    return separator, layout if rows else replace(layout, first_line=comments[0].count("\n") + 1)


def _split(sample: str, separator: str, *, skip_comments: bool) -> list[Row]:
    if separator == " ":
        sample = _single_spaced("\n".join(sample.split("\n", 10 * SAMPLE_ROWS)[:-1]) + "\n")
    quote = None if separator == "\t" and has_stray_quotes(sample, separator) else '"'
    reader = csv.reader(io.StringIO(sample), delimiter=separator, skipinitialspace=True, quotechar=quote)
    rows = sample_rows((reader.line_num, cells) for cells in reader)
    return [row for row in rows if not (skip_comments and re.match(COMMENT, row.cells[0]))]


def _best_separator(splits: dict[str, list[Row]], suffix: str, expected: Expected) -> str:
    """The one that shows the most expected names; failing that, the one that splits most rows alike."""
    lines = [row.cells[0] for row in splits[ONE_COLUMN]]
    evenness = {mark: _evenness(rows, mark) for mark, rows in splits.items()}
    # One column, with a separator after every cell.
    trailing = [mark for mark, rows in splits.items() if usual_width(rows) == 1 and lines and lines[0].endswith(mark)]

    def name_count(separator: str) -> int:
        header = named_header(splits[separator], expected)
        if header is None or (len(header.cells) == 1 and separator not in (ONE_COLUMN, *trailing)):
            return 0
        matches = expected.matches(header.cells)
        if separator != " ":
            return matches
        splits_names = any(mark in cell for cell in header.cells for mark in ",;|")
        return 0 if expected.text or matches < 2 or splits_names else matches

    best = max(splits, key=name_count)
    if name_count(best):
        return best
    if expected.text and not expected.header and suffix not in (".csv", ".tsv"):
        return ONE_COLUMN
    spaces = 0 if expected.text else evenness.get(" ", (0, 0))[0]
    best = max((mark for mark in splits if mark != " "), key=evenness.__getitem__)
    mixes_tabs_and_spaces = best == "\t" and spaces == 1 and any(row.filled == 1 for row in splits[best])
    if spaces and (mixes_tabs_and_spaces or all(map(_SPACES_AND_DECIMAL_COMMA.fullmatch, lines))):
        return " "
    if evenness[best][0] >= (0.9 if expected.text else 0.5):
        return best
    return trailing[0] if trailing else " " if spaces else ONE_COLUMN


def _evenness(rows: list[Row], separator: str) -> tuple[float, float]:
    """The share of rows that have the usual width, and that width."""
    width = usual_width(rows)
    if width < 2:
        return 0, 0
    if separator == "\t" and all(len(row.cells) > 1 for row in rows[len(rows) // 2 :]):
        return 1, math.inf  # tabs are never there by chance, however ragged the rows
    return sum(len(row.cells) == width for row in rows) / len(rows), width


def _parse(
    block: str, blocks: Blocks, separator: str, layout: Layout, *, has_quoting: bool
) -> tuple[pl.DataFrame, pl.Series, bytes]:
    """A block's cells, with a column for any surplus; each row's line; and the bytes that they came from."""
    if separator == " ":
        block = _single_spaced(block)
    has_quotes = has_quoting and '"' in block
    try:
        data = (strictly_quoted(block, separator, blocks.more) if has_quotes else block).encode()
    except QuotingError as error:
        cause = (
            "a cell opens with a quote that is never closed at its end; is the file cut off, or a quote not doubled?"
        )
        raise InputError(cause, file=blocks.file, line=blocks.line + error.args[0]) from None
    frame = _cells(data, separator, layout, has_quotes=has_quotes)
    lines = pl.int_range(blocks.line, blocks.line + frame.height, eager=True)
    line_count = data.count(b"\n") if has_quotes else frame.height
    if line_count > frame.height:
        breaks = frame.select(pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))).to_series()
        lines += breaks.cum_sum() - breaks
    blocks.line += line_count
    return frame, lines, data


def _cells(data: bytes, separator: str, layout: Layout, *, has_quotes: bool) -> pl.DataFrame:
    def read(spare: list[str], *, truncate: bool) -> pl.DataFrame:
        schema = dict.fromkeys([*layout.columns, *spare], pl.String)
        # Polars takes the width, and any sign of compression, from the first line, so that line is ours.
        content = separator.encode() * (len(schema) - 1) + b"\n" + data
        return pl.read_csv(
            content,
            has_header=False,
            schema=schema,
            separator=separator,
            quote_char='"' if has_quotes else None,
            truncate_ragged_lines=truncate,
        )[1:]

    try:
        return read([], truncate=layout.is_ragged)
    except pl.exceptions.ComputeError:  # a long row: see whether it ends in more than separators
        spare = [f"{SURPLUS}{number}" for number in range(_SPARE_COLUMNS)]
        return read(spare, truncate=True).with_columns(pl.coalesce(spare).alias(SURPLUS)).drop(spare)


def _with_line_breaks(table: Table, expected: Expected) -> Table:
    r"""Some exporters write a post's line breaks as `\n`, which would join its words. They then write no real ones."""
    for cells in table.frame:
        is_post = plain_name(cells.name) in expected.text or not table.has_header
        if is_post and not cells.str.contains("\n", literal=True).any():
            has_path = cells.str.contains(r"\b[A-Z]:\\")
            broken = cells.zip_with(has_path, cells.str.replace_all(r"(\\r)?\\n", "\n"))
            table = replace(table, frame=table.frame.with_columns(broken))
    return table


def _single_spaced(text: str) -> str:
    if '"' in text:
        text = re.sub(r'("[^"\n]*")|[ \t]+', lambda match: match[1] or " ", text)
    else:
        text = text.replace("\t", " ")
        while "  " in text:
            text = text.replace("  ", " ")
    return text.replace("\n ", "\n").removeprefix(" ")


def _quote_dictionaries(text: str) -> str:
    """NetworkX ends a row with a dictionary of attributes, which is one cell."""
    return re.sub(r"\{(?:'.*)?\}(?= *\n)", lambda match: '"' + match[0].replace('"', '""') + '"', text)
