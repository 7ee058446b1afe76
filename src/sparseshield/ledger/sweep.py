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
_EVICTED_UNSWEPT = "evicted before its sweep"  # a fact: the snapshot may still hold what an evicted deletion deleted
# A removal is a deletion or an erasure. An event's place orders it among all: its group's number, then its row there.
_REMOVAL = np.dtype([("key", "u8"), ("scope", "u1"), ("place", "i8")])
_PLACES_A_GROUP = 1 << 32


def has_unswept(db: Connection) -> bool:
    query = "SELECT 1 FROM chunks WHERE last_removal IS NOT NULL AND last_removal > ? LIMIT 1"
    return bool(fact(db, _EVICTED_UNSWEPT) or db.execute(query, (fact(db, _SWEPT_UNTIL, NO_DATE),)).fetchall())


def evict(db: Connection, oldest: list[Chunk]) -> None:
    """Drop chunks to make room. A removal among them that has not been swept still calls for a sweep."""
    swept_until = fact(db, _SWEPT_UNTIL, NO_DATE)
    if any(chunk.has_removal_after(swept_until) for chunk in oldest):
        set_fact(db, _EVICTED_UNSWEPT, True)
    chunks.replace(db, [chunk.number for chunk in oldest], None)


def sweep(database: Database, kept_from: int, full_rows: float, *, erases: bool) -> int | None:
    """Drop the events that arrived before `kept_from`, and join chunks up to `full_rows`. Run one sweep at a time.

    If it `erases`, it also blanks whatever was deleted, which reads every chunk. It then returns the time of arrival up
    to which it has swept.
    """
    db = database.reader
    swept_until = fact(db, _SWEPT_UNTIL, NO_DATE)
    listing = chunks.listing(db)
    scope = snapshot.scope_of(db)
    drops_old = any(chunk.first_arrived < kept_from for chunk in listing[:1])
    is_snapshot_old = scope and not scope.is_outdated and scope.first_arrived < kept_from  # in what has been evicted
    takes_out = erases or drops_old or is_snapshot_old
    if takes_out:
        snapshot.outdate(database)
    # A restart goes on from the chunk after the snapshot's last, so no group may have chunks from both sides.
    last_held = snapshot.last_held(db)
    held = [chunk for chunk in listing if chunk.number <= last_held and takes_out]
    later = [chunk for chunk in listing if chunk.number > last_held]
    groups = [*chunks.groups(held, full_rows), *chunks.groups(later, full_rows)]
    removals = np.zeros(0, _REMOVAL)
    if erases:
        removals = np.concatenate([removals, *_removals(db, groups, swept_until)])
        removals = removals[np.argsort(removals["key"], kind="stable")]
    for number, group in enumerate(groups):
        is_untidy = len(group) > 1 or group[0].first_arrived < kept_from
        if not is_untidy and not len(removals):
            continue
        content = chunks.read(db, group)
        is_changed = _blank(content.events, number * _PLACES_A_GROUP, removals)
        if is_changed or is_untidy:
            _rewrite(database, group, content, kept_from)
    if not erases:
        return None
    swept_until = listing[-1].last_arrived if listing else swept_until
    with database.writing() as writer:
        set_fact(writer, _SWEPT_UNTIL, swept_until)
        set_fact(writer, _EVICTED_UNSWEPT, False)
    return swept_until if listing else None


def _rewrite(database: Database, group: list[Chunk], content: Content, kept_from: int) -> None:
    """Store the group as one chunk, without old events, and without the names that no event needs any more."""
    events = content.events.compress(content.events["arrived"] >= kept_from)
    actors = events["user"][(events["kind"] <= record.POST) & (events["flags"] & record.SWEPT == 0)]
    names = {key: content.names[key] for key in np.unique(actors).tolist() if key in content.names}
    packed = chunks.packed(Content(events, names)) if len(events) else None
    with database.writing() as db:
        chunks.replace(db, [chunk.number for chunk in group], packed)


def _removals(db: Connection, groups: list[list[Chunk]], after: int) -> Iterator[Records]:
    """Yield the removals that arrived after that time."""
    for number, group in enumerate(groups):
        if any(chunk.has_removal_after(after) for chunk in group):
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
    """Blank the events that a later removal covers, and return whether there were any. `removals` are sorted by key.

    What is left of an event is enough to know a late copy by, and names nobody.
    """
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
    was_live = ~is_deleted & (events["flags"] & record.SWEPT == 0)
    events["flags"][is_gone & is_erased & (was_live | (kinds == record.POST))] |= record.SEALED
    events["flags"][is_gone] |= record.SWEPT
    events["user"][is_erased | (is_gone & (kinds != record.POST))] = 0  # only its author can restore a deleted post
    events["digest"][is_erased] = 0
    for field in "source", "post", "via":
        events[field][is_gone] = 0
    return True
