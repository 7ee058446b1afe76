"""What every request passes first: its token, and limits on its size."""

import asyncio
from collections.abc import Awaitable, Callable
from urllib.parse import parse_qs

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sparseshield.service.http.responses import RefusalError
from sparseshield.service.tokens import Holder, Role, Tokens

Endpoint = Callable[[Request], Awaitable[Response]]
Headers = dict[bytes, str]

MAX_BODY_BYTES = 2 << 20
MAX_BYTES_IN_FLIGHT = 192 << 20
BODY_SECONDS = 60
_HEADERS = [(b"x-content-type-options", b"nosniff"), (b"cache-control", b"no-store")]


def is_moderator(request: Request) -> bool:
    return request.scope["role"] is Role.MODERATOR


def require_moderator(request: Request) -> None:
    if not is_moderator(request):
        raise RefusalError(403, "this needs a moderator's token: their own, or moderator.token in the state folder")


class Access:
    """Every path needs a token and takes a small body, unless its routes say otherwise here."""

    def __init__(self, tokens: Tokens) -> None:
        self.tokens = tokens
        self.public: set[str] = set()
        self.signed: set[str] = set()  # public, and with a body, whose signature the route checks
        self.key_in_query: set[str] = set()  # these also take the token as Google's clients send it
        self.body_limits: dict[str, int] = {}
        # By method and path, the endpoints that are called without FastAPI, whose layers take 0.1 ms.
        self.shortcuts: dict[tuple[str, str], Endpoint] = {}


class Guard:
    """Checks a request's token and reads its body, and puts `role`, `moderator` and `body` into its scope.

    Tokens never travel in cookies, so another site cannot make a browser send one.
    """

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app = app
        self._access = access
        self._bytes_in_flight = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), *_HEADERS]
            await send(message)

        headers = {name: value.decode("latin-1") for name, value in reversed(scope["headers"])}
        parts: list[bytes] = []
        try:
            try:
                scope["role"], scope["moderator"] = self._holder(scope, headers)
                await self._read_body(scope, headers, receive, parts)
            except RefusalError as refusal:
                await refusal.response()(scope, receive, send_guarded)
                return
            scope["body"] = b"".join(parts)
            shortcut = self._access.shortcuts.get((scope["method"], scope["path"]))
            if shortcut and not scope["query_string"]:
                response = await shortcut(Request(scope))
                await response(scope, receive, send_guarded)
            else:
                await self._app(scope, receive, send_guarded)
        finally:
            self._bytes_in_flight -= sum(map(len, parts))

    def _holder(self, scope: Scope, headers: Headers) -> Holder:
        scheme, _, token = headers.get(b"authorization", "").partition(" ")
        token = token.strip() if scheme.lower() == "bearer" else ""
        if not token and scope["path"] in self._access.key_in_query:
            query = parse_qs(scope["query_string"].decode("latin-1"))
            token = query["key"][0] if "key" in query else headers.get(b"x-goog-api-key", "")
        holder = self._access.tokens.holder(token.encode(errors="replace"))
        if holder.role is None and scope["path"] not in self._access.public:
            raise RefusalError(401, "this token is not known" if token else "send a token: Authorization: Bearer TOKEN")
        return holder

    async def _read_body(self, scope: Scope, headers: Headers, receive: Receive, parts: list[bytes]) -> None:
        """Read the body into `parts`, which count as in flight until the caller releases them, even after a refusal."""
        may_have_body = scope["role"] or scope["path"] in self._access.signed
        limit = self._access.body_limits.get(scope["path"], MAX_BODY_BYTES) if may_have_body else 0
        if headers.get(b"content-encoding", "identity") != "identity":
            raise RefusalError(415, "send the body without compression")
        size = int(headers.get(b"content-length", 0))  # as declared, or as received if that is more
        received = 0
        has_more = True
        try:
            async with asyncio.timeout(BODY_SECONDS):
                while has_more and size <= limit:
                    message = await receive()
                    if message["type"] != "http.request":
                        raise RefusalError(400, "the request was cut off")
                    part = message.get("body", b"")
                    parts.append(part)
                    self._bytes_in_flight += len(part)
                    received += len(part)
                    size = max(size, received)
                    has_more = message.get("more_body", False)
                    if has_more and self._bytes_in_flight > MAX_BYTES_IN_FLIGHT:
                        raise RefusalError(429, "too many large requests at once; wait for each answer")
        except TimeoutError:
            raise RefusalError(408, f"the body did not arrive within {BODY_SECONDS} seconds") from None
        if size > limit:
            raise RefusalError(413, f"the body is larger than this route's limit of {limit >> 20} MB")
