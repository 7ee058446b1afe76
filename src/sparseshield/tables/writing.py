"""Writing a table, in the format that its file name asks for."""

import gzip
import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, cast

import polars as pl

from sparseshield.errors import InputError
from sparseshield.outputs import replacing

_SEPARATORS = {".csv": ",", ".tsv": "\t", ".tab": "\t", ".txt": "\t", "": ","}
_JSON_SUFFIXES = (".jsonl", ".ndjson")
_JSON_ROWS_AT_ONCE = 1 << 16
_CSV_ROWS_AT_ONCE = 1 << 18
_GZIP_LEVEL = 4
# A spreadsheet shows a cell that follows an apostrophe as text. Cells that already have one get another,
# so that the reader can always take one away.
_FORMULA = r"[\s']*[=+\-@]"
COMMENT = r"(?:[#%]+(?:[ \t]|$)|##|%%)"  # a row that starts like this is guarded too, or the reader would skip it
GUARD = f"^'({_FORMULA}|'*{COMMENT})"
NEGATIVE_NUMBER = r"^-[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?$"


def write_table(
    frames: pl.DataFrame | Iterable[pl.DataFrame], path: str | os.PathLike[str], *, private: bool = False
) -> None:
    """Write a table to a file, which appears whole or not at all. Memory holds one batch at a time.

    In CSV and TSV, text that a spreadsheet would run as a formula gets an apostrophe in front. `read_table` removes it.

    Args:
        frames: A data frame, or batches with the same columns.
        path: The file. Its suffix chooses the format: `.csv`, `.tsv` or `.jsonl`, each also with `.gz`, or `.parquet`.
        private: Let only the file's owner read it.

    Examples:
        >>> with TemporaryDirectory() as folder:
        ...     write_table(pl.DataFrame({"user": ["@ann"], "risk": [0.5]}), Path(folder, "risk.csv"))
        ...     print(Path(folder, "risk.csv").read_text(), end="")
        user,risk
        '@ann,0.5
    """
    suffix = table_suffix(path)
    batches = iter([frames] if isinstance(frames, pl.DataFrame) else frames)
    with ExitStack() as stack:
        file: IO[bytes] = stack.enter_context(replacing(path, private=private))
        if Path(path).suffix.lower() == ".gz":
            file = cast(IO[bytes], stack.enter_context(gzip.GzipFile("", "wb", _GZIP_LEVEL, file, mtime=0)))
        if suffix == ".parquet":
            _write_parquet(batches, file)
            return
        for number, frame in enumerate(batches):
            if suffix in _JSON_SUFFIXES:
                for part in frame.iter_slices(_JSON_ROWS_AT_ONCE):
                    file.write(part.write_ndjson().encode())
            else:
                write_delimited(frame, file, _SEPARATORS[suffix], with_header=number == 0)


def table_suffix(path: str | os.PathLike[str]) -> str:
    """Return the format that a name asks for. A long job calls this first, so that a wrong name fails early."""
    name = Path(Path(path).name.lower().removesuffix(".gz") or ".")
    if name.suffix not in (*_SEPARATORS, *_JSON_SUFFIXES, ".parquet"):
        raise InputError(f"cannot write a table as {name.suffix}; use .csv, .tsv, .jsonl or .parquet", file=path)
    return name.suffix


def _guarded(cells: pl.Series, *, starts_row: bool = False) -> pl.Series:
    """Put an apostrophe before each cell that a spreadsheet would run, or that our reader would take for a comment."""
    risky = cells.str.contains(f"^(?:{_FORMULA}|'*{COMMENT})" if starts_row else f"^(?:{_FORMULA}|'+{COMMENT})")
    if not risky.any():
        return cells
    return ("'" + cells).zip_with(risky & ~cells.str.contains(NEGATIVE_NUMBER), cells).alias(cells.name)


def write_delimited(frame: pl.DataFrame, file: IO[bytes], separator: str, *, with_header: bool) -> None:
    frame = frame.cast({pl.selectors.categorical() | pl.selectors.enum(): pl.String})
    frame = frame.with_columns(
        _guarded(column, starts_row=position == 0) for position, column in enumerate(frame) if column.dtype == pl.String
    )
    frame.columns = _guarded(pl.Series(frame.columns, dtype=pl.String), starts_row=True).to_list()
    for start in range(0, max(frame.height, 1), _CSV_ROWS_AT_ONCE):  # an empty frame still writes its header
        part = frame.slice(start, _CSV_ROWS_AT_ONCE)
        text = part.write_csv(separator=separator, include_header=with_header and not start)
        file.write(text.encode())


def _write_parquet(batches: Iterator[pl.DataFrame], file: IO[bytes]) -> None:
    first = next(batches, pl.DataFrame())
    second = next(batches, None)
    if second is None:
        first.write_parquet(file)
        return
    # Polars cannot append to Parquet, but it can stream one file out of many.
    with TemporaryDirectory() as folder:
        parts = []
        for number, frame in enumerate(chain([first, second], batches)):
            parts.append(Path(folder, f"{number}.arrow"))
            frame.write_ipc(parts[-1], compression="lz4")
        pl.scan_ipc(parts).sink_parquet(file)
