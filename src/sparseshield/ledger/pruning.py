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
from sparseshield.ledger.sql import LISTED, LOG_HOLDS_ERASED, column, fact, listed, set_fact
from sparseshield.times import DAY, FOREVER, duration

_AT_ONCE = 2000  # cases for each transaction, so that events keep coming in
_TOMBSTONES = 1_000_000
_VIEWER_DAYS = 30
_UNDONE_FOLLOW_DAYS = 14
_RUN_OUT_UNTIL = "shields dropped until"


class Limits(Section, frozen=True):
    events: Annotated[int, Meta(ge=1000, le=500_000_000)] = 10_000_000
    decisions: Annotated[int, Meta(ge=1)] = 1_000_000
    follows: Annotated[int, Meta(ge=1)] = 10_000_000
    disk_mb: Positive = 8000
    text_days: Positive = 30
    decision_days: Positive = 183  # after expiry: the six months in which a user may complain


class Pruner:
    """Each callback is called within the transaction that drops something, so that memory can follow."""

    def __init__(
        self,
        database: Database,
        limits: Limits,
        on_cases: Callable[[list[str]], None],
        on_tombstones: Callable[[list[int]], None],
        on_events: Callable[[int], None],
    ) -> None:
        self._database, self._limits = database, limits
        self._on_cases, self._on_tombstones, self._on_events = on_cases, on_tombstones, on_events
        self._follows_gone = 0  # of the numbers up to the newest, at least so many are of no row

    def prune_by_age(self, now: int) -> None:
        with self._database.writing() as db:
            young = "(SELECT number FROM texts WHERE stored_at >= ? ORDER BY number LIMIT 1)"
            oldest = now - duration(self._limits.text_days, DAY)
            if db.execute(f"DELETE FROM texts WHERE number < coalesce({young}, 1 << 62)", (oldest,)).rowcount:
                set_fact(db, LOG_HOLDS_ERASED, True)
            db.execute("DELETE FROM viewers WHERE viewed_at < ?", (now - _VIEWER_DAYS * DAY,))
            Follows(db).drop_undone(now - _UNDONE_FOLLOW_DAYS * DAY)
            surplus = "tombstones WHERE number <= (SELECT max(number) FROM tombstones) - ?"
            self._on_tombstones([key % (1 << 64) for key in column(db, "key", surplus, _TOMBSTONES)])
            db.execute(f"DELETE FROM {surplus}", (_TOMBSTONES,))
            # A day's grace, because the daily cap counts shields that have run out too.
            run_out = "SELECT id FROM decisions WHERE expires_at BETWEEN ? AND ?"
            span = fact(db, _RUN_OUT_UNTIL, 0), now - DAY
            db.execute(f"DELETE FROM shields WHERE decision IN ({run_out})", span)
            db.execute(f"DELETE FROM reposts WHERE decision IN ({run_out} AND ending IS NOT 'suspected')", span)
            set_fact(db, _RUN_OUT_UNTIL, span[1])
        while self._drop_cases(now - duration(self._limits.decision_days, DAY), now):
            pass

    def evict(self, now: int) -> Counter[str]:
        """Keep within the limits, and return what that cost.

        For room on disk, expired decisions go first, then events or follows, whichever are more, then suspected
        posts, then the decisions nearest to expiry: oldest first.
        """
        database, limits = self._database, self._limits
        evicted: Counter[str] = Counter()
        surplus = database.reader.execute("SELECT count(*) FROM decisions").fetchone()[0] - limits.decisions
        while evicted["decisions"] < surplus:
            evicted["decisions"] += self._drop_least_needed(now, surplus - evicted["decisions"]) or surplus
        surplus = self._surplus_of_follows()
        while evicted["follows"] < surplus:
            evicted["follows"] += self._drop_follows(surplus - evicted["follows"]) or surplus
        rows = chunks.event_count(database.reader)
        listing = follow_count = None
        while (is_full := database.used_bytes > limits.disk_mb * 1e6) or rows > limits.events:
            listing = chunks.listing(database.reader) if listing is None else listing
            if is_full and follow_count is None:
                follow_count = Follows(database.reader).count()
            if is_full and (dropped := self._drop_cases(now, now)):
                evicted["decisions"] += dropped
            elif is_full and follow_count and follow_count > rows:
                evicted["follows"] += self._drop_follows(_AT_ONCE)
                follow_count -= _AT_ONCE
            elif listing:
                oldest = next(chunks.groups(listing, min(limits.events / 100, chunks.FULL_ROWS)))
                del listing[: len(oldest)]
                with database.writing() as db:
                    sweep.evict(db, oldest)
                    self._on_events(oldest[-1].last_arrived + 1)
                dropped = sum(chunk.row_count for chunk in oldest)
                rows -= dropped
                evicted["events"] += dropped
            elif dropped := self._drop_least_needed(now, _AT_ONCE // 20):
                evicted["decisions"] += dropped
            else:
                break
        return evicted

    def _surplus_of_follows(self) -> int:
        """Counting is slow, so it waits until enough have come to pass the limit by a thousandth."""
        follows, limit = Follows(self._database.reader), self._limits.follows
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
            self._drop_cases(now, now, most)
            or self._drop(waiting, now, most)
            or self._drop_cases(2 * FOREVER, now, most)
        )

    def _drop_cases(self, expired_before: int, now: int, most: int = _AT_ONCE) -> int:
        return self._drop(f"expires_at < {expired_before:d} ORDER BY expires_at", now, most)

    def _drop(self, which: str, now: int, most: int) -> int:
        with self._database.writing() as db:
            cases = Cases(db)
            dropped = cases.find(f"{which} LIMIT ?", min(most, _AT_ONCE))
            for case in dropped:
                cases.save(case, case.erased(now), now)
            for rows in "decisions WHERE id", "restrictions WHERE decision":
                db.execute(f"DELETE FROM {rows} IN {LISTED}", (listed(case.id for case in dropped),))
            _drop_leading_blanks(db)
            self._on_cases([case.post_id for case in dropped if case.post_id])
        return len(dropped)


def _drop_leading_blanks(db: Connection) -> None:
    first = "(SELECT number FROM texts WHERE text != zeroblob(length(text)) ORDER BY number LIMIT 1)"
    db.execute(f"DELETE FROM texts WHERE number < coalesce({first}, 1 << 62)")
