"""Reading a table of any format."""

import codecs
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

_START_BYTES = 1024  # in which the format must show
_PARQUET_MARK = b"PAR1"
_SPREADSHEET_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")  # xlsx and ods are zip files; the second is xls
_JSON_START = re.compile(rb'(?P<array>\[\s*)?\{\s*["}]')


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
    """Read a table in batches: CSV and its kin, a spreadsheet, Parquet or JSON, recognised by content.

    Text, JSON lines and plain Parquet files are streamed, so memory holds one batch. Other formats are read whole.

    Args:
        location: The file, which may be compressed, or `-` for standard input.
        names: Every column name that the caller will look for. They show which row is the header.
        text: The names of columns that hold posts. These keep their spaces, and no row is taken for a comment. In a
            file of one column a blank line is a row, and a `.txt` file without a header has one post a line.
        header: Whether there is one. By default, a row with one of the names, or with words over numbers, is a header.
        separator: What parts the cells; by default it is found from the file. `ONE_COLUMN` splits nothing, and " " is
            any run of spaces and tabs.
        min_names: How many of the names make a header. Raise it where one of them alone could be an id.
        advance: A function that is told how many bytes each read used, for a progress bar.

    Yields:
        One table or more, in order, all with the same columns.

    Examples:
        >>> from tempfile import TemporaryDirectory
        >>> with TemporaryDirectory() as folder:
        ...     _ = Path(folder, "users.csv").write_text("user\\nann\\nbob\\n")
        ...     sum(batch.frame.height for batch in read_table_batches(Path(folder, "users.csv"), names=["user"]))
        2
    """
    source = find_input(location)
    text_names = frozenset(map(plain_name, text))
    expected = Expected((text_names | set(map(plain_name, names))) - {""}, text_names, header, min_names)
    with source.open(advance) as stream:
        start = stream.peek()[:_START_BYTES].removeprefix(codecs.BOM_UTF8).lstrip()
        # Text may start with the mark too, but not with the byte that opens Parquet's first page.
        if start.startswith(_PARQUET_MARK + b"\x15") or source.suffix == ".parquet":
            yield from read_parquet(_plain_parquet(source) or stream.read(), source.name, expected)
        elif start.startswith(_SPREADSHEET_MARKS):
            yield read_sheet(stream.read(), source.name, expected)
        else:
            refuse_foreign(stream.peek(), source.name)
            blocks = Blocks(stream, source.name)
            if json := _JSON_START.match(start):
                yield from read_json(blocks, expected, is_array=bool(json["array"]))
            else:
                yield from read_delimited(blocks, source.suffix, expected, separator)


def read_table(location: Location, **options: Any) -> Table:
    """Read a whole table into memory.

    Args:
        location: The file, which may be compressed, or `-` for standard input.
        **options: The options of `read_table_batches`.

    Returns:
        All its rows, with every cell as text.

    Examples:
        >>> from tempfile import TemporaryDirectory
        >>> with TemporaryDirectory() as folder:
        ...     _ = Path(folder, "risk.csv").write_text("Weekly export\\n\\nUser;Risk\\nann;0,5\\n")
        ...     table = read_table(Path(folder, "risk.csv"), names=["user", "risk"])
        >>> table.frame.to_dicts(), table.lines.to_list()
        ([{'User': 'ann', 'Risk': '0,5'}], [4])
    """
    batches = list(read_table_batches(location, **options))
    frame = pl.concat(batch.frame for batch in batches)
    return replace(batches[0], frame=frame, lines=pl.concat(batch.lines for batch in batches))


def _plain_parquet(source: Input) -> Path | None:
    """Return the file's path, or None if its content has to be unpacked into memory first."""
    if source.path is None or source.size is None:
        return None
    with source.path.open("rb") as file:
        return source.path if file.read(len(_PARQUET_MARK)) == _PARQUET_MARK else None
