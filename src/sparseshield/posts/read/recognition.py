"""Telling a platform's events from a plain table, by the start of a file."""

import io
import re
from itertools import islice

import msgspec

from sparseshield.inputs import Input
from sparseshield.posts.read.decoder import Decoder
from sparseshield.posts.read.framing import is_server_sent, json_lines

_SAMPLE_LINES = 200
_OPENS_OBJECT = re.compile(rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"')


def holds_events(source: Input) -> bool:
    return starts_with_events(source.head())


def starts_with_events(head: bytes) -> bool:
    if b'"' not in head or b"{" not in head:
        return is_server_sent(head)
    lines = io.BytesIO(b"".join(filter(None, json_lines(io.BytesIO(head), head))))
    sample = b"".join(islice(lines, _SAMPLE_LINES))
    decoder = Decoder(text=False)
    decoder.feed(sample)
    if any(f'"{key}"'.encode() in sample for format in decoder.formats for key in format.telltales):
        return True
    if is_server_sent(head):
        return True
    # No table has a first row that is cut off or longer than the head, but a page of tweets may be.
    return bool(_OPENS_OBJECT.match(head)) and not _has_object(sample)


def _has_object(lines: bytes) -> bool:
    for line in io.BytesIO(lines.removeprefix(b"\xef\xbb\xbf")):
        try:
            msgspec.json.decode(line, type=dict)
        except (ValueError, msgspec.DecodeError, RecursionError):
            continue
        return True
    return False
