"""JSON responses, and refusals."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

import msgspec
from starlette.responses import Response

_REFUSAL_HEADERS: dict[int, dict[str, str]] = {
    HTTPStatus.UNAUTHORIZED: {"WWW-Authenticate": "Bearer"},
    HTTPStatus.TOO_MANY_REQUESTS: {"Retry-After": "1"},
    HTTPStatus.SERVICE_UNAVAILABLE: {"Retry-After": "5"},
}


class RefusalError(Exception):
    """A refused request.

    It is answered as `{"error": {"code": status, "message": cause}}`, which Google's and OpenAI's clients read too.
    """

    def __init__(self, status: int, cause: str, **details: Any) -> None:
        super().__init__(cause)
        self.status = status
        self.details = details

    def response(self) -> Response:
        error = {"code": self.status, "message": str(self), **self.details}
        return json_response({"error": error}, self.status, _REFUSAL_HEADERS.get(self.status))


def json_response(content: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(content), status, headers, "application/json")
