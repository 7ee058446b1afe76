"""Following a Mastodon server's WebSocket. It has no replay, so gaps are filled from the matching timeline."""

import time
from contextlib import closing, suppress
from typing import Any
from urllib.parse import urlencode, urlsplit

import httpx
import msgspec
from msgspec import Struct

from sparseshield.service.sources.credentials import read_credential
from sparseshield.service.sources.follower import Arrivals, Follower, Parcel, SourceError, decode_lines
from sparseshield.service.sources.mastodon_api import DAMAGE, Api
from sparseshield.service.sources.settings import Mastodon, host_of
from sparseshield.service.sources.websocket import RefusedError, connected
from sparseshield.service.tokens import checked_token
from sparseshield.times import SECOND, can_be_true

_PATH = "/api/v1/streaming"
_PAGE_STATUSES, _MOST_PAGES = 40, 250  # the largest page; by default a server allows 300 calls in five minutes
_PING_SECONDS = 5
_CHECK_SECONDS = 300  # less than a gap shows for
_PAUSE_SECONDS, _MOST_DOUBTED = 60, 2000  # one mute takes at most 800 statuses from a timeline
_BEING_REBUILT = 206


class Cursor(Struct, omit_defaults=True):
    host: str
    status: str | None  # the newest
    doubted: list[str] = []  # those that have left the timeline, and may or may not be deleted


class Outline(Struct):
    """What a status, an envelope or a complaint says about the stream itself."""

    id: str | None = None
    event: str | None = None
    payload: str | None = None
    error: str | None = None
    status: Any = None
    is_confirmed: bool = False  # a delete of our own making


_decode_outline = msgspec.json.Decoder(Outline).decode


class Reader:
    def __init__(self, source: Mastodon) -> None:
        self._source, self._host = source, host_of(source.url)
        self._is_personal = source.stream in ("user", "list")
        self._newest: str | None = None
        self._doubted: list[str] = []
        self._ask_at = 0.0
        self._token()

    def __call__(self, follower: Follower) -> None:
        cursor = msgspec.json.decode(stored, type=Cursor) if (stored := follower.cursor) else None
        if cursor is None or cursor.host != self._host:
            cursor = Cursor(self._host, None)
        self._newest = cursor.status
        self._doubted = cursor.doubted
        try:
            with closing(Api(self._source, self._token())) as api:
                follower.follow(self._arrivals(api, follower), self._pack, self._source.silence_seconds)
        except httpx.HTTPError as error:
            raise SourceError(f"connection failed ({type(error).__name__})") from error
        except RefusedError as refusal:
            hint = "; check the token and its scopes" if refusal.status in (401, 403) else ""
            raise RefusedError(refusal.status, hint=hint) from None

    def _token(self) -> str:
        source = self._source
        token = read_credential("token", f"source {source.label}", source.token_env, source.token_file)
        return checked_token(token, source.token_file).decode()

    def _arrivals(self, api: Api, follower: Follower) -> Arrivals[bytes]:
        """The socket opens first, so that it holds whatever appears while the gap is being filled."""
        source = self._source
        query = {"stream": source.stream, "tag": source.tag and source.tag.lstrip("#"), "list": source.list}
        address = f"{_PATH}?{urlencode({name: value for name, value in query.items() if value is not None})}"
        with connected(self._streaming_host(api) + address, api.authorization) as websocket:
            yield from self._missed(api, follower)
            check_at = 0.0
            for messages in websocket.arrivals(ping_seconds=min(_PING_SECONDS, source.silence_seconds / 3)):
                complaints = [outline for outline in map(_outline, messages or ()) if outline.error]
                if complaints:  # the socket stays open, and heartbeats would pass for health
                    yield [message for message in messages or () if not _outline(message).error] or None
                    code = complaints[0].status if type(complaints[0].status) is int else "no code"
                    raise SourceError(f"the server refused the stream ({code}); check the token and its scopes")
                yield messages
                if time.monotonic() >= check_at:
                    self._check_feed(api, follower)
                    check_at = time.monotonic() + _CHECK_SECONDS
                if self._doubted and time.monotonic() >= self._ask_at:
                    yield self._settle_doubt(api)

    def _streaming_host(self, api: Api) -> str:
        own = f"ws{self._source.url[4:].lower()}"
        named = self._source.streaming_url
        if named is None:
            with suppress(LookupError, TypeError):
                named = api.configuration()["urls"]["streaming"]
            if named and not str(named).startswith(("wss://", f"{urlsplit(own).scheme}://")):
                raise SourceError("the server names a streaming address without TLS; set streaming_url")
        return (named or own).rstrip("/").removesuffix(_PATH)

    def _check_feed(self, api: Api, follower: Follower) -> None:
        """A stream goes on answering, without posts, if its feed is switched off or its user has been away a week."""
        with suppress(httpx.HTTPError, RefusedError, *DAMAGE):
            if self._is_personal:
                api.timeline(limit=1)  # which counts as a visit
            elif closed := api.closed_feeds(api.configuration()):
                follower.report_gap(f"the server has switched off this feed for {' and '.join(closed)} posts")

    def _missed(self, api: Api, follower: Follower) -> Arrivals[bytes]:
        """`min_id` gives the page just after a status, newest first."""
        after = self._newest
        if after is None:
            return
        try:
            if self._is_personal and after.isdecimal() and not api.timeline(max_id=int(after) + 1, limit=1):
                follower.report_gap("the timeline no longer reaches back to the last status that was read")
            for _ in range(_MOST_PAGES):
                page = api.timeline(min_id=after, limit=_PAGE_STATUSES)
                if (newest := _newest(after, page)) == after:
                    return
                after = newest or after
                yield page[::-1]
        except RefusedError as refusal:
            if refusal.status == _BEING_REBUILT:
                follower.report_gap("the timeline was emptied while its user was away, and comes back only in part")
            if refusal.status in (_BEING_REBUILT, 429) or refusal.status >= 500:  # worth waiting for
                raise
            follower.report_gap(f"missed statuses cannot be fetched: {refusal}")
        except DAMAGE:
            follower.report_gap("missed statuses cannot be fetched: the answer is no timeline")
        else:
            follower.report_gap(f"only the first {_MOST_PAGES * _PAGE_STATUSES:,} missed statuses were fetched")

    def _settle_doubt(self, api: Api) -> list[bytes] | None:
        """A personal stream also sends `delete` for each status that a mute or a block takes out of its timeline."""
        try:
            is_deleted = api.is_deleted(self._doubted[-1])
        except (httpx.HTTPError, RefusedError):  # most likely the rate limit
            self._ask_at = time.monotonic() + _PAUSE_SECONDS
            return None
        deletion = {"event": "delete", "payload": self._doubted.pop(), "is_confirmed": True}
        return [msgspec.json.encode(deletion)] if is_deleted else None

    def _pack(self, messages: list[bytes]) -> Parcel:
        if self._is_personal:
            messages = self._without_doubted(messages)
        events, log = decode_lines(messages)
        self._newest = _newest(self._newest, messages)
        cursor = msgspec.json.encode(Cursor(self._host, self._newest, self._doubted)).decode()
        dates = filter(can_be_true, [*events.posts["time"].drop_nulls(), *events.interactions["time"].drop_nulls()])
        return Parcel.of(events, log, cursor, max(dates, default=0) / SECOND or time.time())

    def _without_doubted(self, messages: list[bytes]) -> list[bytes]:
        """Past the limit a delete is believed, since keeping a deleted text is the worse mistake."""
        kept = []
        for message in messages:
            outline = _outline(message)
            is_doubted = outline.event == "delete" and not outline.is_confirmed and len(self._doubted) < _MOST_DOUBTED
            if is_doubted and outline.payload:
                self._doubted.append(outline.payload)
            else:
                kept.append(message)
        return kept


def _outline(message: bytes | str) -> Outline:
    try:
        return _decode_outline(message)
    except DAMAGE:
        return Outline()


def _newest(known: str | None, messages: list[bytes]) -> str | None:
    """Ids are text, and sort by length first."""
    outlines = map(_outline, messages)
    ids = [(_outline(outline.payload or "") if outline.event == "update" else outline).id for outline in outlines]
    return max(filter(None, [known, *ids]), key=lambda name: (len(name), name), default=None)
