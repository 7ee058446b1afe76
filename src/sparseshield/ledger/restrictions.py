"""Restrictions: the periods in which a post really ranked last. Statements of reasons and notices come from them."""

from sqlite3 import Connection
from typing import Any, NamedTuple

from sparseshield.engine.case import Appeal, Case, Status, Verdict
from sparseshield.ledger.notices import Kind, Notices
from sparseshield.ledger.sql import fact
from sparseshield.times import DAY

# Endings, besides those of a case.
LIFTED = "lifted"  # its last shield went
SHADOW = "shadow"  # the service stopped enforcing
REPLACED = "replaced"  # by one for every feed, or by a plan again
_AT_ONCE = 2000


class Restriction(NamedTuple):
    number: int | None
    decision: int
    puid: str
    posted_on: int  # the start of its day
    started_at: int
    ends_at: int
    ending: str | None  # None while it is in force
    origin: str
    hate: float | None
    threshold: float
    by_moderator: bool  # it began with a verdict
    is_confirmed: bool
    feed_count: int | None  # None for every feed


class _Progress(NamedTuple):
    """What can change while a post is demoted."""

    is_confirmed: bool
    feed_count: int | None  # in how many feeds it has ranked last; None for every feed


class Restrictions:
    def __init__(self, db: Connection) -> None:
        self._db = db
        self._notices = Notices(db)

    def find(self, condition: str, *parameters: Any) -> list[Restriction]:
        query = f"SELECT {', '.join(Restriction._fields)} FROM restrictions WHERE {condition}"
        return list(map(Restriction._make, self._db.execute(query, parameters).fetchall()))

    def record_change(self, before: Case, after: Case, now: int) -> None:
        """Record what a change to a case does to feeds, and queue the notices that its author is owed."""
        was_demoted = before.is_demoted(now)
        is_demoted = after.is_demoted(now)
        if is_demoted and (not was_demoted or before.everyone != after.everyone):
            self._begin(after, now)
        elif is_demoted and _progress(before) != _progress(after):
            changes = "is_confirmed = max(is_confirmed, ?), feed_count = ?"  # an edit voids a verdict, not its record
            statement = f"UPDATE restrictions SET {changes} WHERE decision = ? AND ending IS NULL"
            self._db.execute(statement, (*_progress(after), after.id))
        elif was_demoted and not is_demoted:
            for restriction in self._in_force(after.id):
                self.end(restriction, after.ending or (LIFTED if after.is_enforced else SHADOW), now)
        if before.appeal == Appeal.OPEN and after.appeal != Appeal.OPEN:
            for latest in self.find("decision = ? ORDER BY number DESC LIMIT 1", after.id):
                self._notify(latest, Kind.APPEAL_CLOSED, after.appeal or Appeal.MOOT, now)
        if after.ending == Status.ERASED:
            self._notices.forget(after.id)

    def overdue(self, now: int) -> list[Restriction]:
        """Return some of the restrictions whose time is up, and that have not been ended."""
        return self.find(f"ending IS NULL AND ends_at <= ? ORDER BY ends_at LIMIT {_AT_ONCE}", now)

    def add(self, case: Case, started_at: int) -> Restriction:
        earlier_count = len(self.find("decision = ?", case.id))
        puid = f"{fact(self._db, 'name')}-{case.id}"
        is_confirmed, feed_count = _progress(case)
        restriction = Restriction(
            number=None,
            decision=case.id,
            puid=f"{puid}-{earlier_count + 1}" if earlier_count else puid,
            posted_on=(case.posted or case.flagged_at) // DAY * DAY,
            started_at=started_at,
            ends_at=case.expires_at,
            ending=None,
            origin=case.origin,
            hate=None if case.hate is None or case.is_raised_by_person else round(case.hate, 3),
            threshold=case.threshold,
            by_moderator=is_confirmed and (case.judged_at or 0) <= started_at,
            is_confirmed=is_confirmed,
            feed_count=feed_count,
        )
        added = self._db.execute(f"INSERT INTO restrictions VALUES ({', '.join('?' * len(restriction))})", restriction)
        return restriction._replace(number=added.lastrowid)

    def end(self, restriction: Restriction, ending: str, now: int) -> None:
        """End a restriction, and queue its notice. One whose time was up has expired, whatever came after."""
        if restriction.ends_at <= now:
            ending = Status.EXPIRED
        ended_at = max(min(restriction.ends_at, now), restriction.started_at)
        statement = "UPDATE restrictions SET ending = ?, ends_at = ? WHERE number = ?"
        self._db.execute(statement, (ending, ended_at, restriction.number))
        if ending == Status.EXPIRED:
            self._notify(restriction, Kind.EXPIRED, None, ended_at)
        elif ending != REPLACED:
            self._notify(restriction, Kind.RESTORED, ending, ended_at)

    def _begin(self, case: Case, now: int) -> None:
        for earlier in self._in_force(case.id):
            self.end(earlier, REPLACED, now)
        self._notify(self.add(case, now), Kind.DEMOTED, None, now)

    def _in_force(self, case_id: int) -> list[Restriction]:
        return self.find("decision = ? AND +ending IS NULL", case_id)

    def _notify(self, restriction: Restriction, kind: Kind, cause: str | None, time: int) -> None:
        assert restriction.number
        self._notices.add(restriction.decision, restriction.number, kind, cause, time)


def _progress(case: Case) -> _Progress:
    feed_count = sum(len(added.users) for added in case.plan.rounds) if case.plan else 0
    return _Progress(case.verdict == Verdict.CONFIRMED, None if case.everyone else feed_count)
