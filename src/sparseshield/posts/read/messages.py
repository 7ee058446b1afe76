"""Events that come as one message, such as the body of a request, rather than in a file."""

import io
from collections.abc import Iterator
from typing import Any

import msgspec

from sparseshield.errors import InputError
from sparseshield.inputs import HEAD_BYTES
from sparseshield.posts.batch import PostBatch, joined
from sparseshield.posts.log import FileLog, ReadLog
from sparseshield.posts.plain.objects import Objects
from sparseshield.posts.read.decoder import GENERATED_MARK, Decoder
from sparseshield.posts.read.framing import MAX_LINE_BYTES, json_lines
from sparseshield.posts.read.recognition import starts_with_events

_decode_object = msgspec.json.Decoder(dict[str, Any]).decode


def decode_message(message: bytes, name: str, log: ReadLog) -> PostBatch:
    """JSON lines, or one JSON array, in a platform's format or as plain objects. Damaged lines are logged.

    Plain objects are read like the rows of a table, but posts, interactions and deletions may be mixed.

    >>> batch = decode_message(b'{"id":"1","author":"ann","text":"hi"}\\n{"id":"0","deleted":true}', "", ReadLog())
    >>> batch.posts["text"].to_list(), batch.removals["id"].to_list()
    (['hi'], ['0'])
    """
    head = message[:HEAD_BYTES]
    blocks = list(json_lines(io.BytesIO(message), head))
    if None in blocks:
        raise InputError(f"a line is longer than the limit of {MAX_LINE_BYTES >> 20} MB", file=name)
    if not starts_with_events(head):
        return joined(list(_from_objects(b"".join(filter(None, blocks)), name, log)))
    decoder = Decoder(name, log=log)
    for lines in filter(None, blocks):
        decoder.feed(lines)
    return decoder.take()


def _from_objects(lines: bytes, name: str, log: ReadLog) -> Iterator[PostBatch]:
    log.files.append(file := FileLog(name))
    objects = Objects(file)
    for number, line in enumerate(lines.removeprefix(b"\xef\xbb\xbf").split(b"\n"), 1):
        log.generated |= line.startswith(GENERATED_MARK)
        if not line.strip() or line.startswith(GENERATED_MARK):
            continue
        try:
            event = _decode_object(line)
        except (ValueError, msgspec.DecodeError, RecursionError):
            file.skip(number, "each line must be one JSON object, in UTF-8")
        else:
            objects.add(number, event)
    return objects.batches(log)
