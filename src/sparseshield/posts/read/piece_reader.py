"""Decoding one piece of an archive, in whichever process."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from sparseshield.posts.batch import PostBatch
from sparseshield.posts.events.timeline import with_digests
from sparseshield.posts.log import FileLog, ReadLog
from sparseshield.posts.plain.objects import Objects
from sparseshield.posts.plain.table import NotPostsError, read_post_table
from sparseshield.posts.read.decoder import Decoder
from sparseshield.posts.read.framing import MAX_LINE_BYTES, is_nested, json_lines
from sparseshield.posts.read.pieces import Piece
from sparseshield.posts.read.recognition import holds_events, holds_objects

_BULK_BYTES = 50 << 20
_BATCH_ROWS = 1 << 16
_BATCH_BYTES = 64 << 20  # of input, so that a batch of very long posts is bounded too

Advance = Callable[[float], None]


class Treatment(Protocol):
    """What is done to each batch where it is read, so that less has to travel."""

    @property
    def identity(self) -> object:
        """All that its results depend on. None if that cannot be known, which rules out checkpoints."""

    @property
    def is_light(self) -> bool:
        """Whether every core may have a copy of it."""

    def __call__(self, threads: int, /) -> Callable[[PostBatch], PostBatch]: ...


@dataclass
class Tally:
    """A piece's part of the `ReadLog`. Lines count from the piece's start."""

    file: FileLog | None = None
    ignored: dict[str, int] = field(default_factory=dict)
    generated: bool = False
    formats: list[str] = field(default_factory=list)
    line_count: int | None = None  # None for a table
    stray: tuple[str, int | None] | None = None  # why the file is no archive, and the line


@dataclass(frozen=True)
class Reading:
    """How pieces are read."""

    text: bool
    columns: Mapping[str, str]
    details: bool
    treatment: Treatment | None

    def start(self, threads: int) -> Callable[[Piece, Tally, Advance], Iterator[PostBatch]]:
        """The function fills in the tally as its batches end."""
        if not self.treatment:
            return self._batches
        treat = self.treatment(threads)

        def treated(piece: Piece, tally: Tally, advance: Advance) -> Iterator[PostBatch]:
            for batch in self._batches(piece, tally, advance):
                yield treat(with_digests(batch))  # a treatment may drop the text

        return treated

    def _batches(self, piece: Piece, tally: Tally, advance: Advance) -> Iterator[PostBatch]:
        log = ReadLog()
        try:
            if piece.span or holds_events(piece.source):
                is_bulk = (piece.source.size or 0) >= _BULK_BYTES
                decoder = Decoder(piece.source.name, log=log, text=self.text, bulk=is_bulk, details=self.details)
                yield from _events(decoder, piece, tally, advance)
                tally.formats = [format.name for format in decoder.formats]
            elif holds_objects(piece.source.head(), self.columns):
                objects = Objects(piece.source.name, log, text=self.text, columns=self.columns)
                yield from _events(objects, piece, tally, advance)
            else:
                yield from read_post_table(piece.source, advance, log, text=self.text, columns=self.columns)
        except NotPostsError as error:
            tally.stray = error.cause, error.line
        tally.file, tally.ignored, tally.generated = next(iter(log.files), None), dict(log.ignored), log.generated


def _events(decoder: Decoder | Objects, piece: Piece, tally: Tally, advance: Advance) -> Iterator[PostBatch]:
    pending_bytes = 0
    with piece.open(advance) as (stream, head):
        if is_nested(head):
            decoder.file.unit = "item"
        if isinstance(decoder, Decoder) and piece.span and piece.span.start:
            decoder.rehearse(head[: head.rfind(b"\n") + 1])
        for lines in json_lines(stream, head):
            if lines is None:
                decoder.skip(f"longer than the limit of {MAX_LINE_BYTES >> 20} MB")
                continue
            decoder.feed(lines)
            pending_bytes += len(lines)
            if decoder.pending_count >= _BATCH_ROWS or pending_bytes >= _BATCH_BYTES:
                pending_bytes = 0
                yield decoder.take()
    tally.line_count = decoder.line_count
    yield decoder.take()
