"""What new versions, deletions and erasures do to cases."""

from dataclasses import replace
from typing import Any

import numpy as np

from sparseshield.engine import reporting
from sparseshield.engine.case import Case, Origin, Status, Suspicion, Version
from sparseshield.engine.casework import Casework
from sparseshield.engine.store import Buried, Tombstone
from sparseshield.growing import Records
from sparseshield.posts.batch import SENDERS_HATE
from sparseshield.posts.events import record, rules
from sparseshield.posts.events.keys import signed
from sparseshield.posts.events.timeline import Timeline
from sparseshield.times import NO_DATE


def last_of_each_post(changes: Records) -> Records:
    """Of the new versions and deletions among the changes."""
    changes = changes[(changes["what"] == rules.NEW_VERSION) | (changes["what"] == rules.POST_DELETED)]
    if len(changes) < 2:
        return changes
    from_the_end = np.unique(changes["post"][::-1], return_index=True)[1]
    return changes[np.sort(len(changes) - 1 - from_the_end)]


class PostChanges:
    """A `row` is the place in the timeline of the event that made a change."""

    def __init__(self, casework: Casework) -> None:
        self._casework = casework
        self._policy = casework.policy
        self._store = casework.store
        self._community = casework.community

    def follow(self, timeline: Timeline, rows: Records, changes: Records) -> int:
        """Open, change or end the cases of posts that were flagged, edited or deleted. Returns how many it flagged."""
        self._bury(timeline, rows, changes)
        posts = self._community.registry.book.posts
        flags = timeline.events["flags"][rows]
        is_shown = (flags & record.UNSHOWN == 0) & (changes["what"] == rules.NEW_VERSION)
        is_doubted = is_shown & (flags & (record.FLAGGED | record.SUSPECTED) != 0)
        flagged_count = 0
        for place in np.flatnonzero(is_doubted | (posts["case"][changes["post"]] != 0)).tolist():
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
            doubted = bool(is_doubted[place])
            version = self._version(timeline, row, doubted)
            begins = doubted
            if case:
                case, begins = self._revised(case, version, cells, doubted, now)
            if begins:
                self._open(case, version, timeline, row, change)
                flagged_count += version.is_flagged
        return flagged_count

    def erase_user(self, timeline: Timeline, row: int) -> None:
        event, user, store = timeline.events[row], timeline.user(row), self._store
        now, registry = int(event["arrived"]), self._community.registry
        own = store.by_authors([user])
        keys = self._community.keys([case.post_id for case in own], "post")
        for case, number in zip(own, registry.post_numbers(keys).tolist(), strict=True):
            store.save(case, case.erased(now), now)
            post = registry.book.posts[number]
            post["state"], post["case"], post["has_tombstone"] = rules.SEALED, 0, True
        until = int(event["version"])
        sealed = [Tombstone(key, until, Buried.SEALED_POST) for key in keys.tolist()]
        store.bury([Tombstone(int(event["user"]), until, Buried.ACCOUNT), *sealed])
        for case in store.shielding([user]) + store.held_out_with(user, now):
            store.save(case, self._casework.without(case, [user], now, are_erased=True), now)
        store.forget_user(user, now)
        store.forget_parents_by(signed(int(event["user"])))
        store.follows.forget_user(signed(int(event["user"])))

    def _revised(
        self, case: Case, version: Version, cells: dict[str, Any], is_doubted: bool, now: int
    ) -> tuple[Case, bool]:
        """Apply a version to its post's case. Returns the stored case, and whether its life must begin again."""
        store = self._store
        is_flagged = is_doubted and version.is_flagged
        if cells and case.is_raised_by_person:  # a report may have named no author, or a wrong one
            case = store.save(case, replace(case, author=cells["author"]), now)
        if cells and reporting.is_the_reported_text(case, cells, is_doubted):
            case = self._identified(case, version, cells, now)
            return case, is_flagged and not case.verdict
        if case.has_text_of(version):
            case = store.save(case, replace(case, version=version.version), now)
            return case, is_flagged and not case.verdict and case.suspicion == Suspicion.REPORT
        if not is_doubted:
            return store.save(case, _without_doubt(case, version, cells.get("text"), now), now), False
        if not case.is_open(now):
            return case, True

        edited = case.edited(version)
        if version.suspicion:
            return store.save(case, edited.ended(Status.SUSPECTED, now), now), False
        if case.everyone:  # its confirmation is void, so it needs a plan
            edited = edited.renewed(now, 0.0, self._policy)
        return self._casework.regrade(case, edited, now), False

    def _bury(self, timeline: Timeline, rows: Records, changes: Records) -> None:
        is_deletion = timeline.events["kind"][rows] == record.DELETION
        if is_deletion.any():
            posts = self._community.registry.book.posts[changes["post"][is_deletion]]
            self._store.bury(
                [Tombstone(key, until, Buried.POST) for key, until in posts[["key", "deleted_until"]].tolist()]
            )
            self._store.forget_posts([timeline.id(row) or "" for row in rows[is_deletion].tolist()])

    def _identified(self, case: Case, version: Version, cells: dict[str, Any], now: int) -> Case:
        """A post has arrived after its report."""
        known = replace(case, posted=cells["time"], text=cells["text"] or case.text)
        known = replace(known, version=version.version, digest=version.digest, language=version.language)
        return self._store.save(case, known.renewed(now, 0.0, self._policy), now)

    def _version(self, timeline: Timeline, row: int, is_doubted: bool) -> Version:
        event = timeline.events[row]
        cells = timeline.post(row) if timeline.is_post(row) else {}
        suspicion = None
        if is_doubted and event["flags"] & record.SUSPECTED:
            suspicion = (Suspicion.UNANSWERED if cells["pending"] else Suspicion.SCORE).value
        elif is_doubted and self._policy.waits_for_confirmation:
            suspicion = Suspicion.POLICY.value
        return Version(
            version=int(event["version"]),
            digest=int(event["digest"]),
            text=cells.get("text") if is_doubted else None,
            language=cells.get("language"),
            suspicion=suspicion,
            origin=(Origin.DETECTOR if cells.get(SENDERS_HATE) is None else Origin.SENDER).value,
            hate=cells.get("hate"),
            offensive=cells.get("offensive"),
            detector=self._policy.detector,
            threshold=self._policy.threshold or 0.0,
        )

    def _open(self, earlier: Case | None, version: Version, timeline: Timeline, row: int, change: Records) -> None:
        event, cells = timeline.events[row], timeline.post(row)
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


def _without_doubt(case: Case, version: Version, text: str | None, now: int) -> Case:
    """The case after an edit that the detector does not doubt."""
    needs_a_person = case.needs_a_person(now)
    if text and needs_a_person:
        doubted = replace(reporting.doubted_again(case, version), text=text)
        return case.edited(doubted).ended(Status.SUSPECTED, now)
    return replace(case.edited(version), was_raised=needs_a_person).ended(Status.CLEARED, now)
