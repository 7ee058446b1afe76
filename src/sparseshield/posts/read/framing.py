"""Turning a stream of bytes into blocks of JSON lines, in bounded memory."""

import io
import re
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator

import msgspec

MAX_LINE_BYTES = 32 << 20  # a full page of 500 tweets takes about 2 MB
MAX_FIRST_LINE_BYTES = 256 << 20  # one object may wrap a whole archive
_BLOCK_BYTES = 1 << 20

Blocks = Iterator[bytes | None]  # whole lines, or None in place of one that is too long
_Read = Callable[[], bytes]

_SERVER_SENT = re.compile(rb"\s*(:[^\n]*\n\s*)*+(event:|data:)")
# An array of objects, or an object that is spread over lines.
_NESTED = re.compile(rb'\s*(\[\s*[{\]]|\{[ \t]*[\r\n]\s*")')
_OPEN_LINE_END = re.compile(rb'(\[\s*[{"]|[{,]\s*")')  # a line's last sign, and the next line's first


def is_nested(head: bytes) -> bool:
    """Tell whether a file is a JSON array, or spreads its objects over several lines."""
    head = head.removeprefix(BOM_UTF8)
    if _NESTED.match(head):
        return True
    first_line = head[: head.find(b"\n") + 1].rstrip()
    return first_line.startswith(b"{") and bool(_OPEN_LINE_END.match(head, len(first_line) - 1))


def is_server_sent(head: bytes) -> bool:
    return bool(_SERVER_SENT.match(head.removeprefix(BOM_UTF8)))


def is_plain_lines(content: bytes) -> bool:
    """Tell whether `json_lines` would change nothing in a small file."""
    return content.startswith(b'{"') and b"\r" not in content and not is_nested(content)


def json_lines(stream: io.BufferedIOBase, head: bytes) -> Blocks:
    """Return the events of a stream that starts with `head`, one on each line."""
    ends_lines_in_returns = b"\n" not in head and b"\r" in head[:-1]

    def read() -> bytes:
        block = stream.read(_BLOCK_BYTES)
        return block.replace(b"\r", b"\n") if ends_lines_in_returns else block

    if is_nested(head):
        from sparseshield.posts.read.unnesting import Unnester  # Numba takes long to import

        unnest = Unnester()
        return _whole_lines(lambda: unnest(read()))
    if is_server_sent(head):
        translate = ServerSentEvents()
        return (block and translate(block) for block in _whole_lines(read))
    return _whole_lines(read)


class ServerSentEvents:
    """Rewrites server-sent events as Mastodon's WebSocket would have sent them, line for line."""

    def __init__(self) -> None:
        self._event = "update"

    def __call__(self, lines: bytes) -> bytes:
        return b"".join([self._translate(line) for line in io.BytesIO(lines.removeprefix(BOM_UTF8))])

    def _translate(self, line: bytes) -> bytes:
        if line.startswith(b"data:"):
            event = self._event
            self._event = "update"
            data = line.removeprefix(b"data:")
            if event == "update":
                return data
            return msgspec.json.encode({"event": event, "payload": data.strip().decode(errors="replace")}) + b"\n"
        if line.startswith(b"event:"):
            self._event = line.removeprefix(b"event:").strip().decode(errors="replace")
        return b"\n" if line.startswith((b":", b"event:", b"id:", b"retry:")) else line


def _whole_lines(read: _Read) -> Blocks:
    """Cut what is read at line ends, and yield None in place of a line that is too long."""
    unfinished: list[bytes | memoryview] = []
    size = 0  # of the unfinished line, whose pieces are dropped once it passes the limit
    limit = MAX_FIRST_LINE_BYTES
    for block in iter(read, b""):
        first_end = block.find(b"\n")
        size += len(block) if first_end < 0 else first_end
        too_long = size > limit
        if too_long:
            unfinished.clear()
        if first_end < 0:
            if not too_long:
                unfinished.append(block)
            continue
        start = 0
        if too_long:
            yield None
            start = first_end + 1
        end = block.rfind(b"\n") + 1
        yield b"".join([*unfinished, memoryview(block)[start:end]])
        unfinished = [block[end:]]
        size = len(block) - end
        limit = MAX_LINE_BYTES
    yield None if size > limit else b"".join(unfinished)
