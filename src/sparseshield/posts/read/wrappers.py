"""Lists of posts inside another object, such as an API's page or a tool's archive."""

from collections.abc import Iterator

import msgspec
from msgspec import Raw

from sparseshield.posts.formats.base import JSON_ERRORS

_MAX_DEPTH = 3
_SHOWN_KEYS = 8
_decode_object = msgspec.json.Decoder(dict[str, Raw]).decode
_decode_list = msgspec.json.Decoder(list[Raw]).decode


def lists_in(line: bytes | Raw, depth: int = _MAX_DEPTH) -> Iterator[tuple[str, list[Raw]]]:
    """Yield each list of objects inside a JSON object, with its key.

    >>> [(key, len(items)) for key, items in lists_in(b'{"page": 1, "data": {"posts": [{}, {}], "ids": [1]}}')]
    [('posts', 2)]
    """
    for key, value in _fields(line).items():
        start = _start(value)
        if start == b"{" and depth > 1:
            yield from lists_in(value, depth - 1)
        elif start == b"[":
            items = _decode_list(value)
            if items and _start(items[0]) == b"{":
                yield key, items


def keys_of(line: bytes) -> str:
    """List an object's first keys for a message. The list is empty if the line is no object."""
    return ", ".join(repr(key[:40]) for key in list(_fields(line))[:_SHOWN_KEYS])


def _start(value: Raw) -> bytes:
    return bytes(memoryview(value)[:1])


def _fields(line: bytes | Raw) -> dict[str, Raw]:
    try:
        return _decode_object(line)
    except JSON_ERRORS:
        return {}
