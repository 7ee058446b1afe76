"""Decoding many messages at once, with the result that each would have had by itself."""

from collections.abc import Iterator
from itertools import groupby

import msgspec

from sparseshield.errors import InputError
from sparseshield.inputs import HEAD_BYTES
from sparseshield.posts import PostBatch, ReadLog
from sparseshield.posts.batch import joined, placed_after
from sparseshield.posts.log import FileLog
from sparseshield.posts.read.messages import decode_message
from sparseshield.posts.read.recognition import starts_with_events

_MOST_LINES = 1 << 32  # in a group
_decode_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def decode_values(values: list[bytes]) -> tuple[PostBatch, ReadLog]:
    log = ReadLog()
    batches = (batch for group in _groups(values) for batch in _decoded(group, log))
    return joined(placed_after(batch, number * _MOST_LINES) for number, batch in enumerate(batches)), log


def _groups(values: list[bytes]) -> Iterator[list[bytes]]:
    """Platforms' events go together. Plain ones keep their order, around any message that is not one object."""
    are_events: dict[tuple[str, ...], bool] = {}
    events: list[bytes] = []
    others: list[tuple[bool, bytes]] = []
    for value in values:
        try:
            keys = tuple(_decode_fields(value))
        except (ValueError, msgspec.DecodeError, RecursionError):  # an array, several lines, or damage
            others.append((False, value))
            continue
        line = value.replace(b"\n", b" ")
        if keys not in are_events:
            are_events[keys] = starts_with_events(line[:HEAD_BYTES])
        if are_events[keys]:
            events.append(line)
        else:
            others.append((True, line))
    if events:
        yield events
    for are_objects, run in groupby(others, lambda other: other[0]):
        lines = [line for _, line in run]
        yield from [lines] if are_objects else ([line] for line in lines)


def _decoded(lines: list[bytes], log: ReadLog) -> Iterator[PostBatch]:
    """A group that is refused is halved, so that no message is lost for the company that it came in."""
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
