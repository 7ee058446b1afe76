"""Mastodon statuses: bare, or in the envelopes of its WebSocket, its server-sent events and its webhooks."""

import html
import re
from collections.abc import Iterable

import msgspec

from sparseshield.posts.formats.base import (
    Count,
    DamagedEventError,
    Format,
    Id,
    Shape,
    Struct,
    microseconds,
    profile_reader,
)
from sparseshield.posts.rows import DetailRows, Rows

_SHOWN_TO_ALL = ("public", "unlisted")
_BREAK = re.compile(r"<(?:br\b[^>]*+>?|/(?:p|li|blockquote|pre|div|h\d)>)")
_TAG = re.compile(r"<[^ ][^>]*+>?")  # leaves no space, because links are split into spans


class Account(Struct):
    id: Id


class Attachment(Struct):
    description: str | None = None


class Quote(Struct):
    quoted_status: "Status | None" = None
    quoted_status_id: str | None = None


class Status(Struct):
    id: Id
    account: Account
    content: str | None = None
    spoiler_text: str | None = None
    visibility: str = "public"
    created_at: str | None = None
    edited_at: str | None = None
    language: str | None = None
    in_reply_to_id: str | None = None
    in_reply_to_account_id: str | None = None
    mentions: list[Account] | None = None
    media_attachments: list[Attachment] | None = None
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
    """Where a status or its envelope holds them."""

    account: Profile | None = None
    reblog: "Profiles | None" = None
    quote: "Profiles | None" = None
    quoted_status: "Profiles | None" = None
    object: "Profiles | None" = None
    payload: str | None = None


_decode_status = msgspec.json.Decoder(Status).decode


def html_to_text(content: str) -> str:
    r"""
    >>> html_to_text('<p>one</p><p><a href="x">#<span>two</span></a> &lt;3</p>')
    'one\n#two <3'
    """
    return html.unescape(_TAG.sub("", _BREAK.sub("\n", content))).strip()


def _add_statuses(statuses: Iterable[Status], rows: Rows) -> None:
    for status in statuses:
        _add_status(status, rows)


def _add_status(status: Status, rows: Rows, *, is_edit: bool = False) -> None:
    original = status.reblog
    if status.visibility not in _SHOWN_TO_ALL or (original and original.visibility not in _SHOWN_TO_ALL):
        rows.make_private(status.id, status.account.id, microseconds(status.edited_at))
        return
    post, user, time, language = status.id, status.account.id, microseconds(status.created_at), status.language
    if original:
        _add_status(original, rows)
        rows.interaction(post, "repost", original.account.id, user, original.id, time, original.language)
        return
    if status.content is None:
        raise DamagedEventError("a status without content")
    edited = microseconds(status.edited_at) or ((time or 0) if is_edit else None)
    rows.post(post, user, time, edited, _text(status) if rows.text else None, language)
    answered, quoted = status.in_reply_to_account_id, None
    if status.in_reply_to_id:
        rows.interaction(post, "reply", answered or None, user, status.in_reply_to_id, time, language)
    if quote := status.quote:
        if (original := quote.quoted_status) and original.visibility in _SHOWN_TO_ALL:
            _add_status(original, rows)
            quoted = original.account.id
            rows.interaction(post, "quote", quoted, user, original.id, time, language)
        elif quote.quoted_status_id:
            rows.interaction(post, "quote", None, user, quote.quoted_status_id, time, language)
    for mention in status.mentions or ():
        if mention.id not in (answered, quoted):
            rows.interaction(post, "mention", mention.id, user, None, time, language)


def _text(status: Status) -> str:
    descriptions = [attachment.description for attachment in status.media_attachments or ()]
    return "\n".join(filter(None, [status.spoiler_text, html_to_text(status.content or ""), *descriptions]))


def _add_envelopes(envelopes: Iterable[Envelope], rows: Rows) -> None:
    for envelope in envelopes:
        if envelope.payload is None and not envelope.object and envelope.event != "filters_changed":
            raise DamagedEventError("an event without a payload")  # a forum's own objects have an `event` too
        is_edit = envelope.event in ("status.update", "status.updated")
        if is_edit or envelope.event in ("update", "status.created"):
            _add_status(_decode_status(envelope.payload or envelope.object), rows, is_edit=is_edit)
        elif envelope.event != "delete":
            rows.ignored["notifications and stream notices"] += 1
        elif envelope.payload:
            rows.remove(envelope.payload, None)
        else:
            raise DamagedEventError("a delete without an id")


def _add_profiles(view: Profiles, details: DetailRows) -> None:
    if user := view.account:
        counts = user.statuses_count, None, user.followers_count, user.following_count, None
        details.profiles += (user.id, None, user.acct, microseconds(user.created_at), *counts)
    for inner in view.reblog, view.quote, view.quoted_status, view.object:
        if inner:
            _add_profiles(inner, details)
    if view.payload:
        _read_profiles(view.payload.encode(), details)


_read_profiles = profile_reader(Profiles, _add_profiles)
FORMAT = Format(
    "Mastodon",
    (Shape(Status, _add_statuses, _read_profiles), Shape(Envelope, _add_envelopes, _read_profiles)),
    ("visibility", "reblog", "acct", "payload"),
)
