"""Exports of the ledger, a page at a time, so that memory stays flat and no read holds up an erasure."""

import io
import os
from collections.abc import Callable, Iterator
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
from sparseshield.ledger.history import History
from sparseshield.ledger.restrictions import Restrictions
from sparseshield.ledger.statements import Grounds
from sparseshield.ledger.trials import Trials
from sparseshield.outputs import replacing
from sparseshield.progress import task
from sparseshield.tables.writing import write_delimited
from sparseshield.times import FOREVER, from_datetime, machine_time

_PAGE = 200
_COLUMNS = {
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
_HISTORY = {"decision": pl.Int64, **dict.fromkeys(["post_id", "time", "action", "moderator", "note"], pl.String)}
_LINES = (".jsonl", ".ndjson", ".json")
_OTHER_KINDS = (".tsv", ".parquet", ".xlsx", ".xls", ".gz", ".zst", ".zip")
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
    content: bytes
    row_count: int


# For each format: which rows of `decisions` it can use, and when each happened, or None to leave it out.
_SCOPES: dict[Format, tuple[str, Callable[[Case], int | None]]] = {
    Format.CSV: ("true", lambda case: case.flagged_at),
    Format.JSONL: ("true", lambda case: case.flagged_at),
    Format.VERDICTS: ("verdict IS NOT NULL", lambda case: case.judged_at if case.text else None),
}


def write(database: Database, out: str | os.PathLike[str], format: str | None, **options: Any) -> int:
    """Write `parts` to a file for its owner alone, and return the number of rows."""
    suffix, row_count = Path(out).suffix.lower(), 0
    try:
        kind = Format((format or ("jsonl" if suffix in _LINES else "csv")).lower())
    except ValueError:
        raise InputError(f"unknown format {format!r}; choose from {', '.join(Format)}") from None
    if suffix in (*_OTHER_KINDS, *(_LINES if kind.is_table else [".csv"])):
        content, fitting = ("CSV", ".csv") if kind.is_table else ("JSON lines", ".jsonl")
        raise InputError(f"this export is {content}; give it a name that ends in {fitting}", file=out)
    found = parts(database, kind, **options)
    with replacing(out, private=True) as file, task("Exporting") as advance:
        for part in found:
            file.write(part.content)
            row_count += part.row_count
            advance(part.row_count)
    return row_count


def parts(
    database: Database, format: Format, *, text: bool, since: date | None, before: date | None, grounds: Grounds | None
) -> Iterator[Part]:
    """The export's bytes. The options are checked at once, and the ledger is read as the parts are asked for."""
    if (format is Format.DSA) != (grounds is not None):
        raise InputError("the dsa format needs grounds, with a clause and an explanation, and no other takes them")
    if text and format is Format.DSA:
        raise InputError("statements of reasons never hold a post's text")
    if format in (Format.HOLDOUT, Format.TRIALS):
        return _holdout_parts(database, format, _midnight(since, -FOREVER), _midnight(before, FOREVER))
    if format is Format.HISTORY:
        return _history_parts(database, _midnight(since, -FOREVER), _midnight(before, FOREVER))
    if grounds:
        return _statement_parts(database, grounds, _midnight(since, -FOREVER), _midnight(before, FOREVER))

    def encoded(page: list[Case], is_first: bool) -> bytes:
        if format is Format.JSONL:
            return _encoder.encode_lines([case.to_dict(machine_time(), text=text, for_moderator=True) for case in page])
        frame = table_of(page, text=text) if format is Format.CSV else _labelled(page)
        return _as_csv(frame, with_header=is_first).content

    found = enumerate(pages(database, format, since, before))
    return (Part(encoded(page, number == 0), len(page)) for number, page in found)


def _holdout_parts(database: Database, format: Format, start: int, end: int) -> Iterator[Part]:
    trials = Trials(database.reader).by_decision()
    trials = {decision: trial for decision, trial in trials.items() if start <= trial.started_at < end}
    frame = trial_table(trials) if format is Format.TRIALS else pl.DataFrame([compare(list(trials.values())).to_dict()])
    yield _as_csv(frame, with_header=True)


def _statement_parts(database: Database, grounds: Grounds, start: int, end: int) -> Iterator[Part]:
    shared, after = grounds.fields(), 0
    while page := Restrictions(database.reader).find(f"number > ? ORDER BY number LIMIT {_PAGE}", after):
        after = page[-1].number or 0
        if found := [statements.statement(own) | shared for own in page if start <= own.started_at < end]:
            yield Part(_encoder.encode_lines(found), len(found))


def _history_parts(database: Database, start: int, end: int) -> Iterator[Part]:
    yield _as_csv(pl.DataFrame(schema=_HISTORY), with_header=True)
    after = 0
    while page := History(database.reader).following(after, _PAGE):
        after = page[-1][0]
        if rows := [entry.to_dict() | {"post_id": post} for _, post, entry in page if start <= entry.time < end]:
            frame = pl.from_dicts(rows, _HISTORY)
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
    write_delimited(frame, file := io.BytesIO(), ",", with_header=with_header)
    return Part(file.getvalue(), frame.height)


def pages(database: Database, format: Format, since: date | None, before: date | None) -> Iterator[list[Case]]:
    """The decisions that were there at the start, by id, each as it stands when it is read. Only the first is empty."""
    (condition, moment), start, end = _SCOPES[format], _midnight(since, -FOREVER), _midnight(before, FOREVER)
    (last,) = database.reader.execute("SELECT coalesce(max(id), 0) FROM decisions").fetchone()
    names = pseudonyms.in_use()
    yield []
    first, following = 0, "SELECT min(id) FROM decisions WHERE id >= ? AND id <= ?"
    while first := database.reader.execute(following, (first, last)).fetchone()[0]:
        rest = f"id BETWEEN ? AND ? AND ending IS NOT '{Status.ERASED}' AND {condition} ORDER BY id"
        found = Cases(database.reader).find(rest, first, min(first + _PAGE - 1, last))
        if page := [case for case in found if (time := moment(case)) is not None and start <= time < end]:
            yield [_under_pseudonyms(case, names) for case in page] if names else page
        first += _PAGE


def table_of(page: list[Case], *, text: bool) -> pl.DataFrame:
    """`users` is a JSON list, since an id may hold any separator."""
    schema, rows = _COLUMNS | ({"text": pl.String} if text else {}), []
    for case in page:
        own = case.to_dict(machine_time(), text=text, for_moderator=True)
        own |= (own["estimate"] or {}) | {"users": _encoder.encode(own["users"]).decode()}
        rows.append([own.get(name) for name in schema])
    return pl.DataFrame(rows, schema, orient="row")


def _labelled(page: list[Case]) -> pl.DataFrame:
    rows = [(case.text, int(case.verdict == Verdict.CONFIRMED)) for case in page]
    return pl.DataFrame(rows, {"text": pl.String, "label": pl.Int8}, orient="row")


def _midnight(day: date | None, default: int) -> int:
    return default if day is None else from_datetime(datetime(day.year, day.month, day.day, tzinfo=UTC))
