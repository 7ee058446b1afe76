"""Connections that send no request are closed, so that they cannot use up the room of those that do."""

import asyncio
from weakref import WeakKeyDictionary

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_CONNECTIONS = 900  # a process may commonly open 1,024 files, and the ledger needs some
HEAD_SECONDS = 10

# For each server's loop, the connections that have yet to send a request, the longest idle first.
_Deadlines = dict["HttpConnection", asyncio.TimerHandle]
_waiting: WeakKeyDictionary[asyncio.AbstractEventLoop, _Deadlines] = WeakKeyDictionary()


class HttpConnection(HttpToolsProtocol):
    """Uvicorn's connection, with a deadline for each request's head.

    Uvicorn times out only the silence after an answer, and not a client that never asks or asks a byte at a time.
    """

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._awaiting_request = _waiting.setdefault(self.loop, {})
        self._expect_request()
        if len(self.connections) > MAX_CONNECTIONS:
            longest_idle = next(iter(self._awaiting_request))  # this one itself, if all others are being answered
            longest_idle._give_up()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_waiting()
        super().connection_lost(exc)

    def on_headers_complete(self) -> None:
        self._stop_waiting()
        super().on_headers_complete()

    def on_response_complete(self) -> None:
        if not self.pipeline and not self.transport.is_closing():
            self._expect_request()
        super().on_response_complete()

    def _expect_request(self) -> None:
        self._stop_waiting()
        self._awaiting_request[self] = self.loop.call_later(HEAD_SECONDS, self._give_up)

    def _stop_waiting(self) -> None:
        if timer := self._awaiting_request.pop(self, None):
            timer.cancel()

    def _give_up(self) -> None:
        self._stop_waiting()
        self.transport.close()
