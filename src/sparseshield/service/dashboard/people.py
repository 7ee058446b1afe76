"""Lists of users: who is shielded most, and who is ranked as risky."""

import time
from sqlite3 import Connection
from typing import Any

import polars as pl

from sparseshield.ledger import erasure, shields
from sparseshield.ledger.database import LISTED, Database, column, listed
from sparseshield.service.dashboard.cache import Kept

PAGE = 50


class MostShielded:
    """Who leads is found now and then. Their counts are always today's, so an erased user leaves the list at once."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._leaders = Kept(lambda: [user for user, _ in shields.most_shielded(database.reader, PAGE)])

    def counts(self) -> list[tuple[str, int]] | None:
        if (leaders := self._leaders.get()) is None:
            return None
        rows = f"SELECT user, count(*) AS times FROM shields WHERE user IN {LISTED} AND shielded_at > ? GROUP BY user"
        since = time.time() - shields.DAY
        counts = column(self._database.reader, "json_array(user, times)", f"({rows})", listed(leaders), since)
        return sorted(counts, key=lambda row: (-row[1], row[0]))


def risky(db: Connection, risk: pl.DataFrame, start: int) -> list[dict[str, Any]]:
    """A page of the table, without accounts that have been erased since it was made."""
    rows = risk.slice(start, PAGE).with_row_index("rank", start + 1)
    erased = erasure.deletion_times(db, rows["user"], of_accounts=True)
    return [row for row in rows.to_dicts() if row["user"] not in erased]
