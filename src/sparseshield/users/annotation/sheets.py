"""The sheets that annotators fill in. They are opened in spreadsheets, so every cell must stay the text that it is."""

import os
from pathlib import Path

import polars as pl
import xlsxwriter

from sparseshield.errors import InputError
from sparseshield.outputs import replacing
from sparseshield.tables import read_table, write_table

ID_PREFIX = "id:"  # a spreadsheet rounds a long number, and turns "mar-1" into a date
VOTES = ("hateful", "normal", "unsure")
_MOST_ROWS, _LONGEST_CELL = 1_048_575, 32_767  # of Excel
_INSTRUCTIONS = (
    "Each row is one account, with its latest posts from left to right.",
    "Does the account endorse content that humiliates, belittles or insults a group of people, "
    "or support the narratives of hate groups?",
    "In the column vote, write hateful if it does, and normal if it does not. If you cannot tell, write unsure.",
    "Judge the account as a whole. To quote or report hate is not to endorse it.",
    "Work alone, leave the column user as it is, and save the file under a name of your own.",
    "Some posts are disturbing. Take breaks, and stop when you need to.",
)


def blank_sheet(rows: pl.DataFrame) -> pl.DataFrame:
    """`user`, an empty `vote`, and whatever else the rows show."""
    return rows.select(
        (ID_PREFIX + pl.col.user).alias("user"), pl.lit(None, pl.String).alias("vote"), pl.exclude("user")
    )


def protect_votes(path: str | os.PathLike[str]) -> None:
    """A sheet that someone has filled in where it lies holds the only copy of their work."""
    try:
        table = read_table(path, names=["user", "vote"], text=["post_1"]) if Path(path).is_file() else None
    except InputError:
        return
    if table and (column := table.find(["vote"])) and table.frame[column].count():
        raise InputError("this sheet holds votes, and would be overwritten; move it, or write elsewhere", file=path)


def write_sheet(sheet: pl.DataFrame, path: str | os.PathLike[str]) -> None:
    """As .xlsx or any other table, for its owner alone."""
    if Path(path).suffix.lower() != ".xlsx":
        write_table(sheet, path, private=True)
        return
    if sheet.height > _MOST_ROWS:
        raise InputError(f"a spreadsheet holds at most {_MOST_ROWS:,} users, not {sheet.height:,}", file=path)
    with replacing(path, private=True) as file, xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        cell = book.add_format({"num_format": "@", "text_wrap": True, "valign": "top"})
        heading = book.add_format({"bold": True, "bottom": 1})
        page = book.add_worksheet("Accounts")
        page.freeze_panes(1, 2)
        page.data_validation(1, 1, max(sheet.height, 1), 1, {"validate": "list", "source": list(VOTES)})
        for at, column in enumerate(sheet):
            page.set_column(at, at, 45 if column.name.startswith("post") else 11 if column.name == "vote" else 24, cell)
            page.write_string(0, at, column.name, heading)
            for row, text in enumerate(column, 1):
                if text:
                    page.write_string(row, at, text[: _LONGEST_CELL // 2], cell)  # an emoji counts twice
        notes = book.add_worksheet("Instructions")
        notes.set_column(0, 0, 100, cell)
        notes.write_column(0, 0, _INSTRUCTIONS, cell)
