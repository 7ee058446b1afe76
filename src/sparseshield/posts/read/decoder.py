"""Lines of JSON in, batches out. It touches no file or socket, so archives and live streams share it."""

import io
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from sparseshield.posts.batch import PostBatch
from sparseshield.posts.extras import NO_EXTRAS, Extras
from sparseshield.posts.formats import all_formats
from sparseshield.posts.formats.base import Format, Shape, Sieve
from sparseshield.posts.formats.mastodon_servers import Servers
from sparseshield.posts.log import GENERATED_MARK, FileLog, ReadLog
from sparseshield.posts.own_scores import ScoredLine, ScoreError
from sparseshield.posts.read.wrappers import keys_of, lists_in
from sparseshield.posts.rows import Rows

_BULK_LINES, _BULK_BLOCK_LINES = 100_000, 50  # a sieve pays only on long streams that come in large blocks
_TRIED_ITEMS = 5
_FEW_BYTES = 4096
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_DAMAGE = (ValueError, msgspec.DecodeError, RecursionError)
# Whole pairs and escaped backslashes are matched too, so that the search steps over them.
_SURROGATE = re.compile(rb"(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f][0-9a-f]{2}", re.IGNORECASE)


class Decoder:
    """Decodes one stream, whose lines may be in any of the formats. A damaged line is logged and passed over.

    `bulk` says that the stream will be long, and worth compiling a kernel for. `details` adds profiles, links and
    account events to each batch. `servers` keeps the ids of several Mastodon servers apart. `resyncs` carries what
    Jetstream has said of whole accounts from one decoder to the next. `score_key` names a key that holds the
    sender's own score.

    >>> decoder = Decoder()
    >>> decoder.feed(b'{"id_str":"1","user":{"id_str":"10"},"text":"hello"}')
    >>> decoder.take().posts.select("id", "author", "text").rows()
    [('1', '10', 'hello')]
    """

    def __init__(
        self,
        name: str = "stream",
        *,
        log: ReadLog | None = None,
        text: bool = True,
        bulk: bool = False,
        details: bool = False,
        servers: Servers | None = None,
        resyncs: dict[str, str] | None = None,
        extras: Extras = NO_EXTRAS,
        score_key: str | None = None,
    ) -> None:
        self.log = log or ReadLog()
        self.file = FileLog(name)
        self.log.files.append(self.file)
        self.formats: list[Format] = []  # those met so far
        self._rows = Rows(text=text, details=details, extras=extras)
        self._score_key = score_key
        self._rows.ignored = self.log.ignored
        self._rows.servers = servers
        self._rows.resyncs = {} if resyncs is None else resyncs
        self._has_bare_events = False  # then a line that fits no shape is damaged, and no wrapper
        self._shapes = [(shape, format) for format in all_formats() for shape in format.shapes]  # the latest first
        self._sieve: Sieve | None = None
        self._bulk = bulk
        self._line_count = 0

    @property
    def pending_count(self) -> int:
        """Rows that `take` would return."""
        return len(self._rows) + len(self._sieve or ())

    def start_file(self, name: str, servers: Servers | None) -> None:
        """Go on with another file, whose rows join the same batch."""
        self.file = FileLog(name)
        self.log.files.append(self.file)
        self.formats = []
        self._rows.servers = servers
        self._has_bare_events = False
        self._line_count = 0

    def rehearse(self, lines: bytes) -> None:
        """Learn a stream's format from its first lines, and count none of them, before starting in its middle."""
        self.feed(lines)
        self.take()
        self.log.ignored.clear()
        self.file.skipped.clear()
        self.file.events = self.file.skipped_count = self._line_count = 0

    @property
    def line_count(self) -> int:
        return self._line_count

    def feed(self, lines: bytes) -> None:
        """Decode whole lines. The last needs no line end."""
        line_count = _line_end_count(lines) + (lines[-1:] not in b"\n")
        self.file.events += line_count
        places: Sequence[int] | NDArray[np.int64] = range(line_count)
        make_sieve = self._shapes[0][1].make_sieve
        if make_sieve and self.formats and self._is_bulk(line_count):
            self._sieve = make_sieve() if self._sieve is None else self._sieve
            lines, places = self._sieve.sift(lines, line_count)
        stream = io.BytesIO(lines)
        place = counted_to = 0
        faults = self._rows.faults
        while (end := self._run(stream)) is not None:
            start = lines.rfind(b"\n", 0, end - 1) + 1
            if (cause := self._try_line(lines[start:end])) is not None:
                self.file.events -= 1
            if cause:
                faults.append(cause)
            if faults:
                place, counted_to = place + lines.count(b"\n", counted_to, start), start
                for fault in faults:
                    self.file.skip(self._line_count + 1 + int(places[place]), fault)
                faults.clear()
        self._line_count += line_count
        self.file.events += self._rows.extra_events
        self._rows.extra_events = 0

    def skip(self, cause: str) -> None:
        """Count a line that could not be fed."""
        self._line_count += 1
        self.file.skip(self._line_count, cause)

    def take(self) -> PostBatch:
        """What was decoded since the last call."""
        batch = self._rows.take()
        return (
            replace(batch, interactions=pl.concat([self._sieve.take(), batch.interactions])) if self._sieve else batch
        )

    def _is_bulk(self, line_count: int) -> bool:
        return self._bulk or (self._line_count >= _BULK_LINES and line_count >= _BULK_BLOCK_LINES)

    def _run(self, stream: io.BytesIO) -> int | None:
        """Go on in the latest shape. Returns the end of the first line that does not fit, or None at the end."""
        if not self._has_bare_events or self._shapes[0][0].has_items:
            return stream.tell() if stream.readline() else None
        try:
            self._convert(self._shapes[0][0], stream)
        except _DAMAGE:
            return stream.tell()
        return None

    def _convert(self, shape: Shape, lines: Iterable[bytes]) -> None:
        rows = self._rows
        if not self._score_key and (rows.details is None or shape.profiles is None):
            shape.convert(map(shape.decode, lines), rows)
            return
        for line in lines:
            event = shape.decode(line)
            scored = ScoredLine(line, self._score_key) if self._score_key else None
            first = rows.post_count
            shape.convert([event], rows)
            if scored and scored.score is not None and (place := scored.own_post(rows.post_ids(first))) is not None:
                rows.added.scores[first + place] = scored.score
            if rows.details is not None and shape.profiles is not None:
                with suppress(*_DAMAGE):  # a damaged profile does not cost its post
                    shape.profiles(line, rows.details)

    def _try_line(self, line: bytes) -> str | None:
        cause = self._try_every_shape(line)
        if cause is None:
            self._has_bare_events = True
        elif cause.startswith("not a") and not self._has_bare_events:
            if self._try_lists(line):
                return None
            return f"{cause}: its keys are {keys}" if (keys := keys_of(line)) else cause
        return cause

    def _try_lists(self, line: bytes) -> bool:
        """Whether it is an object around lists of events. A list that starts with something else is left alone."""
        event_count = 0
        others = []
        for key, items in lists_in(line):
            causes = [self._try_every_shape(bytes(item)) for item in items[:_TRIED_ITEMS]]
            if None not in causes:
                others.append(key)
                continue
            causes += [self._try_every_shape(bytes(item)) for item in items[_TRIED_ITEMS:]]
            event_count += causes.count(None)
            self._rows.faults += [f"an item of its list: {cause}" for cause in causes if cause]
        if event_count:
            self._rows.extra_events += event_count - 1
            self.log.ignored.update(f"lists of other things under {key[:40]!r}" for key in others)
        return event_count > 0

    def _try_every_shape(self, line: bytes) -> str | None:
        """None once decoded, nothing to say ("") for a line that is no event, and otherwise the cause."""
        line = line.removeprefix(_BYTE_ORDER_MARK).strip()
        if not line:
            return ""
        if line.startswith(GENERATED_MARK):
            self.log.generated = True
            return ""
        causes = []
        is_misencoded = False
        for place, (shape, format) in enumerate(self._shapes):
            try:
                self._convert(shape, [line])
            except RecursionError:
                return "nested too deeply"
            except ScoreError as error:
                return str(error)
            except UnicodeDecodeError:  # another shape may not read that field
                is_misencoded = True
            except _DAMAGE as error:
                if type(error) is msgspec.DecodeError:
                    return self._try_mended(line)
                causes.append(str(error))
            else:
                if place:
                    self._shapes.insert(0, self._shapes.pop(place))
                if format not in self.formats:
                    self.formats.append(format)
                    self.file.format = ", ".join(format.name for format in self.formats)
                return None
        if is_misencoded:
            return "not UTF-8"
        return f"not a {self._shapes[0][1].name} event ({causes[0][:200]})" if self.formats else "not a known event"

    def _try_mended(self, line: bytes) -> str | None:
        """Platforms cut text in the middle of an emoji, which leaves half a surrogate pair."""
        mended = _SURROGATE.sub(lambda match: match[1] or rb"\ufffd", line)
        return "cut off, or not valid JSON" if mended == line else self._try_every_shape(mended)


def _line_end_count(lines: bytes) -> int:
    """NumPy counts faster, once it has started."""
    if len(lines) < _FEW_BYTES:
        return lines.count(b"\n")
    return int(np.count_nonzero(np.frombuffer(lines, np.uint8) == ord("\n")))
