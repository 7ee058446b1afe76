"""Following Bluesky's Jetstream, in either wire format."""

import re
from contextlib import suppress
from urllib.parse import urlencode, urlsplit

import msgspec
from msgspec import Struct, field

from sparseshield.posts.formats.base import microseconds
from sparseshield.service.sources.follower import Arrivals, Follower, Parcel, SourceError, decode_lines
from sparseshield.service.sources.settings import Jetstream, host_of
from sparseshield.service.sources.websocket import MOST_MESSAGE_BYTES, RefusedError, connected
from sparseshield.times import can_be_true

_PATHS = {1: "/subscribe", 2: "/xrpc/network.bsky.jetstream.subscribeEvents"}
_FILTERS = {1: "wantedCollections", 2: "collections"}
_FIRST_TIMESTAMP = 10**15  # a smaller cursor is a sequence number
_REWIND = 5 * 10**6  # servers' clocks differ, and events come slightly out of order
_LONG_PAUSE = 60 * 10**6
_TOO_OLD = "the cursor is older than the server's history, so events were missed"


class Cursor(Struct, omit_defaults=True):
    host: str  # each server counts for itself
    time_us: int
    seq: int | None = None
    resyncs: dict[str, str] = {}  # as the decoder keeps them


class Payload(Struct):
    seq: int | None = None
    time: str | None = None
    name: str | None = None  # of an #info


class Outline(Struct):
    """What a message of either format says about the stream itself."""

    time_us: int | None = None
    payload: Payload = field(default_factory=Payload)
    error: str | None = None


_decode_outline = msgspec.json.Decoder(Outline).decode


class Reader:
    def __init__(self, source: Jetstream) -> None:
        self._source, self._host, address = source, host_of(source.url), urlsplit(source.url)
        self._version = source.version or (1 if address.path.rstrip("/").endswith(_PATHS[1]) else 2)
        self._url = address._replace(path=address.path.rstrip("/") or _PATHS[self._version]).geturl()
        self._cursor: Cursor | None = None

    def __call__(self, follower: Follower) -> None:
        stored = follower.cursor
        self._cursor = msgspec.json.decode(stored, type=Cursor) if stored else None
        if self._cursor:
            follower.reached(self._cursor.time_us / 1e6)
        try:
            follower.follow(self._arrivals(follower, by_number=True), self._pack, self._source.silence_seconds)
        except RefusedError as refusal:
            if (error := _outline(refusal.body).error) != "CursorTooOld":
                hint = f"; does it speak version {self._version}?" if refusal.status == 404 else _named(error)
                raise RefusedError(refusal.status, hint=hint) from None
            follower.report_gap(_TOO_OLD)  # given a time instead, the server starts at its oldest event
            follower.follow(self._arrivals(follower, by_number=False), self._pack, self._source.silence_seconds)

    def _arrivals(self, follower: Follower, *, by_number: bool) -> Arrivals[bytes]:
        """No filter on `kinds`, which would hide deleted accounts."""
        query: list[tuple[str, str | int]] = [(_FILTERS[self._version], name) for name in self._source.collections]
        query.append(("maxMessageSizeBytes", MOST_MESSAGE_BYTES))
        if cursor := self._cursor:
            number = cursor.seq if by_number and self._version == 2 and cursor.host == self._host else None
            query.append(("cursor", number or max(cursor.time_us - _REWIND, _FIRST_TIMESTAMP)))
        with connected(f"{self._url}?{urlencode(query)}") as websocket:
            for messages in websocket.arrivals():
                if messages and cursor:
                    self._check_start(follower, _outline(messages[0]), cursor)
                    cursor = None
                yield messages
                if messages and (error := _outline(messages[-1]).error):
                    raise SourceError(f"the server ended the stream{_named(error)}")

    def _check_start(self, follower: Follower, first: Outline, cursor: Cursor) -> None:
        """Version 1 moves an old cursor forward without a word, and so does any server whose counter was reset."""
        if first.payload.name == "OutdatedCursor":
            follower.report_gap(_TOO_OLD)
        elif (pause := (_time(first) or 0) - cursor.time_us) > _LONG_PAUSE:
            follower.report_gap(f"the server resumed {pause / 60e6:,.0f} minutes after the cursor")

    def _pack(self, messages: list[bytes]) -> Parcel:
        resyncs = dict(self._cursor.resyncs) if self._cursor else {}
        events, log = decode_lines(messages, resyncs=resyncs)
        for outline in map(_outline, reversed(messages)):
            if time_us := _time(outline):
                latest = max(time_us, self._cursor.time_us if self._cursor else 0)
                self._cursor = Cursor(self._host, latest, outline.payload.seq, resyncs)
                break
        cursor = self._cursor
        spelled, as_of = (msgspec.json.encode(cursor).decode(), cursor.time_us / 1e6) if cursor else (None, None)
        return Parcel.of(events, log, spelled, as_of)


def _outline(message: bytes) -> Outline:
    try:
        return _decode_outline(message)
    except (ValueError, msgspec.DecodeError, RecursionError):
        return Outline()


def _time(outline: Outline) -> int | None:
    """A cursor in the future would start live, and skip all that came meanwhile."""
    with suppress(ValueError):
        if (time_us := outline.time_us or microseconds(outline.payload.time)) and can_be_true(time_us):
            return time_us
    return None


def _named(error: str | None) -> str:
    return f" ({error})" if error and re.fullmatch("[A-Za-z]{1,40}", error) else ""
