"""Following Bluesky's Jetstream, in either wire format."""

import re
from contextlib import suppress
from http import HTTPStatus
from urllib.parse import urlencode, urlsplit

import msgspec
from msgspec import Struct, field

from sparseshield.posts.formats.base import microseconds
from sparseshield.service.sources.follower import (
    JSON_ERRORS,
    Arrivals,
    Follower,
    SourceBatch,
    SourceError,
    decode_lines,
)
from sparseshield.service.sources.settings import Jetstream, host_of
from sparseshield.service.sources.websocket import MAX_MESSAGE_BYTES, RefusedError, connected
from sparseshield.times import MINUTE, SECOND, can_be_true

_PATHS = {1: "/subscribe", 2: "/xrpc/network.bsky.jetstream.subscribeEvents"}
_FILTERS = {1: "wantedCollections", 2: "collections"}
_FIRST_TIMESTAMP = 10**15  # a smaller cursor is a sequence number
_REWIND = 5 * SECOND  # servers' clocks differ, and events come slightly out of order
_LONG_PAUSE = MINUTE  # between the cursor and the first event after it; a longer one is a gap
_TOO_OLD = "the cursor is older than the server's history, so events were missed"


class Cursor(Struct, omit_defaults=True):
    """The latest event that is stored."""

    host: str  # each server counts for itself
    time_us: int
    seq: int | None = None
    resyncs: dict[str, str] = {}  # as the decoder keeps them


class Payload(Struct):
    seq: int | None = None
    time: str | None = None
    name: str | None = None  # of an #info


class Metadata(Struct):
    """What a message of either format says about the stream itself."""

    time_us: int | None = None
    payload: Payload = field(default_factory=Payload)
    error: str | None = None


_decode_metadata = msgspec.json.Decoder(Metadata).decode


class Reader:
    """Reads one Jetstream server, from the stored cursor on."""

    def __init__(self, source: Jetstream) -> None:
        self._source = source
        self._host = host_of(source.url)
        address = urlsplit(source.url)
        path = address.path.rstrip("/")
        self._version = source.version or (1 if path.endswith(_PATHS[1]) else 2)
        self._url = address._replace(path=path or _PATHS[self._version]).geturl()
        self._cursor: Cursor | None = None

    def __call__(self, follower: Follower) -> None:
        stored = follower.cursor
        self._cursor = msgspec.json.decode(stored, type=Cursor) if stored else None
        if self._cursor:
            follower.reached(self._cursor.time_us / SECOND)
        try:
            self._follow(follower, by_sequence=True)
        except RefusedError as refusal:
            error = _metadata(refusal.body).error
            if error != "CursorTooOld":
                is_unknown_path = refusal.status == HTTPStatus.NOT_FOUND
                hint = f"; does it speak version {self._version}?" if is_unknown_path else _in_brackets(error)
                raise RefusedError(refusal.status, hint=hint) from None
            follower.report_gap(_TOO_OLD)
            self._follow(follower, by_sequence=False)  # given a time instead, the server starts at its oldest event

    def _follow(self, follower: Follower, *, by_sequence: bool) -> None:
        arrivals = self._arrivals(follower, self._address(by_sequence=by_sequence))
        follower.follow(arrivals, self._decode, self._source.silence_seconds)

    def _address(self, *, by_sequence: bool) -> str:
        # There is no filter on `kinds`, since that would hide deleted accounts.
        query: list[tuple[str, str | int]] = [(_FILTERS[self._version], name) for name in self._source.collections]
        query.append(("maxMessageSizeBytes", MAX_MESSAGE_BYTES))
        if cursor := self._cursor:
            if by_sequence and cursor.seq and self._version == 2 and cursor.host == self._host:
                query.append(("cursor", cursor.seq))
            else:
                query.append(("cursor", max(cursor.time_us - _REWIND, _FIRST_TIMESTAMP)))
        return f"{self._url}?{urlencode(query)}"

    def _arrivals(self, follower: Follower, address: str) -> Arrivals[bytes]:
        unchecked_cursor = self._cursor
        with connected(address) as websocket:
            for messages in websocket.arrivals():
                if messages and unchecked_cursor:
                    _check_for_gap(follower, _metadata(messages[0]), unchecked_cursor)
                    unchecked_cursor = None
                yield messages
                if messages and (error := _metadata(messages[-1]).error):
                    raise SourceError(f"the server ended the stream{_in_brackets(error)}")

    def _decode(self, messages: list[bytes]) -> SourceBatch:
        resyncs = dict(self._cursor.resyncs) if self._cursor else {}
        events, log = decode_lines(messages, resyncs=resyncs)
        for metadata in map(_metadata, reversed(messages)):
            if time_us := _time(metadata):
                latest = max(time_us, self._cursor.time_us if self._cursor else 0)
                self._cursor = Cursor(self._host, latest, metadata.payload.seq, resyncs)
                break
        if not self._cursor:
            return SourceBatch.of(events, log, cursor=None, as_of=None)
        return SourceBatch.of(events, log, msgspec.json.encode(self._cursor).decode(), self._cursor.time_us / SECOND)


def _check_for_gap(follower: Follower, first: Metadata, cursor: Cursor) -> None:
    """Report a stream that resumed later than the cursor.

    Version 1 moves an old cursor forward without saying so, and so does any server whose counter was reset.
    """
    pause = (_time(first) or 0) - cursor.time_us
    if first.payload.name == "OutdatedCursor":
        follower.report_gap(_TOO_OLD)
    elif pause > _LONG_PAUSE:
        follower.report_gap(f"the server resumed {pause / MINUTE:,.0f} minutes after the cursor")


def _metadata(message: bytes) -> Metadata:
    try:
        return _decode_metadata(message)
    except JSON_ERRORS:
        return Metadata()


def _time(metadata: Metadata) -> int | None:
    """Return a message's time, unless it lies in the future: such a cursor would skip all that came meanwhile."""
    with suppress(ValueError):
        time_us = metadata.time_us or microseconds(metadata.payload.time)
        if time_us and can_be_true(time_us):
            return time_us
    return None


def _in_brackets(error: str | None) -> str:
    """Quote the server's name for an error, if it is a single word and so safe to show in the health."""
    return f" ({error})" if error and re.fullmatch("[A-Za-z]{1,40}", error) else ""
