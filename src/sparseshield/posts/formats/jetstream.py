"""Bluesky's Jetstream, in both wire formats.

A post is dated by the earlier of its `createdAt` and the time it was seen; interactions by the time seen alone.
"""

from collections.abc import Iterable, Iterator

from msgspec import Raw, ValidationError, json

from sparseshield.posts.batch import BLOCK as BLOCK_KIND
from sparseshield.posts.batch import FOLLOW as FOLLOW_KIND
from sparseshield.posts.formats.base import (
    DamagedEventError,
    FastPath,
    Format,
    Shape,
    microseconds,
)
from sparseshield.posts.formats.bluesky_posts import add_post, author_of, own_date, read_record
from sparseshield.posts.formats.jetstream_records import (
    BLOCK,
    FOLLOW,
    LIKE,
    POST,
    REPOST,
    Account,
    Commit,
    Event,
    Frame,
    Link,
    OddEvent,
    Payload,
    Record,
)
from sparseshield.posts.rows import Rows
from sparseshield.times import DAY

_MAX_RESYNCS = 16  # the records follow their #sync at once, so only the latest matter
_FOLLOW_KINDS = {FOLLOW: FOLLOW_KIND, BLOCK: BLOCK_KIND}
_OTHER_RECORDS = "other kinds of record"
_NOTICES = "account and stream notices"


def _add_events(events: Iterable[Event], rows: Rows) -> None:
    # Nearly every event of an archive passes through this loop, so it calls as few functions as it can.
    likes = rows.likes
    reposts = rows.reposts
    for event in events:
        commit = event.commit
        if commit is None:
            _add_notice(event, rows)
            continue
        collection = commit.collection
        record = commit.record
        user = event.did
        if collection == LIKE:
            found = likes
        elif collection == REPOST:
            found = reposts
        elif collection in _FOLLOW_KINDS:
            _add_follow(commit, user, event.time_us, rows)
            continue
        elif collection != POST:
            rows.ignored[_OTHER_RECORDS] += 1
            continue
        address = f"at://{user}/{collection}/{commit.rkey}"
        if record is None:
            if commit.operation != "delete":
                raise DamagedEventError("a commit without its record")
            rows.remove(address, event.time_us)
        elif collection == POST:
            add_post(address, user, event.time_us, commit.operation == "update", record, rows)
        else:
            subject = record.subject
            if type(subject) is not Link:
                raise DamagedEventError("a like or repost without its subject")
            author = author_of(subject.uri)
            if author:
                via = record.via
                found += (address, author, user, subject.uri, via.uri if type(via) is Link else None, event.time_us)
            else:
                rows.ignored["likes of feeds and lists"] += 1


def _add_follow(commit: Commit, user: str, seen: int, rows: Rows) -> None:
    address = f"at://{user}/{commit.collection}/{commit.rkey}"
    kind = _FOLLOW_KINDS[commit.collection]
    subject = commit.record.subject if commit.record else None
    if commit.operation == "delete":
        rows.follow(address, kind, None, user, seen)
    elif subject and isinstance(subject, str):
        rows.follow(address, kind, subject, user, seen)
    else:
        raise DamagedEventError("a follow or block without its subject")


def _add_notice(event: Event, rows: Rows) -> None:
    account = event.account
    if rows.details and account and (account.status or account.active is not None):
        status = "active" if account.active else account.status or "inactive"
        rows.details.account_events += (event.did, event.time_us, status)
    if account and account.status == "deleted":  # every other status can be reversed
        rows.remove_account(event.did, event.time_us)
    else:
        rows.ignored[_NOTICES] += 1


def _add_frames(frames: Iterable[Frame], rows: Rows) -> None:
    _add_events(_as_version_1(frames, rows), rows)


def _as_version_1(frames: Iterable[Frame], rows: Rows) -> Iterator[Event]:
    resyncs = rows.resyncs
    for frame in frames:
        payload = frame.payload
        seen = microseconds(payload.time) if payload and payload.did else None
        if payload is None or seen is None:
            if frame.type != "error" and not (payload and payload.type.endswith("#info")):
                raise DamagedEventError("a message without its account or time")
            rows.ignored[_NOTICES] += 1
        elif not payload.collection:
            _note_resync(payload, resyncs)
            yield Event(payload.did, seen, None, payload.account or Account(payload.status, payload.active))
        elif not resyncs or resyncs.get(payload.did, "") != payload.rev:
            yield Event(payload.did, seen, payload)
        elif (date := _date_of_copy(payload, seen)) is not None:
            yield Event(payload.did, date, payload)
        else:
            rows.ignored["old records that were sent again with their whole account"] += 1


def _note_resync(payload: Payload, resyncs: dict[str, str]) -> None:
    """Remember the revision of a `#sync`. All the account's records then come again with it, as if they were new."""
    if payload.sync and payload.sync.rev:
        resyncs.pop(payload.did, None)
        resyncs[payload.did] = payload.sync.rev
        if len(resyncs) > _MAX_RESYNCS:
            del resyncs[next(iter(resyncs))]


def _date_of_copy(commit: Commit, seen: int) -> int | None:
    """Date a record that is sent again, or return None to leave it out.

    A recent post may have been missed the first time, so it counts as it comes.
    """
    date = own_date(commit.record) if commit.record else seen
    if commit.collection == POST:
        return seen if date is None or date > seen - DAY else None
    return min(date, seen) if date is not None and date > 0 else None


def _add_odd_events(events: Iterable[OddEvent], rows: Rows) -> None:
    """Add events whose records have fields of unexpected types, without those fields."""
    for event in events:
        odd = event.commit or event.payload
        if odd and odd.collection not in (POST, REPOST, LIKE, *_FOLLOW_KINDS):
            rows.ignored[_OTHER_RECORDS] += 1
            continue
        if not odd or not odd.record or _is_usual(odd.record):  # which hands the stream back to the quicker shapes
            raise DamagedEventError("not a Jetstream event")
        parts = odd.operation, odd.collection, odd.rkey, read_record(odd.record)
        if payload := event.payload:
            _add_frames([Frame("message", Payload(*parts, did=payload.did, time=payload.time, rev=payload.rev))], rows)
        elif event.did and event.time_us is not None:
            _add_events([Event(event.did, event.time_us, Commit(*parts))], rows)
        else:
            raise DamagedEventError("a message without its account or time")


def _is_usual(record: Raw) -> bool:
    try:
        json.decode(record, type=Record, strict=False)
    except ValidationError:
        return False
    return True


def _make_fast_path() -> FastPath:
    from sparseshield.posts.formats._jetstream_fast_path import JetstreamFastPath  # Numba takes long to import

    return JetstreamFastPath()


FORMAT = Format(
    "Bluesky Jetstream",
    (Shape(Event, _add_events), Shape(Frame, _add_frames), Shape(OddEvent, _add_odd_events)),
    ("time_us", "$type"),
    _make_fast_path,
)
