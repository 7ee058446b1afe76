"""JSON bodies as msgspec structs, which are several times quicker than FastAPI's own models."""

from functools import cache
from typing import Any, TypeVar

import msgspec
from starlette.requests import Request

from sparseshield.service.http.responses import RefusalError

_Body = TypeVar("_Body")
_decoder = cache(msgspec.json.Decoder)


def read_body(request: Request, shape: type[_Body]) -> _Body:
    """Decode the body that the guard has read, or refuse the request."""
    try:
        return _decoder(shape).decode(request.scope["body"])  # type: ignore[arg-type]
    except RecursionError:
        raise RefusalError(400, "the body is nested too deeply") from None
    except (ValueError, msgspec.DecodeError) as error:
        raise RefusalError(400, f"the body is not as expected: {error}") from None


def read_optional_body(request: Request, shape: type[_Body]) -> _Body:
    return read_body(request, shape) if request.scope["body"].strip() else shape()


def documented(body: Any = None, answer: Any = None, *, is_optional: bool = False) -> dict[str, Any]:
    """Make a route's `openapi_extra`, from the types of its body and of its answer."""
    parts: dict[str, Any] = {}
    if body:
        parts["requestBody"] = {"required": not is_optional, "content": _content(body)}
    if answer:
        parts["responses"] = {"200": {"content": _content(answer)}}
    return parts


def documented_text(*media_types: str) -> dict[str, Any]:
    """Make the `openapi_extra` of a route that answers with text."""
    return {"responses": {"200": {"content": {kind: {"schema": {"type": "string"}} for kind in media_types}}}}


def inlined(node: Any, named: dict[str, Any]) -> Any:
    """Copy a JSON schema, with each reference replaced by the schema that it names."""
    if isinstance(node, list):
        return [inlined(part, named) for part in node]
    if not isinstance(node, dict):
        return node
    own = {key: inlined(part, named) for key, part in node.items() if key != "$ref"}
    return inlined(named[node["$ref"].rpartition("/")[2]], named) | own if "$ref" in node else own


def _content(shape: Any) -> dict[str, Any]:
    (schema,), named = msgspec.json.schema_components([shape])
    return {"application/json": {"schema": inlined(schema, named)}}
