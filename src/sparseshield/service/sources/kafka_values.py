"""Decoding many messages at once, with the result that each would have had by itself."""

from collections import defaultdict
from collections.abc import Iterator

import msgspec

from sparseshield.errors import InputError
from sparseshield.inputs import HEAD_BYTES
from sparseshield.posts import PostBatch, ReadLog
from sparseshield.posts.batch import joined
from sparseshield.posts.log import FileLog
from sparseshield.posts.read.messages import decode_message
from sparseshield.posts.read.recognition import starts_with_events

Keys = tuple[str, ...]

_decode_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def decode_values(values: list[bytes]) -> tuple[PostBatch, ReadLog]:
    log = ReadLog()
    return joined([PostBatch(), *(batch for group in _groups(values) for batch in _decoded(group, log))]), log


def _groups(values: list[bytes]) -> Iterator[list[bytes]]:
    """Platforms' events go together, and plain objects with those of the same keys. An edit stays after its post."""
    groups: dict[Keys | None, list[bytes]] = defaultdict(list)
    are_events: dict[Keys, bool] = {}
    keys_by_id: dict[bytes, Keys] = {}
    for value in values:
        try:
            fields = _decode_fields(value)
        except (ValueError, msgspec.DecodeError, RecursionError):  # an array, several lines, or damage
            yield from (*groups.values(), [value])
            groups.clear()
            continue
        keys, line = tuple(fields), value.replace(b"\n", b" ")
        if keys not in are_events:
            are_events[keys] = starts_with_events(line[:HEAD_BYTES])
        is_plain_post = not are_events[keys] and "id" in fields and "deleted" not in fields
        if is_plain_post and keys_by_id.setdefault(bytes(fields["id"]), keys) != keys:
            yield from groups.values()
            groups.clear()
            keys_by_id = {bytes(fields["id"]): keys}
        groups[None if are_events[keys] else keys].append(line)
    yield from groups.values()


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
