"""Following a Mastodon server's WebSocket. It has no replay, so gaps are filled from the matching timeline."""

import time
from contextlib import closing, suppress
from http import HTTPStatus
from typing import Any
from urllib.parse import urlencode, urlsplit

import httpx
import msgspec
from msgspec import Struct, field

from sparseshield.service.sources.credentials import read_credential
from sparseshield.service.sources.follower import (
    JSON_ERRORS,
    Arrivals,
    Follower,
    SourceBatch,
    SourceError,
    decode_lines,
)
from sparseshield.service.sources.mastodon_api import Api
from sparseshield.service.sources.settings import Mastodon, host_of
from sparseshield.service.sources.websocket import RefusedError, connected
from sparseshield.service.tokens import checked_token
from sparseshield.times import SECOND, can_be_true

_PATH = "/api/v1/streaming"
_PAGE_STATUSES = 40  # the largest page that a server gives
_MAX_PAGES = 250  # by default a server allows 300 calls in five minutes
_PING_SECONDS = 5
_CHECK_SECONDS = 300  # less than a gap shows for
_PAUSE_SECONDS = 60  # after the server has refused to say whether a status is deleted
_MAX_UNCONFIRMED = 2000  # one mute takes at most 800 statuses from a timeline
_BEING_REBUILT = HTTPStatus.PARTIAL_CONTENT


class Cursor(Struct, omit_defaults=True):
    """The newest status that is stored."""

    host: str
    status: str | None
    # The statuses that have left the timeline, and may or may not be deleted.
    unconfirmed_deletes: list[str] = field(name="doubted", default_factory=list)


class Metadata(Struct):
    """What a status, an envelope or an error message says about the stream itself."""

    id: str | None = None
    event: str | None = None
    payload: str | None = None
    error: str | None = None
    status: Any = None
    is_confirmed: bool = False  # a delete of our own making


_decode_metadata = msgspec.json.Decoder(Metadata).decode


class Reader:
    """Reads one stream of one server. Raises `InputError` at once if the token cannot be read."""

    def __init__(self, source: Mastodon) -> None:
        self._source = source
        self._host = host_of(source.url)
        self._is_personal = source.stream in ("user", "list")
        self._newest: str | None = None
        self._unconfirmed_deletes: list[str] = []
        self._confirm_at = 0.0
        self._token()

    def __call__(self, follower: Follower) -> None:
        stored = follower.cursor
        cursor = msgspec.json.decode(stored, type=Cursor) if stored else None
        if cursor is None or cursor.host != self._host:
            cursor = Cursor(self._host, None)
        self._newest = cursor.status
        self._unconfirmed_deletes = cursor.unconfirmed_deletes
        try:
            with closing(Api(self._source, self._token())) as api:
                follower.follow(self._arrivals(api, follower), self._decode, self._source.silence_seconds)
        except httpx.HTTPError as error:
            raise SourceError(f"connection failed ({type(error).__name__})") from error
        except RefusedError as refusal:
            is_denied = refusal.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
            hint = "; check the token and its scopes" if is_denied else ""
            raise RefusedError(refusal.status, hint=hint) from None

    def _token(self) -> str:
        source = self._source
        token = read_credential("token", f"source {source.label}", source.token_env, source.token_file)
        return checked_token(token, source.token_file).decode()

    def _arrivals(self, api: Api, follower: Follower) -> Arrivals[bytes]:
        source = self._source
        query = {"stream": source.stream, "tag": source.tag and source.tag.lstrip("#"), "list": source.list}
        address = f"{_PATH}?{urlencode({name: value for name, value in query.items() if value is not None})}"
        # The socket opens first, so that it holds whatever appears while the gap is being filled.
        with connected(self._streaming_host(api) + address, api.authorization) as websocket:
            yield from self._missed(api, follower)
            check_at = 0.0
            for messages in websocket.arrivals(ping_seconds=min(_PING_SECONDS, source.silence_seconds / 3)):
                errors = [metadata for metadata in map(_metadata, messages or ()) if metadata.error]
                if errors:  # the socket stays open, and heartbeats would pass for health
                    yield [message for message in messages or () if not _metadata(message).error] or None
                    code = errors[0].status if type(errors[0].status) is int else "no code"
                    raise SourceError(f"the server refused the stream ({code}); check the token and its scopes")
                yield messages
                if time.monotonic() >= check_at:
                    self._check_feed(api, follower)
                    check_at = time.monotonic() + _CHECK_SECONDS
                if self._unconfirmed_deletes and time.monotonic() >= self._confirm_at:
                    yield self._confirm_next_delete(api)

    def _streaming_host(self, api: Api) -> str:
        """Return the WebSocket's address: the policy's, else the one that the server names, else the server's own."""
        own = "ws" + self._source.url.lower().removeprefix("http")
        named = self._source.streaming_url
        if named is None:
            with suppress(LookupError, TypeError):
                named = api.configuration()["urls"]["streaming"]
            if named and not str(named).startswith(("wss://", f"{urlsplit(own).scheme}://")):
                raise SourceError("the server names a streaming address without TLS; set streaming_url")
        return (named or own).rstrip("/").removesuffix(_PATH)

    def _check_feed(self, api: Api, follower: Follower) -> None:
        """Guard against a stream that stays open without posts: its feed is switched off, or its user seems away."""
        with suppress(httpx.HTTPError, RefusedError, *JSON_ERRORS):
            if self._is_personal:
                api.timeline(limit=1)  # which counts as a visit
            elif closed := api.closed_feeds(api.configuration()):
                follower.report_gap(f"the server has switched off this feed for {' and '.join(closed)} posts")

    def _missed(self, api: Api, follower: Follower) -> Arrivals[bytes]:
        """Yield the statuses that appeared after the cursor, oldest first."""
        after = self._newest
        if after is None:
            return
        try:
            if self._is_personal and after.isdecimal() and not api.timeline(max_id=int(after) + 1, limit=1):
                follower.report_gap("the timeline no longer reaches back to the last status that was read")
            for _ in range(_MAX_PAGES):
                page = api.timeline(min_id=after, limit=_PAGE_STATUSES)  # those just after it, newest first
                newest = _newest(after, page)
                if newest is None or newest == after:
                    return
                after = newest
                yield page[::-1]
        except RefusedError as refusal:
            if refusal.status == _BEING_REBUILT:
                follower.report_gap("the timeline was emptied while its user was away, and comes back only in part")
            is_busy = refusal.status in (_BEING_REBUILT, HTTPStatus.TOO_MANY_REQUESTS)
            if is_busy or httpx.codes.is_server_error(refusal.status):
                raise  # so that it is tried again
            follower.report_gap(f"missed statuses cannot be fetched: {refusal}")
        except JSON_ERRORS:
            follower.report_gap("missed statuses cannot be fetched: the answer is no timeline")
        else:
            follower.report_gap(f"only the first {_MAX_PAGES * _PAGE_STATUSES:,} missed statuses were fetched")

    def _confirm_next_delete(self, api: Api) -> list[bytes] | None:
        """Ask the server about one unconfirmed delete, and return a message that deletes the status if it is gone."""
        try:
            is_deleted = api.is_deleted(self._unconfirmed_deletes[-1])
        except (httpx.HTTPError, RefusedError):  # most likely the rate limit
            self._confirm_at = time.monotonic() + _PAUSE_SECONDS
            return None
        deletion = {"event": "delete", "payload": self._unconfirmed_deletes.pop(), "is_confirmed": True}
        return [msgspec.json.encode(deletion)] if is_deleted else None

    def _decode(self, messages: list[bytes]) -> SourceBatch:
        if self._is_personal:
            messages = self._hold_back_deletes(messages)
        events, log = decode_lines(messages)
        self._newest = _newest(self._newest, messages)
        cursor = msgspec.json.encode(Cursor(self._host, self._newest, self._unconfirmed_deletes)).decode()
        dates = filter(can_be_true, [*events.posts["time"].drop_nulls(), *events.interactions["time"].drop_nulls()])
        as_of = max(dates, default=0) / SECOND or time.time()
        return SourceBatch.of(events, log, cursor, as_of)

    def _hold_back_deletes(self, messages: list[bytes]) -> list[bytes]:
        """Set deletes aside until they are confirmed, and return the other messages.

        A personal stream also sends `delete` for each status that a mute or a block takes out of its timeline. Past
        the limit a delete is believed, since keeping a deleted text is the worse mistake.
        """
        kept = []
        for message in messages:
            metadata = _metadata(message)
            is_unconfirmed = metadata.event == "delete" and not metadata.is_confirmed
            if is_unconfirmed and metadata.payload and len(self._unconfirmed_deletes) < _MAX_UNCONFIRMED:
                self._unconfirmed_deletes.append(metadata.payload)
            else:
                kept.append(message)
        return kept


def _metadata(message: bytes | str) -> Metadata:
    try:
        return _decode_metadata(message)
    except JSON_ERRORS:
        return Metadata()


def _status_id(message: bytes) -> str | None:
    """Return the id of a new status, whether it comes bare from a timeline or in the stream's envelope."""
    metadata = _metadata(message)
    if metadata.event == "update":
        return _metadata(metadata.payload or "").id
    return metadata.id


def _newest(known: str | None, messages: list[bytes]) -> str | None:
    """Return the highest status id. Ids are text, and sort by length first."""
    ids = filter(None, [known, *map(_status_id, messages)])
    return max(ids, key=lambda name: (len(name), name), default=None)
