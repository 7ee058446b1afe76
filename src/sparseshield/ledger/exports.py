"""Exports of the ledger, a page at a time, so that memory stays flat and no read holds up an erasure."""

import io
import os
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, date, datetime
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import polars as pl

from sparseshield import pseudonyms
from sparseshield.engine.case import Case, Status, Verdict
from sparseshield.engine.holdout import compare, trial_table
from sparseshield.errors import InputError
from sparseshield.ledger import statements
from sparseshield.ledger.cases import Cases
from sparseshield.ledger.database import Database
from sparseshield.ledger.history import CaseHistories
from sparseshield.ledger.restrictions import Restrictions
from sparseshield.ledger.statements import Grounds
from sparseshield.ledger.trials import Trials
from sparseshield.outputs import replacing
from sparseshield.progress import task
from sparseshield.tables.writing import write_delimited
from sparseshield.times import FOREVER, from_datetime, machine_time

_PAGE = 200
_DECISION_COLUMNS = {
    "id": pl.Int64,
    **dict.fromkeys(["status", "post_id", "author", "posted_at", "detector"], pl.String),
    **dict.fromkeys(["hate", "offensive", "threshold"], pl.Float64),
    **dict.fromkeys(["outcome", "method"], pl.String),
    "fell_back": pl.Boolean,
    **dict.fromkeys(["budget", "feeds_touched", "audience_count"], pl.Int64),
    **dict.fromkeys(["audience_share", "candidate_share", "reach", "reach_without_plan", "saved"], pl.Float64),
    **dict.fromkeys(["flagged_at", "enforced_at", "expires_at", "ended_at", "verdict", "judged_at"], pl.String),
    "users": pl.String,
    **dict.fromkeys(["among_strangers", "held_out"], pl.Boolean),
    "origin": pl.String,
    "report_count": pl.Int64,
    "everyone": pl.Boolean,
    **dict.fromkeys(["judged_by", "appeal"], pl.String),
}
_HISTORY_COLUMNS = {
    "decision": pl.Int64,
    **dict.fromkeys(["post_id", "time", "action", "moderator", "note"], pl.String),
}
_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_OTHER_SUFFIXES = (".tsv", ".parquet", ".xlsx", ".xls", ".gz", ".zst", ".zip")
_encoder = msgspec.json.Encoder()


class Format(StrEnum):
    CSV = "csv"
    JSONL = "jsonl"
    DSA = "dsa"
    VERDICTS = "verdicts"
    HISTORY = "history"
    HOLDOUT = "holdout"
    TRIALS = "trials"

    @property
    def is_table(self) -> bool:
        return self not in (Format.JSONL, Format.DSA)


class Part(NamedTuple):
    """A piece of an export."""

    content: bytes
    row_count: int


class _Period(NamedTuple):
    start: int
    end: int

    @classmethod
    def of(cls, since: date | None, before: date | None) -> "_Period":
        return cls(-FOREVER if since is None else _midnight(since), FOREVER if before is None else _midnight(before))

    def holds(self, time: int | None) -> bool:
        return time is not None and self.start <= time < self.end


def write(database: Database, out: str | os.PathLike[str], format: str | None, **options: Any) -> int:
    """Write `parts` to a file for its owner alone, and return the number of rows."""
    found = parts(database, _format_for(out, format), **options)
    row_count = 0
    with replacing(out, private=True) as file, task("Exporting") as advance:
        for part in found:
            file.write(part.content)
            row_count += part.row_count
            advance(part.row_count)
    return row_count


def _format_for(out: str | os.PathLike[str], name: str | None) -> Format:
    """Return the named format, or the one that the file's name suggests. Refuse a name that promises another."""
    suffix = Path(out).suffix.lower()
    default = Format.JSONL if suffix in _JSON_SUFFIXES else Format.CSV
    try:
        format = Format((name or default).lower())
    except ValueError:
        raise InputError(f"unknown format {name!r}; choose from {', '.join(Format)}") from None
    if format.is_table and suffix in (*_OTHER_SUFFIXES, *_JSON_SUFFIXES):
        raise InputError("this export is CSV; give it a name that ends in .csv", file=out)
    if not format.is_table and suffix in (*_OTHER_SUFFIXES, ".csv"):
        raise InputError("this export is JSON lines; give it a name that ends in .jsonl", file=out)
    return format


def parts(
    database: Database, format: Format, *, text: bool, since: date | None, before: date | None, grounds: Grounds | None
) -> Iterator[Part]:
    """Return the export's bytes. The options are checked at once, and the ledger is read as the parts are asked for."""
    if (format is Format.DSA) != (grounds is not None):
        raise InputError("the dsa format needs grounds, with a clause and an explanation, and no other takes them")
    if text and format is Format.DSA:
        raise InputError("statements of reasons never hold a post's text")
    if format in (Format.HOLDOUT, Format.TRIALS):
        return _holdout_parts(database, format, _Period.of(since, before))
    if format is Format.HISTORY:
        return _history_parts(database, _Period.of(since, before))
    if grounds:
        return _statement_parts(database, grounds, _Period.of(since, before))
    return _decision_parts(pages(database, format, since, before), format, text=text)


def _decision_parts(pages: Iterator[list[Case]], format: Format, *, text: bool) -> Iterator[Part]:
    for number, page in enumerate(pages):
        if format is Format.JSONL:
            decisions = [case.to_dict(machine_time(), text=text, for_moderator=True) for case in page]
            yield Part(_encoder.encode_lines(decisions), len(page))
        else:
            frame = table_of(page, text=text) if format is Format.CSV else _labelled(page)
            yield _as_csv(frame, with_header=number == 0)


def _holdout_parts(database: Database, format: Format, period: _Period) -> Iterator[Part]:
    trials = Trials(database.reader).by_decision()
    trials = {decision: trial for decision, trial in trials.items() if period.holds(trial.started_at)}
    frame = trial_table(trials) if format is Format.TRIALS else pl.DataFrame([compare(list(trials.values())).to_dict()])
    yield _as_csv(frame, with_header=True)


def _statement_parts(database: Database, grounds: Grounds, period: _Period) -> Iterator[Part]:
    shared = grounds.fields()
    after = 0
    while page := Restrictions(database.reader).find(f"number > ? ORDER BY number LIMIT {_PAGE}", after):
        after = page[-1].number or 0
        if found := [statements.statement(own) | shared for own in page if period.holds(own.started_at)]:
            yield Part(_encoder.encode_lines(found), len(found))


def _history_parts(database: Database, period: _Period) -> Iterator[Part]:
    yield _as_csv(pl.DataFrame(schema=_HISTORY_COLUMNS), with_header=True)
    after = 0
    while page := CaseHistories(database.reader).following(after, _PAGE):
        after = page[-1].number
        if rows := [row.entry.to_dict() | {"post_id": row.post_id} for row in page if period.holds(row.entry.time)]:
            frame = pl.from_dicts(rows, _HISTORY_COLUMNS)
            if names := pseudonyms.in_use():
                ids = names.posts(frame["post_id"]), names.users(frame["moderator"])
                frame = frame.with_columns(*ids, names.texts(frame["note"]))
            yield _as_csv(frame, with_header=False)


def _under_pseudonyms(case: Case, names: pseudonyms.Pseudonyms) -> Case:
    return replace(
        case,
        post_id=names.post(case.post_id),
        author=case.author and names.user(case.author),
        text=case.text and names.text(case.text),
        judged_by=case.judged_by and names.user(case.judged_by),
        plan=case.plan and case.plan.renamed(names.user),
    )


def _as_csv(frame: pl.DataFrame, *, with_header: bool) -> Part:
    file = io.BytesIO()
    write_delimited(frame, file, ",", with_header=with_header)
    return Part(file.getvalue(), frame.height)


def pages(database: Database, format: Format, since: date | None, before: date | None) -> Iterator[list[Case]]:
    """Yield the decisions that were there at the start, by id, each as it is when it is read.

    The first page is empty, so that an export without rows still gets its header. No other is.
    """
    period = _Period.of(since, before)
    condition = f"id BETWEEN ? AND ? AND ending IS NOT '{Status.ERASED}'"
    if format is Format.VERDICTS:
        condition += " AND verdict IS NOT NULL"

    def is_wanted(case: Case) -> bool:
        if format is Format.VERDICTS:
            return bool(case.text) and period.holds(case.judged_at)
        return period.holds(case.flagged_at)

    (last,) = database.reader.execute("SELECT coalesce(max(id), 0) FROM decisions").fetchone()
    names = pseudonyms.in_use()
    yield []
    next_id = "SELECT min(id) FROM decisions WHERE id >= ? AND id <= ?"
    first = 0
    while first := database.reader.execute(next_id, (first, last)).fetchone()[0]:
        found = Cases(database.reader).find(f"{condition} ORDER BY id", first, min(first + _PAGE - 1, last))
        if page := list(filter(is_wanted, found)):
            yield [_under_pseudonyms(case, names) for case in page] if names else page
        first += _PAGE


def table_of(page: list[Case], *, text: bool) -> pl.DataFrame:
    """Return the rows of the CSV export. `users` is a JSON list, since an id may hold any separator."""
    schema = _DECISION_COLUMNS | ({"text": pl.String} if text else {})
    rows = []
    for case in page:
        own = case.to_dict(machine_time(), text=text, for_moderator=True)
        own |= (own["estimate"] or {}) | {"users": _encoder.encode(own["users"]).decode()}
        rows.append([own.get(name) for name in schema])
    return pl.DataFrame(rows, schema, orient="row")


def _labelled(page: list[Case]) -> pl.DataFrame:
    rows = [(case.text, int(case.verdict == Verdict.CONFIRMED)) for case in page]
    return pl.DataFrame(rows, {"text": pl.String, "label": pl.Int8}, orient="row")


def _midnight(day: date) -> int:
    return from_datetime(datetime(day.year, day.month, day.day, tzinfo=UTC))
