"""What all queries share: many values in one step, and the table of single facts."""

import secrets
from collections.abc import Iterable, Sequence
from pathlib import Path
from sqlite3 import Connection
from typing import Any

import msgspec

LISTED = "(SELECT value FROM json_each(?))"  # stands for a parameter made by `listed`
LOG_HOLDS_ERASED = "log holds erased data"  # a fact, until the write-ahead log has been emptied


def create_tables(db: Connection) -> None:
    """Statement by statement, since `executescript` would commit the transaction."""
    for statement in Path(__file__).with_name("schema.sql").read_text().split(";\n"):
        db.execute(statement)
    set_fact(db, "salt", secrets.token_hex())
    set_fact(db, "name", secrets.token_hex(8))


def listed(values: Iterable[Any]) -> str:
    """Many values as one parameter. A step of SQLite's for each would pass the GIL around as often."""
    return msgspec.json.encode(list(values)).decode()


def column(db: Connection, expression: str, rest: str, *parameters: Any) -> list[Any]:
    """The values of one expression over the rows of `FROM rest`, fetched in one step."""
    return msgspec.json.decode(
        db.execute(f"SELECT json_group_array({expression}) FROM {rest}", parameters).fetchone()[0]
    )


def insert_rows(db: Connection, table: str, rows: Sequence[Sequence[Any]]) -> None:
    """Insert, in one step, those of the rows that are not there yet."""
    if not rows:
        return
    cells = ", ".join(f"json_extract(value, '$[{place}]')" for place in range(len(rows[0])))
    db.execute(f"INSERT OR IGNORE INTO {table} SELECT {cells} FROM json_each(?)", (listed(rows),))


def fact(db: Connection, name: str, default: Any = None) -> Any:
    row = db.execute("SELECT value FROM facts WHERE name = ?", (name,)).fetchone()
    return default if row is None else row[0]


def set_fact(db: Connection, name: str, value: Any) -> None:
    db.execute("INSERT OR REPLACE INTO facts VALUES (?, ?)", (name, value))
