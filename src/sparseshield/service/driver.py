"""Drives the engine on the ledger: each of its turns is one transaction."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from sqlite3 import Connection

import numpy as np

from sparseshield.engine.case import Answer, Case, ConflictError, Status
from sparseshield.engine.community import Community
from sparseshield.engine.core import Engine, IntakeResult, Planned
from sparseshield.engine.driver_options import DriverOptions
from sparseshield.engine.follows import after_erasures
from sparseshield.engine.history import GonePostError, Judgement, Report, RepostError
from sparseshield.engine.planner import WhatIf
from sparseshield.engine.policy import Policy
from sparseshield.growing import MISSING
from sparseshield.ledger import chunks
from sparseshield.ledger.cases import Cases
from sparseshield.ledger.database import Database
from sparseshield.ledger.everywhere import Prefilter
from sparseshield.ledger.sql import fact, set_fact
from sparseshield.posts import PostBatch
from sparseshield.posts.events import record
from sparseshield.posts.events.keys import LastingKeys
from sparseshield.posts.events.timeline import Timeline
from sparseshield.posts.stand_ins import with_stand_in_posts
from sparseshield.scratch import IN_MEMORY, Pages
from sparseshield.service.snapshots import Snapshots
from sparseshield.times import MINUTE, NO_DATE, Clock

_ADOPTED = "adopted policy"  # a fact: what the open cases were last checked against
_CASES_AT_ONCE = 500

# Called inside the transaction that stores the events.
Hook = Callable[[Connection, Timeline, IntakeResult], None]


class Driver:
    """Runs the engine for all of the service's threads, one turn at a time.

    The engine's community lives in memory, and its log on `pages`. It is made from the stored events at the start, and
    again if a turn that changed it is rolled back.
    """

    def __init__(
        self, database: Database, policy: Policy, clock: Clock, options: DriverOptions, pages: Pages = IN_MEMORY
    ) -> None:
        self.keys = LastingKeys(fact(database.reader, "salt"))
        self.chunk_lock = threading.RLock()  # held while the stored events are read or rewritten
        self._database = database
        self._policy = policy
        self._clock = clock
        self._options = options
        self._pages = pages
        self.snapshots = Snapshots(database, policy, self.keys, self.chunk_lock)
        self.everywhere = Prefilter()  # finds the posts that rank last in every feed
        self.everywhere.load(database.reader, clock())
        self._cases = Cases(database.writer, self.everywhere)
        self._engine = self._engine_on(Community(policy, self.keys))
        self._is_loaded = False
        self._last_arrival = NO_DATE

    @property
    def community(self) -> Community:
        """The community, of which only counts may be read here. For all else use `remembering`."""
        return self._engine.community

    def load(self) -> None:
        """Make the community, unless that has been done. Verdicts and re-ranking go on meanwhile."""
        if self._is_loaded:
            return
        with self.chunk_lock:
            if self._is_loaded:
                return
            db = self._database.reader
            with self._database.writing() as writer:  # on a full disk this fails before the long part
                set_fact(writer, "loaded at", self._clock())
            self._engine = self._engine_on(Community(self._policy, self.keys))  # which frees the last one's memory
            community = self.snapshots.community(self._pages)
            self._last_arrival = max([self._last_arrival, *(chunk.last_arrived for chunk in chunks.listing(db))])
            community.recall(Cases(db).marks(), Cases(db).tombstones())
            self._engine = self._engine_on(community)
            self._is_loaded = True

    def store(self, batch: PostBatch, *hooks: Hook) -> tuple[Timeline, IntakeResult]:
        """Commit scored events, together with all that they change."""
        timeline = Timeline(with_stand_in_posts(batch), self.keys, self._clock())
        with self._turn(changes_community=True) as db:
            self._last_arrival = max(self._clock(), self._last_arrival + 1)
            timeline.events["arrived"] = self._last_arrival
            idle_count = self._engine.take_follows(batch.follows)
            intake = self._engine.take(timeline)._replace(idle_follow_count=idle_count)
            self._engine.take_follows(after_erasures(batch))
            kept = np.flatnonzero(intake.results["number"] != MISSING)
            events = timeline.events.take(kept)
            events["user"][events["flags"] & record.UNSHOWN != 0] = 0  # nothing says who wrote in private
            chunks.append(db, chunks.Content(events, timeline.names(kept)))
            for hook in hooks:
                hook(db, timeline, intake)
        return timeline, intake

    def learn(self) -> None:
        """Fit the forecast to the stored events."""
        with self._turn():
            self._engine.learn()

    def start_planning(self) -> None:
        """Count posts as waiting for their plans from now on, and not through the start."""
        self._engine.waiting_since = self._clock()

    def plan_next(self) -> Planned | None:
        """Plan for the most urgent post that is due. If that fails, the post is put off so that others go first."""
        now = self._clock()
        due = Cases(self._database.reader).next_due()
        if due is None or due > now:
            return None
        try:
            with self._turn():
                return self._engine.plan_next()
        except BaseException:
            with self._database.writing():
                if case := self._cases.most_urgent(now):
                    self._cases.save(case, replace(case, due=now + MINUTE), now)
            raise

    def what_if(self, case_id: int, budget: int) -> WhatIf:
        with self._turn():
            return self._engine.what_if(self._cases.existing(case_id), budget)

    def judge(self, case_id: int, judgement: Judgement) -> Case:
        with self._database.writing():
            return self._engine.moderation.judge(self._cases.existing(case_id), judgement)

    def appeal(self, case_id: int, reason: str | None) -> Case:
        with self._database.writing():
            return self._engine.moderation.appeal(self._cases.existing(case_id), reason)

    def report(self, report: Report) -> Case:
        with self._turn(changes_community=True):
            try:
                return self._engine.moderation.report(report)
            except (GonePostError, RepostError, ConflictError) as error:  # nothing has changed, or needs loading again
                refusal = error
        raise refusal

    def answer(self, answers: list[tuple[Case, Answer]]) -> int:
        """Apply a slow detector's answers, and return how many of the posts are now flagged."""
        with self._turn(changes_community=True):
            cases = [self._engine.moderation.answer(case, answer) for case, answer in answers]
        return sum(case is not None and case.is_flagged and case.ending in (None, Status.SUSPECTED) for case in cases)

    def adopt_policy(self, are_flagged: Callable[[list[Case]], list[bool]]) -> None:
        """Bring the open cases under this policy, if it differs from the last in anything that bears on them."""
        policy = self._policy
        db = self._database.reader
        actions = [policy.holds_out, policy.act_on, policy.confirmed]
        terms = repr([policy.detector, policy.threshold, policy.mode, policy.exempt, *actions])
        if fact(db, _ADOPTED) == terms:
            return
        after = 0
        while cases := Cases(db).following(after, _CASES_AT_ONCE, open_at=self._clock()):
            after = cases[-1].id
            flags = are_flagged(cases)
            with self._database.writing():
                for case, is_flagged in zip(cases, flags, strict=True):
                    self._engine.moderation.adopt(case, is_flagged=is_flagged)
        with self._database.writing() as writer:
            set_fact(writer, _ADOPTED, terms)

    @contextmanager
    def remembering(self) -> Iterator[Community]:
        """Open a transaction in which the community may be read, and made to forget."""
        with self._turn():
            yield self._engine.community

    @contextmanager
    def _turn(self, *, changes_community: bool = False) -> Iterator[Connection]:
        """Open a transaction with the community loaded. If one that changes it fails, it is loaded afresh."""
        while True:
            self.load()
            with self._database.writing() as db:
                if not self._is_loaded:  # another turn has failed meanwhile
                    continue
                try:
                    yield db
                    db.commit()
                except BaseException:
                    self._is_loaded = not changes_community
                    raise
                return

    def _engine_on(self, community: Community) -> Engine:
        return Engine(self._policy, self._cases, self._clock, community, self._options)
