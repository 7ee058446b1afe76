"""Telling a platform's events from plain events and from a table, by the start of a file."""

import io
import re
from codecs import BOM_UTF8
from collections.abc import Mapping
from enum import Enum
from functools import cache
from itertools import islice
from typing import Any

import msgspec

from sparseshield.inputs import HEAD_BYTES, Input
from sparseshield.posts.formats import all_formats, twitter_v2
from sparseshield.posts.formats.base import JSON_ERRORS
from sparseshield.posts.log import ReadLog
from sparseshield.posts.plain.exporters import exporter_of
from sparseshield.posts.plain.objects import ObjectDecoder
from sparseshield.posts.read.decoder import Decoder
from sparseshield.posts.read.framing import is_plain_lines, is_server_sent, json_lines

_SAMPLE_LINES = 200
_OPENS_OBJECT = re.compile(rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"')
_RETWEET = re.compile(rb'": ?"RT @\w+: ')
_decode_keys = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class Content(Enum):
    """What a file holds."""

    EVENTS = "in a platform's format"
    OBJECTS = "plain events"
    OTHER = "a table, if anything"


def content_of(source: Input, columns: Mapping[str, str]) -> Content:
    start = _start(source)
    if starts_with_events(start):
        return Content.EVENTS
    return Content.OBJECTS if _starts_with_objects(start, columns) else Content.OTHER


def holds_events(source: Input) -> bool:
    return starts_with_events(_start(source))


def starts_with_events(start: bytes) -> bool:
    """Tell whether a file is in a platform's format. `start` holds its first object whole, unless it is cut off."""
    if b'"' not in start or b"{" not in start:
        return is_server_sent(start)
    if not _telltales().search(start) and _objects(io.BytesIO(start).readline(), 1):
        return False  # which spares a plain event from being tried in every format
    sample = first_lines(start)
    decoder = Decoder(text=False)
    decoder.feed(sample)
    if decoder.formats == [twitter_v2.FORMAT] and not decoder.pending_count and _starts_with_objects(start, {}):
        return False  # many APIs call their list `data`
    if any(f'"{key}"'.encode() in sample for format in decoder.formats for key in format.telltales):
        return True
    if is_server_sent(start):
        return True
    return bool(_OPENS_OBJECT.match(start)) and not _objects(sample, 1)  # so that the decoder names the damage


def first_lines(start: bytes, count: int = _SAMPLE_LINES) -> bytes:
    """Return the first events of a file as JSON lines, however the file lays them out."""
    lines = (line for block in json_lines(io.BytesIO(start), start[:HEAD_BYTES]) for line in io.BytesIO(block or b""))
    return b"".join(islice(lines, count))


def first_keys(start: bytes) -> tuple[str, ...]:
    """Return the keys of the first object, sorted. Files that share them hold the same kind of content."""
    if not _OPENS_OBJECT.match(start):
        return ()
    line = start.partition(b"\n")[0] if is_plain_lines(start) else first_lines(start, 1)
    try:
        return tuple(sorted(_decode_keys(line.removeprefix(BOM_UTF8))))
    except JSON_ERRORS:
        return ()


def _start(source: Input) -> bytes:
    """Return the head, or the first object if that is longer, as a page of tweets or a whole archive may be."""
    head = source.head()
    if len(head) < HEAD_BYTES or not _OPENS_OBJECT.match(head) or _objects(first_lines(head), 1):
        return head
    with source.open(keep=True) as stream:
        return next(json_lines(stream, head), None) or head


def _starts_with_objects(start: bytes, columns: Mapping[str, str]) -> bool:
    """Tell whether a file holds plain events. An edge list in JSON does not, nor does an exported table of tweets."""
    if not _OPENS_OBJECT.match(start):
        return False
    sample = first_lines(start)
    rows = _objects(sample, _SAMPLE_LINES if _RETWEET.search(sample) else 1)
    is_flat_table = len(rows) > 1 and all(row.keys() == rows[0].keys() for row in rows)
    if rows and (exporter_of(rows[0]) or (is_flat_table and dict not in map(type, rows[0].values()))):
        return False
    objects = ObjectDecoder("", ReadLog(), columns=columns)
    objects.feed(sample)
    return objects.file.events > 0


@cache
def _telltales() -> re.Pattern[bytes]:
    return re.compile(b"|".join(re.escape(f'"{key}"'.encode()) for format in all_formats() for key in format.telltales))


def _objects(lines: bytes, count: int) -> list[dict[str, Any]]:
    """Decode the first `count` lines that are sound JSON objects."""
    found = []
    for line in io.BytesIO(lines.removeprefix(BOM_UTF8)):
        try:
            found.append(msgspec.json.decode(line, type=dict))
        except JSON_ERRORS:
            continue
        if len(found) == count:
            break
    return found
