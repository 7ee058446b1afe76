"""The units in which archives are read: whole files, stretches of large plain ones, and bundles of small ones."""

import io
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from typing import BinaryIO

from sparseshield.errors import InputError
from sparseshield.inputs import Input, is_small
from sparseshield.posts.read.framing import is_nested, is_server_sent
from sparseshield.posts.read.recognition import holds_events
from sparseshield.tables.joining import MIN_JOINED

PIECE_BYTES = 128 << 20
_SAMPLE_BYTES = 1 << 16
_MAX_BUNDLED = 1000


@dataclass(frozen=True)
class Piece:
    """A unit of reading: a file, some whole lines of one, or a bundle of small files."""

    source: Input
    span: range | None = None  # bytes, of whole lines; None for all
    sample: int | None = None  # of the file as the client saw it, for a worker to check
    others: tuple["Piece", ...] = ()  # the small files that follow this one

    @property
    def sources(self) -> list[Input]:
        return [self.source, *(other.source for other in self.others)]

    @property
    def size(self) -> int:
        return len(self.span) if self.span else sum(source.size or 0 for source in self.sources)

    @property
    def is_pipe(self) -> bool:
        return self.source.size is None

    def identity(self) -> list[object]:
        """Return what changes whenever the file is written to or replaced, even by a tool that keeps its date."""
        assert self.source.path
        path = self.source.path.resolve()
        status = path.stat()
        marks = status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns
        others = [other.identity() for other in self.others]
        return [ascii(path), ascii(self.source.name), self.source.member, self.span, *marks, *others]

    def addressed(self, *, checked: bool) -> "Piece":
        """Return the piece for a process in another folder or, with `checked`, on another machine."""
        assert self.source.path
        # Here a link may be /dev/stdin, which only this process can follow; elsewhere it may lead to another mount.
        source = replace(self.source, path=self.source.path.absolute() if checked else self.source.path.resolve())
        others = tuple(other.addressed(checked=checked) for other in self.others)
        return Piece(source, self.span, _sample(source) if checked else None, others)

    def check_shared(self) -> None:
        """Raise an `InputError` unless this worker sees the same files as the client did."""
        if self.sample is None:
            return
        for other in self.others:
            other.check_shared()
        try:
            fault = "" if _sample(self.source) == self.sample else "finds a different file at"
        except OSError:
            fault = "cannot read"
        if fault:
            remedy = "every worker needs the archives at the same paths as this machine, and they must not be changing"
            raise InputError(f"a worker {fault} {self.source.path}; {remedy}", file=self.source.name)

    @contextmanager
    def open(self, advance: Callable[[float], None]) -> Iterator[tuple[io.BufferedIOBase, bytes]]:
        """Give a stream of the piece's content, and the head of its file."""
        if self.span is None:
            with self.source.open(advance) as stream:
                yield stream, stream.peek()
        else:
            assert self.source.path
            with self.source.path.open("rb") as file:
                yield _Stretch(file, self.span, advance), self.source.head()


def pieces_of(sources: list[Input]) -> Iterator[list[Piece]]:
    """Yield the pieces of each file, or one bundle. The number of workers changes neither them nor the results."""
    for are_small, group in groupby(sources, is_small):
        run = list(group)
        if not are_small or len(run) < MIN_JOINED:
            yield from map(_stretches, run)
            continue
        for start in range(0, len(run), _MAX_BUNDLED):
            first, *others = run[start : start + _MAX_BUNDLED]
            yield [Piece(first, others=tuple(map(Piece, others)))]


def _stretches(source: Input) -> list[Piece]:
    """Cut a large file at line ends, into pieces of about `PIECE_BYTES`."""
    size = source.size or 0
    if source.path is None or source.member or size < 2 * PIECE_BYTES or not _can_cut(source):
        return [Piece(source)]
    count = size // PIECE_BYTES
    cuts = {0, size}
    with source.path.open("rb") as file:
        for number in range(1, count):
            file.seek(size * number // count)
            if file.readline(PIECE_BYTES // 2).endswith(b"\n"):
                cuts.add(min(file.tell(), size))
    return [Piece(source, range(*ends)) for ends in pairwise(sorted(cuts))]


def is_compressed(source: Input) -> bool:
    assert source.path
    head = source.head()
    with source.path.open("rb") as file:
        return file.read(len(head)) != head


def _can_cut(source: Input) -> bool:
    """Tell whether a file holds a platform's events as uncompressed JSON lines, each of which stands by itself."""
    head = source.head()
    has_lines = b"\n" in head and not is_nested(head) and not is_server_sent(head)
    return has_lines and not is_compressed(source) and holds_events(source)


def _sample(source: Input) -> int:
    """Return a checksum of the size and of both ends. A true copy on a worker's own disk has the same."""
    assert source.path
    with source.path.open("rb") as file:
        start = file.read(_SAMPLE_BYTES)
        size = file.seek(0, io.SEEK_END)
        file.seek(max(size - _SAMPLE_BYTES, 0))
        return zlib.crc32(b"%d %b%b" % (size, start, file.read()))


class _Stretch(io.BufferedIOBase):
    """A stream of one span of a file's bytes."""

    def __init__(self, file: BinaryIO, span: range, advance: Callable[[float], None]) -> None:
        self._file = file
        self._stop = span.stop
        self._advance = advance
        file.seek(span.start)

    def read(self, size: int | None = -1) -> bytes:
        left = self._stop - self._file.tell()
        block = self._file.read(left if size is None or size < 0 else min(size, left))
        self._advance(len(block))
        return block
