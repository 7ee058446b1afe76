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
from sparseshield.engine.plan import Plan
from sparseshield.engine.policy import Policy
from sparseshield.errors import InputError
from sparseshield.forecast.schedule import has_grown, next_review_age
from sparseshield.times import SECOND, to_text

_PROMPT_ROUNDS = 40
_PERSONAL = (
    *("post_id", "author", "parent", "parent_author", "posted", "shown", "text", "language"),
    *("hate", "offensive", "verdict", "judged_by", "plan"),
)
SHOWN_TIMES = ("flagged_at", "expires_at", "enforced_at", "ended_at", "judged_at")


class ConflictError(InputError):
    """The request is sound, but not for the case as it stands."""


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
        """Of a text that is doubted at all."""
        return self.suspicion in (None, Suspicion.POLICY)


class Answer(NamedTuple):
    """What a slow detector made of a suspected text."""

    hate: float | None
    offensive: float | None
    flagged: bool
    suspected: bool


@dataclass(frozen=True, kw_only=True)
class Case(Version):
    """`posted` and `shown` are the stream's dates. All other times are on the engine's clock."""

    id: int = 0
    revision: int = 0  # grows with every change to any case that is worth telling
    post_id: str
    author: str  # empty if the post is known only from a report that names none
    parent: str | None = None  # the post that it answers
    parent_author: int | None = None  # their key, signed
    posted: int | None
    shown: int | None = None  # when the post first reached feeds, if it is dated
    flagged_at: int = 0
    expires_at: int = 0
    enforced_at: int | None = None  # None if it has only ever been in shadow mode
    is_enforced: bool = False  # whether the service enforces now, as far as it is open
    ending: str | None = None
    ended_at: int | None = None
    verdict: str | None = None
    judged_at: int | None = None
    judged_by: str | None = None
    appeal: str | None = None
    due: int | None = None  # of the next attempt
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
    plan: Plan | None = None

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
        """For whom the post ranks last, until it expires."""
        return [] if self.held_out else self.picked

    @property
    def picked(self) -> list[str]:
        """For whom it would, whether or not it is held out."""
        return self.plan.shielded if self.plan and not self.ending and not self.everyone else []

    @property
    def is_acted_on(self) -> bool:
        """Whether its shields reach real feeds."""
        return self.enforced_at is not None and not self.held_out

    @property
    def stamp(self) -> str:
        """It changes with the text, with the verdict, and with an appeal."""
        verdict = f"{(self.verdict or 'none')[0]}{self.judged_at or 0:x}"
        return f"{self.digest:x}-{verdict}{'-appeal' if self.appeal == Appeal.OPEN else ''}"

    @property
    def is_raised_by_person(self) -> bool:
        return self.origin in (Origin.REPORT, Origin.MODERATOR)

    @property
    def is_in_lot(self) -> bool:
        """Whether a holdout may draw it. A post that waited for a person is unlike the others."""
        return not self.suspicion and not self.is_raised_by_person

    def is_demoted(self, now: int) -> bool:
        """Whether it really ranks last for anyone."""
        return self.is_enforced and self.is_open(now) and (self.everyone or bool(self.shielded))

    def has_text_of(self, version: Version) -> bool:
        """A case from the first ledger format may lack a digest, and then goes by the version's date."""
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
        """Its life begins, or begins again."""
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
        """In place of the life that `flagged` began. Like an ending, this is undone by a confirmation."""
        return replace(self, ending=Status.SUSPECTED.value, enforced_at=None, due=None)

    def answered(self, answer: Answer, now: int, policy: Policy) -> "Case":
        """A post that proves harmless leaves no record, unless an earlier text of it was acted on."""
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
        """A verdict was about the old text."""
        case = replace(self, **vars(version), verdict=None, judged_at=None, judged_by=None)
        case = replace(case, everyone=False, reason_count=0)
        return case if self.appeal == Appeal.OPEN else replace(case, appeal=None)

    def ended(self, ending: Status, now: int) -> "Case":
        """A reversed post that is then edited stopped ranking last at its reversal."""
        case = replace(self, ending=ending.value, ended_at=self.ended_at or now)
        if self.appeal == Appeal.OPEN:
            case = replace(case, appeal=Appeal.MOOT.value)
        return replace(case, everyone=False, due=None, review_at=None)

    def erased(self, now: int) -> "Case":
        """Its id and times stay, so that whoever was told of it can be told to forget it."""
        blanks: dict[str, Any] = dict.fromkeys(_PERSONAL)
        return replace(self.ended(Status.ERASED, now), digest=0, version=0, **blanks)

    def check_unchanged(self, stamp: str) -> None:
        """Nobody should judge a text that they have not read, or overrule a colleague unawares."""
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
        if self.ending == Status.CLEARED:
            raise InputError(f"the post of decision {self.id} was edited, and is no longer flagged")
        if self.appeal == Appeal.OPEN:
            return self._heard(verdict, now, policy, moderator)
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
        enforced_at = self.enforced_at or (now if policy.enforces else None)
        case = replace(case, ending=None, ended_at=None, enforced_at=enforced_at, is_enforced=policy.enforces)
        case = case.graded(now, policy)
        return case.renewed(now, 0.0, policy) if self.ending or not self.picked else case

    def appealed(self) -> "Case":
        if self.ending:
            raise ConflictError(f"decision {self.id} is {self.ending}, so there is nothing to appeal against")
        if self.appeal == Appeal.DENIED:
            raise ConflictError(f"an appeal against decision {self.id} has been denied already")
        return replace(self, appeal=Appeal.OPEN.value)

    def _heard(self, verdict: Verdict, now: int, policy: Policy, moderator: str | None) -> "Case":
        if self.judged_by and moderator == self.judged_by:
            raise ConflictError(f"the appeal is against the verdict of {moderator}, so another moderator must hear it")
        case = replace(self, appeal=None).judged(verdict, now, policy, moderator)
        outcome = Appeal.GRANTED if verdict is Verdict.REVERSED else Appeal.DENIED
        return replace(case, appeal=outcome.value, judged_at=now, judged_by=moderator)

    def graded(self, now: int, policy: Policy) -> "Case":
        """An open case, with as much action as the policy gives a post with its verdict."""
        is_confirmed = self.verdict == Verdict.CONFIRMED
        if is_confirmed and policy.confirmed == "everyone":
            return replace(self, everyone=True, held_out=False, due=None, review_at=None)
        if not is_confirmed and policy.waits_for_confirmation:
            return replace(self, suspicion=Suspicion.POLICY.value).ended(Status.SUSPECTED, now)
        return replace(self, everyone=False).renewed(now, 0.0, policy) if self.everyone else self

    def renewed(self, now: int, stake: float, policy: Policy) -> "Case":
        """Due for another round. After very many the pauses double, whatever keeps asking."""
        if not self.is_open(now) or self.everyone or (self.plan and self.plan.spent >= self.plan.budget):
            return self
        due = now + policy.delay
        if self.attempted_at is not None:
            overdue = min(self.attempt_count - _PROMPT_ROUNDS, 30)
            due = max(due, self.attempted_at + (SECOND << max(overdue, 0)))
        return replace(self, due=due if self.due is None else min(due, self.due), stake=self.stake + stake)

    def passed_on(self, count: int, now: int, stake: float, policy: Policy) -> "Case":
        case = replace(self, pass_count=self.pass_count + count, stake=self.stake + stake)
        if self.ending == Status.SUSPECTED:
            return replace(case, harm=self.harm + stake)
        return case.renewed(now, 0.0, policy) if has_grown(case.pass_count, case.attempted_pass_count) else case

    def attempted(self, plan: Plan, harm: float, now: int, *, is_worth_review: bool) -> "Case":
        age = next_review_age(now - self.flagged_at) if is_worth_review else None
        case = replace(self, plan=plan, harm=harm, attempt_count=self.attempt_count + 1, attempted_at=now)
        return replace(case, review_at=None if age is None else self.flagged_at + age).rested(now)

    def rested(self, now: int) -> "Case":
        """Nothing is due until it is passed on further, or comes up for review."""
        review_at = self.review_at if self.review_at is not None and now < self.review_at < self.expires_at else None
        return replace(self, due=review_at, review_at=review_at, stake=0.0, attempted_pass_count=self.pass_count)

    @property
    def decision(self) -> Decision:
        plan = self.plan or _UNPLANNED
        values = {name: getattr(plan, name) for name in Decision.__annotations__ if hasattr(plan, name)}
        values |= {name: getattr(self, name) for name in ("post_id", "author", "text", "hate", "offensive")}
        values |= {"posted_at": to_text(self.posted), "sources": plan.sources or [self.author]}
        return Decision(**values)

    def to_dict(self, now: int, *, text: bool = False, for_moderator: bool = False) -> dict[str, Any]:
        """The keys of a line of `decisions.jsonl`, and those of the ledger."""
        about: dict[str, Any] = {"id": self.id, "status": self.status(now).value}
        if self.ending == Status.ERASED:
            return about
        about |= {"origin": self.origin, "suspicion": self.suspicion, "report_count": self.report_count}
        decision = msgspec.to_builtins(self.decision)
        decision["posted_at"] = decision["posted_at"] or to_text(self.flagged_at)
        decision["outcome"] = self.plan and decision["outcome"]
        if not text:
            del decision["text"]
        own = {"detector": self.detector, "threshold": self.threshold, "verdict": self.verdict}
        own |= {"held_out": self.held_out, "everyone": self.everyone}
        own |= {"judged_by": self.judged_by if for_moderator else None, "appeal": self.appeal, "stamp": self.stamp}
        settings = {name: self.plan and getattr(self.plan, name) for name in PLAN_KEYS}
        times = {name: to_text(getattr(self, name), whole_seconds=True) for name in SHOWN_TIMES}
        return about | decision | own | settings | times


_UNPLANNED = Plan(outcome=Outcome.NO_AUDIENCE, method="", budget=0, seconds=0, probability="", seed=0, version="")
PLAN_KEYS = [part.name for part in fields(Plan) if part.name not in (*Decision.__annotations__, "picture", "ties")]
