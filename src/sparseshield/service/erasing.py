"""Erasing one user from a state folder, whether or not a service is running on it."""

import sqlite3
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import polars as pl

from sparseshield.errors import InputError
from sparseshield.ledger import chunks, erasure
from sparseshield.ledger.chunks import ARRIVAL
from sparseshield.ledger.database import Database, set_fact
from sparseshield.ledger.sweeping import SWEEP_NOW, Sweep
from sparseshield.posts import REMOVALS
from sparseshield.service.clock import Clock
from sparseshield.service.state import StateInUseError, holding

_POLL_SECONDS = 0.1
_NAMED = (
    "decisions WHERE author",
    "shields WHERE user",
    "engagements WHERE user",
    "feed_posts WHERE author",
    "viewers WHERE user",
)


@dataclass(frozen=True)
class Erasure:
    """What was held of a user, and now is not."""

    events: int  # posts and interactions, by them or about their posts
    decisions: int  # about their posts
    shields: int
    engagements: int  # with others' flagged posts
    feed_posts: int
    viewers: int

    @property
    def found(self) -> bool:
        return any(vars(self).values())


def erase(database: Database, user: str, patience: float) -> Erasure:
    """Returns only once the chunks are swept and checked, the file is written anew and its log is empty."""
    if not user.strip():
        raise InputError("name the user to erase, by the id that events give them")
    try:
        event_count = _event_count(database, user, 1 << 62)
        with database.writing() as db:
            counts = [db.execute(f"SELECT count(*) FROM {rows} = ?", (user,)).fetchone()[0] for rows in _NAMED]
            now = Clock(db).now()
            removal = pl.DataFrame([(None, user, now)], REMOVALS, orient="row")
            erasure.note_removals(db, removal, chunks.last_number(db) + 1)
            (number,) = db.execute("SELECT max(number) FROM removals").fetchone()
            set_fact(db, SWEEP_NOW, number)
        _insist(lambda: _is_swept(database, number), patience, "the running service has not swept its events")
        if left := _event_count(database, user, now):
            raise _unfinished(f"{left} stored events still name the user")
        database.rebuild()
        _insist(database.empty_log, patience, "another program is reading the ledger, so its log cannot be emptied")
    except sqlite3.OperationalError as error:
        raise _unfinished(f"cannot write the ledger: {error}") from error
    return Erasure(event_count, *counts)


def _is_swept(database: Database, number: int) -> bool:
    """Sweeps if no service holds the folder, which also covers one that stops while it is waited for."""

    def is_pending() -> bool:
        return bool(database.reader.execute("SELECT 1 FROM removals WHERE number = ?", (number,)).fetchall())

    if is_pending():
        with suppress(StateInUseError), holding(database.path.parent):
            sweep = Sweep(database)
            for _ in sweep.read(erase=True):
                pass
            sweep.finish()
    return not is_pending()


def _event_count(database: Database, user: str, until: int) -> int:
    count, own = 0, f"at://{user}/"
    is_named = (pl.col.source == user) | (pl.col.target == user) | pl.col.via.str.starts_with(own)
    for chunk in chunks.listing(database.reader):
        events = chunks.read(database.reader, chunk.number)
        count += events.posts.filter(pl.col.author == user, until >= ARRIVAL).height
        count += events.interactions.filter(is_named, pl.col.time <= until).height
    return count


def _insist(step: Callable[[], bool], patience: float, obstacle: str) -> None:
    deadline = time.monotonic() + patience
    while not step():
        if time.monotonic() > deadline:
            raise _unfinished(f"after {patience:g} seconds, {obstacle}")
        time.sleep(_POLL_SECONDS)


def _unfinished(cause: str) -> InputError:
    return InputError(f"the erasure is not complete: {cause}; run it again")
