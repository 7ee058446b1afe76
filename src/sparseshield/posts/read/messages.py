"""Events that come as one message, such as the body of a request, rather than in a file."""

import io

from sparseshield.errors import InputError
from sparseshield.inputs import HEAD_BYTES
from sparseshield.posts.batch import PostBatch
from sparseshield.posts.log import ReadLog
from sparseshield.posts.plain.objects import ObjectDecoder
from sparseshield.posts.read.decoder import Decoder
from sparseshield.posts.read.framing import MAX_LINE_BYTES, is_server_sent, json_lines
from sparseshield.posts.read.recognition import starts_with_events


def decode_message(message: bytes, name: str, log: ReadLog) -> PostBatch:
    """Decode JSON lines or one JSON array, in a platform's format or as plain events. Damaged lines are logged.

    >>> batch = decode_message(b'{"id":"1","author":"ann","text":"hi"}\\n{"id":"0","deleted":true}', "", ReadLog())
    >>> batch.posts["text"].to_list(), batch.removals["id"].to_list()
    (['hi'], ['0'])
    """
    head = message[:HEAD_BYTES]
    blocks = list(json_lines(io.BytesIO(message), head))
    if None in blocks:
        raise InputError(f"a line is longer than the limit of {MAX_LINE_BYTES >> 20} MB", file=name)
    decoder = Decoder(name, log=log) if starts_with_events(_start(head, blocks)) else ObjectDecoder(name, log)
    for lines in filter(None, blocks):
        decoder.feed(lines)
    return decoder.take()


def _start(head: bytes, blocks: list[bytes | None]) -> bytes:
    """Return enough of the message to recognise it by, with its first object whole."""
    if len(head) < HEAD_BYTES or is_server_sent(head):
        return head
    lines = blocks[0] or b""
    return lines[: lines.find(b"\n", HEAD_BYTES) + 1 or None]
