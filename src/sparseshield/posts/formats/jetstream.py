"""Bluesky's Jetstream, in both wire formats.

A post is dated by the earlier of its `createdAt` and the time it was seen; interactions by the time seen alone.
"""

from collections.abc import Iterable, Iterator

from msgspec import Raw, ValidationError, json

from sparseshield.posts.batch import BLOCK as BLOCK_KIND
from sparseshield.posts.batch import FOLLOW as FOLLOW_KIND
from sparseshield.posts.formats.base import (
    DamagedEventError,
    Format,
    Shape,
    Sieve,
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

_MOST_RESYNCS = 16  # the records follow their #sync at once, so only the latest matter
_FOLLOW_KINDS = {FOLLOW: FOLLOW_KIND, BLOCK: BLOCK_KIND}
_OTHER_RECORDS = "other kinds of record"
_NOTICES = "account and stream notices"


def _add_events(events: Iterable[Event], rows: Rows) -> None:
    likes, reposts = rows.likes, rows.reposts
    for event in events:
        commit = event.commit
        if commit is None:
            _add_notice(event, rows)
            continue
        collection, record, user = commit.collection, commit.record, event.did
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
        elif type(subject := record.subject) is not Link:
            raise DamagedEventError("a like or repost without its subject")
        elif author := author_of(post := subject.uri):
            via = record.via
            found += (address, author, user, post, via.uri if type(via) is Link else None, event.time_us)
        else:
            rows.ignored["likes of feeds and lists"] += 1


def _add_follow(commit: Commit, user: str, seen: int, rows: Rows) -> None:
    address, kind = f"at://{user}/{commit.collection}/{commit.rkey}", _FOLLOW_KINDS[commit.collection]
    if commit.operation == "delete":
        rows.follow(address, kind, None, user, seen)
    elif commit.record and isinstance(subject := commit.record.subject, str) and subject:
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
    resyncs = rows.resyncs

    def events() -> Iterator[Event]:
        for frame in frames:
            payload = frame.payload
            if payload and payload.did and (seen := microseconds(payload.time)) is not None:
                if not payload.collection:
                    _note_resync(payload, resyncs)
                    yield Event(payload.did, seen, None, payload.account or Account(payload.status, payload.active))
                elif not resyncs or resyncs.get(payload.did, "") != payload.rev:
                    yield Event(payload.did, seen, payload)
                elif (date := _date_of_copy(payload, seen)) is not None:
                    yield Event(payload.did, date, payload)
                else:
                    rows.ignored["old records that were sent again with their whole account"] += 1
            elif frame.type == "error" or (payload and payload.type.endswith("#info")):
                rows.ignored[_NOTICES] += 1
            else:
                raise DamagedEventError("a message without its account or time")

    _add_events(events(), rows)


def _note_resync(payload: Payload, resyncs: dict[str, str]) -> None:
    """After a `#sync`, all the account's records come again as if they were new. They have its revision."""
    if payload.sync and payload.sync.rev:
        resyncs.pop(payload.did, None)
        resyncs[payload.did] = payload.sync.rev
        if len(resyncs) > _MOST_RESYNCS:
            del resyncs[next(iter(resyncs))]


def _date_of_copy(commit: Commit, seen: int) -> int | None:
    """None to leave it out. A recent post may have been missed, so it counts as it comes."""
    date = own_date(commit.record) if commit.record else seen
    if commit.collection == POST:
        return seen if date is None or date > seen - DAY else None
    return min(date, seen) if date is not None and date > 0 else None


def _add_odd_events(events: Iterable[OddEvent], rows: Rows) -> None:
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


def _make_sieve() -> Sieve:
    from sparseshield.posts.formats._jetstream_sieve import JetstreamSieve  # Numba takes long to import

    return JetstreamSieve()


FORMAT = Format(
    "Bluesky Jetstream",
    (Shape(Event, _add_events), Shape(Frame, _add_frames), Shape(OddEvent, _add_odd_events)),
    ("time_us", "$type"),
    _make_sieve,
)
