"""Forgetting deleted posts and accounts in the records. `sweeping` takes them out of the chunks."""

import time
from collections.abc import Collection, Iterable
from dataclasses import replace
from hashlib import blake2b
from sqlite3 import Connection
from typing import Any

import polars as pl

from sparseshield.ledger import records
from sparseshield.ledger.database import LISTED, Database, column, fact, insert_rows, listed, set_fact
from sparseshield.ledger.records import ERASED_USER, Plan, Status

LOG_HOLDS_ERASED = "log holds erased data"  # a fact, until the write-ahead log has been emptied
SLACK_HOLDS_ERASED = "slack holds erased data"  # a fact: since when
LATEST_DELETION = "latest deletion"  # a fact: no tombstone has a later time
_LONGEST_SLACK_SECONDS = 86_400
_PERSONAL = ("post_id", "author", "posted", "shown", "seen", "language", "hate", "offensive", "verdict", "plan")
_RECORDS_AT_ONCE = 10_000


def note_removals(db: Connection, removals: pl.DataFrame, chunk: int) -> None:
    """Erase the records of these posts and accounts, undo these reposts, and queue all of them for the sweep."""
    if removals.is_empty():
        return
    rows = removals.rows()
    insert_rows(db, "removals (id, account, time, chunk)", [(*row, chunk) for row in rows])
    _bury(db, rows)

    times = {name: when for name, _, when in sorted(rows, key=lambda row: row[2]) if name}
    db.execute(f"DELETE FROM engagements WHERE id IN {LISTED}", (listed(times),))
    for table, key in ("decisions", "id"), ("feed_posts", "number"):
        found = column(db, f"json_array({key}, post_id, seen)", f"{table} WHERE post_id IN {LISTED}", listed(times))
        gone = [number for number, post, seen in found if post in times and not _outlives(seen, times[post])]
        if table == "decisions":
            erase_records(db, gone)
        elif gone:
            db.execute(f"DELETE FROM feed_posts WHERE number IN {LISTED}", (listed(gone),))

    if accounts := removals["account"].drop_nulls().to_list():
        own = dict(column(db, "json_array(id, post_id)", f"decisions WHERE author IN {LISTED}", listed(accounts)))
        latest = removals.drop_nulls("account")["time"].max()
        _bury(db, [(post, None, latest) for post in own.values()])  # a copy without a date would pass for a new post
        erase_records(db, own)
        for table, name in ("shields", "user"), ("engagements", "user"), ("viewers", "user"), ("feed_posts", "author"):
            db.execute(f"DELETE FROM {table} WHERE {name} IN {LISTED}", (listed(accounts),))
        set_fact(db, LOG_HOLDS_ERASED, True)


def was_deleted(db: Connection, post: dict[str, Any]) -> bool:
    """Whether this is a late copy of a post that went, by itself or with its author's account."""
    salt, query = fact(db, "salt"), "SELECT max(time) FROM tombstones WHERE digest = ?"
    (own,) = db.execute(query, (digest(salt, post["id"], None),)).fetchone()
    (authors,) = db.execute(query, (digest(salt, None, post["author"]),)).fetchone()
    return not _outlives(post["seen"], own) or not _outlives(post["seen"] or post["time"], authors)


def deletion_times(db: Connection, names: Iterable[str], *, of_accounts: bool) -> dict[str, int]:
    """When each of those that have a tombstone was last deleted."""
    salt = fact(db, "salt")
    marks = {digest(salt, name, name if of_accounts else None): name for name in names}
    return {marks[mark]: when for mark, when in tombstone_times(db, marks).items()}


def tombstone_times(db: Connection, digests: Iterable[int]) -> dict[int, int]:
    """The latest of each digest that has one."""
    rest = f"(SELECT digest, max(time) AS time FROM tombstones WHERE digest IN {LISTED} GROUP BY digest)"
    return dict(column(db, "json_array(digest, time)", rest, listed(digests)))


def erase_records(db: Connection, record_ids: Iterable[int]) -> None:
    for record_id in record_ids:
        records.set_text(db, record_id, None)
        records.end(db, record_id, Status.ERASED, awaits_history=False, **dict.fromkeys(_PERSONAL))
        db.execute("DELETE FROM engagements WHERE decision = ?", (record_id,))
        set_fact(db, LOG_HOLDS_ERASED, True)


def unname(database: Database, accounts: Collection[str]) -> None:
    """Take these users' names out of the plans for other people's posts. Reads every plan."""
    spellings, after = [listed([account])[1:-1] for account in accounts], 0
    query = f"SELECT id, plan FROM decisions WHERE id > ? AND plan IS NOT NULL ORDER BY id LIMIT {_RECORDS_AT_ONCE}"
    while accounts and (rows := database.reader.execute(query, (after,)).fetchall()):
        plans = pl.DataFrame(rows, ["id", "plan"], orient="row")
        after, naming = rows[-1][0], plans.filter(pl.col.plan.str.contains_any(spellings))["id"].to_list()
        with database.writing() as db:
            for record in records.find(db, f"id IN {LISTED}", listed(naming)):
                records.update(db, record.id, plan=record.plan and _without(record.plan, accounts))
    with database.writing() as db:  # a round may have been under way when the account went
        db.execute(f"DELETE FROM shields WHERE user IN {LISTED}", (listed(accounts),))


def clear_slack(database: Database) -> None:
    """When SQLite moves a row it may leave a copy of an id behind, which only writing the whole file anew removes.

    That stops the intake meanwhile, so it waits the square of the file's megabytes in seconds, and a day at most.
    """
    since = fact(database.reader, SLACK_HOLDS_ERASED)
    if since and time.time() - since >= min((database.used_bytes / 1e6) ** 2, _LONGEST_SLACK_SECONDS):
        database.rebuild()
        with database.writing() as db:
            set_fact(db, SLACK_HOLDS_ERASED, None)
            set_fact(db, LOG_HOLDS_ERASED, True)


def empty_log(database: Database) -> bool:
    """Drop old copies of erased data from the write-ahead log. False if it has to be tried again."""
    if not fact(database.reader, LOG_HOLDS_ERASED):
        return True
    with database.writing() as db:  # first, so that no erasure in between goes unnoticed
        set_fact(db, LOG_HOLDS_ERASED, False)
    if not (is_empty := database.empty_log()):
        with database.writing() as db:
            set_fact(db, LOG_HOLDS_ERASED, True)
    return is_empty


def digest(salt: str, post: str | None, account: str | None) -> int:
    name = f"post {post}" if account is None else f"account {account}"
    return int.from_bytes(blake2b(name.encode(), digest_size=8, key=salt.encode()).digest(), signed=True)


def _bury(db: Connection, removals: list[tuple[Any, ...]]) -> None:
    if removals:
        salt, latest = fact(db, "salt"), max(when for *_, when in removals)
        insert_rows(db, "tombstones (digest, time)", [(digest(salt, *names), when) for *names, when in removals])
        set_fact(db, LATEST_DELETION, max(latest, fact(db, LATEST_DELETION, latest)))


def _outlives(seen: int | None, deleted: int | None) -> bool:
    """Some Bluesky clients edit a post by deleting it and creating it again at the same address."""
    return deleted is None or (seen is not None and seen > deleted)


def _without(plan: Plan, accounts: Collection[str]) -> Plan:
    def unnamed(users: list[str]) -> list[str]:
        return [ERASED_USER if user in accounts else user for user in users]

    decision, picture = plan.decision, plan.picture
    rounds = [replace(added, users=unnamed(added.users)) for added in decision.rounds]
    return replace(
        plan,
        decision=replace(decision, users=unnamed(decision.users), sources=unnamed(decision.sources), rounds=rounds),
        shielded_sources=unnamed(plan.shielded_sources),
        picture=picture and replace(picture, users=unnamed(picture.users)),
    )
