"""The engine's store: flagged posts, and the shields and reposts that feeds go by."""

from collections.abc import Sequence
from dataclasses import fields, replace
from sqlite3 import Connection
from typing import Any

import msgspec

from sparseshield.engine.case import Case, Status
from sparseshield.engine.plan import CasePlan
from sparseshield.engine.store import Mark, Repost, Tombstone, TombstoneKind
from sparseshield.errors import InputError
from sparseshield.ledger.demands import Demands
from sparseshield.ledger.estimates import Estimates
from sparseshield.ledger.everywhere import Prefilter
from sparseshield.ledger.follows import Follows
from sparseshield.ledger.history import CaseHistories
from sparseshield.ledger.restrictions import Restrictions
from sparseshield.ledger.sql import LISTED, LOG_HOLDS_ERASED, column, fact, insert_rows, listed, set_fact, unsigned
from sparseshield.ledger.trials import Trials
from sparseshield.posts.events.keys import signed

_FIELDS = [part.name for part in fields(Case)]
_UNREVISED_FIELDS = {  # a change to these alone gets no new revision
    *("version", "digest", "due", "stake", "harm"),
    *("attempt_count", "attempted_at", "review_at", "pass_count", "attempted_pass_count"),
}
_BOOLEAN_FIELDS = [part.name for part in fields(Case) if part.type is bool]
_NO_PARENT = "parent = NULL, parent_author = NULL"
_MAX_RANKED = 20_000  # of a longer backlog, only so many cases are ranked: those that have waited longest
_MAX_ID = (1 << 63) - 1  # SQLite takes no larger number
_decode_plan = msgspec.json.Decoder(CasePlan).decode


class UnknownDecisionError(InputError):
    def __init__(self, case_id: int) -> None:
        super().__init__(f"there is no decision {case_id}; it may have been erased or pruned")


def _differ(first: Any, second: Any) -> bool:
    """The test of identity spares comparing a long plan with itself."""
    return first is not second and first != second


class Cases:
    """The engine's `Store`, whose protocol describes most methods. To write, the caller holds the transaction."""

    def __init__(self, db: Connection, prefilter: Prefilter | None = None) -> None:
        self._db = db
        self._prefilter = prefilter  # of the service that ranks feeds
        self.follows = Follows(db)
        self.demands = Demands(db)
        self.estimates = Estimates(db)
        self.trials = Trials(db)
        self.history = CaseHistories(db)
        self._restrictions = Restrictions(db)

    def find(self, condition: str, *parameters: Any) -> list[Case]:
        """Return the cases that meet a condition, which is SQL over `decisions` and may end in an order and a limit."""
        query = f"SELECT {', '.join(_FIELDS)} FROM decisions LEFT JOIN texts ON text_number = number WHERE {condition}"
        cases = []
        for cells in self._db.execute(query, parameters).fetchall():
            values = dict(zip(_FIELDS, cells, strict=True))
            values["text"] = values["text"] and values["text"].decode()
            values["plan"] = values["plan"] and _decode_plan(values["plan"])
            for name in _BOOLEAN_FIELDS:
                values[name] = bool(values[name])
            cases.append(Case(**values))
        return cases

    def get(self, case_id: int) -> Case | None:
        return next(iter(self.find("id = ?", case_id)), None)

    def existing(self, case_id: int) -> Case:
        """Return the case that a request names, and refuse one that is unknown or erased."""
        case = self.get(case_id) if 0 < case_id <= _MAX_ID else None
        if case is None or case.ending == Status.ERASED:
            raise UnknownDecisionError(case_id)
        return case

    def changed_after(
        self, revision: int, limit: int, post: str | None = None, author: str | None = None
    ) -> list[Case]:
        """Return the cases with a later revision, in that order. A post or an author narrows them down."""
        wanted = {name: value for name, value in (("post_id", post), ("author", author)) if value is not None}
        scope = "".join(f" AND {name} = ?" for name in wanted)
        return self.find(f"revision > ?{scope} ORDER BY revision LIMIT ?", revision, *wanted.values(), limit)

    def following(self, case_id: int, limit: int, *, open_at: int | None = None) -> list[Case]:
        """Return the next cases by id, without erased ones. With `open_at`, only those that are open at that time."""
        later = "id > ? AND +post_id IS NOT NULL"
        if open_at is None:
            return self.find(f"{later} ORDER BY id LIMIT ?", case_id, limit)
        return self.find(f"{later} AND ending IS NULL AND +expires_at > ? ORDER BY id LIMIT ?", case_id, open_at, limit)

    def add(self, case: Case) -> Case:
        revision = self._next_revision()
        values = self._cells(case, set(_FIELDS) - {"id"}, case.flagged_at) | {"revision": revision}
        statement = f"INSERT INTO decisions ({', '.join(values)}) VALUES ({', '.join('?' * len(values))})"
        inserted = self._db.execute(statement, [*values.values()])
        return replace(case, id=inserted.lastrowid or 0, revision=revision)

    def save(self, before: Case, after: Case, now: int) -> Case:
        """Write what differs, and bring the shields, restrictions and notices into line with it."""
        db = self._db
        changed = {name for name in _FIELDS if _differ(getattr(before, name), getattr(after, name))}
        if changed - _UNREVISED_FIELDS:
            after = replace(after, revision=self._next_revision())
            changed.add("revision")
        if "text" in changed and before.text:  # overwritten in place, so that SQLite leaves no copy of it
            own = "(SELECT text_number FROM decisions WHERE id = ?)"
            db.execute(f"UPDATE texts SET text = zeroblob(length(text)) WHERE number = {own}", (after.id,))
            set_fact(db, LOG_HOLDS_ERASED, True)
        if values := self._cells(after, changed, now):
            settings = ", ".join(f"{name} = ?" for name in values)
            db.execute(f"UPDATE decisions SET {settings} WHERE id = ?", [*values.values(), after.id])

        self._save_shields(before, after, now)
        self._restrictions.record_change(before, after, now)
        if self._prefilter and after.everyone and not before.everyone:
            self._prefilter.add(db, after.id, after.post_id)
        if after.ending == Status.ERASED:
            db.execute("DELETE FROM reposts WHERE decision = ?", (after.id,))
            self.history.forget(after.id)
            set_fact(db, LOG_HOLDS_ERASED, True)
        return after

    def next_due(self) -> int | None:
        return self._db.execute("SELECT min(due) FROM decisions WHERE due IS NOT NULL").fetchone()[0]

    def most_urgent(self, now: int) -> Case | None:
        due = "SELECT id, due, stake FROM decisions WHERE due IS NOT NULL AND due <= ? ORDER BY due"
        best = f"SELECT id FROM ({due} LIMIT {_MAX_RANKED}) ORDER BY stake DESC, due, id LIMIT 1"
        return next(iter(self.find(f"id = ({best})", now)), None)

    def by_authors(self, authors: Sequence[str], open_at: int | None = None) -> list[Case]:
        if open_at is None:
            return self.find(f"author IN {LISTED}", listed(authors))
        return self.find(f"author IN {LISTED} AND expires_at > ? AND ending IS NULL", listed(authors), open_at)

    def shielding(self, users: Sequence[str]) -> list[Case]:
        return self.find(f"id IN (SELECT decision FROM shields WHERE user IN {LISTED})", listed(users))

    def at_cap(self, users: Sequence[str], cap: int, since: int) -> list[str]:
        """Return those of the users who have been shielded `cap` times since then."""
        busy = f"SELECT user FROM shields WHERE user IN {LISTED} AND shielded_at > ? GROUP BY user HAVING count(*) >= ?"
        return column(self._db, "user", f"({busy})", listed(users), since, cap)

    def shields_by_author(self, users: Sequence[str], since: int) -> list[tuple[str, str, int]]:
        rows = f"shields WHERE user IN {LISTED} AND shielded_at > ? GROUP BY user, author"
        counts = f"(SELECT user, author, count(*) AS times FROM {rows})"
        return column(self._db, "json_array(user, author, times)", counts, listed(users), since)

    def oldest_quiet(self, user: str, author: str, since: int) -> int | None:
        query = """
            SELECT decision FROM shields WHERE user = ? AND author = ? AND shielded_at > ?
            AND NOT EXISTS (SELECT 1 FROM reposts WHERE reposts.decision = shields.decision)
            AND (SELECT verdict FROM decisions WHERE id = decision) IS NULL
            ORDER BY decision LIMIT 1"""
        rows = self._db.execute(query, (user, author, since)).fetchall()
        return rows[0][0] if rows else None

    def held_out_with(self, user: str, now: int) -> list[Case]:
        quoted = msgspec.json.encode(user).decode()
        return self.find("held_out AND ending IS NULL AND expires_at > ? AND instr(plan, ?)", now, quoted)

    def add_reposts(self, reposts: Sequence[Repost]) -> None:
        if reposts:
            rows = [(case, signed(key), name, user) for case, key, name, user in reposts]
            self._db.executemany("INSERT OR REPLACE INTO reposts VALUES (?, ?, ?, ?)", rows)
            if self._prefilter:
                self._prefilter.add_reposts(reposts)

    def remove_reposts(self, reposts: Sequence[tuple[int, int]]) -> None:
        if reposts:
            rows = [(case, signed(key)) for case, key in reposts]
            self._db.executemany("DELETE FROM reposts WHERE decision = ? AND key = ?", rows)

    def bury(self, tombstones: Sequence[Tombstone]) -> None:
        rows = [(signed(key), until, int(what)) for key, until, what in tombstones]
        insert_rows(self._db, "tombstones (key, until, what)", rows)

    def forget_posts(self, posts: Sequence[str]) -> None:
        self._db.execute(f"DELETE FROM feed_posts WHERE post_id IN {LISTED}", (listed(posts),))
        self._db.execute(f"UPDATE decisions SET {_NO_PARENT} WHERE parent IN {LISTED}", (listed(posts),))

    def forget_parents_by(self, author: int) -> None:
        self._db.execute(f"UPDATE decisions SET {_NO_PARENT} WHERE parent_author = ?", (author,))

    def forget_user(self, user: str, now: int) -> None:
        for table, name in ("reposts", "user"), ("viewers", "user"), ("feed_posts", "author"):
            self._db.execute(f"DELETE FROM {table} WHERE {name} = ?", (user,))
        self._db.execute("INSERT OR REPLACE INTO erasures VALUES (?, ?)", (user, now))
        set_fact(self._db, LOG_HOLDS_ERASED, True)

    def being_forgotten(self) -> list[str]:
        return column(self._db, "user", "erasures WHERE erased_at IS NOT NULL")

    def marks(self) -> list[Mark]:
        cells = "json_array(id, post_id, author, version, digest, digest OR origin IN ('detector', 'sender'))"
        return [Mark(*row) for row in column(self._db, cells, "decisions WHERE +post_id IS NOT NULL")]

    def tombstones(self) -> list[Tombstone]:
        rows = column(self._db, "json_array(key, until, what)", "tombstones")
        return [Tombstone(unsigned(key), until, TombstoneKind(what)) for key, until, what in rows]

    def _save_shields(self, before: Case, after: Case, now: int) -> None:
        db = self._db
        removed = set(before.shielded).difference(after.shielded)
        added = set(after.shielded).difference(before.shielded)
        if removed:
            db.execute(f"DELETE FROM shields WHERE decision = ? AND user IN {LISTED}", (after.id, listed(removed)))
        if added and after.is_open(now):
            has_reposts = db.execute("SELECT 1 FROM reposts WHERE decision = ? LIMIT 1", (after.id,)).fetchall()
            repost_ids = None if has_reposts else ""  # null means that they have to be looked up
            db.execute(
                "INSERT OR REPLACE INTO shields SELECT value, ?, ?, ?, ?, ?, ? FROM json_each(?)",
                (after.id, now, after.expires_at, after.post_id, after.author, repost_ids, listed(added)),
            )

    def _store_text(self, text: str | None, now: int) -> int | None:
        if not text:
            return None
        return self._db.execute("INSERT INTO texts VALUES (NULL, ?, ?)", (now, text.encode())).lastrowid

    def _cells(self, case: Case, names: set[str], now: int) -> dict[str, Any]:
        """Return the columns of `decisions` for these fields. A text among them is stored on the way."""
        values = {name: getattr(case, name) for name in _FIELDS if name in names}
        if "text" in values:
            values["text_number"] = self._store_text(values.pop("text"), now)
        if values.get("verdict") or ("post_id" in values and case.ending == Status.ERASED):
            values["last_verdict"] = case.verdict
        if "plan" in values:
            values["plan"] = case.plan and msgspec.json.encode(case.plan).decode()
            values["outcome"] = case.plan and case.plan.outcome.value
            values["among_strangers"] = bool(case.plan and case.plan.among_strangers)
        return values

    def _next_revision(self) -> int:
        revision = fact(self._db, "revision", 0) + 1
        set_fact(self._db, "revision", revision)
        return revision
