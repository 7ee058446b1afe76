"""Erasing the last traces of what was deleted: names in ended plans, and old copies in the ledger's files.

A row of `erasures` has no time while the erasure is only requested. It gets one when the engine erases the user, and
`finish` drops it once the stored events have been swept.
"""

from dataclasses import dataclass, replace
from sqlite3 import Connection

import msgspec
import numpy as np
import polars as pl

from sparseshield.ledger import chunks
from sparseshield.ledger.cases import Cases
from sparseshield.ledger.database import Database
from sparseshield.ledger.follows import Follows
from sparseshield.ledger.sql import LISTED, LOG_HOLDS_ERASED, column, fact, listed, set_fact
from sparseshield.posts.events.keys import LastingKeys, signed
from sparseshield.posts.events.record import POST
from sparseshield.times import DAY, FOREVER, SECOND

_SLACK_HOLDS_ERASED = "slack holds erased data"  # a fact: since when
_LONG_AGO = 1  # as that fact, it makes the clearing due at once
_PLANS_AT_ONCE = 10_000


@dataclass(frozen=True)
class Erasure:
    """What was held of a user, and now is not."""

    events: int  # posts and interactions, by them or about their posts
    decisions: int  # about their posts
    shields: int
    engagements: int  # reposts of others' flagged posts
    feed_posts: int
    viewers: int
    follows: int  # and blocks, by them or of them

    @property
    def found(self) -> bool:
        return any(vars(self).values())


def held_of(db: Connection, user: str) -> Erasure:
    """Count all that the ledger holds of a user. This reads every stored event."""

    def count(table: str, user_column: str) -> int:
        return db.execute(f"SELECT count(*) FROM {table} WHERE {user_column} = ?", (user,)).fetchone()[0]

    (key,) = LastingKeys(fact(db, "salt"))([user], "account").tolist()
    return Erasure(
        decisions=count("decisions", "author"),
        shields=count("shields", "user"),
        engagements=count("reposts", "user"),
        feed_posts=count("feed_posts", "author"),
        viewers=count("viewers", "user"),
        events=event_count(db, user, FOREVER),
        follows=Follows(db).count_of(signed(key)),
    )


def event_count(db: Connection, user: str, arrived_by: int) -> int:
    """Count the stored posts and interactions that had arrived by then and name the user."""
    (key,) = LastingKeys(fact(db, "salt"))([user], "account")
    count = 0
    for group in chunks.groups(chunks.listing(db)):
        events = chunks.read(db, group).events
        is_named = (events["user"] == key) | (events["source"] == key)
        count += int(np.count_nonzero(is_named & (events["kind"] <= POST) & (events["arrived"] <= arrived_by)))
    return count


def request(db: Connection, user: str) -> None:
    """Ask whoever holds the state folder to erase the user."""
    db.execute("INSERT OR REPLACE INTO erasures VALUES (?, NULL)", (user,))


def requested(db: Connection) -> list[str]:
    return column(db, "user", "erasures WHERE erased_at IS NULL")


def is_under_way(db: Connection, user: str) -> bool:
    return bool(db.execute("SELECT 1 FROM erasures WHERE user = ?", (user,)).fetchall())


def finish(database: Database, swept_until: int, now: int) -> None:
    """After a sweep, take the names of those who were erased by then out of every plan."""
    accounts = set(column(database.reader, "user", "erasures WHERE erased_at <= ?", swept_until))
    spellings = [msgspec.json.encode(account).decode() for account in accounts]  # as a plan's JSON has them
    query = f"SELECT id, plan FROM decisions WHERE id > ? AND plan IS NOT NULL ORDER BY id LIMIT {_PLANS_AT_ONCE}"
    after = 0
    while accounts and (rows := database.reader.execute(query, (after,)).fetchall()):
        plans = pl.DataFrame(rows, ["id", "plan"], orient="row")
        after = rows[-1][0]
        naming = plans.filter(pl.col.plan.str.contains_any(spellings))["id"].to_list()
        with database.writing() as db:
            cases = Cases(db)
            for case in cases.find(f"id IN {LISTED}", listed(naming)):
                # An open plan lost the name at the erasure, so it has it from what the user has done since.
                gone = accounts.difference(case.picked) if case.is_open(now) else accounts
                cases.save(case, replace(case, plan=case.plan and case.plan.unnamed(gone)), now)
    with database.writing() as db:
        db.execute("DELETE FROM erasures WHERE erased_at <= ?", (swept_until,))
        set_fact(db, LOG_HOLDS_ERASED, True)
        set_fact(db, _SLACK_HOLDS_ERASED, fact(db, _SLACK_HOLDS_ERASED) or now)


def request_slack_clearing(db: Connection) -> None:
    """Ask whoever holds the state folder to clear the slack now."""
    set_fact(db, _SLACK_HOLDS_ERASED, _LONG_AGO)


def is_slack_clearing_requested(db: Connection) -> bool:
    return bool(fact(db, _SLACK_HOLDS_ERASED) == _LONG_AGO)


def clear_slack(database: Database, now: int) -> None:
    """Zero the copies of ids that SQLite may have left when it moved rows, if that is due.

    This reads the whole file, so it falls due only a second for each megabyte after an erasure, and a day at most.
    Only the thread that calls `finish` may call it.
    """
    since = fact(database.reader, _SLACK_HOLDS_ERASED)
    is_due = since and now - since >= min(database.used_bytes / 1e6 * SECOND, DAY)
    if is_due and database.clear_slack():
        with database.writing() as db:
            set_fact(db, _SLACK_HOLDS_ERASED, None)


def empty_log(database: Database) -> bool:
    """Drop old copies of erased data from the write-ahead log. Return False if it has to be tried again."""
    if not fact(database.reader, LOG_HOLDS_ERASED):
        return True
    with database.writing() as db:  # first, so that no erasure in between goes unnoticed
        set_fact(db, LOG_HOLDS_ERASED, False)
    is_empty = database.empty_log()
    if not is_empty:
        with database.writing() as db:
            set_fact(db, LOG_HOLDS_ERASED, True)
    return is_empty
