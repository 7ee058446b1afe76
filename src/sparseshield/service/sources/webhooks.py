"""Sources that call us: the signed webhooks of Discourse and of Mastodon."""

import hmac
from collections.abc import Mapping
from typing import NamedTuple

import msgspec
from msgspec import Raw, Struct

from sparseshield.engine.history import Report
from sparseshield.errors import InputError
from sparseshield.posts import PostBatch
from sparseshield.posts.formats import discourse, mastodon
from sparseshield.posts.formats.base import DamagedEventError
from sparseshield.posts.rows import Rows
from sparseshield.service.sources.credentials import read_credential
from sparseshield.service.sources.settings import Discourse, Webhook
from sparseshield.times import machine_time

_OTHER_EVENTS = "webhooks of other kinds"
_MAX_CATEGORY_CHARACTERS = 100


class Received(NamedTuple):
    """What one webhook brought, and how many of its events were not used, by cause."""

    events: PostBatch
    reported: list[Report]
    unused: dict[str, int]


class Reviewable(Struct):
    type: str = ""
    post_id: int | None = None
    target_id: int | None = None
    category_id: int | None = None  # a private message has none


class DiscourseBody(Struct):
    """The body of a Discourse webhook. It has one of these keys, which names the type of event."""

    post: Raw = Raw()
    like: Raw = Raw()
    reviewable: Raw = Raw()
    user: Raw = Raw()


class MastodonReport(Struct):
    category: str | None = None
    statuses: list[mastodon.Status] = []


class Receiver:
    """Checks and decodes one source's webhooks. Raises `InputError` at once if the secret cannot be read."""

    def __init__(self, source: Webhook) -> None:
        self._source = source
        self.signature_header = "X-Discourse-Event-Signature" if isinstance(source, Discourse) else "X-Hub-Signature"
        self._secret()

    def is_signed(self, body: bytes, headers: Mapping[str, str]) -> bool:
        expected = f"sha256={hmac.digest(self._secret(), body, 'sha256').hex()}"
        return hmac.compare_digest(expected.encode(), headers.get(self.signature_header, "").encode())

    def decode(self, body: bytes, headers: Mapping[str, str]) -> Received:
        rows = Rows()
        try:
            if isinstance(self._source, Discourse):
                reported = _from_discourse(body, headers.get("X-Discourse-Event", ""), rows)
            else:
                reported = _from_mastodon(body, rows)
        except (msgspec.DecodeError, DamagedEventError, UnicodeDecodeError, RecursionError) as error:
            raise InputError(f"the body is not what a {self._source.kind} source is sent: {error}") from None
        return Received(rows.take(), reported, dict(+rows.ignored))

    def _secret(self) -> bytes:
        source = self._source
        return read_credential("secret", f"source {source.label}", source.secret_env, source.secret_file).encode()


def _from_discourse(body: bytes, event: str, rows: Rows) -> list[Report]:
    parts = msgspec.json.decode(body, type=DiscourseBody)
    if parts.post and event in ("post_created", "post_edited", "post_recovered", "post_destroyed"):
        post = msgspec.json.decode(parts.post, type=discourse.Post)
        if event == "post_destroyed":  # the body shows the post as it was before
            rows.remove(str(post.id), None, "post")
        else:
            discourse.add_post(post, rows, restored_at=machine_time() if event == "post_recovered" else None)
    elif parts.like and event == "post_liked":
        discourse.add_likes([msgspec.json.decode(body, type=discourse.LikeHook)], rows)
    elif parts.user and event == "user_destroyed" and (user := _user_id(parts.user)):
        rows.remove_account(str(user), None)
    elif parts.reviewable and event == "reviewable_created" and (flagged := _flagged_post(parts.reviewable)):
        return [Report(flagged, "Flagged on Discourse")]  # without its text, since it may be a whisper
    else:
        rows.ignored[_OTHER_EVENTS] += 1
    return []


def _user_id(body: Raw) -> int | None:
    return msgspec.json.decode(body, type=discourse.User).id


def _flagged_post(body: Raw) -> str | None:
    reviewable = msgspec.json.decode(body, type=Reviewable)
    post = reviewable.post_id or reviewable.target_id
    return str(post) if post and reviewable.type == "ReviewableFlaggedPost" and reviewable.category_id else None


def _from_mastodon(body: bytes, rows: Rows) -> list[Report]:
    envelope = msgspec.json.decode(body, type=mastodon.Envelope)
    if envelope.event in ("status.created", "status.updated"):
        mastodon.add_envelopes([envelope], rows)
    elif envelope.event == "report.created":
        report = msgspec.json.decode(envelope.object, type=MastodonReport)
        statuses = [status.reblog or status for status in report.statuses]
        mastodon.add_statuses(statuses, rows)  # no other webhook brings those from other servers
        return [_report_of(status, report.category) for status in statuses if mastodon.is_public(status)]
    else:
        rows.ignored[_OTHER_EVENTS] += 1
    return []


def _report_of(status: mastodon.Status, category: str | None) -> Report:
    """Make a report without the reporter's comment, since that may say who they are."""
    rows = Rows()
    mastodon.add_statuses([status], rows)
    text = next(iter(rows.take().posts["text"]), None)
    return Report(str(status.id), f"Reported on Mastodon: {(category or 'other')[:_MAX_CATEGORY_CHARACTERS]}", text)
