"""Tables for people to fill in. They are opened in spreadsheets, so every cell must stay the text that it is."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import xlsxwriter

from sparseshield.errors import InputError
from sparseshield.outputs import replacing
from sparseshield.tables.reading import read_table
from sparseshield.tables.writing import write_table

_MAX_ROWS = 1_048_575  # of Excel
LONGEST_TEXT = 32_767 // 2  # likewise, where an emoji counts twice
_USUAL_WIDTH = 45  # characters
_INSTRUCTIONS_WIDTH = 100
_ANSWER_COLUMN = 1


@dataclass(frozen=True)
class Form:
    """The design of a sheet. Its first column names what is judged, and its second takes the answer."""

    title: str
    answer: str  # the name of its column
    choices: tuple[str, ...]
    widths: Mapping[str, int]  # in characters, by column
    instructions: tuple[str, ...]

    def protect(self, path: str | os.PathLike[str], remedy: str = "move it, or write elsewhere") -> None:
        """Refuse to overwrite anything but a blank sheet. A filled one may hold the only copy of someone's work."""
        if not Path(path).is_file() or not Path(path).stat().st_size:
            return
        try:
            table = read_table(path, names=list(self.widths), text=["text", "post_1"])
            is_blank = not table.frame[table.require([self.answer])].count()
        except InputError:
            raise InputError(f"this is no blank sheet, and would be overwritten; {remedy}", file=path) from None
        if not is_blank:
            raise InputError(f"this sheet holds {self.answer}s, and would be overwritten; {remedy}", file=path)

    def write(self, sheet: pl.DataFrame, path: str | os.PathLike[str]) -> None:
        """Write the sheet as .xlsx or any other table. Only its owner can read the file."""
        if Path(path).suffix.lower() != ".xlsx":
            write_table(sheet, path, private=True)
            return
        if sheet.height > _MAX_ROWS:
            raise InputError(f"a spreadsheet holds at most {_MAX_ROWS:,} rows, not {sheet.height:,}", file=path)
        with replacing(path, private=True) as file, xlsxwriter.Workbook(file, {"in_memory": True}) as book:
            cell = book.add_format({"num_format": "@", "text_wrap": True, "valign": "top"})
            heading = book.add_format({"bold": True, "bottom": 1})
            page = book.add_worksheet(self.title)
            page.freeze_panes(1, _ANSWER_COLUMN + 1)
            drop_down = {"validate": "list", "source": list(self.choices)}
            page.data_validation(1, _ANSWER_COLUMN, max(sheet.height, 1), _ANSWER_COLUMN, drop_down)
            for at, column in enumerate(sheet):
                page.set_column(at, at, self.widths.get(column.name, _USUAL_WIDTH), cell)
                page.write_string(0, at, column.name, heading)
                for row, text in enumerate(column, 1):
                    if text:
                        page.write_string(row, at, text[:LONGEST_TEXT], cell)
            notes = book.add_worksheet("Instructions")
            notes.set_column(0, 0, _INSTRUCTIONS_WIDTH, cell)
            notes.write_column(0, 0, self.instructions, cell)
