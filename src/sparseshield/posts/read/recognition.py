"""Telling a platform's events from a plain table, by the start of a file."""

import io
import re
from collections.abc import Mapping
from functools import cache
from itertools import islice

import msgspec

from sparseshield.inputs import Input
from sparseshield.posts.formats import all_formats
from sparseshield.posts.log import ReadLog
from sparseshield.posts.plain.objects import Objects
from sparseshield.posts.read.decoder import Decoder
from sparseshield.posts.read.framing import is_server_sent, json_lines

_SAMPLE_LINES = 200
_OPENS_OBJECT = re.compile(rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"')


def holds_events(source: Input) -> bool:
    return starts_with_events(source.head())


def starts_with_events(head: bytes) -> bool:
    if b'"' not in head or b"{" not in head:
        return is_server_sent(head)
    if not _telltales().search(head) and _has_object(head[: head.find(b"\n") + 1 or None]):
        return False  # which spares a plain event from being tried in every format
    sample = _first_lines(head)
    decoder = Decoder(text=False)
    decoder.feed(sample)
    if any(f'"{key}"'.encode() in sample for format in decoder.formats for key in format.telltales):
        return True
    if is_server_sent(head):
        return True
    # No table has a first row that is cut off or longer than the head, but a page of tweets may be.
    return bool(_OPENS_OBJECT.match(head)) and not _has_object(sample)


def holds_objects(head: bytes, columns: Mapping[str, str]) -> bool:
    """Whether a file that is in no platform's format starts with plain events. An edge list in JSON has none."""
    if not _OPENS_OBJECT.match(head):
        return False
    objects = Objects("", ReadLog(), columns=columns)
    objects.feed(_first_lines(head))
    return objects.file.events > 0


@cache
def _telltales() -> re.Pattern[bytes]:
    return re.compile(b"|".join(re.escape(f'"{key}"'.encode()) for format in all_formats() for key in format.telltales))


def _first_lines(head: bytes) -> bytes:
    lines = io.BytesIO(b"".join(filter(None, json_lines(io.BytesIO(head), head))))
    return b"".join(islice(lines, _SAMPLE_LINES))


def _has_object(lines: bytes) -> bool:
    for line in io.BytesIO(lines.removeprefix(b"\xef\xbb\xbf")):
        try:
            msgspec.json.decode(line, type=dict)
        except (ValueError, msgspec.DecodeError, RecursionError):
            continue
        return True
    return False
