"""What reposts and other interactions, and their undoing, do to cases."""

from collections import defaultdict

import numpy as np

from sparseshield.engine.case import Case
from sparseshield.engine.casework import LATEST_SOURCES, Casework
from sparseshield.engine.passes import Pass, Passes
from sparseshield.engine.store import Repost
from sparseshield.graph.live.state import LOOK
from sparseshield.growing import MISSING, Records
from sparseshield.posts.events import record, rules
from sparseshield.posts.events.timeline import Timeline
from sparseshield.times import Clock


class InteractionChanges:
    """Keeps the cases' reposts, counts of passes and trials in step with the registry's interactions."""

    def __init__(self, casework: Casework, clock: Clock, passes: Passes | None) -> None:
        self._casework = casework
        self._policy = casework.policy
        self._store = casework.store
        self._community = casework.community
        self._clock = clock
        self._passes = passes

    def follow(self, timeline: Timeline, first_row: int, changes: Records) -> None:
        """Apply the interactions that were added or undone. `first_row` is the timeline's row of their first event."""
        changes = changes.compress((changes["what"] == rules.ADDED) | (changes["what"] == rules.UNDONE))
        if not len(changes):
            return
        registry = self._community.registry
        entries = registry.entries(changes["subject"])
        case_ids = np.where(changes["post"] == MISSING, 0, registry.book.posts["case"][changes["post"]])
        places = np.flatnonzero(case_ids)
        if len(places):
            self._update_cases(
                timeline, first_row, changes.take(places), entries.take(places), case_ids[places].tolist()
            )
        self._reschedule_after_late_history(changes, entries)

    def _update_cases(
        self, timeline: Timeline, first_row: int, changes: Records, entries: Records, case_ids: list[int]
    ) -> None:
        """Record reposts, which rank with their post, and count passes, which bring it further rounds."""
        are_passes = (self._community.graph.credits(changes["subject"])["role"] != LOOK).tolist()
        passes: dict[int, list[Records]] = defaultdict(list)
        added = []
        undone = []
        for place, (case_id, is_pass) in enumerate(zip(case_ids, are_passes, strict=True)):
            change = changes[place]
            entry = entries[place]
            if self._passes and (is_pass or change["what"] == rules.UNDONE):
                self._note_pass(self._passes, case_id, int(change["subject"]), entries[place : place + 1])
            is_repost = entry["kind"] == record.REPOST
            if not entry["marks"] & rules.STANDS:
                if is_repost:
                    undone.append((case_id, int(entry["id"])))
                    self._take_out_of_trial(case_id, entries[place : place + 1])
            elif change["subject"] == change["cause"]:
                row = first_row + int(change["row"])
                if is_repost and entry["id"]:
                    added.append(Repost(case_id, int(entry["id"]), timeline.id(row), timeline.user(row)))
                if is_pass:
                    passes[case_id].append(entry)
        self._store.remove_reposts(undone)
        self._store.add_reposts(added)
        for case_id, own_passes in passes.items():
            self._count_passes(case_id, np.array(own_passes))

    def _reschedule_after_late_history(self, changes: Records, entries: Records) -> None:
        """An interaction dated before a post that has been planned for may change that plan."""
        is_late = entries["time"] < np.minimum(self._casework.latest_planned, entries["arrived"])
        history = entries[is_late & (changes["what"] == rules.ADDED)]
        if len(history):
            authors = self._community.names(np.unique(history["source"]))
            self._casework.reschedule_after_late_history(authors, int(history["time"].min()), self._clock())

    def _take_out_of_trial(self, case_id: int, undone_repost: Records) -> None:
        if self._policy.holds_out and (case := self._store.get(case_id)):
            self._count_for_trial(case, undone_repost, -1, self._clock())

    def _note_pass(self, passes: Passes, case_id: int, event: int, entry: Records) -> None:
        if entry["marks"][0] & rules.STANDS:
            (user,) = self._community.names(entry["user"])
            passes.add(event, Pass(case_id, user, int(entry["arrived"][0])))
        else:
            passes.undo(event)

    def _count_passes(self, case_id: int, passes: Records) -> None:
        case = self._store.get(case_id)
        now = int(passes["arrived"][0])
        if not case or now >= case.expires_at:
            return
        stake = sum(map(self._community.graph.stake, passes["user"][-LATEST_SOURCES:].tolist()))
        self._store.save(case, case.passed_on(len(passes), now, stake, self._policy), now)
        self._count_for_trial(case, passes, 1, now)

    def _count_for_trial(self, case: Case, passes: Records, sign: int, now: int) -> None:
        """Add or subtract passes. Once a flag has ended, as by a reversal, the post counts in neither group."""
        if case.plan and self._policy.holds_out and case.may_be_held_out and case.is_open(now):
            first_users = set(case.plan.rounds[0].users if case.plan.rounds else ())
            planned_count = sum(user in first_users for user in self._community.names(passes["user"]))
            self._store.trials.count_passes(case.id, sign * len(passes), sign * planned_count)
