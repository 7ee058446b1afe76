"""Decoding one piece of an archive, in whichever process."""

import logging
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

from sparseshield.errors import InputError
from sparseshield.execution.relaying import held_warnings, repeat_warnings
from sparseshield.inputs import Held, Input, with_small_ones_held
from sparseshield.posts.batch import PostBatch
from sparseshield.posts.events.timeline import with_digests
from sparseshield.posts.extras import Extras
from sparseshield.posts.log import FileLog, ReadLog
from sparseshield.posts.plain.objects import ObjectDecoder
from sparseshield.posts.plain.table import NotPostsError, read_post_table
from sparseshield.posts.pseudonymous import with_pseudonyms, with_pseudonyms_in_texts
from sparseshield.posts.read.decoder import Decoder
from sparseshield.posts.read.framing import (
    MAX_FIRST_LINE_BYTES,
    MAX_LINE_BYTES,
    Blocks,
    is_nested,
    is_plain_lines,
    json_lines,
)
from sparseshield.posts.read.mastodon_files import SEVERAL, servers_for
from sparseshield.posts.read.pieces import Piece
from sparseshield.posts.read.recognition import Content, content_of, first_keys
from sparseshield.pseudonyms import Pseudonyms, in_use
from sparseshield.tables.joining import alike_runs, joined_table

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


class Refusal(NamedTuple):
    """Why a file is no archive."""

    cause: str
    line: int | None


@dataclass
class FileTally:
    """What one piece says about one file. Lines count from the piece's start."""

    log: FileLog | None = None
    formats: list[str] = field(default_factory=list)
    line_count: int | None = None  # None for a table
    refusal: Refusal | None = None


@dataclass
class Tally:
    """A piece's part of the `ReadLog`."""

    files: list[FileTally] = field(default_factory=list)  # one for each of its sources
    ignored: dict[str, int] = field(default_factory=dict)
    generated: bool = False


@dataclass(frozen=True)
class Reading:
    """The options for reading pieces, in a form that can travel to a worker."""

    text: bool
    columns: Mapping[str, str]
    details: bool
    extras: Extras
    treatment: Treatment | None
    home_server: str | None  # of Mastodon statuses
    keep_post_ids: bool = False
    pseudonyms: Pseudonyms | None = field(default_factory=in_use)  # other threads and processes have none in use

    def table(self, source: Input, advance: Advance | None, log: ReadLog) -> Iterator[PostBatch]:
        return read_post_table(source, advance, log, text=self.text, columns=self.columns, extras=self.extras)

    def start(self, threads: int) -> Callable[[Piece, Tally, Advance], Iterator[PostBatch]]:
        """Return a function that reads a piece. It has filled in the tally by the time that its batches end."""
        treat = self.treatment(threads) if self.treatment else None

        def batches(piece: Piece, tally: Tally, advance: Advance) -> Iterator[PostBatch]:
            for batch in _PieceReader(self, tally, advance).batches(piece):
                if self.pseudonyms:
                    batch = with_pseudonyms(batch, self.pseudonyms, keep_post_ids=self.keep_post_ids)
                if treat:
                    batch = treat(with_digests(batch))  # a treatment may drop the text
                yield with_pseudonyms_in_texts(batch, self.pseudonyms) if self.pseudonyms else batch

        return batches


class _PieceReader:
    """Reads one piece. The files of a bundle share their decoders and batches."""

    def __init__(self, reading: Reading, tally: Tally, advance: Advance) -> None:
        self._reading = reading
        self._tally = tally
        self._advance = advance
        self._log = ReadLog()
        self._decoder: Decoder | None = None
        self._objects: ObjectDecoder | None = None
        self._contents: dict[tuple[str, ...], Content] = {}  # by the keys of a file's first object
        self._pending_bytes = 0

    def batches(self, piece: Piece) -> Iterator[PostBatch]:
        if piece.others:
            for run in alike_runs(with_small_ones_held(piece.sources)):
                yield from self._joined_tables(run) if len(run) > 1 else self._file(Piece(run[0]))
        else:
            yield from self._file(piece)
        for decoder in self._decoder, self._objects:
            if decoder:
                yield decoder.take()
        self._tally.ignored = dict(self._log.ignored)
        self._tally.generated = self._log.generated

    def _file(self, piece: Piece) -> Iterator[PostBatch]:
        source = piece.source
        tally = FileTally()
        self._tally.files.append(tally)
        self._log.files.clear()
        content = Content.EVENTS if piece.span else self._content_of(source)
        try:
            if content is Content.EVENTS:
                yield from self._platform_events(piece, tally)
            elif content is Content.OBJECTS:
                yield from self._plain_events(piece, tally)
            else:
                yield from self._reading.table(source, self._advance, self._log)
        except NotPostsError as error:
            tally.refusal = Refusal(error.cause, error.line)
        tally.log = self._log.files[-1] if self._log.files else None

    def _content_of(self, source: Input) -> Content:
        """Recognise a file. Small files whose first objects have the same keys are recognised only once."""
        keys = first_keys(source.content) if isinstance(source, Held) else ()
        if not keys or self._contents.get(keys, Content.OTHER) is Content.OTHER:
            self._contents[keys] = content_of(source, self._reading.columns)
        return self._contents[keys]

    def _platform_events(self, piece: Piece, tally: FileTally) -> Iterator[PostBatch]:
        reading = self._reading
        source = piece.source
        if self._decoder is None:
            self._decoder = Decoder(
                log=self._log,
                text=reading.text,
                bulk=(source.size or 0) >= _BULK_BYTES,
                details=reading.details,
                extras=reading.extras,
                score_key=reading.columns.get("hate") if reading.text else None,
            )
        servers = servers_for(source, reading.home_server)
        self._decoder.start_file(source.name, servers)
        yield from self._events(self._decoder, piece, tally)
        tally.formats = [format.name for format in self._decoder.formats]
        if len(servers.met) > 1 and reading.home_server != SEVERAL:
            message = "%s: the statuses come from several Mastodon servers, so ids end in @SERVER, but for the first"
            logging.getLogger(__name__).warning(message, source.name)

    def _plain_events(self, piece: Piece, tally: FileTally) -> Iterator[PostBatch]:
        reading = self._reading
        if self._objects is None:
            self._objects = ObjectDecoder(
                "", self._log, text=reading.text, columns=reading.columns, extras=reading.extras
            )
        self._objects.start_file(piece.source.name)
        yield from self._events(self._objects, piece, tally)
        self._objects.end_file()

    def _events(self, decoder: Decoder | ObjectDecoder, piece: Piece, tally: FileTally) -> Iterator[PostBatch]:
        for lines in self._blocks(decoder, piece):
            if lines is None:
                limit = MAX_LINE_BYTES if decoder.line_count else MAX_FIRST_LINE_BYTES
                decoder.skip(f"longer than the limit of {limit >> 20} MB; write one post a line")
                continue
            decoder.feed(lines)
            self._pending_bytes += len(lines)
            if decoder.pending_count >= _BATCH_ROWS or self._pending_bytes >= _BATCH_BYTES:
                self._pending_bytes = 0
                yield decoder.take()
        tally.line_count = decoder.line_count

    def _blocks(self, decoder: Decoder | ObjectDecoder, piece: Piece) -> Blocks:
        source = piece.source
        if isinstance(source, Held) and is_plain_lines(source.content):
            self._advance(source.size or 0)
            yield source.content
            return
        with piece.open(self._advance) as (stream, head):
            if is_nested(head):
                decoder.file.unit = "item"
            if isinstance(decoder, Decoder) and piece.span and piece.span.start:
                decoder.rehearse(head[: head.rfind(b"\n") + 1])
            yield from json_lines(stream, head)

    def _joined_tables(self, run: list[Input]) -> Iterator[PostBatch]:
        """Read small tables with the same columns as one.

        If anything is amiss they are read one by one, so that the message names the right file and line.
        """
        log = ReadLog()
        whole, row_counts = joined_table(run)
        try:
            with held_warnings() as warnings:
                batches = list(self._reading.table(whole, None, log))
            is_sound = not log.skipped_count and log.event_count == sum(row_counts)
        except InputError:
            is_sound = False
        if not is_sound:
            for source in run:
                yield from self._file(Piece(source))
            return
        repeat_warnings(warnings)
        self._log.ignored.update(log.ignored)
        for source, row_count in zip(run, row_counts, strict=True):
            self._tally.files.append(FileTally(replace(log.files[0], name=source.name, events=row_count)))
        self._advance(sum(source.size or 0 for source in run))
        yield from batches
