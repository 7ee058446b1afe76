"""JSON bodies as msgspec structs, which are several times quicker than FastAPI's own models."""

from functools import cache
from typing import Any, TypeVar

import msgspec
from starlette.requests import Request

from sparseshield.service.http.guard import RefusalError

_Body = TypeVar("_Body")
_decoder = cache(msgspec.json.Decoder)


def read_body(request: Request, shape: type[_Body]) -> _Body:
    try:
        return _decoder(shape).decode(request.scope["body"])  # type: ignore[arg-type]
    except RecursionError:
        raise RefusalError(400, "the body is nested too deeply") from None
    except (ValueError, msgspec.DecodeError) as error:
        raise RefusalError(400, f"the body is not as expected: {error}") from None


def read_optional_body(request: Request, shape: type[_Body]) -> _Body:
    return read_body(request, shape) if request.scope["body"].strip() else shape()


def documented(body: Any = None, answer: Any = None, *, is_optional: bool = False) -> dict[str, Any]:
    """A route's `openapi_extra`, from the types of its body and of its answer."""
    parts: dict[str, Any] = {}
    if body:
        parts["requestBody"] = {"required": not is_optional, "content": _content(body)}
    if answer:
        parts["responses"] = {"200": {"content": _content(answer)}}
    return parts


def _content(shape: Any) -> dict[str, Any]:
    (schema,), named = msgspec.json.schema_components([shape], ref_template="{name}")

    def inlined(node: Any) -> Any:
        if isinstance(node, dict):
            return (
                inlined(named[node["$ref"]]) if "$ref" in node else {key: inlined(part) for key, part in node.items()}
            )
        return list(map(inlined, node)) if isinstance(node, list) else node

    return {"application/json": {"schema": inlined(schema)}}
