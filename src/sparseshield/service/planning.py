"""Plans for each flagged post as it falls due: new posts first, then those that have spread to new sources."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from sparseshield import __version__
from sparseshield.engine.plan import better_picture, names, unhandled, with_round
from sparseshield.engine.rounds import Standing
from sparseshield.errors import InputError
from sparseshield.graph.network import NO_USERS
from sparseshield.ledger import engagements, records, shields
from sparseshield.ledger.database import LISTED, Database, column, listed
from sparseshield.ledger.records import Plan, Record
from sparseshield.service.clock import Clock
from sparseshield.service.health import FAILURES
from sparseshield.service.influence import Influence
from sparseshield.service.metrics import Metrics
from sparseshield.service.settings import Settings
from sparseshield.service.snapshot import Snapshot

_IDLE_SECONDS = 0.25
_MOST_SOURCES_KEPT = 1000
_MOST_USERS_PICTURED = 1000
_MUCH_MISSING = 0.1
_DUE = "due IS NOT NULL AND due <= ?"


@dataclass(frozen=True)
class Trial:
    """What another budget would give."""

    budget: int
    feeds_touched: int
    saved: float
    reach_without_plan: float


class Planner:
    """The queue is the ledger's `due` column, so a restart picks up where it stopped."""

    def __init__(
        self,
        database: Database,
        settings: Settings,
        clock: Clock,
        influence: Influence,
        metrics: Metrics,
        wake: threading.Event,
    ) -> None:
        self._database, self._settings, self._clock, self._influence = database, settings, clock, influence
        self._metrics, self._wake = metrics, wake
        self._capped: dict[str, float] = {}  # until when
        self._ready_at = time.time()
        self.can_demote: Callable[[str], bool] = lambda post: True  # no shield is spent on a post that no feed has

    @property
    def backlog(self) -> int:
        return self._database.reader.execute(f"SELECT count(*) FROM decisions WHERE {_DUE}", (time.time(),)).fetchone()[
            0
        ]

    def prepare(self) -> None:
        self._capped, self._ready_at = shields.at_cap(self._database.reader, self._settings.daily_cap), time.time()

    def step(self) -> None:
        self._wake.clear()
        due = records.find(self._database.reader, f"{_DUE} ORDER BY attempt_count > 0, due LIMIT 1", time.time())
        if not due:
            self._wake.wait(_IDLE_SECONDS)
            return
        try:
            self._attempt(due[0])
        except FAILURES:  # the posts behind it go first
            with self._database.writing() as db:
                records.update(db, due[0].id, is_news=False, due=time.time() + 60)
            raise

    def has_unplanned(self, flagged_by: float, posts: Sequence[str] | None = None) -> bool:
        """Among these posts, or among all."""
        scope, values = ("", ()) if posts is None else (f"AND post_id IN {LISTED}", (listed(posts),))
        query = f"SELECT 1 FROM decisions WHERE (attempt_count > 0) = 0 AND {_DUE} {scope} LIMIT 1"
        return bool(self._database.reader.execute(query, (flagged_by, *values)).fetchall())

    def what_if(self, record: Record, budget: int) -> Trial:
        """A fresh plan on today's graph, as if the post's sources had all shown it just now. Nothing is recorded."""
        engaged, is_preventive = (
            engagements.of(self._database.reader, record.id),
            self._settings.strategy == "preventive",
        )
        with self._influence.planning:
            if not (snapshot := self._influence.snapshot):
                raise InputError("the graph is still being built; try again in a moment")
            post, now = self._standing(record, engaged, snapshot), snapshot.replay.time
            post = post._replace(shown=now, times=np.full_like(post.times, now), shielded=NO_USERS, budget=budget)
            members = snapshot.numbers(self._influence.preventive) if is_preventive else None
            with snapshot.rounds.planning(post, members, silences=is_preventive) as (attempt, _):
                reach, saved = (attempt.forecast.reach, attempt.forecast.gains.sum()) if attempt.forecast else (1, 0)
        return Trial(budget, len(attempt.picks), float(saved), float(reach + saved))

    def _attempt(self, record: Record) -> None:
        influence, is_first = self._influence, not record.attempt_count
        if not record.is_open:
            with self._database.writing() as db:
                db.execute(
                    "UPDATE decisions SET due = NULL WHERE id = ? AND revision = ?", (record.id, record.revision)
                )
            return
        waited = time.time() - max(record.flagged_at, self._ready_at)
        falls_back = (
            is_first and self._settings.strategy == "counteractive" and waited >= self._settings.fallback_seconds
        )
        if record.awaits_history and is_first:
            influence.catch_up()
        with influence.planning:  # until the commit, so that an erasure sees every plan made on the graph before it
            engaged = engagements.of(self._database.reader, record.id)
            influence.admit_viewers()
            plan = self._planned(record, engaged, falls_back)
            is_stored = self._commit(record, plan, int(engaged["is_repost"].sum()), falls_back)
        if is_stored and is_first:
            self._metrics.first_plans.labels("fallback" if falls_back else "method").inc()
            self._metrics.plan_seconds.observe(time.time() - record.flagged_at)

    def _planned(self, record: Record, engaged: pl.DataFrame, falls_back: bool) -> Plan:
        settings, snapshot, earlier = self._settings, self._influence.snapshot, record.plan
        assert snapshot
        is_preventive, decision, ids = settings.strategy == "preventive", record.decision, snapshot.ids
        members = snapshot.numbers(self._influence.preventive) if falls_back or is_preventive else None
        post, picture = self._standing(record, engaged, snapshot), earlier.picture if earlier else None
        with snapshot.rounds.planning(post, members, silences=is_preventive) as (attempt, sampler):
            if attempt.forecast and len(attempt.picks):
                if attempt.forecast.reach + attempt.forecast.gains.sum() <= _MOST_USERS_PICTURED:
                    picture = better_picture(decision, attempt, sampler, post.shielded, ids) or picture
                decision = with_round(decision, attempt, sampler, post.shielded, ids)
            elif earlier and decision.users:
                return earlier
            else:
                decision = unhandled(decision, attempt, ids)
        reposters = engaged.filter("is_repost")["user"].unique(maintain_order=True)  # with those who are on no edge
        audiences = np.isin(attempt.picks, snapshot.replay.network.audience(attempt.silenced)).sum()
        return Plan(
            decision=replace(decision, sources=[*dict.fromkeys([record.author, *reposters[:_MOST_SOURCES_KEPT]])]),
            method=settings.preventive_method if falls_back else settings.policy.method,
            fell_back=bool(earlier and earlier.fell_back) or (falls_back and bool(decision.users)),
            budget=earlier.budget if earlier else settings.budget,
            spent=(earlier.spent if earlier else 0) + len(attempt.silenced) + len(attempt.picks) - int(audiences),
            shielded_sources=(earlier.shielded_sources if earlier else []) + names(attempt.silenced, ids),
            candidate_share=float(snapshot.is_controlled[attempt.audience].mean()) if len(attempt.audience) else 0.0,
            seconds=earlier.seconds if earlier else time.time() - record.flagged_at,
            probability=snapshot.probability,
            seed=settings.seed,
            version=__version__,
            picture=picture,
        )

    def _standing(self, record: Record, engaged: pl.DataFrame, snapshot: Snapshot) -> Standing:
        snapshot.replay.advance(max(self._clock.now(), snapshot.replay.time))
        reposts = engaged.filter("is_repost", pl.col.user != record.author).unique(
            "user", keep="first", maintain_order=True
        )
        reposters = snapshot.places(reposts["user"])
        self._capped = {user: until for user, until in self._capped.items() if until > time.time()}
        erased = column(self._database.reader, "account", "removals WHERE account IS NOT NULL")
        budget = record.plan.budget - record.plan.spent if record.plan else self._settings.budget
        return Standing(
            post_id=record.post_id,
            number=record.attempt_count + 1,
            author=snapshot.numbers([record.author]),
            shown=record.shown,
            reposters=reposters[reposters >= 0],
            times=reposts["time"].to_numpy()[reposters >= 0],
            engaged=snapshot.numbers([*engaged["user"], *self._capped, *erased]),
            shielded=snapshot.numbers(record.decision.users),
            budget=budget if self.can_demote(record.post_id) else 0,
        )

    def _commit(self, record: Record, plan: Plan, repost_count: int, fell_back: bool) -> bool:
        """False if the record changed meanwhile. It is then still due, unless it has ended."""
        added, now, count = plan.decision.users[len(record.decision.users) :], time.time(), record.attempt_count + 1
        is_behind = self._influence.last_chunk < record.chunk
        awaits_graph = is_behind and (not plan.decision.users or self._influence.missing_share() > _MUCH_MISSING)
        with self._database.writing() as db:
            if not db.execute(
                "SELECT 1 FROM decisions WHERE id = ? AND revision = ?", (record.id, record.revision)
            ).fetchall():
                return False
            reposts_now = db.execute(
                "SELECT total(is_repost) FROM engagements WHERE decision = ?", (record.id,)
            ).fetchone()[0]
            has_budget = plan.spent < plan.budget
            due = (
                engagements.next_round(count, now) if has_budget and (fell_back or reposts_now > repost_count) else None
            )
            progress = {
                "attempt_count": count,
                "attempted_at": now,
                "due": due,
                "awaits_graph": awaits_graph and has_budget,
            }
            records.update(db, record.id, is_news=plan is not record.plan, plan=plan, **progress)
            shields.add(db, record, added)
            capped = shields.at_cap(db, self._settings.daily_cap, added)
        self._capped |= capped
        return True
