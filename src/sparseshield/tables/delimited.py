"""Text tables: cells between commas, semicolons, tabs, bars or spaces."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import polars as pl

from sparseshield.errors import InputError
from sparseshield.tables.blocks import NOT_TEXT, Blocks
from sparseshield.tables.dialect import ONE_COLUMN, find_dialect, single_spaced
from sparseshield.tables.guards import Guards
from sparseshield.tables.layout import (
    Expected,
    Layout,
)
from sparseshield.tables.quoting import QuotingError, has_stray_quotes, strictly_quoted
from sparseshield.tables.table import Notes, Table, plain_name
from sparseshield.tables.tidying import SURPLUS, tidied

_SAMPLE_CHARACTERS = 130_000  # the csv module refuses a longer cell
_SPARE_COLUMNS = 8  # to the right of the table, in which stray cells are looked for
_NETWORKX_ROW = re.compile(r"^[^\s,;]+[ \t][^\s,;]+[ \t]\{('.*)?\}$", re.MULTILINE)


class _ParsedBlock(NamedTuple):
    frame: pl.DataFrame  # the cells, with the column SURPLUS if some row is too long
    lines: pl.Series  # on which each row starts
    data: bytes  # the text that was parsed


def read_delimited(blocks: Blocks, suffix: str, expected: Expected, separator: str | None) -> Iterator[Table]:
    """Find the dialect from the start of the file, and yield a table for each block."""
    block = blocks.read()
    sample = block[:_SAMPLE_CHARACTERS]
    if sample.count("\0") > len(sample) // 10:
        raise InputError(NOT_TEXT, file=blocks.file)
    if len(sample) < len(block):
        sample = sample[: sample.rfind("\n") + 1] or sample
    has_dictionaries = not expected.text and bool(_NETWORKX_ROW.search(sample))
    if has_dictionaries:
        sample = _quote_dictionaries(sample)
        separator = separator or " "
    separator, layout = find_dialect(sample, suffix, expected, separator, blocks.file)
    is_plain_list = separator == ONE_COLUMN and expected.text and not layout.has_header and suffix != ".csv"
    # Tab-separated files and lists are often written with no quoting at all.
    has_quoting = not is_plain_list and not (separator == "\t" and has_stray_quotes(sample, separator))

    *skipped, block = block.split("\n", layout.first_line - 1)
    blocks.line += len(skipped)
    # Posts keep their own spaces, so tidying would leave the padding in them.
    is_padded = bool(expected.text) and layout.has_header and _has_space_after_each(separator, "".join(skipped[-1:]))
    notes: Notes = {}
    guards = Guards(expected)
    while True:  # the first block gives a table even if it has no rows
        if has_dictionaries:
            block = _quote_dictionaries(block)
        if blocks.ended and block.endswith("\n\n"):
            block = block.rstrip("\n") + "\n"
        frame, lines, data = _parse(block, blocks, separator, layout, has_quoting=has_quoting, is_padded=is_padded)
        table = Table(blocks.file, frame, lines, layout.has_header, notes, tuple(skipped))
        table = guards.removed(tidied(table, expected, data, separator), data, separator)
        yield _with_line_breaks(table, expected) if expected.text and b"\\n" in data else table
        block = blocks.read()
        if not block:
            return


def _has_space_after_each(separator: str, header: str) -> bool:
    """Tell whether the header was typed as in `id, text`."""
    return separator != " " and 0 < header.count(separator) == header.count(f"{separator} ")


def _parse(
    block: str, blocks: Blocks, separator: str, layout: Layout, *, has_quoting: bool, is_padded: bool
) -> _ParsedBlock:
    """Split a block into cells, and move `blocks.line` past it."""
    if separator == " ":
        block = single_spaced(block)
    has_quotes = has_quoting and ('"' in block or is_padded)
    try:
        if has_quotes:
            block = strictly_quoted(block, separator, blocks.more, is_padded=is_padded)
    except QuotingError as error:
        cause = (
            "a cell opens with a quote that is never closed at its end; is the file cut off, or a quote not doubled?"
        )
        raise InputError(cause, file=blocks.file, line=blocks.line + error.lines_before) from None
    data = block.encode()
    frame = _cells(data, separator, layout, has_quotes=has_quotes)
    lines = pl.int_range(blocks.line, blocks.line + frame.height, eager=True)
    line_count = data.count(b"\n") if has_quotes else frame.height
    if line_count > frame.height:  # some quoted cells hold line breaks
        breaks = frame.select(pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))).to_series()
        lines += breaks.cum_sum() - breaks
    blocks.line += line_count
    return _ParsedBlock(frame, lines, data)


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
    r"""Turn `\n` in posts into line breaks. Some exporters write them so, and then write no real ones."""
    for cells in table.frame:
        is_post = plain_name(cells.name) in expected.text or not table.has_header
        if is_post and not cells.str.contains("\n", literal=True).any():
            has_path = cells.str.contains(r"\b[A-Z]:\\")
            broken = cells.zip_with(has_path, cells.str.replace_all(r"(\\r)?\\n", "\n"))
            table = replace(table, frame=table.frame.with_columns(broken))
    return table


def _quote_dictionaries(text: str) -> str:
    """Quote the dictionary of attributes with which NetworkX ends a row, so that it is one cell."""
    return re.sub(r"\{(?:'.*)?\}(?= *\n)", lambda match: '"' + match[0].replace('"', '""') + '"', text)
