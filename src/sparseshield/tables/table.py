"""Rows of text that remember where they came from."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import polars as pl

from sparseshield.errors import InputError

_SHOWN_CHARACTERS = 60
_SHOWN_COLUMNS = 12


def plain_name(name: str) -> str:
    """A column name without its letter case and punctuation.

    >>> plain_name(" User_ID ")
    'userid'
    """
    return re.sub(r"[\W_]", "", name.casefold())


def shown(value: object) -> str:
    """A cell as a message quotes it: short, and without control characters."""
    text = "" if value is None else str(value)
    return repr(text if len(text) <= _SHOWN_CHARACTERS else text[:_SHOWN_CHARACTERS] + "...")


@dataclass(frozen=True)
class Table:
    """A file's rows, or a batch of them. Every column is text, and an empty cell is null."""

    file: str
    frame: pl.DataFrame
    lines: pl.Series  # where each row starts; its row number in a file without lines
    has_header: bool = True  # without one, the columns are column_1, column_2, ...
    # What earlier batches showed about ambiguous spellings, and what has been warned of.
    notes: dict[tuple[str, str], bool] = field(default_factory=dict, repr=False, compare=False)
    lines_above: tuple[str, ...] = field(default=(), repr=False, compare=False)  # comments, titles and the header

    def find(self, names: Iterable[str]) -> str | None:
        """The column that has the earliest of these names, in any letter case and punctuation."""
        for name in names:
            if name in self.frame.columns and f"{name} (2)" not in self.frame.columns:
                return name
            matches = [column for column in self.frame.columns if plain_name(column) == plain_name(name)]
            if len(matches) > 1 or (matches and f"{matches[0]} (2)" in self.frame.columns):
                raise InputError(f"two columns are named {name!r}; rename or remove one", file=self.file)
            if matches:
                return matches[0]
        return None

    def require(self, names: Iterable[str], remedy: str = "") -> str:
        """As `find`, with a message where there is no such column."""
        names = list(names)
        if (column := self.find(names)) is not None:
            return column
        columns = ", ".join(map(shown, self.frame.columns[:_SHOWN_COLUMNS]))
        found = f"the columns are {columns}" if self.has_header else "no header row was found"
        cause = f"no column is named {' or '.join(map(repr, names[:3]))}: {found}"
        raise InputError(f"{cause}; {remedy}" if remedy else cause, file=self.file)

    def reject(self, faulty: pl.Series, column: str, cause: str) -> None:
        """Raise for the first faulty row, if any, naming its line and its value in `column` before the cause."""
        if faulty.any():
            row = faulty.arg_true()[0]
            value = self.frame[column][row]
            subject = f"column {shown(column)}" if value is None else f"{shown(value)} in column {shown(column)}"
            raise InputError(f"{subject} {cause}", file=self.file, line=self.lines[row])

    def filter(self, keep: pl.Series) -> "Table":
        return self if keep.all() else replace(self, frame=self.frame.filter(keep), lines=self.lines.filter(keep))
