"""Bluesky's Jetstream, in both wire formats.

A post is dated by the earlier of its `createdAt` and the time it was seen; interactions by the time seen alone.
"""

from collections.abc import Iterable, Iterator

from sparseshield.posts.batch import BLOCK as BLOCK_KIND
from sparseshield.posts.batch import FOLLOW as FOLLOW_KIND
from sparseshield.posts.formats.base import (
    DamagedEventError,
    Format,
    Shape,
    Sieve,
    microseconds,
)
from sparseshield.posts.formats.jetstream_records import (
    BLOCK,
    FOLLOW,
    LIKE,
    POST,
    REPOST,
    Account,
    Commit,
    Embed,
    Event,
    ForeignEvent,
    Frame,
    Link,
    Record,
)
from sparseshield.posts.rows import Rows

_POST_SEGMENT = f"/{POST}/"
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
            _add_post(address, user, event.time_us, commit.operation == "update", record, rows)
        elif type(subject := record.subject) is not Link:
            raise DamagedEventError("a like or repost without its subject")
        elif author := _author(post := subject.uri):
            via = record.via
            found += (address, author, user, post, via and via.uri, event.time_us)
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


def _author(address: str) -> str:
    """The author in a post's address; empty for the address of anything else."""
    end = address.find(_POST_SEGMENT)
    return address[5:end] if end > 0 else ""


def _add_notice(event: Event, rows: Rows) -> None:
    account = event.account
    if rows.details and account and (account.status or account.active is not None):
        status = "active" if account.active else account.status or "inactive"
        rows.details.account_events += (event.did, event.time_us, status)
    if account and account.status == "deleted":  # every other status can be reversed
        rows.remove_account(event.did, event.time_us)
    else:
        rows.ignored[_NOTICES] += 1


def _add_post(address: str, user: str, seen: int, is_edit: bool, record: Record, rows: Rows) -> None:
    try:
        time = min(microseconds(record.created_at) or seen, seen)
    except DamagedEventError:  # the client wrote it, and the post is out there all the same
        time = seen
    language = record.langs[0] if record.langs else None
    embed = record.embed
    text = _with_descriptions(record.text, embed.media or embed) if embed and rows.text else record.text
    rows.post(address, user, time, seen if is_edit else None, text, language, seen)
    if rows.details:
        rows.details.links += (address, seen, *_link_counts(record))
    answered = quoted = ""
    if record.reply and (answered := _author(parent := record.reply.parent.uri)):
        rows.interaction(address, "reply", answered, user, parent, seen, language)
    if (
        embed
        and embed.record
        and (original := (embed.record.record or embed.record).uri)
        and (quoted := _author(original))
    ):
        rows.interaction(address, "quote", quoted, user, original, seen, language)
    for facet in record.facets or ():
        for feature in facet.features:
            if feature.did and feature.did not in (answered, quoted):
                rows.interaction(address, "mention", feature.did, user, None, seen, language)


def _link_counts(record: Record) -> tuple[int, int]:
    """Links and hashtags. The text shows a link cut short, or not at all when it has a card."""
    features = [feature for facet in record.facets or () for feature in facet.features]
    has_card = bool(record.embed and (record.embed.media or record.embed).external)
    return sum(bool(feature.uri) for feature in features) or int(has_card), sum(
        bool(feature.tag) for feature in features
    )


def _with_descriptions(text: str, media: Embed) -> str:
    return "\n".join(filter(None, [text, media.alt, *(image.alt for image in media.images or ())]))


def _add_frames(frames: Iterable[Frame], rows: Rows) -> None:
    def events() -> Iterator[Event]:
        for frame in frames:
            payload = frame.payload
            if payload and payload.did and (seen := microseconds(payload.time)) is not None:
                if payload.collection:
                    yield Event(payload.did, seen, payload)
                else:
                    yield Event(payload.did, seen, None, payload.account or Account(payload.status, payload.active))
            elif frame.type == "error" or (payload and payload.type.endswith("#info")):
                rows.ignored[_NOTICES] += 1
            else:
                raise DamagedEventError("a message without its account or time")

    _add_events(events(), rows)


def _ignore_foreign(events: Iterable[ForeignEvent], rows: Rows) -> None:
    for event in events:
        commit = event.commit or event.payload
        if commit is None or commit.collection in (POST, REPOST, LIKE, *_FOLLOW_KINDS):
            raise DamagedEventError("not a Jetstream event")
        rows.ignored[_OTHER_RECORDS] += 1


def _make_sieve() -> Sieve:
    from sparseshield.posts.formats._jetstream_sieve import JetstreamSieve  # Numba takes long to import

    return JetstreamSieve()


FORMAT = Format(
    "Bluesky Jetstream",
    (Shape(Event, _add_events), Shape(Frame, _add_frames), Shape(ForeignEvent, _ignore_foreign)),
    ("time_us", "$type"),
    _make_sieve,
)
