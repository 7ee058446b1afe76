"""Converting a ledger of format 1, within one transaction.

Format 1 kept the machine's times in seconds, events as Parquet files with their ids, and deletions in a table.
"""

from dataclasses import replace
from sqlite3 import Connection

import msgspec
import numpy as np
import polars as pl

from sparseshield.engine.case import Status
from sparseshield.engine.store import TombstoneKind
from sparseshield.ledger import chunks
from sparseshield.ledger.cases import Cases
from sparseshield.ledger.restrictions import Restrictions
from sparseshield.ledger.sql import LOG_HOLDS_ERASED, column, create_tables, fact, set_fact
from sparseshield.posts.batch import REMOVALS, PostBatch
from sparseshield.posts.events import record
from sparseshield.posts.events.keys import LastingKeys, signed
from sparseshield.posts.events.timeline import Timeline, text_digests
from sparseshield.posts.stand_ins import with_stand_in_posts
from sparseshield.times import NO_DATE, SECOND, duration, machine_time

_CASES_AT_ONCE = 2000
_POST_KEYS = ("post_id", "author", "posted_at", "text", "hate", "offensive")
_TABLES = (
    "facts",
    "chunks",
    "removals",
    "tombstones",
    "decisions",
    "texts",
    "shields",
    "engagements",
    "feed_posts",
    "viewers",
)
# `us` (seconds to microseconds), `digest`, `key_of` and `flat` are functions that `from_version_1` defines.
_COPIES = f"""
INSERT OR REPLACE INTO facts SELECT * FROM old_facts WHERE name NOT IN ('clock delay', 'latest deletion', 'sweep now');
UPDATE facts SET value = us(value) WHERE name IN ('slack holds erased data', 'shields dropped until');
INSERT INTO texts SELECT number, us(stored_at), text FROM old_texts;
INSERT INTO decisions (
    id, revision, post_id, author, posted, shown, version, digest, language, text_number, hate, offensive, detector,
    threshold, flagged_at, expires_at, enforced_at, ending, ended_at, verdict, judged_at, due, stake, attempt_count,
    attempted_at, outcome, plan
) SELECT id, revision, post_id, author, posted, shown, coalesce(nullif(version, 0), {NO_DATE}),
    digest((SELECT text FROM texts WHERE number = text_number)), language, text_number, hate, offensive, detector,
    threshold, us(flagged_at), us(expires_at), us(enforced_at), ending, us(ended_at), verdict, us(judged_at),
    us(coalesce(due, iif(awaits_graph, attempted_at, NULL))), 0, attempt_count, us(attempted_at), outcome, flat(plan)
    FROM old_decisions;
UPDATE decisions SET is_enforced = enforced_at IS NOT NULL, last_verdict = verdict;
INSERT INTO history SELECT NULL, id, judged_at, verdict, NULL, NULL FROM decisions WHERE verdict IS NOT NULL
    ORDER BY judged_at;
INSERT INTO shields SELECT user, decision, us(shielded_at), decisions.expires_at, post_id, author, NULL
    FROM old_shields JOIN decisions ON decision = id;
INSERT OR IGNORE INTO reposts SELECT decision, key_of(id), id, user FROM old_engagements WHERE is_repost AND id != '';
INSERT INTO tombstones SELECT NULL, digest, time, what FROM old_tombstones,
    (SELECT {TombstoneKind.POST:d} AS what UNION SELECT {TombstoneKind.ACCOUNT:d}) ORDER BY number;
INSERT OR REPLACE INTO erasures SELECT account, 0 FROM old_removals WHERE account IS NOT NULL;
INSERT INTO feed_posts SELECT * FROM old_feed_posts;
INSERT INTO viewers SELECT user, us(viewed_at) FROM old_viewers"""


def from_version_1(db: Connection) -> None:
    keys = LastingKeys(fact(db, "salt"))
    delay = fact(db, "clock delay") or 0
    last_numbers = db.execute("SELECT name, seq FROM sqlite_sequence").fetchall()
    for index in column(db, "name", "sqlite_schema WHERE type = 'index' AND sql IS NOT NULL"):
        db.execute(f"DROP INDEX {index}")
    for table in _TABLES:
        db.execute(f"ALTER TABLE {table} RENAME TO old_{table}")
    create_tables(db)

    def digest(text: bytes | None) -> int:
        return int(text_digests(pl.Series([text.decode()]), keys)[0][0]) if text else 0

    db.create_function("us", 1, lambda seconds: None if seconds is None else round(seconds * SECOND))
    db.create_function("digest", 1, digest)
    db.create_function("key_of", 1, lambda post: signed(int(keys([post], "post")[0])))
    db.create_function("flat", 1, _flat)
    for statement in _COPIES.split(";"):
        db.execute(statement)
    _copy_events(db, keys, delay)
    _add_restrictions(db)
    for table in _TABLES:
        db.execute(f"DROP TABLE old_{table}")
    for table, number in last_numbers:  # so that no id is given twice
        (highest,) = db.execute("SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = ?", (table,)).fetchone()
        db.execute("DELETE FROM sqlite_sequence WHERE name = ?", (table,))
        if table != "removals":
            db.execute("INSERT INTO sqlite_sequence VALUES (?, ?)", (table, max(number, highest)))
    set_fact(db, LOG_HOLDS_ERASED, True)


def _add_restrictions(db: Connection) -> None:
    """Format 1 had one statement of reasons for each decision that was enforced and shielded somebody."""
    restrictions = Restrictions(db)
    now = machine_time()
    after = 0
    while cases := Cases(db).following(after, _CASES_AT_ONCE):
        after = cases[-1].id
        for case in cases:
            if case.enforced_at is None or not case.plan or not case.plan.rounds:
                continue
            started_at = max(case.enforced_at, case.flagged_at + duration(case.plan.seconds, SECOND))
            is_edited = case.ending == Status.CLEARED  # so its score is not the one that led to the decision
            restriction = restrictions.add(replace(case, hate=None) if is_edited else case, started_at)
            if not case.is_open(now):
                restrictions.end(restriction, case.ending or Status.EXPIRED, case.ended_at or now)


def _flat(plan: str | None) -> str | None:
    """A plan held a whole decision, with a copy of the post's scores."""
    if plan is None:
        return None
    values = msgspec.json.decode(plan)
    decision = values.pop("decision")
    own = {name: value for name, value in decision.items() if name not in _POST_KEYS}
    return msgspec.json.encode(own | values).decode()


def _copy_events(db: Connection, keys: LastingKeys, delay: int) -> None:
    """When an event arrived was not kept. Its date, and how far the stream was behind, say when it would age out."""
    now = machine_time()
    arrived = NO_DATE  # of the latest event so far
    numbers = sorted({*column(db, "number", "old_chunks"), *column(db, "chunk", "old_removals")})
    for number in numbers:  # a deletion came before the chunk that it names
        parts = [np.zeros(0, record.EVENT)]
        names: dict[int, str] = {}
        removed = db.execute("SELECT id, account, NULL, NULL, NULL FROM old_removals WHERE chunk = ?", (number,))
        if rows := removed.fetchall():
            removals = Timeline(PostBatch(removals=pl.DataFrame(rows, REMOVALS, orient="row")), keys, now).events
            arrived = now if arrived == NO_DATE else arrived + 1
            removals["arrived"] = arrived
            parts.append(removals)
        stored = db.execute("SELECT posts, interactions FROM old_chunks WHERE number = ?", (number,))
        for posts_file, interactions_file in stored.fetchall():
            posts = pl.read_parquet(posts_file)
            interactions = pl.read_parquet(interactions_file).with_columns(pl.col.passes_on.fill_null(True))
            timeline = Timeline(with_stand_in_posts(PostBatch(posts, interactions)), keys, now)
            events = timeline.events
            events["arrived"] = np.maximum.accumulate(np.clip(events["time"] + delay, arrived, now))
            arrived = int(events["arrived"][-1])
            parts.append(events)
            names = timeline.names(np.arange(len(events)))
        events = np.concatenate(parts)
        if len(events):
            chunks.insert(db, number, chunks.packed(chunks.Content(events, names)))
