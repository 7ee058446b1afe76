"""Many small text tables as one, since each table costs some milliseconds however few its rows."""

import codecs
from collections.abc import Iterable, Iterator
from itertools import groupby

from sparseshield.inputs import Held, Input

MIN_JOINED = 8
_NOT_A_HEADER = b"{[<#%:\r\n"  # first characters of JSON, XML, a comment, an event stream or a blank line


def alike_runs(sources: Iterable[Input]) -> Iterator[list[Input]]:
    """Yield the inputs in order, in lists. A list of several holds small files that start with the same line."""
    for first_line, group in groupby(sources, _first_line):
        if not first_line:
            yield from ([source] for source in group)
            continue
        run = list(group)
        if len(run) >= MIN_JOINED:
            yield run
        else:
            yield from ([source] for source in run)


def joined_table(run: list[Input]) -> tuple[Held, list[int]]:
    """Join tables under the first one's header. Return the result, and each table's number of rows.

    If reading the result gives another total, or any fault, the caller must read the tables one by one.
    """
    header = _first_line(run[0])
    bodies = [source.head()[len(header) :].rstrip(b"\r\n") for source in run]
    counts = [_row_count(body) for body in bodies]
    content = header + b"\n".join(filter(None, bodies)) + b"\n"
    return Held(f"{run[0].name} and the {len(run) - 1:,} files after it", len(content), content=content), counts


def _row_count(body: bytes) -> int:
    outside_quotes = body.split(b'"')[::2]
    return b"".join(outside_quotes).count(b"\n") + 1 if body else 0


def _first_line(source: Input) -> bytes:
    """Return what may be the header of a text table that is safe to join, or else nothing."""
    if not isinstance(source, Held):
        return b""
    has_open_quote = source.content.count(b'"') % 2
    if has_open_quote or b"\0" in source.content:
        return b""
    line = source.content[: source.content.find(b"\n") + 1]
    first_character = line.lstrip(codecs.BOM_UTF8 + b" ")[:1]
    return b"" if first_character in _NOT_A_HEADER else line
