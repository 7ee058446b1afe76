"""What all queries share: passing many values in one step, and `facts`, the table of named values."""

import secrets
from collections.abc import Iterable, Sequence
from pathlib import Path
from sqlite3 import Connection
from typing import Any

import msgspec

LISTED = "(SELECT value FROM json_each(?))"  # stands for a parameter made by `listed`
LOG_HOLDS_ERASED = "log holds erased data"  # a fact, until the write-ahead log has been emptied
LARGE = 1 << 62  # above every row's number and every time


def create_tables(db: Connection) -> None:
    """Run the schema statement by statement, since `executescript` would commit the transaction."""
    for statement in Path(__file__).with_name("schema.sql").read_text().split(";\n"):
        db.execute(statement)
    set_fact(db, "salt", secrets.token_hex())
    set_fact(db, "name", secrets.token_hex(8))


def listed(values: Iterable[Any]) -> str:
    """Encode many values as one parameter, for `LISTED` or `json_each`."""
    return msgspec.json.encode(list(values)).decode()


def column(db: Connection, expression: str, rest: str, *parameters: Any) -> list[Any]:
    """Fetch, in one step, the values of an expression over the rows of `FROM rest`."""
    (values,) = db.execute(f"SELECT json_group_array({expression}) FROM {rest}", parameters).fetchone()
    return msgspec.json.decode(values)


def json_cells(count: int) -> list[str]:
    """Return the SQL for the first cells of each row of `json_each`, over rows that `listed` encoded."""
    return [f"json_extract(value, '$[{index}]')" for index in range(count)]


def unsigned(key: int) -> int:
    """Undo `signed`, by which a 64-bit key fits into SQLite's integers."""
    return key % (1 << 64)


def insert_rows(db: Connection, table: str, rows: Sequence[Sequence[Any]]) -> None:
    """Insert, in one step, those of the rows that are not there yet."""
    if not rows:
        return
    cells = ", ".join(json_cells(len(rows[0])))
    db.execute(f"INSERT OR IGNORE INTO {table} SELECT {cells} FROM json_each(?)", (listed(rows),))


def fact(db: Connection, name: str, default: Any = None) -> Any:
    row = db.execute("SELECT value FROM facts WHERE name = ?", (name,)).fetchone()
    return default if row is None else row[0]


def set_fact(db: Connection, name: str, value: Any) -> None:
    db.execute("INSERT OR REPLACE INTO facts VALUES (?, ?)", (name, value))
