"""The OpenAPI document, rearranged for reading."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

Schema = dict[str, Any]
_BOUNDS = {"minimum": "at least", "maximum": "at most", "maxItems": "most items:", "maxLength": "longest:"}


class Field(NamedTuple):
    name: str
    kind: str
    is_required: bool
    notes: str


class Operation(NamedTuple):
    method: str
    path: str
    summary: str
    description: str
    is_public: bool
    tables: list[tuple[str, list[Field]]]  # its parameters, body and answers, each under a heading


def operations(document: Schema) -> dict[str, list[Operation]]:
    """Return the document's routes, grouped by their tag."""
    groups = defaultdict(list)
    for path, methods in document["paths"].items():
        for method, route in methods.items():
            operation = Operation(
                method.upper(),
                path,
                summary=route.get("summary", "").capitalize(),
                description=route.get("description", ""),
                is_public=not route["security"],
                tables=list(_tables(route)),
            )
            tag = route.get("tags", ["Other"])[0]
            groups[tag].append(operation)
    return groups


def _tables(route: Schema) -> Iterator[tuple[str, list[Field]]]:
    if given := route.get("parameters"):
        yield "Parameters", [_field(part["name"], part["schema"], part.get("required", False)) for part in given]
    answers = {f"Answer {status}": answer for status, answer in route["responses"].items() if status != "4XX"}
    body = {"Body": route["requestBody"]} if "requestBody" in route else {}
    for title, message in (body | answers).items():
        if not message.get("content"):
            yield title, []
        for media_type, content in message.get("content", {}).items():
            yield f"{title}, {media_type}", [*_fields(content.get("schema", {}))]


def _fields(schema: Schema, path: str = "") -> Iterator[Field]:
    """Yield every field of a schema, the nested ones under names such as `scores[].hate`."""
    for name, part in schema.get("properties", {}).items():
        yield _field(f"{path}.{name}".lstrip("."), part, name in schema.get("required", ()))
        yield from _fields(part, f"{path}.{name}")
    for choice in schema.get("anyOf", ()):
        yield from _fields(choice, path)
    for key, step in ("items", "[]"), ("additionalProperties", ".*"):
        if isinstance(schema.get(key), dict):
            yield from _fields(schema[key], path + step)


def _field(name: str, schema: Schema, is_required: bool) -> Field:
    bounds = [f"{words} {schema[key]:,.0f}" for key, words in _BOUNDS.items() if key in schema]
    default = [f"default {json.dumps(schema['default'])}"] if schema.get("default") is not None else []
    return Field(name, "; ".join([_kind(schema), *bounds, *default]), is_required, schema.get("description", ""))


def _kind(schema: Schema) -> str:
    """Put a schema's type into words.

    >>> _kind({"type": "array", "items": {"anyOf": [{"type": "string"}, {"enum": [1, 2]}]}})
    'list of string or 1 or 2'
    """
    if "anyOf" in schema:
        return " or ".join(map(_kind, schema["anyOf"]))
    if "enum" in schema:
        return " or ".join(map(json.dumps, schema["enum"]))
    return f"list of {_kind(schema['items'])}" if schema.get("items") else schema.get("type", "anything")
