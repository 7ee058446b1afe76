"""What new versions, deletions and erasures do to cases."""

from dataclasses import replace
from typing import Any

import numpy as np

from sparseshield.engine import reporting
from sparseshield.engine.case import Case, Origin, Status, Suspicion, Version
from sparseshield.engine.casework import Casework
from sparseshield.engine.store import Tombstone, TombstoneKind
from sparseshield.growing import Records
from sparseshield.posts.batch import SENDERS_HATE
from sparseshield.posts.events import record, rules
from sparseshield.posts.events.keys import signed
from sparseshield.posts.events.timeline import Timeline
from sparseshield.times import NO_DATE


def last_of_each_post(changes: Records) -> Records:
    """Return each post's last new version or deletion among the changes, in order."""
    changes = changes[(changes["what"] == rules.NEW_VERSION) | (changes["what"] == rules.POST_DELETED)]
    if len(changes) < 2:
        return changes
    from_the_end = np.unique(changes["post"][::-1], return_index=True)[1]
    return changes[np.sort(len(changes) - 1 - from_the_end)]


class PostChanges:
    """Opens, revises and ends cases as their posts change.

    A `row` is the place in the timeline of the event that made a change.
    A version `needs_case` if it is flagged or suspected.
    """

    def __init__(self, casework: Casework) -> None:
        self._casework = casework
        self._policy = casework.policy
        self._store = casework.store
        self._community = casework.community

    def follow(self, timeline: Timeline, rows: Records, changes: Records) -> int:
        """Open, change or end the cases of posts that were flagged, edited or deleted. Returns how many it flagged."""
        self._add_tombstones(timeline, rows, changes)
        posts = self._community.registry.book.posts
        flags = timeline.events["flags"][rows]
        is_shown = (flags & record.UNSHOWN == 0) & (changes["what"] == rules.NEW_VERSION)
        is_flagged_or_suspected = is_shown & (flags & (record.FLAGGED | record.SUSPECTED) != 0)
        has_case = posts["case"][changes["post"]] != 0
        flagged_count = 0
        for place in np.flatnonzero(is_flagged_or_suspected | has_case).tolist():
            row = int(rows[place])
            change = changes[place]
            post = posts[change["post"]]
            case = self._store.get(int(post["case"])) if post["case"] else None
            now = int(timeline.events[row]["arrived"])
            if change["what"] == rules.POST_DELETED:
                if case and timeline.events[row]["kind"] == record.DELETION:  # an erasure finds cases by their author
                    self._store.save(case, case.erased(now), now)
                    post["case"] = 0
                continue
            cells = timeline.post(row) if is_shown[place] and timeline.is_post(row) else {}
            needs_case = bool(is_flagged_or_suspected[place])
            version = self._version(timeline, row, needs_case)
            begins = needs_case
            if case:
                case, begins = self._revised(case, version, cells, needs_case, now)
            if begins:
                self._open(case, version, timeline, row, change)
                if version.is_flagged:
                    flagged_count += 1
        return flagged_count

    def erase_user(self, timeline: Timeline, row: int) -> None:
        """Erase the user's own cases, and take them out of every other plan and out of the follows."""
        event = timeline.events[row]
        user = timeline.user(row)
        store = self._store
        now = int(event["arrived"])
        registry = self._community.registry
        own = store.by_authors([user])
        keys = self._community.keys([case.post_id for case in own], "post")
        for case, number in zip(own, registry.post_numbers(keys).tolist(), strict=True):
            store.save(case, case.erased(now), now)
            post = registry.book.posts[number]
            post["state"] = rules.SEALED
            post["case"] = 0
            post["has_tombstone"] = True
        until = int(event["version"])
        sealed = [Tombstone(key, until, TombstoneKind.SEALED_POST) for key in keys.tolist()]
        store.bury([Tombstone(int(event["user"]), until, TombstoneKind.ACCOUNT), *sealed])
        for case in store.shielding([user]) + store.held_out_with(user, now):
            store.save(case, self._casework.without(case, [user], now, are_erased=True), now)
        store.forget_user(user, now)
        store.forget_parents_by(signed(int(event["user"])))
        store.follows.forget_user(signed(int(event["user"])))

    def _revised(
        self, case: Case, version: Version, cells: dict[str, Any], needs_case: bool, now: int
    ) -> tuple[Case, bool]:
        """Apply a version to its post's case. Returns the stored case, and whether its life must begin again."""
        store = self._store
        is_flagged = needs_case and version.is_flagged
        if cells and case.is_raised_by_person:  # a report may have named no author, or a wrong one
            case = store.save(case, replace(case, author=cells["author"]), now)
        if cells and reporting.is_the_reported_text(case, cells, needs_case):
            case = self._matched_to_report(case, version, cells, now)
            return case, is_flagged and not case.verdict
        if case.has_text_of(version):
            case = store.save(case, replace(case, version=version.version), now)
            return case, is_flagged and not case.verdict and case.suspicion == Suspicion.REPORT
        if not needs_case:
            return store.save(case, _after_harmless_edit(case, version, cells.get("text"), now), now), False
        if not case.is_open(now):
            return case, True

        edited = case.edited(version)
        if version.suspicion:
            return store.save(case, edited.ended(Status.SUSPECTED, now), now), False
        if case.everyone:  # its confirmation is void, so it needs a plan
            edited = edited.rescheduled(now, self._policy)
        return self._casework.save_with_shields(case, edited, now), False

    def _add_tombstones(self, timeline: Timeline, rows: Records, changes: Records) -> None:
        is_deletion = timeline.events["kind"][rows] == record.DELETION
        if is_deletion.any():
            posts = self._community.registry.book.posts[changes["post"][is_deletion]]
            self._store.bury(
                [Tombstone(key, until, TombstoneKind.POST) for key, until in posts[["key", "deleted_until"]].tolist()]
            )
            self._store.forget_posts([timeline.id(row) or "" for row in rows[is_deletion].tolist()])

    def _matched_to_report(self, case: Case, version: Version, cells: dict[str, Any], now: int) -> Case:
        """Fill in a case from its post, which has arrived after its report."""
        known = replace(case, posted=cells["time"], text=cells["text"] or case.text)
        known = replace(known, version=version.version, digest=version.digest, language=version.language)
        return self._store.save(case, known.rescheduled(now, self._policy), now)

    def _version(self, timeline: Timeline, row: int, needs_case: bool) -> Version:
        event = timeline.events[row]
        cells = timeline.post(row) if timeline.is_post(row) else {}
        suspicion = None
        if needs_case and event["flags"] & record.SUSPECTED:
            suspicion = (Suspicion.UNANSWERED if cells["pending"] else Suspicion.SCORE).value
        elif needs_case and self._policy.waits_for_confirmation:
            suspicion = Suspicion.POLICY.value
        return Version(
            version=int(event["version"]),
            digest=int(event["digest"]),
            text=cells.get("text") if needs_case else None,
            language=cells.get("language"),
            suspicion=suspicion,
            origin=(Origin.DETECTOR if cells.get(SENDERS_HATE) is None else Origin.SENDER).value,
            hate=cells.get("hate"),
            offensive=cells.get("offensive"),
            detector=self._policy.detector,
            threshold=self._policy.threshold or 0.0,
        )

    def _open(self, earlier: Case | None, version: Version, timeline: Timeline, row: int, change: Records) -> None:
        event = timeline.events[row]
        cells = timeline.post(row)
        post = self._community.registry.book.posts[change["post"]]
        now = int(event["arrived"])
        # A text that arrives now is new, whatever its date.
        date = max(int(post["date"]), int(event["version"]))
        shown = None if date == NO_DATE else max(min(date, now), int(change["now"]))
        new = Case(post_id=cells["id"], author=cells["author"], posted=cells["time"], **vars(version))
        case = replace(earlier.edited(version), author=new.author) if earlier else new
        if (reply := timeline.reply_of(row)) is not None:
            case = self._casework.with_parent(case, timeline.subject(reply), int(timeline.events[reply]["source"]))
        self._casework.begin(earlier, case.flagged(now, shown, self._policy), int(change["post"]))


def _after_harmless_edit(case: Case, version: Version, text: str | None, now: int) -> Case:
    """Return the case after an edit that the detector neither flags nor suspects."""
    needs_a_person = case.needs_a_person(now)
    if text and needs_a_person:
        suspected = replace(reporting.suspected_again(case, version), text=text)
        return case.edited(suspected).ended(Status.SUSPECTED, now)
    return replace(case.edited(version), was_raised=needs_a_person).ended(Status.CLEARED, now)
