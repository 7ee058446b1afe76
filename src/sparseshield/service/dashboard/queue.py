"""The lists of the review queue. Each reads its own index in order, so a page costs the same at any depth."""

import time
from collections.abc import Sequence
from sqlite3 import Connection
from typing import Literal, NamedTuple

from sparseshield.ledger import records
from sparseshield.ledger.database import LISTED, column, listed
from sparseshield.ledger.records import Record

Show = Literal["review", "unhandled", "shielded", "judged"]
Place = tuple[float, int]  # in a list: the value of its order, and an id

PAGE, MOST_COUNTED = 20, 10_000
_UNJUDGED = "verdict IS NULL AND ending IS NULL"


class Listing(NamedTuple):
    title: str
    condition: str  # as in `schema.sql`, or its index is not used
    order: str


LISTS: dict[Show, Listing] = {
    "review": Listing("To review", _UNJUDGED, "flagged_at"),
    "unhandled": Listing("Unhandled", f"{_UNJUDGED} AND outcome != 'shielded'", "flagged_at"),
    "shielded": Listing("Shielded", "ending IS NULL AND outcome = 'shielded'", "expires_at"),
    "judged": Listing("Judged", "verdict IS NOT NULL", "judged_at"),
}


class Page(NamedTuple):
    ids: list[int]
    older: Place | None  # where the next page starts


def count(db: Connection, show: Show) -> str:
    listing = LISTS[show]
    rows = f"SELECT 1 FROM decisions WHERE {listing.condition} AND {listing.order} > ? LIMIT {MOST_COUNTED + 1}"
    (found,) = db.execute(f"SELECT count(*) FROM ({rows})", (_oldest(show),)).fetchall()[0]
    return f"{MOST_COUNTED:,}+" if found > MOST_COUNTED else f"{found:,}"


def page(db: Connection, show: Show, before: Place) -> Page:
    """Newest first."""
    _, condition, order = LISTS[show]
    within = f"{condition} AND {order} > ? AND ({order}, id) < (?, ?) ORDER BY {order} DESC, id DESC LIMIT {PAGE + 1}"
    ids = column(db, "id", f"(SELECT id FROM decisions WHERE {within})", _oldest(show), *before)
    ends = db.execute(f"SELECT {order}, id FROM decisions WHERE id = ?", (ids[PAGE - 1],)) if ids[PAGE:] else ()
    return Page(ids[:PAGE], next(iter(list(ends)), None))


def of_post(db: Connection, post: str) -> Page:
    """A pasted id may bring spaces along."""
    return Page(column(db, "id", "decisions WHERE post_id IN (?, ?)", post, post.strip()), None)


def read(db: Connection, ids: Sequence[int]) -> dict[int, Record | None]:
    """In the order given, with None for what has been erased or pruned."""
    found = records.find(db, f"id IN {LISTED} AND post_id IS NOT NULL", listed(ids))
    return dict.fromkeys(ids) | {record.id: record for record in found}


def _oldest(show: Show) -> float:
    return time.time() if show == "shielded" else 0
