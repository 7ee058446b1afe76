"""A WebSocket that is read in bulk.

The library's own clients hand over each message by itself, through a queue, which takes twice the CPU time.
"""

import logging
import socket
import ssl
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cache

from websockets.client import ClientProtocol
from websockets.frames import CloseCode, Frame, Opcode
from websockets.http11 import Response
from websockets.protocol import State
from websockets.uri import parse_uri

from sparseshield import __version__
from sparseshield.service.sources.follower import Arrivals, SourceError

PATIENCE_SECONDS = 8
USER_AGENT = {"User-Agent": f"sparseshield/{__version__}"}
MOST_MESSAGE_BYTES = 16 << 20
_READ_BYTES = 1 << 16  # about a millisecond of parsing
_NAP_SECONDS = 0.01  # lets messages gather, so that the GIL is taken for many at a time
_HEARTBEATS = (Opcode.PING, Opcode.PONG)
_log = logging.getLogger(__name__)
_log.setLevel(logging.INFO)  # when debugging, the library writes out tokens and posts


class RefusedError(SourceError):
    def __init__(self, status: int, body: bytes = b"", hint: str = "") -> None:
        super().__init__(f"the server answered HTTP {status}{hint}")
        self.status, self.body = status, body


@cache
def tls_context() -> ssl.SSLContext:
    return ssl.create_default_context()


@contextmanager
def connected(url: str, headers: Mapping[str, str] | None = None) -> Iterator["WebSocket"]:
    """Redirects are not followed, so the headers reach no other host."""
    address = parse_uri(url)
    with ExitStack() as stack:
        link = stack.enter_context(socket.create_connection((address.host, address.port), PATIENCE_SECONDS))
        if address.secure:
            link = stack.enter_context(tls_context().wrap_socket(link, server_hostname=address.host))
        websocket = WebSocket(link, ClientProtocol(address, max_size=MOST_MESSAGE_BYTES, logger=_log))
        websocket.open(USER_AGENT | dict(headers or {}))
        stack.callback(websocket.close)
        yield websocket


class WebSocket:
    def __init__(self, link: socket.socket, protocol: ClientProtocol) -> None:
        self._link, self._protocol = link, protocol
        self._early: list[Frame] = []  # those that came together with the server's answer
        self._fragments: list[bytes] = []

    def open(self, headers: Mapping[str, str]) -> None:
        protocol, deadline = self._protocol, time.monotonic() + PATIENCE_SECONDS
        request = protocol.connect()
        request.headers.update(headers)
        protocol.send_request(request)
        self._send()
        while protocol.state is State.CONNECTING and not protocol.handshake_exc:
            if time.monotonic() > deadline:
                raise TimeoutError
            self._receive()
        events = protocol.events_received()
        if protocol.handshake_exc or not events:
            if events and isinstance(answer := events[0], Response) and answer.status_code != 101:
                raise RefusedError(answer.status_code, bytes(answer.body or b""))
            raise SourceError("the server did not answer as a WebSocket")
        self._early = [event for event in events if isinstance(event, Frame)]

    def arrivals(self, *, ping_seconds: float | None = None) -> Arrivals[bytes]:
        """With `ping_seconds`, a quiet server is asked that often for a heartbeat. Without, heartbeats do not count."""
        frames, asked_at = self._early, time.monotonic()
        while True:
            if messages := self._messages(frames):
                yield messages
            elif ping_seconds and any(frame.opcode in _HEARTBEATS for frame in frames):
                yield []
            else:
                yield None
            if self._protocol.state is not State.OPEN:
                raise SourceError(self._ending())
            if ping_seconds and time.monotonic() - asked_at >= ping_seconds:
                self._protocol.send_ping(b"")
                asked_at = time.monotonic()
            self._send()
            self._receive()
            frames = self._protocol.events_received()  # type: ignore[assignment]

    def close(self) -> None:
        with suppress(OSError):
            if self._protocol.state is State.OPEN:
                self._protocol.send_close(CloseCode.GOING_AWAY)
            self._send()

    def _messages(self, frames: list[Frame]) -> list[bytes]:
        messages = []
        for frame in frames:
            if frame.opcode is Opcode.TEXT and frame.fin:
                messages.append(bytes(frame.data))
            elif frame.opcode <= Opcode.BINARY:
                self._fragments.append(bytes(frame.data))
                if frame.fin:
                    messages.append(b"".join(self._fragments))
                    self._fragments.clear()
        return messages

    def _receive(self) -> None:
        """Take what has come. TLS gives one record for each call, however many are waiting."""
        self._link.settimeout(0)
        blocks, size = [], 0
        try:
            while size < _READ_BYTES and (block := self._link.recv(_READ_BYTES)):
                blocks.append(block)
                size += len(block)
            has_ended = size < _READ_BYTES
        except (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError):
            has_ended = False
            time.sleep(_NAP_SECONDS)
        except ConnectionError:  # what came before still counts
            has_ended = True
        if blocks:
            self._protocol.receive_data(b"".join(blocks))
        if has_ended:
            self._protocol.receive_eof()

    def _send(self) -> None:
        if data := b"".join(self._protocol.data_to_send()):
            self._link.settimeout(PATIENCE_SECONDS)
            self._link.sendall(data)

    def _ending(self) -> str:
        if received := self._protocol.close_rcvd:
            return f"the server closed the connection (code {received.code})"
        if (sent := self._protocol.close_sent) and sent.code == CloseCode.MESSAGE_TOO_BIG:
            return f"a message is larger than the limit of {MOST_MESSAGE_BYTES >> 20} MB"
        return "the connection broke off"
