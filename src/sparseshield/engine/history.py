"""What people say about a post: reports, verdicts and appeals."""

from enum import StrEnum
from typing import Any, NamedTuple

from sparseshield.engine.case import Verdict
from sparseshield.errors import InputError
from sparseshield.times import to_text

REPORTS_KEPT = 20  # for one text; later ones are only counted


class Report(NamedTuple):
    """A request to flag a post, from a reader or a moderator."""

    post: str
    reason: str | None = None
    text: str | None = None
    author: str | None = None
    moderator: str | None = None  # set if it is this moderator's own flag
    parent: str | None = None


class Judgement(NamedTuple):
    """A moderator's verdict, as it is handed in."""

    verdict: Verdict
    moderator: str
    note: str | None = None
    seen: str | None = None  # the case's stamp, as the moderator saw it


class Action(StrEnum):
    REPORTED = "reported"
    CONFIRMED = "confirmed"
    REVERSED = "reversed"
    APPEALED = "appealed"


class Entry(NamedTuple):
    """A line of a case's history."""

    decision: int
    time: int
    action: str
    moderator: str | None
    note: str | None

    def to_dict(self) -> dict[str, Any]:
        return self._asdict() | {"time": to_text(self.time, whole_seconds=True)}


class RepostError(InputError):
    def __init__(self) -> None:
        super().__init__("this is the id of a repost; flag the post itself, and its reposts rank with it")


class GonePostError(InputError):
    def __init__(self) -> None:
        super().__init__("this post is deleted or private, or its author has been erased")
