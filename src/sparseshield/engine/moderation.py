"""What changes a case other than an event: verdicts, reports, appeals, a slow detector's answer and a new policy."""

from dataclasses import replace

from sparseshield.engine import reporting
from sparseshield.engine.case import Answer, Appeal, Case, ConflictError, Origin, Status, Suspicion, Verdict
from sparseshield.engine.casework import Casework
from sparseshield.engine.history import REPORTS_KEPT, Action, Entry, Judgement, Report
from sparseshield.times import Clock


class Moderation:
    def __init__(self, casework: Casework, clock: Clock) -> None:
        self._casework = casework
        self._policy = casework.policy
        self._store = casework.store
        self._community = casework.community
        self._clock = clock

    def judge(self, case: Case, judgement: Judgement) -> Case:
        """Apply a verdict. Reversing lifts every shield at once, and confirming restores those that are allowed."""
        if judgement.seen is not None:
            case.check_unchanged(judgement.seen)
        now = self._clock()
        if judgement.verdict is Verdict.CONFIRMED and case.has_unanswered_report(now):
            raised = replace(case, origin=Origin.REPORT.value, held_out=False).flagged(now, case.shown, self._policy)
            case = self._store.save(case, raised, now)
        return self._casework.save_with_shields(case, self._with_verdict(case, judgement, now), now)

    def appeal(self, case: Case, reason: str | None) -> Case:
        """Open an appeal. The post stays as it is until another moderator decides. A repeat changes nothing."""
        now = self._clock()
        appealed = case.appealed()
        if appealed.appeal != case.appeal:
            self._store.history.add(Entry(case.id, now, Action.APPEALED, None, reason))
        return self._store.save(case, appealed, now)

    def report(self, report: Report) -> Case:
        """A reader's report makes a post suspected, or joins its case. A moderator's own flag is confirmed at once."""
        now = self._clock()
        community = self._community
        report = report._replace(author=reporting.author_in(report.post) or report.author)
        number = reporting.reported_post(report, community)
        post = community.registry.book.posts[number]
        text = reporting.current_text(report.text, post, community)
        if report.moderator and report.text and not text:
            raise ConflictError("the post has changed; read it again, and send its current text or none")
        report = report._replace(text=text)
        case = self._store.get(int(post["case"])) if post["case"] else None
        if report.moderator and case and case.appeal in (Appeal.OPEN, Appeal.GRANTED):
            raise ConflictError(f"decision {case.id} was appealed; read the appeal, and judge it there")
        if case is None or reporting.begins_anew(case, report, now):
            raised = reporting.raised(case, report, post, community, self._policy, now)
            case = self._casework.begin(case, raised, number)

        joined = replace(case, author=case.author or report.author or "", was_raised=True)
        joined = self._casework.with_parent(joined, report.parent)
        is_settled = case.verdict and not report.moderator  # a verdict must not pass to a text that nobody read
        if not case.text and not is_settled:
            joined = replace(joined, text=report.text)
        if report.moderator:
            judgement = Judgement(Verdict.CONFIRMED, report.moderator, report.reason)
            joined = self._with_verdict(replace(joined, held_out=False), judgement, now)
            self._casework.leave_trial(case, now)
        else:
            joined = self._with_report(joined, report.reason, now)
        return self._casework.save_with_shields(case, joined, now)

    def answer(self, asked: Case, answer: Answer) -> Case | None:
        """Take a slow detector's answer. None if an edit, a deletion or a verdict came first."""
        now = self._clock()
        case = self._store.get(asked.id)
        if not case or case.revision != asked.revision:
            return None
        answered = replace(case, detector=self._policy.detector, threshold=self._policy.threshold or 0.0)
        answered = answered.answered(answer, now, self._policy)
        if answer.flagged:
            (key,) = self._community.keys([case.post_id], "post").tolist()
            answered = self._casework.with_holdout_drawn(answered, key)
        answered = self._store.save(case, answered, now)
        if answered.ending == Status.ERASED:
            self._community.release(self._community.keys([case.post_id], "post"), "case")
        return answered

    def adopt(self, case: Case, *, is_flagged: bool) -> None:
        """Bring an open case from an earlier policy under this one. A moderator's confirmation outranks a threshold."""
        now = self._clock()
        policy = self._policy
        if not is_flagged and case.verdict != Verdict.CONFIRMED:
            if case.was_raised:  # the reports still wait for an answer
                ended = replace(case, suspicion=Suspicion.REPORT.value).ended(Status.SUSPECTED, now)
            else:
                ended = case.ended(Status.LAPSED, now)
            self._store.save(case, ended, now)
            return
        adopted = replace(self._casework.without(case, map(str, policy.exempt), now), is_enforced=policy.enforces)
        if policy.enforces and case.enforced_at is None:
            adopted = replace(adopted, enforced_at=now)
        if not policy.holds_out:  # both groups lose their unfinished trials, so neither gains by it
            adopted = replace(adopted, held_out=False)
            self._store.trials.drop(case.id)
        self._casework.save_with_shields(case, adopted.under_policy(now, policy), now)

    def _with_report(self, case: Case, reason: str | None, now: int) -> Case:
        """Count one more report. Its reason is kept if it is among the first about this text."""
        case = replace(case, report_count=case.report_count + 1)
        if case.reason_count >= REPORTS_KEPT:
            return case
        self._store.history.add(Entry(case.id, now, Action.REPORTED, None, reason))
        return replace(case, reason_count=case.reason_count + 1)

    def _with_verdict(self, case: Case, judgement: Judgement, now: int) -> Case:
        """Apply the verdict, and add it to the history unless the request is a repeat."""
        judged = case.judged(judgement.verdict, now, self._policy, judgement.moderator)
        entry = Entry(case.id, now, judgement.verdict.value, judgement.moderator, judgement.note or None)
        latest = [earlier._replace(time=now) for earlier in self._store.history.of(case.id)[-1:]]
        if judged is not case or latest != [entry]:
            self._store.history.add(entry)
        return judged
