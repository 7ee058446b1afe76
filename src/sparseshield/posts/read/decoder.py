"""Lines of JSON in, batches out. It touches no file or socket, so archives and live streams share it."""

import io
import re
from codecs import BOM_UTF8
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import msgspec
import numpy as np
import polars as pl

from sparseshield.posts.batch import PostBatch
from sparseshield.posts.extras import NO_EXTRAS, Extras
from sparseshield.posts.formats import all_formats
from sparseshield.posts.formats.base import JSON_ERRORS, TRIED_ITEMS, FastPath, Format, OtherLines, Shape
from sparseshield.posts.formats.mastodon_servers import Servers
from sparseshield.posts.log import GENERATED_MARK, FileLog, ReadLog
from sparseshield.posts.own_scores import ScoredLine, ScoreError
from sparseshield.posts.read.wrappers import keys_of, lists_in
from sparseshield.posts.rows import Rows

# A fast path pays only on long streams that come in large blocks.
_BULK_LINES = 100_000
_BULK_BLOCK_LINES = 50
_FEW_BYTES = 4096
_LONGEST_CAUSE = 200
# Trying a line gives one of these, or else the cause of its damage.
_DECODED = None
_NO_EVENT = ""  # a blank line, or the mark of a generated stream
# Whole pairs and escaped backslashes are matched too, so that the search steps over them.
_SURROGATE = re.compile(rb"(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f][0-9a-f]{2}", re.IGNORECASE)


class _KnownShape(NamedTuple):
    shape: Shape
    format: Format


class Decoder:
    """Decodes one stream of JSON lines, in any mix of the platforms' formats. A damaged line is logged and skipped.

    Call `feed` with whole lines, and `take` for a batch. The rows stay in memory until they are taken.

    Args:
        name: What the log calls the stream.
        log: Counts what was read, skipped and ignored.
        text: Whether to read the texts of posts.
        bulk: Says that the stream will be long, so that a format's fast path is worth compiling at once.
        details: Whether to add profiles, links and account events to each batch.
        servers: Keeps the ids of several Mastodon servers apart.
        resyncs: Carries what Jetstream has said about resent accounts from one decoder to the next.
        extras: Which optional facts about the posts to read.
        score_key: A key of each line that holds the sender's own score.

    Examples:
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
        self._rows = Rows(text=text, details=details, extras=extras)
        self._rows.ignored = self.log.ignored
        self._rows.resyncs = {} if resyncs is None else resyncs
        self._score_key = score_key
        # The shape that fitted last comes first, since the next line most likely has it too.
        self._shapes = [_KnownShape(shape, format) for format in all_formats() for shape in format.shapes]
        self._fast_path: FastPath | None = None
        self._bulk = bulk
        self.start_file(name, servers)

    @property
    def pending_count(self) -> int:
        """The number of rows that `take` would return."""
        return len(self._rows) + len(self._fast_path or ())

    def start_file(self, name: str, servers: Servers | None) -> None:
        """Go on with another file, whose rows join the same batch."""
        self.file = FileLog(name)
        self.log.files.append(self.file)
        self.formats: list[Format] = []  # those met so far
        self._rows.servers = servers
        self._has_bare_events = False  # once a line is an event, one that fits no shape is damaged, and no wrapper
        self._line_count = 0

    def rehearse(self, lines: bytes) -> None:
        """Learn a stream's format from its first lines, and count none of them, before starting in its middle."""
        self.feed(lines)
        self.take()
        self.log.ignored.clear()
        self.file.skipped.clear()
        self.file.events = 0
        self.file.skipped_count = 0
        self._line_count = 0

    @property
    def line_count(self) -> int:
        """The number of lines of the current file so far."""
        return self._line_count

    def feed(self, lines: bytes) -> None:
        """Decode whole lines. The last needs no line end."""
        line_count = _count_lines(lines)
        self.file.events += line_count  # less each that turns out to be none
        lines, places = self._left_by_fast_path(lines, line_count)
        stream = io.BytesIO(lines)
        faults = self._rows.faults
        # Lines are numbered only when one has a fault: `index` lines lie before byte `counted_to`.
        index = 0
        counted_to = 0
        while (end := self._decode_run(stream)) is not None:
            start = lines.rfind(b"\n", 0, end - 1) + 1
            cause = self._try_line(lines[start:end])
            if cause is not _DECODED:
                self.file.events -= 1
            if cause:
                faults.append(cause)
            if faults:
                index += lines.count(b"\n", counted_to, start)
                counted_to = start
                for fault in faults:
                    self.file.skip(self._line_count + 1 + int(places[index]), fault)
                faults.clear()
        self._line_count += line_count
        self.file.events += self._rows.extra_events
        self._rows.extra_events = 0

    def skip(self, cause: str) -> None:
        """Count a line that could not be fed."""
        self._line_count += 1
        self.file.skip(self._line_count, cause)

    def take(self) -> PostBatch:
        """Return what was decoded since the last call."""
        batch = self._rows.take()
        if not self._fast_path:
            return batch
        return replace(batch, interactions=pl.concat([self._fast_path.take(), batch.interactions]))

    def _left_by_fast_path(self, lines: bytes, line_count: int) -> OtherLines:
        make_fast_path = self._shapes[0].format.make_fast_path
        is_bulk = self._bulk or (self._line_count >= _BULK_LINES and line_count >= _BULK_BLOCK_LINES)
        if not (make_fast_path and self.formats and is_bulk):
            return OtherLines(lines, range(line_count))
        if self._fast_path is None:
            self._fast_path = make_fast_path()
        return self._fast_path.extract(lines, line_count)

    def _decode_run(self, stream: io.BytesIO) -> int | None:
        """Decode lines for as long as the latest shape fits. Return the end of the first that it does not fit."""
        shape = self._shapes[0].shape
        if not self._has_bare_events or shape.has_items:
            return stream.tell() if stream.readline() else None
        try:
            self._convert(shape, stream)
        except JSON_ERRORS:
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
            if scored and scored.score is not None:
                own = scored.own_post(rows.post_ids(first))
                if own is not None:
                    rows.added.scores[first + own] = scored.score
            if rows.details is not None and shape.profiles is not None:
                with suppress(*JSON_ERRORS):  # a damaged profile does not cost its post
                    shape.profiles(line, rows.details)

    def _try_line(self, line: bytes) -> str | None:
        """Decode a line as an event in any shape, or else as an object around lists of events."""
        cause = self._try_every_shape(line)
        if cause is _DECODED:
            self._has_bare_events = True
        elif cause and cause.startswith("not a") and not self._has_bare_events:
            if self._try_lists(line):
                return _DECODED
            if keys := keys_of(line):
                return f"{cause}: its keys are {keys}"
        return cause

    def _try_lists(self, line: bytes) -> bool:
        """Decode the lists inside an object that start with events, and return whether there were any."""
        event_count = 0
        others = []
        for key, items in lists_in(line):
            causes = [self._try_every_shape(bytes(item)) for item in items[:TRIED_ITEMS]]
            if _DECODED not in causes:
                others.append(key)
                continue
            causes += [self._try_every_shape(bytes(item)) for item in items[TRIED_ITEMS:]]
            event_count += causes.count(_DECODED)
            self._rows.faults += [f"an item of its list: {cause}" for cause in causes if cause]
        if event_count:
            self._rows.extra_events += event_count - 1
            self.log.ignored.update(f"lists of other things under {key[:40]!r}" for key in others)
        return event_count > 0

    def _try_every_shape(self, line: bytes) -> str | None:
        """Decode a line in the first shape that fits. Return `_DECODED`, `_NO_EVENT` or the cause of its damage."""
        line = line.removeprefix(BOM_UTF8).strip()
        if not line:
            return _NO_EVENT
        if line.startswith(GENERATED_MARK):
            self.log.generated = True
            return _NO_EVENT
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
            except JSON_ERRORS as error:
                if type(error) is msgspec.DecodeError:
                    return self._try_mended(line)
                causes.append(str(error))
            else:
                if place:
                    self._shapes.insert(0, self._shapes.pop(place))
                if format not in self.formats:
                    self.formats.append(format)
                    self.file.format = ", ".join(format.name for format in self.formats)
                return _DECODED
        if is_misencoded:
            return "not UTF-8"
        if not self.formats:
            return "not a known event"
        return f"not a {self._shapes[0].format.name} event ({causes[0][:_LONGEST_CAUSE]})"

    def _try_mended(self, line: bytes) -> str | None:
        """Try again without half surrogate pairs, which platforms leave when they cut text in an emoji."""
        mended = _SURROGATE.sub(lambda match: match[1] or rb"\ufffd", line)
        return "cut off, or not valid JSON" if mended == line else self._try_every_shape(mended)


def _count_lines(lines: bytes) -> int:
    if len(lines) < _FEW_BYTES:
        count = lines.count(b"\n")
    else:  # NumPy counts faster, once it has started
        count = int(np.count_nonzero(np.frombuffer(lines, np.uint8) == ord("\n")))
    return count + 1 if lines and not lines.endswith(b"\n") else count
