"""Tables whose columns have names of their own: Parquet and JSON."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from sparseshield.errors import InputError
from sparseshield.tables.blocks import Blocks
from sparseshield.tables.layout import Expected
from sparseshield.tables.table import Notes, Table, plain_name, shown
from sparseshield.tables.tidying import stripped

_BATCH_CELLS = 1 << 19
MAX_ARRAY_CHARACTERS = 1 << 28
MAX_JSON_KEYS = 10_000
MAX_WRAPPING = 3  # objects around a list of rows

ObjectsByLine = dict[int, dict[str, Any]]


def read_parquet(source: Path | bytes, file: str, expected: Expected) -> Iterator[Table]:
    try:
        scan = pl.scan_parquet(source, glob=False)
        schema = scan.collect_schema()
        scan = scan.select(_as_text(pl.nth(at), kind).alias(name) for at, (name, kind) in enumerate(schema.items()))
        table = Table(file, pl.DataFrame(schema=dict.fromkeys(schema, pl.String)), pl.Series(dtype=pl.Int64))
        row = 1
        for frame in scan.collect_batches(chunk_size=_BATCH_CELLS // max(len(schema), 1) + 1):
            lines = pl.int_range(row, row + frame.height, eager=True)
            yield Table(file, stripped(frame, expected), lines, notes=table.notes)
            row += frame.height
        if row == 1:
            yield table
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"cannot read this Parquet file: {str(error).splitlines()[0]}", file=file) from error


def _as_text(cell: pl.Expr, kind: pl.DataType) -> pl.Expr:
    if kind.is_nested():
        wrapped = pl.struct(cell.alias("v")).struct.json_encode()
        return pl.when(cell.is_not_null()).then(wrapped.str.strip_prefix('{"v":').str.strip_suffix("}"))
    if isinstance(kind, pl.Duration):
        return cell.dt.to_string()
    text = cell.cast(pl.String)
    return text.str.strip_suffix(".0") if kind.is_float() else text  # pandas keeps ids with gaps as floats


def read_json(blocks: Blocks, expected: Expected, *, is_array: bool) -> Iterator[Table]:
    """Read one object a line, or an array of them, bare or inside an object. The first batch gives the columns."""
    columns: dict[str, None] = {}
    notes: Notes = {}
    for records in _array(blocks) if is_array else _lines(blocks, expected):
        keys = {key: None for record in records.values() for key in record}
        columns = columns or keys
        if not 0 < len(columns) <= MAX_JSON_KEYS:
            raise InputError(f"a table has 1 to {MAX_JSON_KEYS:,} columns, not {len(columns):,}", file=blocks.file)
        for key in keys.keys() - columns.keys():
            if plain_name(key) in expected.names:
                line = next(line for line, record in records.items() if key in record)
                raise InputError(f"{key!r} first appears here; give it on line 1 too", file=blocks.file, line=line)
        yield replace(table_of(records, columns, blocks.file, expected), notes=notes)


def table_of(records: ObjectsByLine, columns: Collection[str], file: str, expected: Expected) -> Table:
    """Make a table from the object on each line. Values that are not text are written as JSON."""
    cells = {key: _texts([record.get(key) for record in records.values()]) for key in columns}
    frame = stripped(pl.DataFrame(cells, schema=dict.fromkeys(columns, pl.String)), expected)
    return Table(file, frame, pl.Series(list(records), dtype=pl.Int64))


def _lines(blocks: Blocks, expected: Expected) -> Iterator[ObjectsByLine]:
    import msgspec

    decode = msgspec.json.Decoder(dict[str, Any]).decode
    block = blocks.read()
    first_line, _, rest = block.lstrip().partition("\n")
    is_indented = first_line.rstrip().endswith(("{", "["))
    is_one_line = blocks.ended and not rest.strip()
    if is_indented or (is_one_line and re.search(r'\[ *\{ *"', first_line)):  # one object, which may wrap the rows
        yield _rows_inside(_whole_value(block, blocks, dict[str, Any]), expected, blocks.file)
        return
    while block:
        records = {}
        for line in block.encode().splitlines():
            try:
                if line.strip():
                    records[blocks.line] = decode(line)
            except (msgspec.DecodeError, RecursionError) as error:
                cause = f"each line must be one JSON object ({error})"
                raise InputError(cause, file=blocks.file, line=blocks.line) from error
            blocks.line += 1
        yield records
        block = blocks.read()


def _array(blocks: Blocks) -> Iterator[ObjectsByLine]:
    yield dict(enumerate(_whole_value(blocks.read(), blocks, list[dict[str, Any]]), 1))


def _whole_value(block: str, blocks: Blocks, shape: Any) -> Any:
    """Decode this block and the rest of the file as one JSON value of that shape."""
    import msgspec

    data = bytearray()
    while block:
        data += block.encode()
        if len(data) > MAX_ARRAY_CHARACTERS:
            raise InputError("this JSON value is too large; write one object a line", file=blocks.file)
        block = blocks.read()
    try:
        return msgspec.json.decode(data, type=shape)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"this is not one JSON object, nor an array of them ({error})", file=blocks.file) from error


def _rows_inside(whole: dict[str, Any], expected: Expected, file: str) -> ObjectsByLine:
    """A file of one object is one row, or else it wraps the list of its rows."""
    lists = dict(lists_inside(whole))
    if not lists or expected.matches(key for key, value in whole.items() if not isinstance(value, list | dict)):
        return {1: whole}
    if "nodes" in whole:  # it says whether it is directed, and its links may name their ends by position
        cause = (
            "this is a node-link graph, not an edge list; read it with networkx.node_link_graph and Graph.from_networkx"
        )
        raise InputError(cause, file=file)
    wanted = expected.text or expected.names
    fitting = [name for name, rows in lists.items() if not wanted.isdisjoint(map(plain_name, rows[0]))]
    if len(fitting) != 1:
        found = ", ".join(map(shown, lists))
        raise InputError(f"this is one JSON object, with lists under {found}; save the right one by itself", file=file)
    return dict(enumerate(lists[fitting[0]], 1))


def lists_inside(
    whole: dict[str, Any], path: str = "", depth: int = MAX_WRAPPING
) -> Iterator[tuple[str, list[dict[str, Any]]]]:
    """Yield each list of objects inside an object, with the keys that lead to it."""
    for key, value in whole.items():
        if isinstance(value, list) and value and all(isinstance(row, dict) for row in value):
            yield path + key, value
        elif isinstance(value, dict) and depth > 1:
            yield from lists_inside(value, f"{path}{key}.", depth - 1)


def _texts(values: list[Any]) -> list[str | None]:
    from msgspec.json import encode

    return [value if value is None or type(value) is str else encode(value).decode() for value in values]
