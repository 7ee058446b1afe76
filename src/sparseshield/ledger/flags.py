"""Opening a record for a flagged post, and following its edits."""

import time
from sqlite3 import Connection
from typing import Any, NamedTuple

import polars as pl

from sparseshield.ledger import records
from sparseshield.ledger.database import LISTED, column, listed, set_fact
from sparseshield.ledger.erasure import LOG_HOLDS_ERASED, was_deleted
from sparseshield.ledger.records import Record, Status


class Terms(NamedTuple):
    """What holds for every post of a batch."""

    detector: str
    threshold: float
    lifetime: float  # seconds
    enforced: bool
    chunk: int
    arrived_at: float


def note_posts(db: Connection, posts: pl.DataFrame, terms: Terms) -> int:
    """Take in scored posts, with their `text` and when each was `shown`. Returns how many were newly flagged."""
    known = column(db, "post_id", f"decisions WHERE post_id IN {LISTED}", listed(posts["id"].to_list()))
    wanted = [*known, *posts["id"].filter(posts["flagged"])]
    versions = posts.filter(pl.col.id.is_in(wanted), pl.col.text.is_not_null()).to_dicts() if wanted else []
    opened = 0
    for post in _oldest_version_first(versions):
        record = next(iter(records.find(db, "post_id = ?", post["id"])), None)
        if record and _is_new_text(post, record):
            opened += _edit(db, record, post, terms)
        elif not record and post["flagged"] and not was_deleted(db, post):
            names = {"post_id": post["id"], "author": post["author"], "posted": post["time"]}
            record_id = records.insert(db, **names, **_scored(post, terms), **_opened(post, terms))
            records.set_text(db, record_id, post["text"])
            opened += 1
    return opened


def _oldest_version_first(versions: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """An export may list a post's edit before the post. Different posts keep their order."""
    places = {post: place for place, post in enumerate(dict.fromkeys(version["id"] for version in versions))}
    return sorted(versions, key=lambda version: (places[version["id"]], _version(version)))


def _is_new_text(post: dict[str, Any], record: Record) -> bool:
    """Where versions are not dated, the one that came last wins, unless it is a copy that a retweet cut short."""
    version, text = _version(post), post["text"]
    if version < record.version or text == record.text:
        return False
    if version > record.version or record.status is Status.CLEARED:
        return True
    start, cut, _ = text.rpartition("…")
    return record.text is not None and not (cut and record.text.startswith(start.rstrip()))


def _edit(db: Connection, record: Record, post: dict[str, Any], terms: Terms) -> bool:
    """A verdict was about the old text. Returns whether the post is flagged afresh."""
    records.set_text(db, record.id, post["text"] if post["flagged"] else None)
    set_fact(db, LOG_HOLDS_ERASED, True)
    records.update(db, record.id, **_scored(post, terms), verdict=None, judged_at=None)
    if not post["flagged"]:
        if record.status is not Status.CLEARED:
            records.end(db, record.id, Status.CLEARED)
    elif not record.is_open:
        db.execute("DELETE FROM shields WHERE decision = ?", (record.id,))
        records.update(db, record.id, **_opened(post, terms), plan=None, ending=None, ended_at=None)
        return True
    return False


def _version(post: dict[str, Any]) -> int:
    return post["edited"] or post["seen"] or 0


def _scored(post: dict[str, Any], terms: Terms) -> dict[str, Any]:
    own = {name: post[name] for name in ("hate", "offensive", "language", "seen")}
    return own | {"version": _version(post), "detector": terms.detector, "threshold": terms.threshold}


def _opened(post: dict[str, Any], terms: Terms) -> dict[str, Any]:
    return {
        "shown": post["shown"],
        "flagged_at": terms.arrived_at,
        "expires_at": terms.arrived_at + terms.lifetime,
        "enforced_at": time.time() if terms.enforced else None,
        "due": terms.arrived_at,
        "attempt_count": 0,
        "chunk": terms.chunk,
        "awaits_history": True,  # others may have engaged with the post before it was flagged
    }
