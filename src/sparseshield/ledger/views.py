"""What the dashboard and the health check ask of the ledger. Each list reads its own index in order."""

from collections import Counter
from collections.abc import Sequence
from sqlite3 import Connection
from typing import Literal, NamedTuple

from sparseshield.engine.case import Case
from sparseshield.ledger.cases import Cases
from sparseshield.ledger.sql import LARGE, LISTED, column, listed
from sparseshield.times import DAY

Show = Literal["review", "suspected", "unhandled", "shielded", "judged"]
Order = Literal["harm", "time"]
Place = tuple[int, int]  # in a list: the value of its order, and an id

PAGE = 20
MAX_COUNTED = 10_000
_MAX_ID_DIGITS = 18  # a longer number may not fit into SQLite's integers
_UNJUDGED = "verdict IS NULL AND ending IS NULL"
_WAITING = "ending = 'suspected' AND (was_raised OR suspicion = 'policy')"
_TO_REVIEW = f"({_UNJUDGED} OR appeal = 'open' OR {_WAITING})"
_DEMOTED = "ending IS NULL AND (outcome = 'shielded' OR everyone) AND NOT held_out"
_DUE = "due IS NOT NULL AND due <= ?"
_HARM = "CAST(min(harm, 1e9) * 1000 AS INTEGER)"
# Added to an order, this puts posts that spread among strangers first, and appeals next.
_URGENCY = "(among_strangers << 60) + ((appeal IS 'open') << 59)"


class Listing(NamedTuple):
    """A list of the dashboard. Its SQL must be spelt as in `schema.sql`, or its indexes are not used."""

    title: str
    condition: str
    by_time: str
    by_harm: str | None = None


LISTS: dict[Show, Listing] = {
    "review": Listing("To review", _TO_REVIEW, f"flagged_at + {_URGENCY}", f"{_HARM} + {_URGENCY}"),
    "suspected": Listing("Suspected", "ending = 'suspected'", "flagged_at", _HARM),
    "unhandled": Listing(
        "Unhandled", f"{_UNJUDGED} AND outcome != 'shielded'", "flagged_at", f"{_HARM} + (among_strangers << 60)"
    ),
    "shielded": Listing("Shielded", _DEMOTED, "expires_at"),
    "judged": Listing("Judged", "verdict IS NOT NULL", "judged_at"),
}


class Page(NamedTuple):
    ids: list[int]
    older: Place | None  # where the next page starts


class Backlog(NamedTuple):
    case_count: int
    oldest: int | None  # when it fell due


def count(db: Connection, show: Show, now: int) -> str:
    """Return a list's length as text. Counting stops at `MAX_COUNTED`."""
    listing = LISTS[show]
    rows = f"SELECT 1 FROM decisions WHERE {listing.condition} AND {listing.by_time} > ? LIMIT {MAX_COUNTED + 1}"
    (found,) = db.execute(f"SELECT count(*) FROM ({rows})", (_oldest(show, now),)).fetchall()[0]
    return f"{MAX_COUNTED:,}+" if found > MAX_COUNTED else f"{found:,}"


def page(db: Connection, show: Show, before: Place, now: int, by: Order = "time") -> Page:
    """Return the page after the place `before`, with most harm or the newest first."""
    listing = LISTS[show]
    order = listing.by_harm if by == "harm" and listing.by_harm else listing.by_time
    rows = f"""
        SELECT id FROM decisions WHERE {listing.condition} AND {order} > ? AND ({order}, id) < (?, ?)
        ORDER BY {order} DESC, id DESC LIMIT {PAGE + 1}"""
    ids = column(db, "id", f"({rows})", _oldest(show, now), *before)
    if len(ids) <= PAGE:
        return Page(ids, None)
    last = db.execute(f"SELECT {order}, id FROM decisions WHERE id = ?", (ids[PAGE - 1],)).fetchall()
    return Page(ids[:PAGE], last[0] if last else None)


def search(db: Connection, wanted: str, before_id: int) -> Page:
    """Find cases by their post's id, its author or their number, newest first. A pasted id may bring spaces along."""
    number = wanted.strip().removeprefix("#")
    case_id = int(number) if number.isdecimal() and len(number) <= _MAX_ID_DIGITS else 0
    matching = "(post_id IN (?1, ?2) OR author IN (?1, ?2) OR id = ?3) AND +id < ?4 AND +post_id IS NOT NULL"
    rows = f"(SELECT id FROM decisions WHERE {matching} ORDER BY +id DESC LIMIT {PAGE + 1})"
    ids = column(db, "id", rows, wanted, wanted.strip(), case_id, before_id)
    return Page(ids[:PAGE], (ids[PAGE - 1], 0) if len(ids) > PAGE else None)


def other_verdicts(db: Connection, case: Case) -> Counter[str]:
    """Count the last verdict on each other post of the case's author, whether or not that was edited afterwards."""
    judged = "decisions WHERE author = ? AND last_verdict IS NOT NULL AND id != ?"
    query = f"SELECT last_verdict, count(*) FROM {judged} GROUP BY last_verdict"
    return Counter(dict(db.execute(query, (case.author or None, case.id)).fetchall()))


def cards(db: Connection, ids: Sequence[int]) -> dict[int, Case | None]:
    """Return the cases in the order given, with None for what has been erased or pruned."""
    found = Cases(db).find(f"id IN {LISTED} AND post_id IS NOT NULL", listed(ids))
    return dict.fromkeys(ids) | {case.id: case for case in found}


def latest_shielded(db: Connection, limit: int, expiring_by: int = LARGE, expiring_after: int = 0) -> list[Case]:
    rest = "AND expires_at > ? AND expires_at <= ? ORDER BY expires_at DESC LIMIT ?"
    return Cases(db).find(f"{LISTS['shielded'].condition} {rest}", expiring_after, expiring_by, limit)


def latest_verdicts(db: Connection, detector: str, threshold: float, limit: int) -> list[str]:
    """Return those of the latest `limit` verdicts that were on flags of this detector at this threshold."""
    judged = "decisions WHERE verdict IS NOT NULL ORDER BY judged_at DESC LIMIT ?"
    latest = f"(SELECT verdict, detector, threshold, suspicion, origin FROM {judged})"
    is_flag = "origin = 'detector' AND (suspicion IS NULL OR suspicion = 'policy')"
    own = f"{latest} WHERE detector = ? AND threshold = ? AND {is_flag}"
    return column(db, "verdict", own, limit, detector, threshold)


def judged_texts(db: Connection, limit: int) -> list[Case]:
    """Return the latest cases with a verdict whose text is still kept, oldest first."""
    return Cases(db).find("verdict IS NOT NULL AND text IS NOT NULL ORDER BY judged_at DESC LIMIT ?", limit)[::-1]


def unanswered(db: Connection, after_revision: int, limit: int, now: int) -> list[Case]:
    """Return the unexpired suspected posts that wait for a slow detector, in the order of their revisions."""
    waiting = "ending = 'suspected' AND suspicion = 'unanswered' AND revision > ? AND +expires_at > ?"
    return Cases(db).find(f"{waiting} ORDER BY revision LIMIT ?", after_revision, now, limit)


def decision_count(db: Connection) -> int:
    return db.execute("SELECT count(*) FROM decisions").fetchall()[0][0]


def backlog(db: Connection, now: int) -> Backlog:
    return Backlog(*db.execute(f"SELECT count(*), min(due) FROM decisions WHERE {_DUE}", (now,)).fetchall()[0])


def has_unplanned(db: Connection, due_by: int, posts: Sequence[str] | None = None) -> bool:
    """Say whether a case that was due by then still waits for its first plan, among these posts or among all."""
    scope, values = ("", ()) if posts is None else (f"AND post_id IN {LISTED}", (listed(posts),))
    query = f"SELECT 1 FROM decisions WHERE {_DUE} AND attempt_count = 0 {scope} LIMIT 1"
    return bool(db.execute(query, (due_by, *values)).fetchall())


def most_shielded(db: Connection, limit: int, now: int, among: Sequence[str] | None = None) -> list[tuple[str, int]]:
    """Return the users who were shielded most in the last day, and how often."""
    scope, values = ("", ()) if among is None else (f"AND user IN {LISTED}", (listed(among),))
    rows = f"shields WHERE shielded_at > ? {scope} GROUP BY user ORDER BY times DESC, user LIMIT ?"
    return db.execute(f"SELECT user, count(*) AS times FROM {rows}", (now - DAY, *values, limit)).fetchall()


def _oldest(show: Show, now: int) -> int:
    """Return the value that a case's order must exceed. The shielded go by expiry, so expired ones drop out."""
    return now if show == "shielded" else -1
