"""Decoding many messages at once, with the result that each would have had by itself."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import msgspec

from sparseshield.errors import InputError
from sparseshield.inputs import HEAD_BYTES
from sparseshield.posts import PostBatch, ReadLog
from sparseshield.posts.batch import joined, placed_after
from sparseshield.posts.log import FileLog
from sparseshield.posts.read.messages import decode_message
from sparseshield.posts.read.recognition import starts_with_events
from sparseshield.service.sources.follower import JSON_ERRORS

_MAX_LINES = 1 << 32  # in a group
_decode_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class _PlainMessage(NamedTuple):
    content: bytes
    is_one_object: bool


def decode_values(values: list[bytes]) -> tuple[PostBatch, ReadLog]:
    """Decode the values of Kafka messages, each of which holds what `POST /v1/events` takes."""
    log = ReadLog()
    batches = (batch for group in _groups(values) for batch in _decoded(group, log))
    return joined(placed_after(batch, number * _MAX_LINES) for number, batch in enumerate(batches)), log


def _groups(values: list[bytes]) -> Iterator[list[bytes]]:
    """Yield groups of messages that can be decoded as the lines of one file.

    Events in a platform's format make one group. Plain events keep their order, so a message that is not a single
    object ends their group, and makes one of its own.
    """
    is_platform_format: dict[tuple[str, ...], bool] = {}  # by a message's keys
    platform_events: list[bytes] = []
    plain: list[_PlainMessage] = []
    for value in values:
        try:
            keys = tuple(_decode_fields(value))
        except JSON_ERRORS:  # an array, several lines, or damage
            plain.append(_PlainMessage(value, is_one_object=False))
            continue
        line = value.replace(b"\n", b" ")
        if keys not in is_platform_format:
            is_platform_format[keys] = starts_with_events(line[:HEAD_BYTES])
        if is_platform_format[keys]:
            platform_events.append(line)
        else:
            plain.append(_PlainMessage(line, is_one_object=True))
    if platform_events:
        yield platform_events
    for are_objects, run in groupby(plain, lambda message: message.is_one_object):
        if are_objects:
            yield [message.content for message in run]
        else:
            yield from ([message.content] for message in run)


def _decoded(lines: list[bytes], log: ReadLog) -> Iterator[PostBatch]:
    """Decode a group. One that is refused is halved, so that a bad message takes no good one with it."""
    own = ReadLog()
    try:
        events = decode_message(b"\n".join(lines), "Kafka messages", own)
    except InputError:
        if len(lines) == 1:
            log.files.append(FileLog("", skipped_count=1))
        else:
            yield from _decoded(lines[: len(lines) // 2], log)
            yield from _decoded(lines[len(lines) // 2 :], log)
        return
    log.files += own.files
    log.generated |= own.generated
    yield events
