"""Mastodon statuses: bare, or in the envelopes of its WebSocket, its server-sent events and its webhooks."""

from collections.abc import Iterable

import msgspec

from sparseshield.posts.formats.base import (
    Count,
    DamagedEventError,
    Format,
    Id,
    Shape,
    Struct,
    html_to_text,
    microseconds,
    profile_reader,
)
from sparseshield.posts.rows import DetailRows, Rows

_SHOWN_TO_ALL = ("public", "unlisted")
Number = Id | int  # Mastodon.py turns ids into numbers


class Account(Struct):
    id: Number


class Author(Account):
    acct: str | None = None
    url: str | None = None


class Attachment(Struct):
    description: str | None = None


class Card(Struct):
    title: str | None = None
    description: str | None = None


class Option(Struct):
    title: str | None = None


class Poll(Struct):
    options: list[Option] | None = None


class Quote(Struct):
    quoted_status: "Status | None" = None
    quoted_status_id: str | int | None = None


class Status(Struct):
    id: Number
    account: Author
    uri: str | None = None
    content: str | None = None
    spoiler_text: str | None = None
    visibility: str = "public"
    created_at: str | None = None
    edited_at: str | None = None
    language: str | None = None
    in_reply_to_id: str | int | None = None
    in_reply_to_account_id: str | int | None = None
    mentions: list[Account] | None = None
    media_attachments: list[Attachment] | None = None
    card: Card | None = None
    poll: Poll | None = None
    tags: msgspec.Raw = msgspec.Raw()
    reblog: "Status | None" = None
    quote: Quote | None = None


class Envelope(Struct):
    event: str
    payload: str | None = None  # JSON inside a string, or the id of a deleted status
    object: msgspec.Raw = msgspec.Raw()


class Profile(Account):
    acct: str | None = None
    created_at: str | None = None
    statuses_count: Count = None
    followers_count: Count = None
    following_count: Count = None


class Profiles(Struct):
    """The parts of a status or its envelope that lead to profiles."""

    account: Profile | None = None
    reblog: "Profiles | None" = None
    quote: "Profiles | None" = None
    quoted_status: "Profiles | None" = None
    object: "Profiles | None" = None
    payload: str | None = None


_decode_status = msgspec.json.Decoder(Status).decode


def add_statuses(statuses: Iterable[Status], rows: Rows, *, is_edit: bool = False) -> None:
    servers = rows.servers
    suffix = ""
    for status in statuses:
        if servers:
            author = status.account
            servers.note(author.acct, author.url or (None if status.reblog else status.uri), status.tags)
            suffix = servers.suffix
            if rows.details:
                rows.details.id_suffix = suffix
        _add_status(status, rows, suffix, is_edit=is_edit)


def is_public(status: Status) -> bool:
    return status.visibility in _SHOWN_TO_ALL


def _add_status(status: Status, rows: Rows, server: str, *, is_edit: bool = False) -> None:
    """Add a status and any status inside it. Every id gets `server` as its ending."""
    post = f"{status.id}{server}"
    user = f"{status.account.id}{server}"
    original = status.reblog
    if not is_public(status) or (original and not is_public(original)):
        rows.make_private(post, user, microseconds(status.edited_at))
        return
    time = microseconds(status.created_at)
    if original:
        _add_status(original, rows, server)
        source = f"{original.account.id}{server}"
        rows.interaction(post, "repost", source, user, f"{original.id}{server}", time, original.language)
        return
    if status.content is None:
        raise DamagedEventError("a status without content")
    edited = microseconds(status.edited_at)
    if edited is None and is_edit:
        edited = time or 0
    language = status.language
    rows.post(post, user, time, edited, _text_of(status) if rows.text else None, language)
    if rows.extras.context:
        rows.locate(_home_of(status.account), None)

    answered = status.in_reply_to_account_id
    if status.in_reply_to_id:
        parent_author = f"{answered}{server}" if answered else None
        rows.interaction(post, "reply", parent_author, user, f"{status.in_reply_to_id}{server}", time, language)
    quoted = None
    if quote := status.quote:
        original = quote.quoted_status
        if original and is_public(original):
            _add_status(original, rows, server)
            quoted = original.account.id
            rows.interaction(post, "quote", f"{quoted}{server}", user, f"{original.id}{server}", time, language)
        elif quote.quoted_status_id:
            rows.interaction(post, "quote", None, user, f"{quote.quoted_status_id}{server}", time, language)
    for mention in status.mentions or ():
        if mention.id not in (answered, quoted):
            rows.interaction(post, "mention", f"{mention.id}{server}", user, None, time, language)


def _home_of(author: Author) -> str:
    """Return the author's server. A local account's `acct` leaves it out."""
    _, _, server = (author.acct or "").partition("@")
    return server.lower() or (author.url or "").partition("://")[2].partition("/")[0].lower()


def _text_of(status: Status) -> str:
    """Join all the text that readers are shown."""
    parts = [status.spoiler_text, html_to_text(status.content or "")]
    if status.poll:
        parts += [option.title for option in status.poll.options or ()]
    if status.media_attachments:
        parts += [attachment.description for attachment in status.media_attachments]
    if card := status.card:
        parts += (card.title, card.description)
    return "\n".join(filter(None, parts))


def add_envelopes(envelopes: Iterable[Envelope], rows: Rows) -> None:
    for envelope in envelopes:
        if envelope.payload is None and not envelope.object and envelope.event != "filters_changed":
            raise DamagedEventError("an event without a payload")  # a forum's own objects have an `event` too
        is_edit = envelope.event in ("status.update", "status.updated")
        if is_edit or envelope.event in ("update", "status.created"):
            add_statuses([_decode_status(envelope.payload or envelope.object)], rows, is_edit=is_edit)
        elif envelope.event != "delete":
            rows.ignored["notifications and stream notices"] += 1
        elif envelope.payload:
            rows.remove(envelope.payload + (rows.servers.suffix if rows.servers else ""), None)
        else:
            raise DamagedEventError("a delete without an id")


def _add_profiles(view: Profiles, details: DetailRows) -> None:
    if user := view.account:
        counts = user.statuses_count, None, user.followers_count, user.following_count, None
        details.profiles += (f"{user.id}{details.id_suffix}", None, user.acct, microseconds(user.created_at), *counts)
    for inner in view.reblog, view.quote, view.quoted_status, view.object:
        if inner:
            _add_profiles(inner, details)
    if view.payload:
        _read_profiles(view.payload.encode(), details)


_read_profiles = profile_reader(Profiles, _add_profiles)
FORMAT = Format(
    "Mastodon",
    (Shape(Status, add_statuses, _read_profiles), Shape(Envelope, add_envelopes, _read_profiles)),
    ("visibility", "reblog", "acct", "payload"),
)
