"""The engine: it takes events and verdicts, and gives decisions. It is handed its clock and its store."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from sparseshield.engine import reporting
from sparseshield.engine.cap import Room, room_for
from sparseshield.engine.case import Answer, Appeal, Case, ConflictError, Origin, Status, Suspicion, Verdict, Version
from sparseshield.engine.community import Community, Step
from sparseshield.engine.follows import follow_events, settle_kindless_deletions
from sparseshield.engine.history import REPORTS_KEPT, Action, Entry, Judgement, Report
from sparseshield.engine.holdout import Trial, compare, is_drawn
from sparseshield.engine.plan import ERASED_USER
from sparseshield.engine.planner import Attempt, Planner, WhatIf
from sparseshield.engine.policy import Policy
from sparseshield.engine.setting import Setting
from sparseshield.engine.store import Buried, Repost, Store, Tombstone
from sparseshield.graph.live.updates import LOOK
from sparseshield.growing import MISSING, Records
from sparseshield.posts.batch import SENDERS_HATE
from sparseshield.posts.events import record, rules
from sparseshield.posts.events.keys import signed
from sparseshield.posts.events.timeline import Timeline
from sparseshield.times import MINUTE, NO_DATE, SECOND, Clock, duration

_LEAST_FORECAST = 0.1  # added to each trial's, so that a post for which nothing was forecast still weighs


class Intake(NamedTuple):
    """What became of some events."""

    results: Records  # for each, as in `rules.RESULT`
    versions: list[int]  # those that are now the current version of their post
    flagged_count: int
    idle_follow_count: int = 0  # follows and blocks that changed nothing


class Planned(NamedTuple):
    case: Case
    attempt: Attempt | None
    fell_back: bool = False


class Engine:
    """One thread uses it at a time. `policy` names the detector, and gives the threshold, that scored the events."""

    def __init__(self, policy: Policy, store: Store, clock: Clock, community: Community, setting: Setting) -> None:
        self.policy, self.community = policy, community
        self._store, self._clock = store, clock
        self._planner = Planner(community, store, policy, setting)
        self._efficacy = 1.0
        self._efficacy_at = NO_DATE
        self.waiting_since = self._latest_planned = clock()

    def take(self, timeline: Timeline, start: int = 0, stop: int | None = None) -> Intake:
        """Take in scored events, which have arrived. A post that changes twice among them is judged as it ends."""
        results, versions, flagged_count = [], [], 0
        events = timeline.events[start:stop]
        settle_kindless_deletions(events, self.community, self._store.follows)
        for step in self.community.take(events, lambda event: timeline.user(start + event)):
            results.append(step.results)
            step = step._replace(start=start + step.start)
            what = step.changes["what"]
            if (what >= rules.NEW_VERSION).any():
                current = self._last_changes(step.changes[(what == rules.NEW_VERSION) | (what == rules.POST_DELETED)])
                rows = step.start + current["row"]
                versions += rows[current["what"] == rules.NEW_VERSION].tolist()
                for change in step.changes[what == rules.USER_ERASED]:
                    self._erase_user(timeline, step.start + int(change["row"]))
                self._bury(timeline, rows, current)
                flagged_count += self._follow_posts(timeline, rows, current)
            self._follow_interactions(timeline, step, step.changes[(what == rules.ADDED) | (what == rules.UNDONE)])
        return Intake(np.concatenate([np.zeros(0, rules.RESULT), *results]), versions, flagged_count)

    def take_follows(self, follows: pl.DataFrame) -> int:
        """Returns how many changed nothing."""
        if not follows.height:
            return 0
        now = self._clock()
        events = follow_events(follows, self.community, now)
        self._renew_followed(follows.filter(pl.col.time < min(self._latest_planned, now)), now)
        return follows.height - len(events) + self._store.follows.take(events)

    def plan_next(self) -> Planned | None:
        """Plan for the due case with most at stake. One that has waited too long gets a quick round first."""
        now, policy = self._clock(), self.policy
        if not (case := self._store.most_urgent(now)):
            return None
        assert case.due is not None
        waited = now - max(case.due, self.waiting_since)
        can_hurry = not (case.plan or policy.is_preventive or policy.uses_forecast)  # those two are as quick as can be
        is_hurried = can_hurry and waited >= duration(policy.fallback_seconds, SECOND)

        def room(users: list[str], is_spreading: bool) -> Room:
            is_pressing = is_spreading or case.verdict == Verdict.CONFIRMED
            return room_for(self._store, users, case.author, policy.daily_cap, now, is_pressing=is_pressing)

        efficacy = self._known_efficacy(now)
        attempt = self._planner.attempt(case, now, room, efficacy, is_hurried=is_hurried) if case.is_open(now) else None
        if not attempt:
            return Planned(self._store.save(case, case.rested(now), now), None)
        if not case.held_out:
            self._give_up(attempt.given_up, now)
        plan = attempt.plan
        if not case.plan:
            plan = replace(plan, seconds=(self._clock() - case.flagged_at) / SECOND)
        saved = sum(attempt.added.gains) if attempt.added else 0.0
        if not case.plan and policy.holds_out and case.is_in_lot and case.enforced_at == case.flagged_at:
            trial = Trial(now, policy.holdout, case.held_out, attempt.stake + _LEAST_FORECAST, saved / efficacy)
            self._store.trials.start(case.id, trial)
        harm = max(attempt.stake - (0 if case.held_out else saved), 0.0)
        planned = case.attempted(plan, harm, now, is_worth_review=attempt.is_worth_review)
        if is_hurried and attempt.added:
            planned = planned.renewed(now, 0.0, policy)
        self._latest_planned = max(self._latest_planned, case.shown or now)
        return Planned(self._store.save(case, planned, now), attempt, is_hurried)

    def what_if(self, case: Case, budget: int) -> WhatIf:
        return self._planner.what_if(case, self._clock(), budget, self._known_efficacy(self._clock()))

    def learn(self) -> None:
        """Planning does this by itself when it is due. A driver may do it sooner."""
        self._planner.learn(self._clock())

    def judge(self, case: Case, judgement: Judgement) -> Case:
        """Reversing lifts every shield at once. Confirming puts back those that the policy still allows."""
        if judgement.seen is not None:
            case.check_unchanged(judgement.seen)
        now = self._clock()
        return self._regrade(case, self._judged(case, judgement, now), now)

    def appeal(self, case: Case, reason: str | None) -> Case:
        """The post stays as it is until another moderator has heard it. A repeated request changes nothing."""
        now, appealed = self._clock(), case.appealed()
        if appealed.appeal != case.appeal:
            self._store.history.add(Entry(case.id, now, Action.APPEALED, None, reason))
        return self._store.save(case, appealed, now)

    def report(self, report: Report) -> Case:
        """A reader's report makes a post suspected, or joins its case. A moderator's own flag is confirmed at once."""
        now, store = self._clock(), self._store
        report = report._replace(author=reporting.author_in(report.post) or report.author)
        number = reporting.reported_post(report, self.community)
        post = self.community.registry.book.posts[number]
        case = store.get(int(post["case"])) if post["case"] else None
        if report.moderator and case and case.appeal in (Appeal.OPEN, Appeal.GRANTED):
            raise ConflictError(f"decision {case.id} was appealed; read the appeal, and judge it there")
        if case is None or reporting.begins_anew(case, report, now):
            case = self._begin(case, reporting.raised(case, report, post, self.community, self.policy, now), number)
        is_settled = case.verdict and not report.moderator  # a verdict must not pass to a text that nobody read
        joined = case if case.text or is_settled else replace(case, text=reporting.kept_text(report, post))
        joined = self._answering(replace(joined, author=case.author or report.author or ""), report.parent)
        if report.moderator:
            judgement = Judgement(Verdict.CONFIRMED, report.moderator, report.reason)
            joined = self._judged(replace(joined, held_out=False), judgement, now)
            store.trials.drop(case.id)
        else:
            joined = replace(joined, report_count=case.report_count + 1)
            if joined.report_count <= REPORTS_KEPT:
                store.history.add(Entry(case.id, now, Action.REPORTED, None, report.reason))
        return self._regrade(case, joined, now)

    def answer(self, asked: Case, answer: Answer) -> Case | None:
        """Take a slow detector's answer. None if an edit, a deletion or a verdict came first."""
        now, case = self._clock(), self._store.get(asked.id)
        if not case or case.revision != asked.revision:
            return None
        answered = replace(case, detector=self.policy.detector, threshold=self.policy.threshold or 0.0)
        answered = answered.answered(answer, now, self.policy)
        if answer.flagged and self.policy.holds_out and answered.is_in_lot:
            (key,) = self.community.keys([case.post_id], "post").tolist()
            answered = replace(answered, held_out=is_drawn(key, self.policy.holdout))
        answered = self._store.save(case, answered, now)
        if answered.ending == Status.ERASED:
            self.community.release(self.community.keys([case.post_id], "post"), "case")
        return answered

    def adopt(self, case: Case, *, is_flagged: bool) -> None:
        """Bring an open case from an earlier policy under this one. A moderator's confirmation outranks a threshold."""
        now, policy = self._clock(), self.policy
        if not is_flagged and case.verdict != Verdict.CONFIRMED:
            if case.report_count:  # the reports still wait for an answer
                ended = replace(case, suspicion=Suspicion.REPORT.value).ended(Status.SUSPECTED, now)
            else:
                ended = case.ended(Status.LAPSED, now)
            self._store.save(case, ended, now)
            return
        adopted = replace(self._without(case, map(str, policy.exempt), now), is_enforced=policy.enforces)
        if policy.enforces and case.enforced_at is None:
            adopted = replace(adopted, enforced_at=now)
        if not policy.holds_out:  # both groups lose their unfinished trials, so neither gains by it
            adopted = replace(adopted, held_out=False)
            self._store.trials.drop(case.id)
        self._regrade(case, adopted.graded(now, policy), now)

    def _judged(self, case: Case, judgement: Judgement, now: int) -> Case:
        """The verdict enters the history, unless it is a repeated request."""
        judged = case.judged(judgement.verdict, now, self.policy, judgement.moderator)
        entry = Entry(case.id, now, judgement.verdict.value, judgement.moderator, judgement.note or None)
        latest = [earlier._replace(time=now) for earlier in self._store.history.of(case.id)[-1:]]
        if judged is not case or latest != [entry]:
            self._store.history.add(entry)
        return judged

    def _regrade(self, before: Case, after: Case, now: int) -> Case:
        if after.everyone or after.ending == Status.SUSPECTED:  # it no longer shows what its lot would do
            self._store.trials.drop(after.id)
        return self._store.save(before, self._with_room(before, after, now), now)

    def _with_room(self, before: Case, after: Case, now: int) -> Case:
        """If a plan comes into force again, it keeps only the shields that the policy allows today."""
        if before.shielded or not after.shielded or not after.is_open(now):
            return after
        policy = self.policy
        after = self._without(after, self._store.being_forgotten(), now, are_erased=True)
        after = self._without(after, map(str, policy.exempt), now)
        room = room_for(self._store, after.shielded, after.author, policy.daily_cap, now, is_pressing=True)
        self._give_up(room.given_up, now)
        return self._without(after, room.full, now)

    def _renew_followed(self, earlier_follows: pl.DataFrame, now: int) -> None:
        """Like other history, a follow that is told late brings the posts that came after it another round."""
        if earlier_follows.height:
            earliest = earlier_follows.select(pl.col.time.min()).item()
            for case in self._store.by_authors(earlier_follows["source"].drop_nulls().unique().to_list(), open_at=now):
                if case.plan and earliest < (case.shown or case.flagged_at):
                    self._store.save(case, case.renewed(now, 0.0, self.policy), now)

    def _known_efficacy(self, now: int) -> float:
        if now >= self._efficacy_at + MINUTE:
            self._efficacy, self._efficacy_at = compare(self._store.trials.latest()).efficacy, now
        return self._efficacy

    def _last_changes(self, changes: Records) -> Records:
        if len(changes) < 2:
            return changes
        from_the_end = np.unique(changes["post"][::-1], return_index=True)[1]
        return changes[np.sort(len(changes) - 1 - from_the_end)]

    def _bury(self, timeline: Timeline, rows: Records, changes: Records) -> None:
        is_deletion = timeline.events["kind"][rows] == record.DELETION
        if is_deletion.any():
            posts = self.community.registry.book.posts[changes["post"][is_deletion]]
            self._store.bury(
                [Tombstone(key, until, Buried.POST) for key, until in posts[["key", "deleted_until"]].tolist()]
            )
            self._store.forget_posts([timeline.id(row) or "" for row in rows[is_deletion].tolist()])

    def _follow_posts(self, timeline: Timeline, rows: Records, changes: Records) -> int:
        """Open, change or end the cases of posts that were flagged, edited or deleted. Returns how many it flagged."""
        posts, flags = self.community.registry.book.posts, timeline.events["flags"][rows]
        is_shown = (flags & record.UNSHOWN == 0) & (changes["what"] == rules.NEW_VERSION)
        is_doubted = is_shown & (flags & (record.FLAGGED | record.SUSPECTED) != 0)
        opened_count = 0
        for place in np.flatnonzero(is_doubted | (posts["case"][changes["post"]] != 0)).tolist():
            row, change = int(rows[place]), changes[place]
            event, post = timeline.events[row], posts[change["post"]]
            now = int(event["arrived"])
            case = self._store.get(int(post["case"])) if post["case"] else None
            if change["what"] == rules.POST_DELETED:
                if case and event["kind"] == record.DELETION:  # an erasure finds its cases by their author
                    self._store.save(case, case.erased(now), now)
                    post["case"] = 0
                continue
            version = self._version(timeline, row, bool(is_doubted[place]))
            cells = timeline.post(row) if is_shown[place] and timeline.is_post(row) else {}
            if case and cells and case.is_raised_by_person:  # a report may have named no author, or a wrong one
                case = self._store.save(case, replace(case, author=cells["author"]), now)
            if case and cells and reporting.is_the_reported_text(case, cells, bool(is_doubted[place])):
                case = self._identified(case, version, cells, now)
                if is_doubted[place] and version.is_flagged and not case.verdict:
                    self._open(case, version, timeline, row, change)
                    opened_count += 1
            elif case and case.has_text_of(version):
                case = self._store.save(case, replace(case, version=version.version), now)
                if case.suspicion == Suspicion.REPORT and not case.verdict and is_doubted[place] and version.is_flagged:
                    self._open(case, version, timeline, row, change)
                    opened_count += 1
            elif case and not is_doubted[place] and cells.get("text") and case.needs_a_person(now):
                edited = case.edited(replace(reporting.doubted_again(case, version), text=cells["text"]))
                self._store.save(case, edited.ended(Status.SUSPECTED, now), now)
            elif case and not is_doubted[place]:
                self._store.save(case, case.edited(version).ended(Status.CLEARED, now), now)
            elif case and case.is_open(now):
                edited = case.edited(version)
                if version.suspicion:
                    self._store.save(case, edited.ended(Status.SUSPECTED, now), now)
                else:
                    self._regrade(case, edited.renewed(now, 0.0, self.policy) if case.everyone else edited, now)
            elif is_doubted[place]:
                self._open(case, version, timeline, row, change)
                opened_count += version.is_flagged
        return opened_count

    def _identified(self, case: Case, version: Version, cells: dict[str, Any], now: int) -> Case:
        """A post has arrived after its report."""
        known = replace(case, posted=cells["time"], text=cells["text"] or case.text)
        known = replace(known, version=version.version, digest=version.digest, language=version.language)
        return self._store.save(case, known.renewed(now, 0.0, self.policy), now)

    def _version(self, timeline: Timeline, row: int, is_doubted: bool) -> Version:
        event = timeline.events[row]
        cells = timeline.post(row) if timeline.is_post(row) else {}
        suspicion = None
        if is_doubted and event["flags"] & record.SUSPECTED:
            suspicion = (Suspicion.UNANSWERED if cells["pending"] else Suspicion.SCORE).value
        elif is_doubted and self.policy.waits_for_confirmation:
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
            detector=self.policy.detector,
            threshold=self.policy.threshold or 0.0,
        )

    def _open(self, earlier: Case | None, version: Version, timeline: Timeline, row: int, change: Records) -> None:
        event, cells = timeline.events[row], timeline.post(row)
        post = self.community.registry.book.posts[change["post"]]
        now = int(event["arrived"])
        # A text that arrives now is new, whatever its date.
        date = max(int(post["date"]), int(event["version"]))
        shown = None if date == NO_DATE else max(min(date, now), int(change["now"]))
        new = Case(post_id=cells["id"], author=cells["author"], posted=cells["time"], **vars(version))
        case = replace(earlier.edited(version), author=new.author) if earlier else new
        if (reply := timeline.reply_of(row)) is not None:
            case = self._answering(case, timeline.subject(reply), int(timeline.events[reply]["source"]))
        self._begin(earlier, case.flagged(now, shown, self.policy), int(change["post"]))

    def _answering(self, case: Case, parent: str | None, parent_author: int = 0) -> Case:
        """With its parent's id, unless that post or its author has gone."""
        if case.parent or not parent:
            return case
        registry = self.community.registry
        (number,) = registry.post_numbers(self.community.keys([parent], "post")).tolist()
        if number != MISSING:
            if registry.book.posts[number]["state"] >= rules.GONE:
                return case
            parent_author = int(registry.book.posts[number]["author"]) or parent_author
        if not parent_author and (named := reporting.author_in(parent)):
            (parent_author,) = self.community.keys([named], "account").tolist()
        if registry.erased_until(np.array([parent_author], np.uint64))[0] != MISSING:
            return case
        return replace(case, parent=parent, parent_author=signed(parent_author) or None)

    def _begin(self, earlier: Case | None, case: Case, number: int) -> Case:
        """Store a case whose life begins, with the reposts that its post has had."""
        community, policy = self.community, self.policy
        post = community.registry.book.posts[number]
        reposts = community.registry.entries(community.registry.interactions_with(number))
        reposts = reposts[reposts["kind"] == record.REPOST]
        sources = [*community.holders_of(post["author"]).tolist(), *reposts["user"][-100:].tolist()]
        is_held_out = policy.holds_out and case.is_in_lot and is_drawn(int(post["key"]), policy.holdout)
        stake = sum(map(community.graph.stake, sources))
        case = replace(case, stake=stake, harm=stake, held_out=is_held_out)
        if case.suspicion:
            case = case.suspected()
        case = self._store.save(earlier, case, case.flagged_at) if earlier else self._store.add(case)
        post["case"] = case.id
        named = zip(reposts["id"].tolist(), community.names(reposts["user"]), strict=True)
        self._store.add_reposts([Repost(case.id, key, None, user) for key, user in named if key])
        return case

    def _follow_interactions(self, timeline: Timeline, step: Step, changes: Records) -> None:
        """A repost ranks with its post. Passes bring it further rounds, and so does history that comes after it."""
        if not len(changes):
            return
        community, registry = self.community, self.community.registry
        entries = registry.entries(changes["subject"])
        cases = np.where(changes["post"] == MISSING, 0, registry.book.posts["case"][changes["post"]])
        own = np.flatnonzero(cases)
        is_pass = community.graph.credits(changes["subject"][own])["role"] != LOOK if len(own) else own
        passes: dict[int, list[Records]] = defaultdict(list)
        added, undone = [], []
        for place, passes_on in zip(own.tolist(), is_pass.tolist(), strict=True):
            change, entry, case_id = changes[place], entries[place], int(cases[place])
            is_repost = entry["kind"] == record.REPOST
            if not entry["marks"] & rules.STANDS:
                undone += [(case_id, int(entry["id"]))] if is_repost else []
                if is_repost and self.policy.holds_out and (case := self._store.get(case_id)):
                    self._count_for_trial(case, entries[place : place + 1], -1, self._clock())
            elif change["subject"] == change["cause"]:
                row = step.start + int(change["row"])
                if is_repost and entry["id"]:
                    added.append(Repost(case_id, int(entry["id"]), timeline.id(row), timeline.user(row)))
                if passes_on:
                    passes[case_id].append(entry)
        self._store.remove_reposts(undone)
        self._store.add_reposts(added)
        for case_id, own_passes in passes.items():
            self._count_passes(case_id, np.array(own_passes))

        is_history = (changes["what"] == rules.ADDED) & (
            entries["time"] < np.minimum(self._latest_planned, entries["arrived"])
        )
        if is_history.any():
            history, now = entries[is_history], self._clock()
            for case in self._store.by_authors(community.names(np.unique(history["source"])), open_at=now):
                if case.plan and history["time"].min() < (case.shown or case.flagged_at):
                    self._store.save(case, case.renewed(now, 0.0, self.policy), now)

    def _count_passes(self, case_id: int, passes: Records) -> None:
        case, now = self._store.get(case_id), int(passes["arrived"][0])
        if not case or now >= case.expires_at:
            return
        stake = sum(map(self.community.graph.stake, passes["user"][-100:].tolist()))
        self._store.save(case, case.passed_on(len(passes), now, stake, self.policy), now)
        self._count_for_trial(case, passes, 1, now)

    def _count_for_trial(self, case: Case, passes: Records, sign: int, now: int) -> None:
        """Once a flag has ended, as by a reversal, the post counts no further in either group."""
        if case.plan and self.policy.holds_out and case.is_open(now):
            first_users = set(case.plan.rounds[0].users if case.plan.rounds else ())
            planned_count = sum(user in first_users for user in self.community.names(passes["user"]))
            self._store.trials.count_passes(case.id, sign * len(passes), sign * planned_count)

    def _erase_user(self, timeline: Timeline, row: int) -> None:
        event, user, store = timeline.events[row], timeline.user(row), self._store
        now, registry = int(event["arrived"]), self.community.registry
        own = store.by_authors([user])
        keys = self.community.keys([case.post_id for case in own], "post")
        for case, number in zip(own, registry.post_numbers(keys).tolist(), strict=True):
            store.save(case, case.erased(now), now)
            post = registry.book.posts[number]
            post["state"], post["case"], post["has_tombstone"] = rules.SEALED, 0, True
        until = int(event["version"])
        sealed = [Tombstone(key, until, Buried.SEALED_POST) for key in keys.tolist()]
        store.bury([Tombstone(int(event["user"]), until, Buried.ACCOUNT), *sealed])
        for case in store.shielding([user]) + store.held_out_with(user, now):
            store.save(case, self._without(case, [user], now, are_erased=True), now)
        store.forget_user(user, now)
        store.forget_parents_by(signed(int(event["user"])))
        store.follows.forget_user(signed(int(event["user"])))

    def _give_up(self, cases: dict[str, int], now: int) -> None:
        for case_id in sorted(set(cases.values())):
            case = self._store.get(case_id)
            assert case and case.plan
            users = [user for user, other in cases.items() if other == case_id]
            self._store.save(case, replace(case, plan=case.plan.lifted(users)), now)

    def _without(self, case: Case, users: Iterable[str], now: int, *, are_erased: bool = False) -> Case:
        """Lift these users' shields, and plan again with the budget that this frees."""
        if not case.plan or not (gone := set(users).intersection(case.picked)):
            return case
        plan = case.plan.lifted(gone) if case.is_open(now) else case.plan
        if are_erased:
            kept = {*plan.users, *gone, ERASED_USER}
            plan = replace(plan, users=[user for user in case.plan.users if user in kept]).unnamed(gone)
        return replace(case, plan=plan).renewed(now, 0.0, self.policy)
