"""A pass over the stored events: it blanks what was deleted, drops what is too old, and joins small chunks."""

from collections.abc import Iterator
from sqlite3 import Connection

import numpy as np

from sparseshield.growing import Records
from sparseshield.ledger import chunks, snapshot
from sparseshield.ledger.chunks import Chunk, Content
from sparseshield.ledger.database import Database
from sparseshield.ledger.sql import fact, set_fact
from sparseshield.posts.events import record
from sparseshield.times import NO_DATE

_SWEPT_UNTIL = "swept until"  # a fact: the deletions that arrived by then have been swept
_EVICTED_UNSWEPT = "evicted before its sweep"  # a fact: a deletion was, and the snapshot may hold what it deleted
_REMOVAL = np.dtype([("key", "u8"), ("scope", "u1"), ("place", "i8")])
_PLACES_A_GROUP = 1 << 32


def has_unswept(db: Connection) -> bool:
    query = "SELECT 1 FROM chunks WHERE last_removal IS NOT NULL AND last_removal > ? LIMIT 1"
    return bool(fact(db, _EVICTED_UNSWEPT) or db.execute(query, (fact(db, _SWEPT_UNTIL, NO_DATE),)).fetchall())


def evict(db: Connection, oldest: list[Chunk]) -> None:
    swept_until = fact(db, _SWEPT_UNTIL, NO_DATE)
    if any(chunk.last_removal is not None and chunk.last_removal > swept_until for chunk in oldest):
        set_fact(db, _EVICTED_UNSWEPT, True)
    chunks.replace(db, [chunk.number for chunk in oldest], None)


def sweep(database: Database, kept_from: int, full_rows: float, *, erases: bool) -> int | None:
    """One thread at a time. Only if it `erases` does it read every chunk, and return until when it has swept."""
    db = database.reader
    swept_until = fact(db, _SWEPT_UNTIL, NO_DATE)
    listing = chunks.listing(db)
    beginnings = [part.first_arrived for part in (*listing[:1], snapshot.scope_of(db)) if part]
    if erases or min(beginnings, default=kept_from) < kept_from:
        snapshot.drop(database)
    last_held = snapshot.last_held(db)
    groups = list(chunks.groups([chunk for chunk in listing if chunk.number > last_held], full_rows))
    removals = np.concatenate([np.zeros(0, _REMOVAL), *(_removals(db, groups, swept_until) if erases else ())])
    removals = removals[np.argsort(removals["key"], kind="stable")]
    for number, group in enumerate(groups):
        is_untidy = len(group) > 1 or group[0].first_arrived < kept_from
        if not is_untidy and not len(removals):
            continue
        events, names = chunks.read(db, group)
        if _blank(events, number * _PLACES_A_GROUP, removals) or is_untidy:
            events = events[events["arrived"] >= kept_from]
            actors = events["user"][(events["kind"] <= record.POST) & (events["flags"] & record.SWEPT == 0)]
            names = {key: names[key] for key in np.unique(actors).tolist() if key in names}
            cells = chunks.packed(Content(events, names)) if len(events) else None
            with database.writing() as writer:
                chunks.replace(writer, [chunk.number for chunk in group], cells)
    if not erases:
        return None
    swept_until = listing[-1].last_arrived if listing else swept_until
    with database.writing() as writer:
        set_fact(writer, _SWEPT_UNTIL, swept_until)
        set_fact(writer, _EVICTED_UNSWEPT, False)
    return swept_until if listing else None


def _removals(db: Connection, groups: list[list[Chunk]], after: int) -> Iterator[Records]:
    for number, group in enumerate(groups):
        if any(chunk.last_removal is not None and chunk.last_removal > after for chunk in group):
            events = chunks.read(db, group).events
            rows = np.flatnonzero((events["kind"] >= record.DELETION) & (events["arrived"] > after))
            own = events[rows]
            is_erasure = own["kind"] == record.ERASURE
            found = np.zeros(len(rows), _REMOVAL)
            found["key"] = np.where(is_erasure, own["user"], own["id"])
            found["scope"] = np.where(is_erasure, record.ERASURE, own["scope"])
            found["place"] = number * _PLACES_A_GROUP + rows
            yield found


def _blank(events: Records, first_place: int, removals: Records) -> bool:
    """A removal takes what was stored before it. What it leaves is enough to know a late copy by, and names nobody."""
    places = first_place + np.arange(len(events))

    def is_removed(keys: Records, *scopes: int) -> Records:
        own = removals[np.isin(removals["scope"], scopes)]
        if not len(own):
            return np.zeros(len(keys), np.bool_)
        last = own[np.searchsorted(own["key"], keys, "right") - 1]
        return (last["key"] == keys) & (last["place"] > places)

    kinds = events["kind"]
    families = np.where((kinds == record.REPOST) | (kinds == record.LIKE), kinds, record.POST)
    is_deleted = np.zeros(len(events), np.bool_)
    for family in record.POST, record.REPOST, record.LIKE:
        is_deleted |= (families == family) & is_removed(events["id"], family, record.ANY_KIND)
    is_erased = is_removed(events["user"], record.ERASURE) | is_removed(events["source"], record.ERASURE)
    is_erased &= kinds != record.ERASURE
    is_gone = (is_deleted | is_erased) & (kinds <= record.POST)
    if not (is_erased.any() or is_gone.any()):
        return False
    was_standing = ~is_deleted & (events["flags"] & record.SWEPT == 0)
    events["flags"][is_gone & is_erased & (was_standing | (kinds == record.POST))] |= record.SEALED
    events["flags"][is_gone] |= record.SWEPT
    events["user"][is_erased | (is_gone & (kinds != record.POST))] = 0  # only its author can restore a deleted post
    events["digest"][is_erased] = 0
    for field in "source", "post", "via":
        events[field][is_gone] = 0
    return True
