"""Reading a WebSocket with the client of `websockets`, in the shape that a `Follower` takes."""

import logging
import socket
import ssl
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cache

from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException
from websockets.frames import CloseCode
from websockets.sync.client import ClientConnection, connect
from websockets.uri import parse_uri

from sparseshield import __version__
from sparseshield.service.sources.follower import TICK_SECONDS, Arrivals, SourceError

TIMEOUT_SECONDS = 8
USER_AGENT = {"User-Agent": f"sparseshield/{__version__}"}
MAX_MESSAGE_BYTES = 16 << 20
_CLOSE_SECONDS = 0.1  # a server's goodbye may be stuck behind a backlog of messages
_MESSAGES_AT_ONCE = 500
_BYTES_AT_ONCE = 1 << 20
_log = logging.getLogger(__name__)
_log.setLevel(logging.INFO)  # when debugging, the library writes out tokens and posts


class RefusedError(SourceError):
    """The server answered with an HTTP status in place of what was asked for."""

    def __init__(self, status: int, body: bytes = b"", hint: str = "") -> None:
        super().__init__(f"the server answered HTTP {status}{hint}")
        self.status = status
        self.body = body


@cache
def tls_context() -> ssl.SSLContext:
    return ssl.create_default_context()


@contextmanager
def connected(url: str, headers: Mapping[str, str] | None = None) -> Iterator["WebSocket"]:
    """Open a WebSocket. The headers reach no other host than the one in `url`."""
    address = parse_uri(url)
    with ExitStack() as stack:
        # Given an open socket, the library neither asks the environment for a proxy nor follows a redirect.
        link = stack.enter_context(socket.create_connection((address.host, address.port), TIMEOUT_SECONDS))
        link.settimeout(None)
        try:
            connection = stack.enter_context(
                connect(
                    url,
                    sock=link,
                    ssl=tls_context() if address.secure else None,
                    additional_headers=USER_AGENT | dict(headers or {}),
                    user_agent_header=None,
                    compression=None,
                    open_timeout=TIMEOUT_SECONDS,
                    close_timeout=_CLOSE_SECONDS,
                    ping_interval=None,  # its keep-alive would hang up whenever a slow disk makes us stop reading
                    max_size=MAX_MESSAGE_BYTES,
                    logger=_log,
                )
            )
        except ssl.SSLError:  # a bad certificate is a `ValueError` too
            raise
        except (WebSocketException, ValueError) as error:
            raise _handshake_failure(error) from None
        yield WebSocket(connection)


class WebSocket:
    """An open connection, whose messages are taken many at a time."""

    def __init__(self, connection: ClientConnection) -> None:
        self._connection = connection

    def arrivals(self, *, ping_seconds: float | None = None) -> Arrivals[bytes]:
        """Yield the messages as they come. With `ping_seconds`, ping that often, and count a pong as a heartbeat."""
        pong: threading.Event | None = None
        pinged_at = time.monotonic()
        while True:
            has_answered = pong is not None and pong.is_set()  # asked first, so that no message precedes it unread
            if messages := self._receive():
                yield messages
            elif has_answered:
                pong = None
                yield []
            else:
                yield None
            if ping_seconds and time.monotonic() - pinged_at >= ping_seconds:
                pinged_at = time.monotonic()
                if pong is None:
                    with suppress(ConnectionClosed):  # the messages that came before the end are still to be read
                        pong = self._connection.ping()

    def _receive(self) -> list[bytes]:
        """Wait a moment for a message, and take those behind it too."""
        messages: list[bytes] = []
        byte_count = 0
        try:
            while len(messages) < _MESSAGES_AT_ONCE and byte_count < _BYTES_AT_ONCE:
                message = self._connection.recv(0 if messages else TICK_SECONDS, decode=False)
                messages.append(message)
                byte_count += len(message)
        except TimeoutError:
            pass
        except ConnectionClosed as closed:
            if not messages:  # otherwise the next call raises it
                raise SourceError(_why_closed(closed)) from None
        return messages


def _handshake_failure(error: Exception) -> SourceError:
    """Reword the library's error, which may quote the server."""
    for cause in error, error.__cause__:  # a redirect that was not followed has the answer as its cause
        if isinstance(cause, InvalidStatus):
            return RefusedError(cause.response.status_code, bytes(cause.response.body or b""))
    return SourceError("the server did not answer as a WebSocket")


def _why_closed(closed: ConnectionClosed) -> str:
    if closed.sent and closed.sent.code == CloseCode.MESSAGE_TOO_BIG and not closed.rcvd_then_sent:
        return f"a message is larger than the limit of {MAX_MESSAGE_BYTES >> 20} MB"
    if closed.rcvd:
        return f"the server closed the connection (code {closed.rcvd.code})"
    return "the connection broke off"
