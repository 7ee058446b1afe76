"""Finds the columns of posts and of their languages in a user's table."""

from sparseshield.tables import Table

TEXT_NAMES = ("text", "full_text", "tweet", "body", "content", "comment", "comment_text", "message", "post", "sentence")
LANGUAGE_NAMES = ("language", "lang")


def text_names(text_column: str | None) -> tuple[str, ...]:
    return TEXT_NAMES if text_column is None else (text_column,)


def find_text_column(table: Table, text_column: str | None) -> str:
    if text_column is None and table.frame.width == 1:
        return table.frame.columns[0]
    return table.require(text_names(text_column), "name the column of posts with --text-column")
