"""Statements of reasons, as the EU's DSA Transparency Database takes them. They hold no personal data."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from sparseshield.engine.case import Case, Origin, Status, Verdict
from sparseshield.errors import InputError
from sparseshield.times import SECOND, duration, from_datetime, to_text

CATEGORY = "ILLEGAL_OR_HARMFUL_SPEECH"
# Of the database's categories, those that a detector of text could serve.
CATEGORIES = (
    CATEGORY,
    "CYBER_VIOLENCE",
    "CYBER_VIOLENCE_AGAINST_WOMEN",
    "NEGATIVE_EFFECTS_ON_CIVIC_DISCOURSE_OR_ELECTIONS",
    "OTHER_VIOLATION_TC",
    "PROTECTION_OF_MINORS",
    "RISK_FOR_PUBLIC_SECURITY",
    "SCAMS_AND_FRAUD",
    "SELF_HARM",
    "VIOLENCE",
)
_EEA = "AT BE BG CY CZ DE DK EE ES FI FR GR HR HU IE IS IT LI LT LU LV MT NL NO PL PT RO SE SI SK"
_FIRST_DAY, _LAST_DAY = (from_datetime(datetime(year, 1, 1, tzinfo=UTC)) for year in (2000, 2038))
_ENDINGS: dict[str | None, str] = {
    Status.LAPSED: " The threshold was changed, and the post no longer reaches it.",
    Status.REVERSED: " A moderator reversed the decision.",
    Status.CLEARED: " The author edited the post, and its new text is not flagged.",
    Status.SUSPECTED: " The author edited the post, and its new text is not flagged.",
}


@dataclass(frozen=True)
class Grounds:
    """What only the operator can say: the clause of their terms, or with `illegal` the law, and why it applies."""

    clause: str
    explanation: str
    illegal: bool = False
    territories: Sequence[str] = ()  # country codes; by default, the whole European Economic Area
    reference_url: str | None = None
    category: str = CATEGORY

    def __post_init__(self) -> None:
        for name, value, longest in ("clause", self.clause, 500), ("explanation", self.explanation, 2000):
            if not value.strip():
                raise InputError(f"statements of reasons need your {name}: give --{name}")
            if len(value) > longest:
                raise InputError(f"the {name} has {len(value):,} characters, and the database takes {longest:,}")
        if unknown := sorted(set(self.countries) - set(_EEA.split())):
            raise InputError(f"{unknown[0]!r} is not a territory that the database takes; choose from {_EEA}")
        if self.reference_url is not None and not re.fullmatch(r"(?=.{,500}$)https?://[^\s/]+\S*", self.reference_url):
            raise InputError("the reference URL must start with https:// or http://, and have at most 500 characters")
        if self.category.upper() not in CATEGORIES:
            raise InputError(f"unknown category {self.category!r}; choose from {', '.join(CATEGORIES)}")

    @property
    def countries(self) -> list[str]:
        given = self.territories if isinstance(self.territories, str) else " ".join(self.territories)
        return sorted(set(given.upper().replace(",", " ").split())) or _EEA.split()

    def fields(self) -> dict[str, Any]:
        """Those that every statement shares."""
        kind, ground = ("illegal", "legal_ground") if self.illegal else ("incompatible", "ground")
        reference = {"decision_ground_reference_url": self.reference_url} if self.reference_url else {}
        return {
            "decision_visibility": ["DECISION_VISIBILITY_CONTENT_DEMOTED"],
            "decision_ground": f"DECISION_GROUND_{kind.upper()}_CONTENT",
            f"{kind}_content_{ground}": self.clause,
            f"{kind}_content_explanation": self.explanation,
            **reference,
            "content_type": ["CONTENT_TYPE_TEXT"],
            "category": f"STATEMENT_CATEGORY_{self.category.upper()}",
            "territorial_scope": self.countries,
        }


def demoted_at(case: Case) -> int | None:
    """None for a post that never ranked last for anyone."""
    if case.everyone and case.enforced_at is not None:
        return case.enforced_at
    if case.enforced_at is None or case.held_out or not case.plan or not case.plan.rounds:
        return None
    return max(case.enforced_at, case.flagged_at + duration(case.plan.seconds, SECOND))


def statement(case: Case, ledger_name: str) -> dict[str, Any]:
    """The fields that are a demoted post's own."""
    start = demoted_at(case)
    assert start is not None
    feed_count = sum(len(added.users) for added in case.plan.rounds) if case.plan else 0
    feeds = f"{feed_count} of the users' feeds, which an algorithm chose in order to limit its spread"
    end = max(min(case.expires_at, case.ended_at or case.expires_at), start)
    # An edit's score has replaced the one that led to the decision.
    is_edited = case.ending in (Status.CLEARED, Status.SUSPECTED)
    score = "" if is_edited or case.hate is None else f" Its score was {case.hate:.3f}, on a scale from 0 to 1."
    # A moderator sees a flag only once it is in force, but a suspected post is demoted by their verdict.
    by_moderator = bool(case.suspicion) and not is_edited
    finding = f"flagged the post's text, at a threshold of {case.threshold:.3f}"
    if by_moderator:
        finding = "sent the post's text to a moderator"
    opening = f"An automated classifier {finding}."
    if case.is_raised_by_person:
        opening = "A user reported the post." if case.origin == Origin.REPORT else "A moderator flagged the post."
    automation = "NOT_AUTOMATED" if case.is_raised_by_person else "PARTIALLY" if by_moderator else "FULLY"
    review = " A moderator confirmed the decision." if case.verdict == Verdict.CONFIRMED else ""
    return {
        "puid": f"{ledger_name}-{case.id}",
        "content_date": _day(case.posted or case.flagged_at),
        "application_date": _day(start),
        "end_date_visibility_restriction": _day(end),
        "automated_decision": f"AUTOMATED_DECISION_{automation}",
        "automated_detection": "No" if case.is_raised_by_person else "Yes",
        "source_type": "SOURCE_TYPE_OTHER_NOTIFICATION" if case.origin == Origin.REPORT else "SOURCE_VOLUNTARY",
        "decision_facts": (
            f"{opening}{score}"
            f" The post was not removed. It was ranked last in {'every feed' if case.everyone else feeds}."
            f"{review}{_ENDINGS.get(case.ending, '')}"
        ),
    }


def _day(time: int) -> str:
    return (to_text(min(max(time, _FIRST_DAY), _LAST_DAY)) or "").partition("T")[0]
