"""Rows of text that remember where they came from."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import polars as pl

from sparseshield.errors import InputError

_SHOWN_CHARACTERS = 60
_SHOWN_COLUMNS = 12
_SHOWN_NAMES = 3

Notes = dict[tuple[str, str], bool]  # each key is a column's name, and something that is known about it


def plain_name(name: str) -> str:
    """Reduce a column's name to the form in which names are compared.

    Args:
        name: The name as written.

    Returns:
        Its letters and digits, in lower case.

    Examples:
        >>> plain_name(" User_ID ")
        'userid'
    """
    return re.sub(r"[\W_]", "", name.casefold())


def shown(value: object) -> str:
    """Quote a cell for a message.

    Args:
        value: The cell, or None for an empty one.

    Returns:
        Its first 60 characters in quotes, with control characters escaped.

    Examples:
        >>> print(shown("two\\nlines"))
        'two\\nlines'
    """
    text = "" if value is None else str(value)
    return repr(text if len(text) <= _SHOWN_CHARACTERS else text[:_SHOWN_CHARACTERS] + "...")


@dataclass(frozen=True)
class Table:
    """A file's rows, or a batch of them, as `read_table` gives them.

    Attributes:
        file: The file's name, for messages.
        frame: The cells. Every column is text, and an empty cell is null.
        lines: The line on which each row starts, or its row number in a file without lines.
        has_header: Whether the file has one. If not, the columns are `column_1`, `column_2` and so on.
        notes: What the file's batches have shown so far about ambiguous spellings, and what has been warned of.
        lines_above: The comments, titles and header above the first row.

    Examples:
        >>> table = Table("risk.csv", pl.DataFrame({"User ID": ["ann", "bob"]}), pl.Series([2, 3]))
        >>> table.find(["account", "user_id"])
        'User ID'
    """

    file: str
    frame: pl.DataFrame
    lines: pl.Series
    has_header: bool = True
    notes: Notes = field(default_factory=dict, repr=False, compare=False)
    lines_above: tuple[str, ...] = field(default=(), repr=False, compare=False)

    def find(self, names: Iterable[str]) -> str | None:
        """Find a column by name, in any letter case and punctuation. Two columns of that name are an error.

        Args:
            names: The names to try, in order.

        Returns:
            The column's name as the file has it, or None.
        """
        # The reader calls the second of two equal names "NAME (2)".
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
        """Find a column as `find` does, but raise `InputError` if there is none.

        Args:
            names: The names to try, in order.
            remedy: What the message tells the user to do.

        Returns:
            The column's name as the file has it.
        """
        names = list(names)
        if (column := self.find(names)) is not None:
            return column
        columns = ", ".join(map(shown, self.frame.columns[:_SHOWN_COLUMNS]))
        found = f"the columns are {columns}" if self.has_header else "no header row was found"
        cause = f"no column is named {' or '.join(map(repr, names[:_SHOWN_NAMES]))}: {found}"
        raise InputError(f"{cause}; {remedy}" if remedy else cause, file=self.file)

    def reject(self, faulty: pl.Series, column: str, cause: str) -> None:
        """Raise `InputError` for the first faulty row, if there is any.

        Args:
            faulty: For each row, whether it is at fault.
            column: The column whose value the message quotes, along with the row's line.
            cause: The rest of the message, such as "is negative".
        """
        if faulty.any():
            row = faulty.arg_true()[0]
            value = self.frame[column][row]
            subject = f"column {shown(column)}" if value is None else f"{shown(value)} in column {shown(column)}"
            raise InputError(f"{subject} {cause}", file=self.file, line=self.lines[row])

    def filter(self, keep: pl.Series) -> "Table":
        """Keep some of the rows, with their lines.

        Args:
            keep: For each row, whether it stays.

        Returns:
            A table of those rows.
        """
        return self if keep.all() else replace(self, frame=self.frame.filter(keep), lines=self.lines.filter(keep))
