"""A flagged post's life. Every change of its status is one of the methods here.

    flag ─► pending ─► active ─► expired
               └─────────┴─────────┴─► reversed, lapsed   a confirmation undoes these
                                       cleared            by an edit
                                       erased             for good
    suspicion or report ─► suspected ─► pending, by a confirmation or a slow detector's flag; or any of the endings

A new flagged text starts any but an erased case afresh.
"""

from dataclasses import dataclass, field, fields, replace
from enum import StrEnum
from typing import Any, NamedTuple

import msgspec

from sparseshield.engine.decision import Decision, Outcome
from sparseshield.engine.plan import CasePlan
from sparseshield.engine.policy import Policy
from sparseshield.errors import InputError
from sparseshield.forecast.schedule import has_grown, next_review_age
from sparseshield.times import SECOND, to_text

_PROMPT_ROUNDS = 40  # after so many attempts, the pause before the next one doubles each time
_MAX_DOUBLINGS = 30
_PERSONAL = (  # the fields that an erasure blanks
    *("post_id", "author", "parent", "parent_author", "posted", "shown", "text", "language"),
    *("hate", "offensive", "verdict", "judged_by", "plan"),
)
SHOWN_TIMES = ("flagged_at", "expires_at", "enforced_at", "ended_at", "judged_at")


class ConflictError(InputError):
    """The request is valid, but conflicts with the current state of the case."""


class Status(StrEnum):
    SUSPECTED = "suspected"  # it waits for a moderator or a slow detector, and changes no feed
    PENDING = "pending"  # flagged, and not yet planned
    ACTIVE = "active"
    EXPIRED = "expired"
    REVERSED = "reversed"
    LAPSED = "lapsed"  # a later policy does not flag it
    CLEARED = "cleared"  # edited into a text that is not flagged, emptied, or made private
    ERASED = "erased"


class Verdict(StrEnum):
    CONFIRMED = "confirmed"
    REVERSED = "reversed"


class Suspicion(StrEnum):
    """Why a text was suspected rather than flagged."""

    SCORE = "score"
    UNANSWERED = "unanswered"  # a slow detector has yet to answer
    POLICY = "policy"  # it is flagged, and the policy acts only on a confirmation
    REPORT = "report"  # a person raised it, or raised the text that it replaced


class Appeal(StrEnum):
    OPEN = "open"
    GRANTED = "granted"
    DENIED = "denied"
    MOOT = "moot"  # the flag ended in another way


class Origin(StrEnum):
    """Where a flag came from."""

    DETECTOR = "detector"
    SENDER = "sender"  # the score on the event
    REPORT = "report"
    MODERATOR = "moderator"


@dataclass(frozen=True, kw_only=True)
class Version:
    """A post's current text, and what the detector made of it."""

    version: int  # when it appeared, or NO_DATE
    digest: int
    text: str | None = field(repr=False)  # only a flagged or suspected one is kept
    language: str | None
    suspicion: str | None = None  # it stays after a verdict
    origin: str = Origin.DETECTOR.value
    hate: float | None
    offensive: float | None
    detector: str
    threshold: float

    @property
    def is_flagged(self) -> bool:
        """Whether the text reached the threshold. This is only meaningful for a flagged or suspected text."""
        return self.suspicion in (None, Suspicion.POLICY)


class Answer(NamedTuple):
    """What a slow detector made of a suspected text."""

    hate: float | None
    offensive: float | None
    flagged: bool
    suspected: bool


@dataclass(frozen=True, kw_only=True)
class Case(Version):
    """The record of a flagged or suspected post. It is immutable: each transition returns a new one.

    `posted` and `shown` are dates from the stream. All other times are on the engine's clock.
    """

    id: int = 0
    revision: int = 0  # from a counter that all cases share, and that every change worth publishing raises
    post_id: str
    author: str  # empty if the post is known only from a report that names none
    parent: str | None = None  # the post that it answers
    parent_author: int | None = None  # the key of that post's author, as a signed integer
    posted: int | None
    shown: int | None = None  # when the post first reached feeds, if it is dated
    flagged_at: int = 0
    expires_at: int = 0
    enforced_at: int | None = None  # None if it has only ever been in shadow mode
    is_enforced: bool = False  # whether the service is enforcing now; kept up to date only while the case is open
    ending: str | None = None
    ended_at: int | None = None
    verdict: str | None = None
    judged_at: int | None = None
    judged_by: str | None = None
    appeal: str | None = None
    due: int | None = None  # the time of the next attempt at planning
    stake: float = 0.0  # a rough count of the users whom that attempt could save
    attempt_count: int = 0
    attempted_at: int | None = None
    review_at: int | None = None  # when time alone brings the next attempt
    pass_count: int = 0  # since the flag
    attempted_pass_count: int = 0
    harm: float = 0.0  # the further reach in spite of the plan, as of the last attempt; before one, its stake
    held_out: bool = False  # it is planned for and left alone, to measure what shields do
    everyone: bool = False  # a confirmation has put it last in every feed, in place of its plan
    was_raised: bool = False  # by a report or a moderator's flag, about this text or an earlier one
    report_count: int = 0
    reason_count: int = 0  # of the reports about its current text, those that are in its history
    plan: CasePlan | None = None

    def status(self, now: int) -> Status:
        if self.ending:
            return Status(self.ending)
        if self.expires_at <= now:
            return Status.EXPIRED
        return Status.ACTIVE if self.plan or self.everyone else Status.PENDING

    def is_open(self, now: int) -> bool:
        return not self.ending and now < self.expires_at

    @property
    def shielded(self) -> list[str]:
        """The users for whom the post ranks last, until it expires."""
        return [] if self.held_out else self.picked

    @property
    def picked(self) -> list[str]:
        """The users for whom it ranks last, or would if it were not held out."""
        return self.plan.shielded if self.plan and not self.ending and not self.everyone else []

    @property
    def is_acted_on(self) -> bool:
        """Whether its shields reach real feeds."""
        return self.enforced_at is not None and not self.held_out

    @property
    def stamp(self) -> str:
        """A token that changes with the text, the verdict and an appeal, so that a stale verdict can be refused."""
        verdict_initial = (self.verdict or "none")[0]
        appeal = "-appeal" if self.appeal == Appeal.OPEN else ""
        return f"{self.digest:x}-{verdict_initial}{self.judged_at or 0:x}{appeal}"

    @property
    def is_raised_by_person(self) -> bool:
        return self.origin in (Origin.REPORT, Origin.MODERATOR)

    @property
    def may_be_held_out(self) -> bool:
        """Whether a holdout may draw it. A post that waited for a person is unlike the others."""
        return not self.suspicion and not self.is_raised_by_person

    def is_demoted(self, now: int) -> bool:
        """Whether it really ranks last for anyone."""
        return self.is_enforced and self.is_open(now) and (self.everyone or bool(self.shielded))

    def has_text_of(self, version: Version) -> bool:
        """Whether the text is the same. A case from the first ledger format may lack a digest, and goes by the date."""
        is_undigested = not self.digest and not self.is_raised_by_person
        return version.digest == self.digest or (is_undigested and version.version == self.version)

    def needs_a_person(self, now: int) -> bool:
        """Whether a person has raised it, and no moderator or expiry has ended that. Blanking the post does not."""
        is_live = self.ending in (Status.SUSPECTED, Status.CLEARED) or self.is_open(now)
        return is_live and self.was_raised

    def has_unanswered_report(self, now: int) -> bool:
        """Whether it has expired with a report that no moderator has looked at."""
        is_unjudged = not self.verdict and self.appeal != Appeal.OPEN
        return self.was_raised and is_unjudged and self.status(now) == Status.EXPIRED

    def flagged(self, now: int, shown: int | None, policy: Policy) -> "Case":
        """Start the case's life, or start it again: it has no plan, and its first round is due after the delay."""
        return replace(
            self,
            shown=shown,
            flagged_at=now,
            expires_at=now + policy.lifetime,
            enforced_at=now if policy.enforces else None,
            is_enforced=policy.enforces,
            appeal=None,
            ending=None,
            ended_at=None,
            due=now + policy.delay,
            attempt_count=0,
            attempted_at=None,
            review_at=None,
            pass_count=0,
            attempted_pass_count=0,
            plan=None,
        )

    def suspected(self) -> "Case":
        """Make a case that was just `flagged` wait for a moderator. Like an ending, a confirmation undoes this."""
        return replace(self, ending=Status.SUSPECTED.value, enforced_at=None, due=None)

    def answered(self, answer: Answer, now: int, policy: Policy) -> "Case":
        """Apply a slow detector's answer. A harmless post leaves no record, unless an earlier text was acted on."""
        case = replace(self, hate=answer.hate, offensive=answer.offensive, suspicion=None)
        if answer.flagged and policy.waits_for_confirmation:
            return replace(case, suspicion=Suspicion.POLICY.value)
        if answer.flagged:
            return case.flagged(now, self.shown, policy)
        if answer.suspected:
            return replace(case, suspicion=Suspicion.SCORE.value)
        if self.was_raised:
            return replace(case, suspicion=Suspicion.REPORT.value, origin=Origin.REPORT.value)
        if self.plan:
            return replace(case, text=None).ended(Status.CLEARED, now)
        return replace(case, expires_at=now).erased(now)

    def edited(self, version: Version) -> "Case":
        """Take a new text. Any verdict is void, since it was about the old one."""
        case = replace(self, **vars(version), verdict=None, judged_at=None, judged_by=None)
        case = replace(case, everyone=False, reason_count=0)
        return case if self.appeal == Appeal.OPEN else replace(case, appeal=None)

    def ended(self, ending: Status, now: int) -> "Case":
        """End the case. An earlier end keeps its time: a reversed post that is then edited ended at its reversal."""
        case = replace(self, ending=ending.value, ended_at=self.ended_at or now)
        if self.appeal == Appeal.OPEN:
            case = replace(case, appeal=Appeal.MOOT.value)
        return replace(case, everyone=False, due=None, review_at=None)

    def erased(self, now: int) -> "Case":
        """Blank all personal data. The id and times stay, so that whoever was told of it can be told to forget it."""
        blanks: dict[str, Any] = dict.fromkeys(_PERSONAL)
        return replace(self.ended(Status.ERASED, now), digest=0, version=0, **blanks)

    def check_unchanged(self, stamp: str) -> None:
        """Refuse a stale stamp, so that nobody judges a text that they have not read, or overrules unawares."""
        if stamp == self.stamp:
            return
        if stamp.partition("-")[0] != self.stamp.partition("-")[0]:
            raise ConflictError("the post has changed; read it again")
        if self.appeal == Appeal.OPEN:
            raise ConflictError("its author has meanwhile appealed")
        if self.verdict:
            raise ConflictError(f"it has meanwhile been {self.verdict} by {self.judged_by or 'a moderator'}")
        raise ConflictError("its verdict has meanwhile been voided")

    def judged(self, verdict: Verdict, now: int, policy: Policy, moderator: str | None = None) -> "Case":
        """Apply a verdict. A reversal ends the case, and a confirmation reopens one that has not expired."""
        if self.ending == Status.CLEARED:
            raise InputError(f"the post of decision {self.id} was edited, and is no longer flagged")
        if self.appeal == Appeal.OPEN:
            return self._appeal_decided(verdict, now, policy, moderator)
        if verdict == self.verdict:
            return self
        case = replace(self, verdict=verdict.value, judged_at=now, judged_by=moderator)
        if verdict is Verdict.REVERSED:
            return case.ended(Status.REVERSED, now)
        if self.ending:
            case = replace(case, appeal=None)
        if self.ending and self.suspicion:  # however long it has waited, it has not ranked last meanwhile
            case = replace(case, expires_at=now + policy.lifetime)
        if case.expires_at <= now:
            return replace(case, ending=None)
        enforced_at = self.enforced_at
        if not enforced_at:
            enforced_at = now if policy.enforces else None
        case = replace(case, ending=None, ended_at=None, enforced_at=enforced_at, is_enforced=policy.enforces)
        case = case.under_policy(now, policy)
        return case.rescheduled(now, policy) if self.ending or not self.picked else case

    def appealed(self) -> "Case":
        if self.ending:
            raise ConflictError(f"decision {self.id} is {self.ending}, so there is nothing to appeal against")
        if self.appeal == Appeal.DENIED:
            raise ConflictError(f"an appeal against decision {self.id} has been denied already")
        return replace(self, appeal=Appeal.OPEN.value)

    def _appeal_decided(self, verdict: Verdict, now: int, policy: Policy, moderator: str | None) -> "Case":
        if self.judged_by and moderator == self.judged_by:
            raise ConflictError(f"the appeal is against the verdict of {moderator}, so another moderator must hear it")
        case = replace(self, appeal=None).judged(verdict, now, policy, moderator)
        outcome = Appeal.GRANTED if verdict is Verdict.REVERSED else Appeal.DENIED
        return replace(case, appeal=outcome.value, judged_at=now, judged_by=moderator)

    def under_policy(self, now: int, policy: Policy) -> "Case":
        """Give an open case as much action as the policy gives a post with its verdict."""
        is_confirmed = self.verdict == Verdict.CONFIRMED
        if is_confirmed and policy.confirmed == "everyone":
            return replace(self, everyone=True, held_out=False, due=None, review_at=None)
        if not is_confirmed and policy.waits_for_confirmation:
            return replace(self, suspicion=Suspicion.POLICY.value).ended(Status.SUSPECTED, now)
        return replace(self, everyone=False).rescheduled(now, policy) if self.everyone else self

    def rescheduled(self, now: int, policy: Policy) -> "Case":
        """Make another round due. After very many attempts the pauses double, whatever keeps asking."""
        is_budget_spent = self.plan is not None and self.plan.spent >= self.plan.budget
        if not self.is_open(now) or self.everyone or is_budget_spent:
            return self
        due = now + policy.delay
        if self.attempted_at is not None:
            doublings = min(max(self.attempt_count - _PROMPT_ROUNDS, 0), _MAX_DOUBLINGS)
            due = max(due, self.attempted_at + SECOND * 2**doublings)
        return replace(self, due=due if self.due is None else min(due, self.due))

    def passed_on(self, count: int, now: int, stake: float, policy: Policy) -> "Case":
        """Count further passes, which bring another round once there are enough of them."""
        case = replace(self, pass_count=self.pass_count + count, stake=self.stake + stake)
        if self.ending == Status.SUSPECTED:
            return replace(case, harm=self.harm + stake)
        return case.rescheduled(now, policy) if has_grown(case.pass_count, case.attempted_pass_count) else case

    def attempted(self, plan: CasePlan, harm: float, now: int, *, is_worth_review: bool) -> "Case":
        """Record an attempt at planning, and schedule a later look if the post is worth one."""
        age = next_review_age(now - self.flagged_at) if is_worth_review else None
        case = replace(self, plan=plan, harm=harm, attempt_count=self.attempt_count + 1, attempted_at=now)
        return replace(case, review_at=None if age is None else self.flagged_at + age).made_idle(now)

    def made_idle(self, now: int) -> "Case":
        """Leave nothing due until the post is passed on further, or comes up for review."""
        has_review_ahead = self.review_at is not None and now < self.review_at < self.expires_at
        review_at = self.review_at if has_review_ahead else None
        return replace(self, due=review_at, review_at=review_at, stake=0.0, attempted_pass_count=self.pass_count)

    @property
    def decision(self) -> Decision:
        plan = self.plan or _UNPLANNED
        values = {name: getattr(plan, name) for name in Decision.__annotations__ if hasattr(plan, name)}
        values |= {name: getattr(self, name) for name in ("post_id", "author", "text", "hate", "offensive")}
        values |= {"posted_at": to_text(self.posted), "sources": plan.sources or [self.author]}
        return Decision(**values)

    def to_dict(self, now: int, *, text: bool = False, for_moderator: bool = False) -> dict[str, Any]:
        """Return the keys of a line of `decisions.jsonl`, and those that only the ledger has."""
        about: dict[str, Any] = {"id": self.id, "status": self.status(now).value}
        if self.ending == Status.ERASED:
            return about
        about |= {"origin": self.origin, "suspicion": self.suspicion, "report_count": self.report_count}
        decision = msgspec.to_builtins(self.decision)
        decision["posted_at"] = decision["posted_at"] or to_text(self.flagged_at)
        decision["outcome"] = self.plan and decision["outcome"]
        if not text:
            del decision["text"]
        own = {
            "detector": self.detector,
            "threshold": self.threshold,
            "verdict": self.verdict,
            "held_out": self.held_out,
            "everyone": self.everyone,
            "judged_by": self.judged_by if for_moderator else None,
            "appeal": self.appeal,
            "stamp": self.stamp,
        }
        settings = {name: self.plan and getattr(self.plan, name) for name in PLAN_KEYS}
        times = {name: to_text(getattr(self, name), whole_seconds=True) for name in SHOWN_TIMES}
        return about | decision | own | settings | times


_UNPLANNED = CasePlan(outcome=Outcome.NO_AUDIENCE, method="", budget=0, seconds=0, probability="", seed=0, version="")
PLAN_KEYS = [part.name for part in fields(CasePlan) if part.name not in (*Decision.__annotations__, "picture", "ties")]
