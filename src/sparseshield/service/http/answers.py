"""The shapes of answers that are put together as dictionaries, for the API page. A test holds the routes to them."""

from dataclasses import fields
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, defstruct

from sparseshield.engine.case import PLAN_KEYS, SHOWN_TIMES, Appeal, Origin, Status, Suspicion, Verdict
from sparseshield.engine.decision import Decision, Outcome
from sparseshield.engine.history import Action
from sparseshield.engine.holdout import compare
from sparseshield.engine.plan import CasePlan
from sparseshield.engine.planner import WhatIf


# These classes have no docstrings, since those would show on the API page.
class Shape(Struct, forbid_unknown_fields=True):
    pass


class Reason(Shape):
    user: str
    gain: float
    why: str


class HistoryEntry(Shape):
    decision: int
    time: str
    action: Action
    moderator: str | None
    note: str | None


_DECISION: dict[str, Any] = {
    "id": int,
    "status": Annotated[Status, Meta(description="An erased decision has only `id` and `status`.")],
    "origin": Origin,
    "suspicion": Suspicion | None,
    "report_count": int,
    **{part.name: part.type for part in fields(Decision) if part.name != "text"},
    "hate": float | None,
    "outcome": Annotated[Outcome | None, Meta(description="Null until it is planned for, as are the plan's settings.")],
    "detector": str,
    "threshold": float,
    "verdict": Verdict | None,
    "judged_by": str | None,
    "appeal": Appeal | None,
    "stamp": Annotated[str, Meta(description="Give it as `seen` with a verdict.")],
    "held_out": bool,
    "everyone": Annotated[bool, Meta(description="It ranks last in every feed, and not only for its `users`.")],
    **{name: CasePlan.__annotations__[name] | None for name in PLAN_KEYS},
    **dict.fromkeys(SHOWN_TIMES, str | None),
}
_FOR_MODERATORS = Meta(description="For moderators only.")
_DETAILS: dict[str, Any] = {
    "reasons": list[Reason],
    "text": Annotated[str | None, _FOR_MODERATORS],
    "words": Annotated[list[str], _FOR_MODERATORS],
    "history": Annotated[list[HistoryEntry], _FOR_MODERATORS],
}


def _shape(name: str, keys: dict[str, Any]) -> Any:
    return defstruct(name, list(keys.items()), bases=(Shape,))


DECISION = _shape("Decision", _DECISION)
DETAILED_DECISION = _shape("DetailedDecision", _DECISION | _DETAILS)
DECISIONS = _shape("Decisions", {"decisions": list[DECISION], "next": int})  # type: ignore[valid-type]
WHAT_IF = _shape("WhatIf", WhatIf.__annotations__)
HOLDOUT = _shape("Holdout", dict.fromkeys(compare([]).to_dict(), float | None) | {"shows_effect": bool})


class HealthReport(Shape):
    status: Literal["starting", "ok", "degraded"]
    problems: dict[str, str]
    mode: Literal["shadow", "enforce"]


class WebhookReceipt(Shape):
    unused: dict[str, int]
    reported: Annotated[dict[str, int | None] | None, Meta(description="Each reported post's decision.")] = None


class ModerationResult(Shape):
    flagged: bool
    categories: dict[str, bool | None]
    category_scores: dict[str, float | None]
    category_applied_input_types: dict[str, list[str]]


class Moderations(Shape):
    id: str
    model: str
    results: list[ModerationResult]


class Probability(Shape):
    value: float
    type: Literal["PROBABILITY"]


class Span(Shape):
    begin: int
    end: int
    score: Probability


class Attribute(Shape, rename="camel"):
    summary_score: Probability
    span_scores: list[Span] | None = None


class Analysed(Shape, rename="camel"):
    attribute_scores: dict[str, Attribute] | None = None
    languages: list[str] | None = None
    client_token: str | None = None


class FeedItem(Shape):
    post: str


class Skeleton(Shape):
    feed: list[FeedItem]
    cursor: str | None = None


class FeedAddress(Shape):
    uri: str


class FeedDescription(Shape):
    did: str
    feeds: list[FeedAddress]


class DidDocument(Shape, rename={"context": "@context"}):
    context: list[str]
    id: str
    service: list[dict[str, str]]
