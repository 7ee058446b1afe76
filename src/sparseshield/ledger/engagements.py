"""What users did with flagged posts. Reposts make sources, and whoever has engaged is not worth a shield."""

import time
from sqlite3 import Connection

import polars as pl

from sparseshield.engine.rounds import pause_after
from sparseshield.ledger import records
from sparseshield.ledger.database import LISTED, column, insert_rows, listed

_LEAST_PAUSE = 1.0  # seconds between a post's rounds
_SCHEMA = {"user": pl.String, "is_repost": pl.Boolean, "time": pl.Int64}


def note(db: Connection, interactions: pl.DataFrame) -> None:
    """Keep those that concern a flagged post, and have a post with a new repost planned again."""
    posts = listed(interactions["post"].drop_nulls().unique().to_list())
    rest = f"decisions WHERE post_id IN {LISTED} AND +expires_at > ?"
    flagged = dict(column(db, "json_array(post_id, id)", rest, posts, time.time()))
    if not flagged:
        return
    rows = interactions.filter(pl.col.post.is_in(list(flagged))).select(
        pl.col.id.fill_null(""), pl.col.post.replace_strict(flagged), "target", pl.col.kind == "repost", "time"
    )
    added = insert_rows(db, "engagements", rows.rows(), returning="decision, is_repost")
    for record_id in {record_id for record_id, is_repost in added if is_repost}:
        _renew(db, record_id)


def standing(db: Connection, interactions: pl.DataFrame) -> pl.DataFrame:
    """Without those that were deleted since they were read."""
    if interactions.is_empty():
        return interactions
    ids = column(db, "id", f"removals WHERE id IN {LISTED}", listed(interactions["id"].to_list()))
    accounts = column(db, "account", "removals WHERE account IS NOT NULL")
    return interactions.filter(~pl.col.id.is_in(ids).fill_null(False), ~pl.col.target.is_in(accounts))


def of(db: Connection, record_id: int) -> pl.DataFrame:
    """In time order."""
    rows = column(db, "json_array(user, is_repost, time)", "engagements WHERE decision = ?", record_id)
    return pl.DataFrame(rows, _SCHEMA, orient="row").sort("time", "user")


def _renew(db: Connection, record_id: int) -> None:
    (record,) = records.find(db, "id = ?", record_id)
    if record.is_open and record.due is None and not (record.plan and record.plan.spent >= record.plan.budget):
        records.update(db, record_id, is_news=False, due=next_round(record.attempt_count, record.attempted_at or 0))


def next_round(attempt_count: int, attempted_at: float) -> float:
    return max(time.time(), attempted_at + max(pause_after(attempt_count, 0), _LEAST_PAUSE))
