"""Reading a table of any format."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from sparseshield.inputs import Input, Location, find_input
from sparseshield.tables.blocks import Blocks
from sparseshield.tables.delimited import read_delimited
from sparseshield.tables.foreign import refuse_foreign
from sparseshield.tables.layout import Expected
from sparseshield.tables.records import read_json, read_parquet
from sparseshield.tables.sheets import read_sheet
from sparseshield.tables.table import Table, plain_name


def read_table_batches(
    location: Location,
    *,
    names: Iterable[str] = (),
    text: Iterable[str] = (),
    header: bool | None = None,
    separator: str | None = None,
    min_names: int = 1,
    advance: Callable[[float], None] | None = None,
) -> Iterator[Table]:
    """CSV and its kin, a spreadsheet, Parquet or JSON lines: one batch or more, in order, all with the same columns.

    names: every column name that the caller will look for. They show which row is the header.
    text: the names of columns that hold posts. These keep their spaces, and no row is taken for a comment. In a file
        of one column a blank line is a row, and a `.txt` file without a header has one post a line.
    header: whether there is one. By default, a row with one of the names, or with words over numbers, is a header.
    separator: found from the file by default. `ONE_COLUMN` splits nothing, and " " is any run of spaces and tabs.
    min_names: how many of the names make a header, where one of them alone could be an id.
    advance: is told of the bytes read.
    """
    source = find_input(location)
    text_names = frozenset(map(plain_name, text))
    expected = Expected((text_names | set(map(plain_name, names))) - {""}, text_names, header, min_names)
    with source.open(advance) as stream:
        start = stream.peek()[:1024].removeprefix(b"\xef\xbb\xbf").lstrip()
        if start.startswith(b"PAR1\x15") or source.suffix == ".parquet":
            yield from read_parquet(_plain_parquet(source) or stream.read(), source.name, expected)
        elif start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            yield read_sheet(stream.read(), source.name, expected)
        else:
            refuse_foreign(stream.peek(), source.name)
            blocks = Blocks(stream, source.name)
            if json := re.match(rb'(\[\s*)?\{\s*["}]', start):
                yield from read_json(blocks, expected, is_array=bool(json[1]))
            else:
                yield from read_delimited(blocks, source.suffix, expected, separator)


def read_table(location: Location, **options: Any) -> Table:
    """The whole of what `read_table_batches` gives, which explains the options."""
    batches = list(read_table_batches(location, **options))
    frame = pl.concat(batch.frame for batch in batches)
    return replace(batches[0], frame=frame, lines=pl.concat(batch.lines for batch in batches))


def _plain_parquet(source: Input) -> Path | None:
    """The path, unless the content has to be unpacked into memory first."""
    if source.path is None or source.size is None:
        return None
    with source.path.open("rb") as file:
        return source.path if file.read(4) == b"PAR1" else None
