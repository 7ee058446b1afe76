"""Dropping what is too old, and what does not fit."""

from collections import Counter
from collections.abc import Callable
from sqlite3 import Connection
from typing import Annotated

from msgspec import Meta

from sparseshield.engine.policy import Positive, Section
from sparseshield.ledger import chunks, sweep
from sparseshield.ledger.cases import Cases
from sparseshield.ledger.database import Database
from sparseshield.ledger.follows import Follows
from sparseshield.ledger.sql import LARGE, LISTED, LOG_HOLDS_ERASED, column, fact, listed, set_fact, unsigned
from sparseshield.times import DAY, FOREVER, duration

_AT_ONCE = 2000  # cases for each transaction, so that events keep coming in
_UNEXPIRED_AT_ONCE = 100  # for room on disk, cases that still matter go in small steps
_MAX_TOMBSTONES = 1_000_000
_VIEWER_DAYS = 30
_UNDONE_FOLLOW_DAYS = 14
_SHIELDS_DROPPED_UNTIL = "shields dropped until"  # a fact


class Limits(Section, frozen=True):
    events: Annotated[int, Meta(ge=1000, le=500_000_000)] = 10_000_000
    decisions: Annotated[int, Meta(ge=1)] = 1_000_000
    follows: Annotated[int, Meta(ge=1)] = 10_000_000
    disk_mb: Positive = 8000
    text_days: Positive = 30
    decision_days: Positive = 183  # after expiry: the six months in which a user may complain


class Pruner:
    """Keeps a ledger within its limits.

    Each callback is called within the transaction that drops something, so that the engine's memory can follow.
    `on_cases` gets the dropped cases' post ids, `on_tombstones` their keys, and `on_events` the time of arrival before
    which events are gone.
    """

    def __init__(
        self,
        database: Database,
        limits: Limits,
        on_cases: Callable[[list[str]], None],
        on_tombstones: Callable[[list[int]], None],
        on_events: Callable[[int], None],
    ) -> None:
        self._database = database
        self._limits = limits
        self._on_cases = on_cases
        self._on_tombstones = on_tombstones
        self._on_events = on_events
        self._follows_gone = 0  # at least so many row numbers of `follows`, up to the newest, are unused

    def prune_by_age(self, now: int) -> None:
        with self._database.writing() as db:
            _drop_texts(db, now - duration(self._limits.text_days, DAY))
            db.execute("DELETE FROM viewers WHERE viewed_at < ?", (now - _VIEWER_DAYS * DAY,))
            Follows(db).drop_undone(now - _UNDONE_FOLLOW_DAYS * DAY)
            surplus = "tombstones WHERE number <= (SELECT max(number) FROM tombstones) - ?"
            self._on_tombstones([unsigned(key) for key in column(db, "key", surplus, _MAX_TOMBSTONES)])
            db.execute(f"DELETE FROM {surplus}", (_MAX_TOMBSTONES,))
            _drop_shields(db, now - DAY)  # a day's grace, because the daily cap counts expired shields too
        while self._drop_expired(now - duration(self._limits.decision_days, DAY), now):
            pass

    def evict(self, now: int) -> Counter[str]:
        """Keep within the limits, and return how many decisions, follows and events had to go."""
        evicted: Counter[str] = Counter()
        (decision_count,) = self._database.reader.execute("SELECT count(*) FROM decisions").fetchone()
        surplus = decision_count - self._limits.decisions
        while surplus > 0 and (dropped := self._drop_least_needed(now, surplus)):
            evicted["decisions"] += dropped
            surplus -= dropped
        surplus = self._surplus_of_follows()
        while surplus > 0 and (dropped := self._drop_follows(surplus)):
            evicted["follows"] += dropped
            surplus -= dropped
        return evicted + self._make_room(now)

    def _make_room(self, now: int) -> Counter[str]:
        """Keep within the limits on events and on disk.

        For room on disk, expired decisions go first, then events or follows, whichever are more, then suspected
        posts, then the decisions nearest to expiry. Within each kind, the oldest go first.
        """
        database = self._database
        limits = self._limits
        evicted: Counter[str] = Counter()
        rows = chunks.event_count(database.reader)
        # Both of these are slow to get, and usually not needed.
        listing = None
        follow_count = None
        while True:
            is_full = database.used_bytes > limits.disk_mb * 1e6
            if not is_full and rows <= limits.events:
                return evicted
            if listing is None:
                listing = chunks.listing(database.reader)
            if is_full and follow_count is None:
                follow_count = Follows(database.reader).count()
            if is_full and (dropped := self._drop_expired(now, now)):
                evicted["decisions"] += dropped
            elif is_full and follow_count and follow_count > rows:
                evicted["follows"] += self._drop_follows(_AT_ONCE)
                follow_count -= _AT_ONCE
            elif listing:
                dropped = self._drop_oldest_events(listing)
                rows -= dropped
                evicted["events"] += dropped
            elif dropped := self._drop_least_needed(now, _UNEXPIRED_AT_ONCE):
                evicted["decisions"] += dropped
            else:
                return evicted

    def _drop_oldest_events(self, listing: list[chunks.Chunk]) -> int:
        """Drop about a hundredth of the limit, from the ledger and from the listing, and return how many that was."""
        oldest = next(chunks.groups(listing, min(self._limits.events / 100, chunks.FULL_ROWS)))
        del listing[: len(oldest)]
        with self._database.writing() as db:
            sweep.evict(db, oldest)
            self._on_events(oldest[-1].last_arrived + 1)
        return sum(chunk.row_count for chunk in oldest)

    def _surplus_of_follows(self) -> int:
        """Counting is slow, so it waits until enough have come to pass the limit by a thousandth."""
        follows = Follows(self._database.reader)
        limit = self._limits.follows
        newest = follows.newest_number()
        if newest - self._follows_gone <= limit + limit // 1000:
            return 0
        count = follows.count()
        self._follows_gone = newest - min(count, limit)
        return count - limit

    def _drop_follows(self, most: int) -> int:
        with self._database.writing() as db:
            return Follows(db).drop_oldest(min(most, _AT_ONCE))

    def _drop_least_needed(self, now: int, most: int) -> int:
        """However many reports come, they must not push out a post that ranks last."""
        waiting = "ending = 'suspected' AND verdict IS NULL ORDER BY flagged_at"
        return (
            self._drop_expired(now, now, most)
            or self._drop_cases(waiting, now, most)
            or self._drop_expired(2 * FOREVER, now, most)  # any case, the nearest to its expiry first
        )

    def _drop_expired(self, before: int, now: int, most: int = _AT_ONCE) -> int:
        return self._drop_cases(f"expires_at < {before:d} ORDER BY expires_at", now, most)

    def _drop_cases(self, which: str, now: int, most: int) -> int:
        """Erase and delete the first cases that the condition `which` selects, and return their number."""
        with self._database.writing() as db:
            cases = Cases(db)
            dropped = cases.find(f"{which} LIMIT ?", min(most, _AT_ONCE))
            for case in dropped:
                cases.save(case, case.erased(now), now)
            ids = listed(case.id for case in dropped)
            db.execute(f"DELETE FROM decisions WHERE id IN {LISTED}", (ids,))
            db.execute(f"DELETE FROM restrictions WHERE decision IN {LISTED}", (ids,))
            _drop_leading_blanks(db)
            self._on_cases([case.post_id for case in dropped if case.post_id])
        return len(dropped)


def _drop_texts(db: Connection, stored_before: int) -> None:
    first_kept = "(SELECT number FROM texts WHERE stored_at >= ? ORDER BY number LIMIT 1)"
    if db.execute(f"DELETE FROM texts WHERE number < coalesce({first_kept}, {LARGE})", (stored_before,)).rowcount:
        set_fact(db, LOG_HOLDS_ERASED, True)


def _drop_shields(db: Connection, expired_by: int) -> None:
    """Also drop the cases' reposts, but not those of a suspected post, which may yet be confirmed."""
    expired = "SELECT id FROM decisions WHERE expires_at BETWEEN ? AND ?"
    span = fact(db, _SHIELDS_DROPPED_UNTIL, 0), expired_by
    db.execute(f"DELETE FROM shields WHERE decision IN ({expired})", span)
    db.execute(f"DELETE FROM reposts WHERE decision IN ({expired} AND ending IS NOT 'suspected')", span)
    set_fact(db, _SHIELDS_DROPPED_UNTIL, expired_by)


def _drop_leading_blanks(db: Connection) -> None:
    """Texts are only ever deleted from the front of their table; `schema.sql` says why."""
    first = "(SELECT number FROM texts WHERE text != zeroblob(length(text)) ORDER BY number LIMIT 1)"
    db.execute(f"DELETE FROM texts WHERE number < coalesce({first}, {LARGE})")
