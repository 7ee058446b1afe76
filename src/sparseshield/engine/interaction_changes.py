"""What reposts and other interactions, and their undoing, do to cases."""

from collections import defaultdict

import numpy as np

from sparseshield.engine.case import Case
from sparseshield.engine.casework import LATEST_SOURCES, Casework
from sparseshield.engine.passes import Pass, Passes
from sparseshield.engine.store import Repost
from sparseshield.graph.live.updates import LOOK
from sparseshield.growing import MISSING, Records
from sparseshield.posts.events import record, rules
from sparseshield.posts.events.timeline import Timeline
from sparseshield.times import Clock


class InteractionChanges:
    def __init__(self, casework: Casework, clock: Clock, passes: Passes | None) -> None:
        self._casework = casework
        self._policy = casework.policy
        self._store = casework.store
        self._community = casework.community
        self._clock = clock
        self._passes = passes

    def follow(self, timeline: Timeline, first_row: int, changes: Records) -> None:
        """A repost ranks with its post. Passes bring it further rounds, and so does history that comes after it."""
        changes = changes[(changes["what"] == rules.ADDED) | (changes["what"] == rules.UNDONE)]
        if not len(changes):
            return
        community, registry = self._community, self._community.registry
        entries = registry.entries(changes["subject"])
        cases = np.where(changes["post"] == MISSING, 0, registry.book.posts["case"][changes["post"]])
        own = np.flatnonzero(cases)
        is_pass = community.graph.credits(changes["subject"][own])["role"] != LOOK if len(own) else own
        passes: dict[int, list[Records]] = defaultdict(list)
        added, undone = [], []
        for place, passes_on in zip(own.tolist(), is_pass.tolist(), strict=True):
            change, entry, case_id = changes[place], entries[place], int(cases[place])
            if self._passes and (passes_on or change["what"] == rules.UNDONE):
                self._note_pass(self._passes, case_id, int(change["subject"]), entries[place : place + 1])
            is_repost = entry["kind"] == record.REPOST
            if not entry["marks"] & rules.STANDS:
                undone += [(case_id, int(entry["id"]))] if is_repost else []
                if is_repost and self._policy.holds_out and (case := self._store.get(case_id)):
                    self._count_for_trial(case, entries[place : place + 1], -1, self._clock())
            elif change["subject"] == change["cause"]:
                row = first_row + int(change["row"])
                if is_repost and entry["id"]:
                    added.append(Repost(case_id, int(entry["id"]), timeline.id(row), timeline.user(row)))
                if passes_on:
                    passes[case_id].append(entry)
        self._store.remove_reposts(undone)
        self._store.add_reposts(added)
        for case_id, own_passes in passes.items():
            self._count_passes(case_id, np.array(own_passes))

        is_late = entries["time"] < np.minimum(self._casework.latest_planned, entries["arrived"])
        history = entries[is_late & (changes["what"] == rules.ADDED)]
        if len(history):
            authors = community.names(np.unique(history["source"]))
            self._casework.renew_for_history(authors, int(history["time"].min()), self._clock())

    def _note_pass(self, passes: Passes, case_id: int, event: int, entry: Records) -> None:
        if entry["marks"][0] & rules.STANDS:
            (user,) = self._community.names(entry["user"])
            passes.add(event, Pass(case_id, user, int(entry["arrived"][0])))
        else:
            passes.undo(event)

    def _count_passes(self, case_id: int, passes: Records) -> None:
        case, now = self._store.get(case_id), int(passes["arrived"][0])
        if not case or now >= case.expires_at:
            return
        stake = sum(map(self._community.graph.stake, passes["user"][-LATEST_SOURCES:].tolist()))
        self._store.save(case, case.passed_on(len(passes), now, stake, self._policy), now)
        self._count_for_trial(case, passes, 1, now)

    def _count_for_trial(self, case: Case, passes: Records, sign: int, now: int) -> None:
        """Once a flag has ended, as by a reversal, the post counts no further in either group."""
        if case.plan and self._policy.holds_out and case.is_in_lot and case.is_open(now):
            first_users = set(case.plan.rounds[0].users if case.plan.rounds else ())
            planned_count = sum(user in first_users for user in self._community.names(passes["user"]))
            self._store.trials.count_passes(case.id, sign * len(passes), sign * planned_count)
