"""Statements of reasons, as the EU's DSA Transparency Database takes them. They hold no personal data."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from sparseshield.engine.case import Origin, Status
from sparseshield.errors import InputError
from sparseshield.ledger.restrictions import LIFTED, REPLACED, SHADOW, Restriction
from sparseshield.times import from_datetime, to_text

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
    Status.SUSPECTED: " After an edit or a change of policy, the post was left to a moderator.",
    Status.ERASED: " The post has since been deleted.",
    **dict.fromkeys([LIFTED, SHADOW], " The demotion was lifted."),
    REPLACED: " Another decision replaced this one.",
}
_MAX_CLAUSE = 500  # characters, as the database allows
_MAX_EXPLANATION = 2000
_PEOPLE: dict[str, str] = {
    Origin.REPORT: "A user reported the post.",
    Origin.MODERATOR: "A moderator flagged the post.",
}


@dataclass(frozen=True)
class Grounds:
    """The part of a statement of reasons that only you can give: the rule that such posts break, and why.

    Every statement of an export carries the same grounds. They are checked when they are made, which costs next to
    nothing, and a value that the database would refuse raises `InputError`.

    Args:
        clause: The clause of your terms, or with `illegal` the law, in up to 500 characters.
        explanation: Why such posts break it, in up to 2,000 characters.
        illegal: Whether the clause is a law.
        territories: The codes of the countries where the demotion applies; by default, the European Economic Area.
        reference_url: Where the clause can be read.
        category: The database's category, without `STATEMENT_CATEGORY_`.

    Examples:
        >>> import sparseshield as ss
        >>> grounds = ss.Grounds("Rule 4", "The post attacks people for who they are.", territories=["de", "AT"])
        >>> grounds.countries
        ['AT', 'DE']
    """

    clause: str
    explanation: str
    illegal: bool = False
    territories: Sequence[str] = ()
    reference_url: str | None = None
    category: str = CATEGORY

    def __post_init__(self) -> None:
        _check_text("clause", self.clause, _MAX_CLAUSE)
        _check_text("explanation", self.explanation, _MAX_EXPLANATION)
        if unknown := sorted(set(self.countries) - set(_EEA.split())):
            raise InputError(f"{unknown[0]!r} is not a territory that the database takes; choose from {_EEA}")
        if self.reference_url is not None and not re.fullmatch(r"(?=.{,500}$)https?://[^\s/]+\S*", self.reference_url):
            raise InputError("the reference URL must start with https:// or http://, and have at most 500 characters")
        if self.category.upper() not in CATEGORIES:
            raise InputError(f"unknown category {self.category!r}; choose from {', '.join(CATEGORIES)}")

    @property
    def countries(self) -> list[str]:
        """The territories, as the database takes them."""
        given = self.territories if isinstance(self.territories, str) else " ".join(self.territories)
        return sorted(set(given.upper().replace(",", " ").split())) or _EEA.split()

    def fields(self) -> dict[str, Any]:
        """Return the fields that every statement shares."""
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


def statement(restriction: Restriction) -> dict[str, Any]:
    """Return the fields that differ from one demotion to another."""
    is_by_person = restriction.origin in _PEOPLE
    if is_by_person:
        automation = "NOT_AUTOMATED"
    elif restriction.by_moderator:
        automation = "PARTIALLY"
    else:
        automation = "FULLY"
    return {
        "puid": restriction.puid,
        "content_date": _day(restriction.posted_on),
        "application_date": _day(restriction.started_at),
        "end_date_visibility_restriction": _day(restriction.ends_at),
        "source_type": "SOURCE_TYPE_OTHER_NOTIFICATION" if restriction.origin == Origin.REPORT else "SOURCE_VOLUNTARY",
        "automated_detection": "No" if is_by_person else "Yes",
        "automated_decision": f"AUTOMATED_DECISION_{automation}",
        "decision_facts": facts(restriction) + _ENDINGS.get(restriction.ending, ""),
    }


def facts(restriction: Restriction) -> str:
    """Say in a few sentences what led to the demotion, and what it is."""
    hate = restriction.hate
    threshold = restriction.threshold
    if restriction.origin in _PEOPLE:
        sentences = [_PEOPLE[restriction.origin]]
    elif hate is not None and hate < round(threshold, 3):
        sentences = ["An automated classifier sent the post's text to a moderator."]
    else:
        sentences = [f"An automated classifier flagged the post's text, at a threshold of {threshold:.3f}."]
    if hate is not None:
        sentences.append(f"Its score was {hate:.3f}, on a scale from 0 to 1.")
    feeds = f"{restriction.feed_count} of the users' feeds, which an algorithm chose in order to limit its spread"
    sentences.append("The post was not removed.")
    sentences.append(f"It was ranked last in {'every feed' if restriction.feed_count is None else feeds}.")
    if restriction.is_confirmed:
        sentences.append("A moderator confirmed the decision.")
    return " ".join(sentences)


def _check_text(name: str, value: str, longest: int) -> None:
    if not value.strip():
        raise InputError(f"statements of reasons need your {name}: give --{name}")
    if len(value) > longest:
        raise InputError(f"the {name} has {len(value):,} characters, and the database takes {longest:,}")


def _day(time: int) -> str:
    """Return the day, brought within the range that the database takes."""
    return (to_text(min(max(time, _FIRST_DAY), _LAST_DAY)) or "").partition("T")[0]
