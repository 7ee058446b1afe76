"""A flagged post's record: its score, its plan so far, and what became of it."""

import time
from dataclasses import dataclass, field, fields
from enum import StrEnum
from sqlite3 import Connection
from typing import Any

import msgspec

from sparseshield.engine.decision import CascadePicture, Decision
from sparseshield.engine.plan import undecided
from sparseshield.graph.history import to_text
from sparseshield.ledger.database import fact, set_fact

ERASED_USER = "(erased)"  # stands in a plan for someone whose account has gone


class Status(StrEnum):
    PENDING = "pending"  # flagged, and not yet planned
    ACTIVE = "active"
    EXPIRED = "expired"
    REVERSED = "reversed"
    CLEARED = "cleared"  # edited into a text that is not flagged
    ERASED = "erased"


class Verdict(StrEnum):
    CONFIRMED = "confirmed"
    REVERSED = "reversed"


@dataclass(frozen=True)
class Plan:
    """The rounds so far, and how they were made."""

    decision: Decision  # without the text
    method: str  # of the last round that added users, or else of the last attempt
    fell_back: bool  # some users came from the preventive set, because planning was behind
    budget: int
    spent: int  # a shielded source counts once, whatever their audience
    shielded_sources: list[str]
    candidate_share: float  # of the author's audience, the share whose feeds we control
    seconds: float  # from the post's arrival to its first attempt
    probability: str
    seed: int
    version: str
    picture: CascadePicture | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Record:
    """A row of `decisions`, as `schema.sql` describes it. An erased one has only its id, ending and times."""

    id: int
    revision: int  # grows with every change to any record
    post_id: str
    author: str
    posted: int
    shown: int  # when the post first reached feeds
    version: int  # when this text appeared, or 0 if the format does not say
    language: str | None
    hate: float
    offensive: float | None
    detector: str
    threshold: float
    flagged_at: float
    expires_at: float
    enforced_at: float | None  # None if it has only ever been in shadow mode
    ending: str | None
    ended_at: float | None
    verdict: str | None
    judged_at: float | None
    due: float | None  # of the next attempt
    attempt_count: int
    attempted_at: float | None
    chunk: int  # the last one stored when the post was flagged
    awaits_history: bool  # the stored events have not yet been searched for earlier engagement
    text: str | None = field(repr=False)
    plan: Plan | None

    @property
    def status(self) -> Status:
        if self.ending:
            return Status(self.ending)
        return Status.EXPIRED if self.expires_at <= time.time() else Status.ACTIVE if self.plan else Status.PENDING

    @property
    def is_open(self) -> bool:
        return self.status in (Status.PENDING, Status.ACTIVE)

    @property
    def decision(self) -> Decision:
        if self.plan:
            return self.plan.decision
        return undecided(vars(self) | {"id": self.post_id, "time": self.posted, "text": None})

    def to_dict(self, *, text: bool = False) -> dict[str, Any]:
        """The keys of a line of `decisions.jsonl`, and those of the ledger."""
        about = {"id": self.id, "status": self.status.value}
        if self.status is Status.ERASED:
            return about
        plan = msgspec.to_builtins(self.plan) or dict.fromkeys(part.name for part in fields(Plan))
        decision = plan.pop("decision") or msgspec.to_builtins(self.decision) | {"outcome": None}
        del plan["picture"], decision["text"]
        own = {name: getattr(self, name) for name in ("hate", "offensive", "detector", "threshold", "verdict")}
        times = {name: wall_text(getattr(self, name)) for name in _SHOWN_TIMES}
        return about | decision | own | plan | times | ({"text": self.text} if text else {})


_SHOWN_TIMES = ("flagged_at", "expires_at", "enforced_at", "ended_at", "judged_at")
_COLUMNS = ", ".join(part.name for part in fields(Record))
_decode_plan = msgspec.json.Decoder(Plan).decode


def wall_text(seconds: float | None) -> str | None:
    return None if seconds is None else to_text(int(seconds) * 10**6)


def find(db: Connection, condition: str, *parameters: Any) -> list[Record]:
    """`condition` is SQL over the columns of `decisions`, and may end in an order and a limit."""
    query = f"SELECT {_COLUMNS} FROM decisions LEFT JOIN texts ON text_number = number WHERE {condition}"
    return [
        Record(*cells, text and text.decode(), plan and _decode_plan(plan))  # type: ignore[call-arg]
        for *cells, text, plan in db.execute(query, parameters).fetchall()
    ]


def get(db: Connection, record_id: int) -> Record | None:
    return next(iter(find(db, "id = ?", record_id)), None)


def insert(db: Connection, **values: Any) -> int:
    values["revision"] = _next_revision(db)
    statement = f"INSERT INTO decisions ({', '.join(values)}) VALUES ({', '.join('?' * len(values))})"
    return db.execute(statement, [*values.values()]).lastrowid or 0


def update(db: Connection, record_id: int, *, is_news: bool = True, **values: Any) -> None:
    """Set columns. A change that `is_news` gets a revision, and so reaches whoever follows the ledger."""
    if "plan" in values:
        plan = values["plan"]
        values |= {"plan": plan and msgspec.json.encode(plan).decode(), "outcome": plan and plan.decision.outcome.value}
    if is_news:
        values["revision"] = _next_revision(db)
    settings = ", ".join(f"{name} = ?" for name in values)
    db.execute(f"UPDATE decisions SET {settings} WHERE id = ?", [*values.values(), record_id])


def set_text(db: Connection, record_id: int, text: str | None) -> None:
    """The earlier text is overwritten where it lies."""
    own = "(SELECT text_number FROM decisions WHERE id = ?)"
    db.execute(f"UPDATE texts SET text = zeroblob(length(text)) WHERE number = {own}", (record_id,))
    number = text and db.execute("INSERT INTO texts VALUES (NULL, ?, ?)", (time.time(), text.encode())).lastrowid
    update(db, record_id, is_news=False, text_number=number)


def end(db: Connection, record_id: int, ending: Status, **values: Any) -> None:
    """The post ranks as usual for everyone again."""
    db.execute("DELETE FROM shields WHERE decision = ?", (record_id,))
    (earlier,) = db.execute("SELECT max(ended_at) FROM decisions WHERE id = ?", (record_id,)).fetchone()
    ended_at = earlier or time.time()  # a reversed post that is then edited stopped ranking last at its reversal
    update(db, record_id, ending=ending.value, ended_at=ended_at, due=None, awaits_graph=False, **values)


def _next_revision(db: Connection) -> int:
    set_fact(db, "revision", revision := fact(db, "revision", 0) + 1)
    return revision
