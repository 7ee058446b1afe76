"""Following a Mastodon server's WebSocket. It has no replay, so gaps are filled from the matching timeline."""

import os
import time
from contextlib import suppress
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

import httpx
import msgspec
from msgspec import Raw, Struct

from sparseshield.errors import InputError
from sparseshield.service.sources.follower import Arrivals, Follower, Parcel, SourceError, decode_lines
from sparseshield.service.sources.settings import Mastodon, host_of
from sparseshield.service.sources.websocket import (
    MOST_MESSAGE_BYTES,
    PATIENCE_SECONDS,
    USER_AGENT,
    RefusedError,
    connected,
    tls_context,
)
from sparseshield.service.tokens import checked_token
from sparseshield.times import SECOND, can_be_true

_PATH = "/api/v1/streaming"
_PAGE_STATUSES, _MOST_PAGES = 40, 250  # the largest page; by default a server allows 300 calls in five minutes
_PING_SECONDS = 5
_DAMAGE = (ValueError, msgspec.DecodeError, RecursionError)


class Cursor(Struct):
    host: str
    status: str  # the newest


class Outline(Struct):
    """What a status, an envelope or a complaint says about the stream itself."""

    id: str | None = None
    event: str | None = None
    payload: str | None = None
    error: str | None = None
    status: Any = None


_decode_outline = msgspec.json.Decoder(Outline).decode


class Reader:
    def __init__(self, source: Mastodon) -> None:
        self._source, self._host = source, host_of(source.url)
        self._newest: str | None = None
        _token(source)

    def __call__(self, follower: Follower) -> None:
        cursor = msgspec.json.decode(stored, type=Cursor) if (stored := follower.cursor) else None
        self._newest = cursor.status if cursor and cursor.host == self._host else None
        try:
            follower.follow(self._arrivals(follower), self._pack, self._source.silence_seconds)
        except httpx.HTTPError as error:
            raise SourceError(f"connection failed ({type(error).__name__})") from error
        except RefusedError as refusal:
            hint = "; check the token and its scopes" if refusal.status in (401, 403) else ""
            raise RefusedError(refusal.status, hint=hint) from None

    def _arrivals(self, follower: Follower) -> Arrivals[bytes]:
        """The socket opens first, so that it holds whatever appears while the gap is being filled."""
        source = self._source
        headers = USER_AGENT | {"Authorization": f"Bearer {_token(source)}"}
        query = {"stream": source.stream, "tag": source.tag and source.tag.lstrip("#"), "list": source.list}
        address = f"{_PATH}?{urlencode({name: value for name, value in query.items() if value is not None})}"
        client = httpx.Client(
            base_url=source.url, headers=headers, timeout=PATIENCE_SECONDS, verify=tls_context(), trust_env=False
        )
        with client, connected(self._streaming_host(client) + address, headers) as websocket:
            yield from self._missed(client, follower)
            for messages in websocket.arrivals(ping_seconds=min(_PING_SECONDS, source.silence_seconds / 3)):
                complaints = [outline for outline in map(_outline, messages or ()) if outline.error]
                if complaints:  # the socket stays open, and heartbeats would pass for health
                    yield [message for message in messages or () if not _outline(message).error] or None
                    code = complaints[0].status if type(complaints[0].status) is int else "no code"
                    raise SourceError(f"the server refused the stream ({code}); check the token and its scopes")
                yield messages

    def _streaming_host(self, client: httpx.Client) -> str:
        own = f"ws{self._source.url[4:].lower()}"
        named = self._source.streaming_url
        if named is None:
            with suppress(RefusedError, LookupError, TypeError, *_DAMAGE):  # servers before 4.0 lack this call
                named = msgspec.json.decode(_get(client, "/api/v2/instance"))["configuration"]["urls"]["streaming"]
            if named and not str(named).startswith(("wss://", f"{urlsplit(own).scheme}://")):
                raise SourceError("the server names a streaming address without TLS; set streaming_url")
        return (named or own).rstrip("/").removesuffix(_PATH)

    def _missed(self, client: httpx.Client, follower: Follower) -> Arrivals[bytes]:
        """`min_id` gives the page just after a status, newest first."""
        after, (path, query) = self._newest, _timeline(self._source)
        if after is None:
            return
        for _ in range(_MOST_PAGES):
            try:
                body = _get(client, path, query | {"min_id": after, "limit": str(_PAGE_STATUSES)})
                page = [bytes(status) for status in msgspec.json.decode(body, type=list[Raw])]
            except RefusedError as refusal:
                if refusal.status == 429 or refusal.status >= 500:  # worth waiting for
                    raise
                follower.report_gap(f"missed statuses cannot be fetched: {refusal}")
                return
            except _DAMAGE:
                follower.report_gap("missed statuses cannot be fetched: the answer is no timeline")
                return
            if (newest := _newest(after, page)) == after:
                return
            after = newest or after
            yield page[::-1]
        follower.report_gap(f"only the first {_MOST_PAGES * _PAGE_STATUSES:,} missed statuses were fetched")

    def _pack(self, messages: list[bytes]) -> Parcel:
        events, log = decode_lines(messages)
        self._newest = _newest(self._newest, messages)
        cursor = self._newest and msgspec.json.encode(Cursor(self._host, self._newest)).decode()
        dates = filter(can_be_true, [*events.posts["time"].drop_nulls(), *events.interactions["time"].drop_nulls()])
        return Parcel.of(events, log, cursor, max(dates, default=0) / SECOND or time.time())


def _token(source: Mastodon) -> str:
    """Read anew for each connection, so that a file can be replaced without a restart."""
    if source.token_file is None:
        if not (token := os.environ.get(source.token_env or "", "").strip()):
            raise InputError(f"source {source.label}: the environment variable that token_env names is not set")
        return checked_token(token).decode()
    try:
        return checked_token(source.token_file.read_text("utf-8-sig", "replace").strip(), source.token_file).decode()
    except OSError as error:
        raise InputError(f"cannot read the token: {error.strerror}", file=source.token_file) from None


def _timeline(source: Mastodon) -> tuple[str, dict[str, str]]:
    stream, _, place = source.stream.partition(":")
    paths = {
        "public": "public",
        "user": "home",
        "hashtag": f"tag/{quote((source.tag or '').lstrip('#'), safe='')}",
        "list": f"list/{quote(str(source.list), safe='')}",
    }
    return f"/api/v1/timelines/{paths[stream]}", {place: "true"} if place else {}


def _get(client: httpx.Client, path: str, query: dict[str, str] | None = None) -> bytes:
    with client.stream("GET", path, params=query) as answer:
        if answer.status_code != 200:
            raise RefusedError(answer.status_code)
        body = bytearray()
        for block in answer.iter_bytes():
            body += block
            if len(body) > MOST_MESSAGE_BYTES:
                raise SourceError(f"an answer is larger than the limit of {MOST_MESSAGE_BYTES >> 20} MB")
    return bytes(body)


def _outline(message: bytes | str) -> Outline:
    try:
        return _decode_outline(message)
    except _DAMAGE:
        return Outline()


def _newest(known: str | None, messages: list[bytes]) -> str | None:
    """Ids are text, and sort by length first."""
    outlines = map(_outline, messages)
    ids = [(_outline(outline.payload or "") if outline.event == "update" else outline).id for outline in outlines]
    return max(filter(None, [known, *ids]), key=lambda name: (len(name), name), default=None)
